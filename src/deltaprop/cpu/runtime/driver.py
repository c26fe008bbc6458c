"""The loop that every thread runs: epochs, batches, and the calls for each micro-batch."""

from collections.abc import Callable

import numpy as np

from deltaprop.cpu.codegen import (
    Array,
    Symbol,
    Value,
    Variable,
    block,
    call_address,
    intrinsics,
    loop,
    repeat,
    when,
)
from deltaprop.cpu.codegen.context import ALARM, ERROR, NOT_FINITE, PENALTY, TALLY_WIDTH, Context
from deltaprop.cpu.kernels.shuffling import shuffle
from deltaprop.support.arrays import ARRAY_HEADER, CACHE_LINE

SPINS = 200  # at a barrier, before offering the core to another thread
CLAIMING_SPINS = 30_000  # about a partition's time: yielding gives up a whole turn on the core


def drive(address: Value, inputs: Symbol, results: Symbol) -> Symbol:
    """Carry on with the context's job until it, or this slice of it, is done.

    Given the `id`s of two arrays, first start a job of one batch on them, and return whether the
    inputs were all finite. The second takes the results, or holds the targets. Python would take
    longer over that than a small network.
    """
    context, finite = Context(address, changing=True), Variable(0)
    with when(inputs != 0):
        context.inputs, context.input_stride, context.examples = _rows_of(inputs)
        context.results, context.result_stride, context.batch_size = _rows_of(results)
        context.targets, context.target_stride = context.results, context.result_stride
        context.epoch, context.epochs, context.micro_batches = 0, 1, context.examples
    with intrinsics.denormals_flushed(), block() as give_up:
        for _ in repeat(lambda: (context.micro_batches > 0) & (context.epoch < context.epochs)):
            _micro_batch(context, address, lambda: _wait(context, give_up))
    with when(inputs != 0):
        finite.value = _collect(context, NOT_FINITE) == 0
    return finite.value


def _micro_batch(context: Context, address: Value, wait: Callable[[], None]) -> None:
    def barrier() -> None:
        """Where partitions are claimed, it waits only for the first thread's part of an epoch."""
        with when(context.threads > 1):
            context.arrivals += np.where(context.claims != 0, 1, context.threads)
            with when(context.claims * context.thread == 0):
                intrinsics.atomic_increment(context.signals)
            wait()

    context.micro_batches -= 1
    with when(context.position == 0):
        context.batch_stop = 0
        context.rate = Array(context.rates, np.float64)[context.epoch]
        with when(context.shuffle != 0):
            with when(context.thread == 0):
                shuffle(context)
            barrier()
    with when(context.position == context.batch_stop):
        _begin_batch(context)
    context.count = np.minimum(context.micro_batch, context.batch_stop - context.position)
    ends_step = context.position + context.count == context.batch_stop
    is_full = context.count == context.micro_batch
    script = Array(np.where(is_full, context.full_script, context.script), np.int64)
    for phase in loop(0, np.where(ends_step, context.phases, context.pass_phases)):
        row = phase * context.partitions
        with when(context.claims == 0):
            with when(phase > 0):
                barrier()
            _run(script, row + context.first, row + context.last, address)
        with when(context.claims != 0):
            _claim_and_run(context, script, row, address)
            wait()
    context.position += context.count
    with when(context.position == context.examples):
        barrier()
        errors = Array(context.errors, np.float64, (), [16])
        with when(context.thread == 0):
            errors[context.epoch, 0] = _collect(context, ERROR) / context.examples
            errors[context.epoch, 1] = _collect(context, PENALTY) / context.examples
        barrier()
        error = errors[context.epoch, 0]
        context.position, context.epoch = 0, context.epoch + 1
        goes_on = (context.target_error < error) & (error < np.inf)
        context.epochs = np.where(goes_on, context.epochs, context.epoch)


def _run(script: Array, first: Symbol, last: Symbol, address: Value) -> None:
    for call in loop(script[first], script[last], 2):
        call_address(script[call], script[call + 1], address)


def _claim_and_run(context: Context, script: Array, row: Symbol, address: Value) -> None:
    """Its own partitions first, and then the others' from the far end. A thread that has fallen
    behind finds them all claimed, and so catches up."""
    context.arrivals += context.partitions
    own = context.last - context.first
    for turn in loop(0, context.partitions):
        others = (context.first - 1 - (turn - own) + context.partitions) % context.partitions
        partition = np.where(turn < own, context.first + turn, others)
        claim = context.claims + CACHE_LINE * partition
        with when(intrinsics.atomic_maximum(claim, context.arrivals) < context.arrivals):
            _run(script, row + partition, row + partition + 1, address)
            intrinsics.atomic_increment(context.signals)


def _wait(context: Context, give_up: Callable[[], None]) -> None:
    """Until the counter shows that all have arrived, or the alarm that one never will."""
    spins = Variable(0)
    for _ in repeat(lambda: intrinsics.atomic_read(context.signals) < context.arrivals):
        spins.value += 1
        intrinsics.pause()
        with when(spins.value >= np.where(context.claims != 0, CLAIMING_SPINS, SPINS)):
            with when(intrinsics.atomic_read(context.signals + ALARM) != 0):
                give_up()
            intrinsics.yield_core()


def _begin_batch(context: Context) -> None:
    context.step += 1
    context.batch_start = context.position
    context.batch_stop = np.minimum(context.position + context.batch_size, context.examples)
    size, by_mean = context.batch_stop - context.batch_start, context.mean_weight != 0
    total = Variable(size * np.where(by_mean, context.mean_weight, 1.0))
    with when((context.mean_weight == 0) & (context.weights != 0)):
        total.value = 0.0
        for example in loop(0, size):
            total.value += Array(context.weights, np.float64)[context.row(example)]
    context.scale = np.where(total.value != 0, 1 / total.value, 0.0)
    context.step_l2 = np.where(by_mean, context.l2, context.l2 * context.scale)


def _collect(context: Context, kind: int) -> Symbol:
    """Add up the partitions' tallies of one kind, and clear them."""
    tallies, total = Array(context.tallies, np.float64), Variable(0.0)
    for partition in loop(0, context.partitions):
        total.value += tallies[partition * TALLY_WIDTH + kind]
        tallies[partition * TALLY_WIDTH + kind] = 0
    return total.value


def _rows_of(array: Symbol) -> tuple[Symbol, Symbol, Symbol]:
    """The address, stride and number of the rows of the NumPy array with this `id`."""
    fields = Array(array + ARRAY_HEADER, np.int64)  # data, nd, dimensions, strides
    return fields[0], Array(fields[3], np.int64)[0], Array(fields[2], np.int64)[0]
