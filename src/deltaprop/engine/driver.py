"""The loop that every thread runs: epochs, batches and rounds, each round replaying a program."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from deltaprop.engine.frame import ALARM, ERROR, FRAME, NOT_FINITE, PENALTY, TALLY_WIDTH
from deltaprop.engine.layout import ARRAY_HEADER
from deltaprop.engine.llvm.machine import Function
from deltaprop.engine.llvm.system import (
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

SPINS = 200  # at a barrier, before offering the core to another thread

inlined: Callable[[Callable[..., Any]], Any] = numba.extending.register_jitable(
    forceinline=True, **OPTIONS
)


@inlined
def _frame_at(address: int) -> Any:
    return numba.carray(pointer(address, FRAME), 1)[0]


@inlined
def _meet(frame: Any) -> bool:
    """Wait for all threads. False if the alarm says that one will never come."""
    if frame.threads == 1:
        return True
    frame.arrivals += frame.threads
    atomic_increment(frame.signals)
    spins = 0
    while atomic_read(frame.signals) < frame.arrivals:
        spins += 1
        if spins < SPINS:
            pause()
        elif atomic_read(frame.signals + ALARM):
            return False
        else:
            yield_core()
    return True


@inlined
def _shuffle(frame: Any) -> None:
    """Fisher and Yates's shuffle, inside out, drawing from SplitMix64 seeded by the epoch."""
    order = pointer(frame.order, np.int64)
    rows = pointer(frame.rows, np.int64)
    epoch = np.uint64(frame.past_epochs + frame.epoch)
    state = np.uint64(frame.seed) + epoch * np.uint64(0xD1342543DE82EF95)
    for place in range(frame.examples):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other = int(np.int64(bits >> np.uint64(12)) * 2.0**-52 * (place + 1))
        order[place] = order[other]
        order[other] = rows[place] if frame.rows else place


@inlined
def _begin_batch(frame: Any) -> None:
    frame.step += 1
    frame.batch_start = frame.position
    frame.batch_stop = min(frame.position + frame.batch_size, frame.examples)
    total = float(frame.batch_stop - frame.batch_start)
    if frame.mean_weight:
        total *= frame.mean_weight
    elif frame.weights:
        total = 0.0
        for place in range(frame.batch_start, frame.batch_stop):
            row = pointer(frame.order, np.int64)[place] if frame.order else place
            total += pointer(frame.weights, np.float64)[row]
    frame.scale = 1 / total if total else 0.0
    frame.step_l2 = frame.l2 if frame.mean_weight else frame.l2 * frame.scale


@inlined
def _collect(frame: Any, which: int) -> float:
    """Add up the members' tallies of one kind, and clear them."""
    tallies, total = pointer(frame.tallies, np.float64), 0.0
    for member in range(frame.members):
        total += tallies[member * TALLY_WIDTH + which]
        tallies[member * TALLY_WIDTH + which] = 0
    return total


@inlined
def _advance(address: int) -> None:
    frame = _frame_at(address)
    thread, threads = frame.thread, frame.threads
    calls = pointer(frame.calls, np.int64)
    starts = pointer(frame.starts, np.int64)
    errors = pointer(frame.errors, np.float64)
    # With fewer threads than members, a thread stands in for several, to the same result.
    first = frame.members * thread // threads
    last = frame.members * (thread + 1) // threads
    while frame.rounds and frame.epoch < frame.epochs:
        frame.rounds -= 1
        if frame.position == 0:
            frame.batch_stop = 0
            frame.rate = pointer(frame.rates, np.float64)[frame.epoch]
            if frame.shuffle:
                if thread == 0:
                    _shuffle(frame)
                if not _meet(frame):
                    return
        if frame.position == frame.batch_stop:
            _begin_batch(frame)
        frame.count = min(frame.round_size, frame.batch_stop - frame.position)
        closing = frame.position + frame.count == frame.batch_stop
        for phase in range(frame.phases if closing else frame.pass_phases):
            if phase and not _meet(frame):
                return
            row = phase * frame.members
            for call in range(starts[row + first], starts[row + last]):
                call_kernel(calls[2 * call], calls[2 * call + 1], address)
        frame.position += frame.count
        if frame.position == frame.examples:
            if not _meet(frame):
                return
            if thread == 0:
                errors[2 * frame.epoch] = _collect(frame, ERROR) / frame.examples
                errors[2 * frame.epoch + 1] = _collect(frame, PENALTY) / frame.examples
            if not _meet(frame):
                return
            frame.position = 0
            frame.epoch += 1
            if not frame.target_error < errors[2 * frame.epoch - 2] < np.inf:
                frame.epochs = frame.epoch  # the target is met, or the run has diverged


@inlined
def _rows_of(array: int) -> tuple[int, int, int]:
    """The address, stride and number of the rows of the NumPy array with this `id`."""
    fields = pointer(array + ARRAY_HEADER, np.int64)  # data, nd, dimensions, strides
    return fields[0], pointer(fields[3], np.int64)[0], pointer(fields[2], np.int64)[0]


def drive(address: int, inputs: int, results: int) -> int:
    """Carry on with the frame's job until it, or this slice of it, is done.

    Given the `id`s of two arrays, first start a job that predicts one from the other, and return
    whether the inputs were all finite. Python would take longer over that than a small network.
    """
    frame = _frame_at(address)
    if inputs:
        frame.inputs, frame.input_stride, frame.examples = _rows_of(inputs)
        frame.results, frame.result_stride, frame.batch_size = _rows_of(results)
        frame.epoch, frame.epochs, frame.rounds = 0, 1, frame.examples
    flags = float_flags()
    set_float_flags(flags | FLUSH_DENORMALS)
    _advance(address)
    set_float_flags(flags)
    return 1 if inputs and _collect(frame, NOT_FINITE) == 0 else 0


def as_function() -> Function:
    with jit_enabled():
        compiled = numba.cfunc(numba.intc(*[numba.int64] * 3), **OPTIONS)(drive)
    return Function(compiled.inspect_llvm(), compiled.native_name)
