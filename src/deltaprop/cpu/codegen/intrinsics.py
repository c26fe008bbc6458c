"""What the driver needs and Numba lacks: pointers, calls by address, atomics and CPU flags."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic

from deltaprop.cpu import host
from deltaprop.cpu.codegen.values import INT32, INT64, Value, builder, call, call_address, writing

OPTIONS = {"error_model": "numpy"}  # no exceptions, not even for division by zero
FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of x86's MXCSR


@contextmanager
def jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging one's own functions. Ours cannot run uncompiled."""
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled


def primitive(result: Any, count: int) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that writes IR callable from Numba, with `count` integer arguments."""

    def define(write: Callable[..., Any]) -> Any:
        def generate(context: Any, target: Any, signature: Any, arguments: Any) -> Any:
            with writing(target):
                code = write(*arguments)
            return context.get_dummy_value() if result is types.void else code

        typed = result(*[types.int64] * count), generate
        typer = [
            lambda context: typed,
            lambda context, a: typed,
            lambda context, a, b: typed,
            lambda context, a, b, c: typed,
        ][count]
        return intrinsic(typer)

    return define


@primitive(types.void, 3)
def call_kernel(address: Any, arguments: Any, context: Any) -> None:
    call_address(Value(address), Value(arguments), Value(context))


@intrinsic  # type: ignore[untyped-decorator]
def pointer(context: Any, address: Any, element: Any) -> Any:
    """The address as a pointer to elements of a NumPy type."""
    kind = types.CPointer(element.dtype)

    def generate(context: Any, target: Any, signature: Any, arguments: Any) -> Any:
        return target.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.int64, element), generate


@primitive(types.int64, 1)
def atomic_read(address: Any) -> Any:
    return builder().load_atomic(builder().inttoptr(address, INT64.as_pointer()), "acquire", 8)


@primitive(types.void, 1)
def atomic_increment(address: Any) -> None:
    counter = builder().inttoptr(address, INT64.as_pointer())
    builder().atomic_rmw("add", counter, INT64(1), "acq_rel")


@primitive(types.void, 0)
def pause() -> None:
    """Tell the core that this is a spin loop."""
    if host.IS_X86:
        call("llvm.x86.sse2.pause", ir.VoidType())


@primitive(types.void, 0)
def yield_core() -> None:
    call("SwitchToThread" if os.name == "nt" else "sched_yield", INT32)


@primitive(types.int64, 0)
def float_flags() -> Any:
    """The thread's floating-point flags. Only x86 is slow on denormals, so only it has any here."""
    if not host.IS_X86:
        return INT64(0)
    slot = builder().alloca(INT32)
    call("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
    return builder().zext(builder().load(slot), INT64)


@primitive(types.void, 1)
def set_float_flags(flags: Any) -> None:
    if host.IS_X86:
        slot = builder().alloca(INT32)
        builder().store(builder().trunc(flags, INT32), slot)
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
