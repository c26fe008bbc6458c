"""From IR to machine code for this CPU, and from machine code to an address that can be called."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding, ir

from deltaprop.cpu import host
from deltaprop.cpu.codegen.values import INT64, Value, writing


class Function(NamedTuple):
    module: str  # IR, which may call the C library but nothing of Python's or Numba's
    name: str


def trace(body: Callable[[Value, Value], None]) -> Function:
    """Run `body` on symbols, to write a C function of two addresses that returns nothing."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT64, INT64]), "kernel")
    function.attributes.add("nounwind")
    variables = function.append_basic_block()
    start = function.append_basic_block()
    ir.IRBuilder(variables).branch(start)
    target = ir.IRBuilder(start)
    with writing(target):
        body(*map(Value, function.args))
    target.ret_void()
    return Function(str(module), function.name)


def identity() -> str:
    compiler = llvmlite.__version__, binding.llvm_version_info
    return f"{compiler} {binding.get_process_triple()} {host.CPU} {host.FEATURES}"


def translate(function: Function, name: str) -> bytes:
    """Optimise a function, and give an object file that exports it under `name`."""
    module = binding.parse_assembly(function.module)
    target = _target()
    module.triple = target.triple
    module.data_layout = str(target.target_data)
    module.verify()
    for other in (*module.functions, *module.global_variables):
        if other.name == function.name:
            other.name = name
        elif not other.is_declaration:
            other.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = False  # kernels do both themselves
    passes = binding.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(target.emit_object(module))


def load(code: bytes, name: str) -> int:
    _linker().add_object_file(binding.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    return int(_linker().get_function_address(name))


def _target() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if host.IS_X86 else "default"
    return target.create_target_machine(host.CPU, host.FEATURES, 3, relocation, jit=True)


@cache
def _linker() -> Any:
    return binding.create_mcjit_compiler(binding.parse_assembly(""), _target())
