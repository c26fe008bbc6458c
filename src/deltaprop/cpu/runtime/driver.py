"""The loop that every thread runs: epochs, batches, and the calls for each micro-batch."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from deltaprop.cpu.codegen.context import ALARM, CONTEXT, ERROR, NOT_FINITE, PENALTY, TALLY_WIDTH
from deltaprop.cpu.codegen.intrinsics import (
    FLUSH_DENORMALS,
    OPTIONS,
    atomic_increment,
    atomic_read,
    call_kernel,
    float_flags,
    jit_enabled,
    pause,
    pointer,
    set_float_flags,
    yield_core,
)
from deltaprop.cpu.codegen.machine import Function
from deltaprop.support.arrays import ARRAY_HEADER

SPINS = 200  # at a barrier, before offering the core to another thread

inlined: Callable[[Callable[..., Any]], Any] = numba.extending.register_jitable(
    forceinline=True, **OPTIONS
)


@inlined
def _context_at(address: int) -> Any:
    return numba.carray(pointer(address, CONTEXT), 1)[0]


@inlined
def _barrier(context: Any) -> bool:
    """Wait for all threads. False if the alarm says that one will never come."""
    if context.threads == 1:
        return True
    context.arrivals += context.threads
    atomic_increment(context.signals)
    spins = 0
    while atomic_read(context.signals) < context.arrivals:
        spins += 1
        if spins < SPINS:
            pause()
        elif atomic_read(context.signals + ALARM):
            return False
        else:
            yield_core()
    return True


@inlined
def _shuffle(context: Any) -> None:
    """Fisher and Yates's shuffle, inside out, drawing from SplitMix64 seeded by the epoch."""
    order = pointer(context.order, np.int64)
    rows = pointer(context.rows, np.int64)
    epoch = np.uint64(context.past_epochs + context.epoch)
    state = np.uint64(context.seed) + epoch * np.uint64(0xD1342543DE82EF95)
    for place in range(context.examples):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other = int(np.int64(bits >> np.uint64(12)) * 2.0**-52 * (place + 1))
        order[place] = order[other]
        order[other] = rows[place] if context.rows else place


@inlined
def _begin_batch(context: Any) -> None:
    context.step += 1
    context.batch_start = context.position
    context.batch_stop = min(context.position + context.batch_size, context.examples)
    total = float(context.batch_stop - context.batch_start)
    if context.mean_weight:
        total *= context.mean_weight
    elif context.weights:
        total = 0.0
        for place in range(context.batch_start, context.batch_stop):
            row = pointer(context.order, np.int64)[place] if context.order else place
            total += pointer(context.weights, np.float64)[row]
    context.scale = 1 / total if total else 0.0
    context.step_l2 = context.l2 if context.mean_weight else context.l2 * context.scale


@inlined
def _collect(context: Any, which: int) -> float:
    """Add up the partitions' tallies of one kind, and clear them."""
    tallies, total = pointer(context.tallies, np.float64), 0.0
    for partition in range(context.partitions):
        total += tallies[partition * TALLY_WIDTH + which]
        tallies[partition * TALLY_WIDTH + which] = 0
    return total


@inlined
def _advance(address: int) -> None:
    context = _context_at(address)
    thread, threads = context.thread, context.threads
    calls = pointer(context.calls, np.int64)
    starts = pointer(context.starts, np.int64)
    errors = pointer(context.errors, np.float64)
    # With fewer threads than partitions, a thread stands in for several, to the same result.
    first = context.partitions * thread // threads
    last = context.partitions * (thread + 1) // threads
    while context.micro_batches and context.epoch < context.epochs:
        context.micro_batches -= 1
        if context.position == 0:
            context.batch_stop = 0
            context.rate = pointer(context.rates, np.float64)[context.epoch]
            if context.shuffle:
                if thread == 0:
                    _shuffle(context)
                if not _barrier(context):
                    return
        if context.position == context.batch_stop:
            _begin_batch(context)
        context.count = min(context.micro_batch, context.batch_stop - context.position)
        closing = context.position + context.count == context.batch_stop
        for phase in range(context.phases if closing else context.pass_phases):
            if phase and not _barrier(context):
                return
            row = phase * context.partitions
            for call in range(starts[row + first], starts[row + last]):
                call_kernel(calls[2 * call], calls[2 * call + 1], address)
        context.position += context.count
        if context.position == context.examples:
            if not _barrier(context):
                return
            if thread == 0:
                errors[2 * context.epoch] = _collect(context, ERROR) / context.examples
                errors[2 * context.epoch + 1] = _collect(context, PENALTY) / context.examples
            if not _barrier(context):
                return
            context.position = 0
            context.epoch += 1
            if not context.target_error < errors[2 * context.epoch - 2] < np.inf:
                context.epochs = context.epoch  # the target is met, or the run has diverged


@inlined
def _rows_of(array: int) -> tuple[int, int, int]:
    """The address, stride and number of the rows of the NumPy array with this `id`."""
    fields = pointer(array + ARRAY_HEADER, np.int64)  # data, nd, dimensions, strides
    return fields[0], pointer(fields[3], np.int64)[0], pointer(fields[2], np.int64)[0]


def drive(address: int, inputs: int, results: int) -> int:
    """Carry on with the context's job until it, or this slice of it, is done.

    Given the `id`s of two arrays, first start a job that predicts one from the other, and return
    whether the inputs were all finite. Python would take longer over that than a small network.
    """
    context = _context_at(address)
    if inputs:
        context.inputs, context.input_stride, context.examples = _rows_of(inputs)
        context.results, context.result_stride, context.batch_size = _rows_of(results)
        context.epoch, context.epochs, context.micro_batches = 0, 1, context.examples
    flags = float_flags()
    set_float_flags(flags | FLUSH_DENORMALS)
    _advance(address)
    set_float_flags(flags)
    return 1 if inputs and _collect(context, NOT_FINITE) == 0 else 0


def as_function() -> Function:
    with jit_enabled():
        compiled = numba.cfunc(numba.intc(*[numba.int64] * 3), **OPTIONS)(drive)
    return Function(compiled.inspect_llvm(), compiled.native_name)
