"""Atomics, spin-loop hints and floating-point flags."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from deltaprop.cpu import host
from deltaprop.cpu.codegen.values import INT32, INT64, Symbol, Value, builder, call

FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of x86's MXCSR


def atomic_read(address: Symbol) -> Symbol:
    counter = builder().inttoptr(address.code, INT64.as_pointer())
    return Value(builder().load_atomic(counter, "acquire", 8))


def atomic_increment(address: Symbol) -> None:
    counter = builder().inttoptr(address.code, INT64.as_pointer())
    builder().atomic_rmw("add", counter, INT64(1), "acq_rel")


def atomic_maximum(address: Symbol, number: Symbol) -> Symbol:
    """Gives what was there before."""
    counter = builder().inttoptr(address.code, INT64.as_pointer())
    return Value(builder().atomic_rmw("max", counter, number.code, "acq_rel"))


def pause() -> None:
    """Tell the core that this is a spin loop."""
    if host.IS_X86:
        call("llvm.x86.sse2.pause", ir.VoidType())


def yield_core() -> None:
    call("SwitchToThread" if os.name == "nt" else "sched_yield", INT32)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Only x86 is slow on them."""
    if not host.IS_X86:
        yield
        return
    with builder().goto_entry_block():
        usual, flushing = builder().alloca(INT32), builder().alloca(INT32)
    call("llvm.x86.sse.stmxcsr", ir.VoidType(), usual)
    builder().store(builder().or_(builder().load(usual), INT32(FLUSH_DENORMALS)), flushing)
    call("llvm.x86.sse.ldmxcsr", ir.VoidType(), flushing)
    yield
    call("llvm.x86.sse.ldmxcsr", ir.VoidType(), usual)
