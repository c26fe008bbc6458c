"""From IR to machine code for this CPU, and from machine code to an address that can be called."""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding, ir

from deltaprop.cpu import host
from deltaprop.cpu.codegen.values import BYTE, INT64, Value, builder, writing

ENTRY = "entry"


def trace(body: Callable[..., Any], arguments: int, allocations: int = 0) -> str:
    """Run `body` on symbols, to write the IR of a C function of so many integers.

    The first may be the address of a list of `allocations`, none of which overlaps another. `body`
    then also gets a pointer into each.
    """
    module, integers = ir.Module(), [INT64] * arguments
    signature = ir.FunctionType(INT64, integers + [BYTE.as_pointer()] * allocations)
    inner = ir.Function(module, signature, "inner")
    inner.linkage = "internal"
    for pointer in inner.args[arguments:]:
        pointer.add_attribute("noalias")
    variables, start = inner.append_basic_block(), inner.append_basic_block()
    ir.IRBuilder(variables).branch(start)
    with writing(target := ir.IRBuilder(start)):
        result = body(*map(Value, inner.args[:arguments]), *inner.args[arguments:])
    target.ret(INT64(0) if result is None else result.code)

    outer = ir.Function(module, ir.FunctionType(INT64, integers), ENTRY)
    target = ir.IRBuilder(outer.append_basic_block())
    listed = target.inttoptr(outer.args[0], BYTE.as_pointer().as_pointer())
    pointers = [target.load(target.gep(listed, [INT64(n)])) for n in range(allocations)]
    target.ret(target.call(inner, [*outer.args, *pointers]))
    for function in (inner, outer):
        function.attributes.add("nounwind")
    return str(module)


def offset(pointer: Any, distance: int) -> Any:
    return builder().gep(pointer, [INT64(distance)])


def identity() -> str:
    compiler = llvmlite.__version__, binding.llvm_version_info
    return f"{compiler} {binding.get_process_triple()} {host.CPU} {host.FEATURES}"


def translate(text: str, name: str) -> bytes:
    """Optimise a traced function, and give an object file that exports it under `name`."""
    module, target = binding.parse_assembly(text), _target()
    module.triple = target.triple
    module.data_layout = str(target.target_data)
    module.verify()
    module.get_function(ENTRY).name = name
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
