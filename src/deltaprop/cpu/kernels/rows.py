"""Rows into and out of the workspace."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Value, Variable, loop, when
from deltaprop.cpu.codegen.context import NOT_FINITE, Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.kernels.units import Targets
from deltaprop.support.arrays import CACHE_LINE

# Examples, or a micro-batch if that is more. Shuffled rows defeat the CPU's own prefetching.
LOOK_AHEAD = 8


def _ragged(array: Array) -> Iterator[Lanes]:
    """Loop over the whole vectors of a row that is not padded, and then over what is left."""
    size, lanes = array.shape[1], array.lanes
    whole = size & -lanes
    for start in loop(0, whole, lanes):
        yield Lanes(start, lanes)
    with when(whole < size):
        yield Lanes(whole, lanes, size)


@kernel
def gather(
    context: Context,
    examples: Span,
    given: np.dtype[Any],
    strided: bool,
    first_column: Symbol,
    inputs: Array,
    tally: Array | None,
) -> None:
    """Copy the rows in, converting them. A number that is not finite makes `tally` NaN."""
    step = context.column_stride if strided else given.itemsize
    width = inputs.shape[1]
    start = context.inputs + first_column * step
    line = CACHE_LINE // given.itemsize
    rows = Array(start, given, (), [context.input_stride])
    cells = Array(start, given, (), [context.input_stride, step])
    targets = Array(context.targets, inputs.dtype, (), [context.target_stride])
    distance = np.maximum(context.count, LOOK_AHEAD)
    zero_if_finite = Variable(inputs.filled(0))
    for example in examples.each():
        row = context.row(example)
        ahead = context.row(np.minimum(example + distance, context.examples - context.position - 1))
        for column in loop(0, np.minimum(width, 8 * line) + line - 1, line):
            rows.prefetch(ahead, column)
        targets.prefetch(ahead, 0)
        for k in _ragged(inputs):
            if strided:
                columns = (np.minimum(k.start + lane, width - 1) for lane in range(k.size))
                numbers = Value.of([cells[row, column, 0] for column in columns])
            else:
                numbers = rows[row, k]
            inputs[example, k.upto(None)] = numbers = numbers.astype(inputs.dtype)
            zero_if_finite.value += numbers - numbers
    if tally is not None:
        tally[NOT_FINITE] += zero_if_finite.value.sum()


@kernel
def gather_targets(context: Context, examples: Span, targets: Targets) -> None:
    values, labelled, shares = targets
    given = Array(
        context.targets, np.int64 if labelled else values.dtype, (), [context.target_stride]
    )
    for example in examples.each():
        row, share = context.row(example), Variable(context.scale)
        with when(context.weights != 0):
            share.value *= Array(context.weights, np.float64)[row]
        shares[0, example] = share.value
        if labelled:
            values[0, example] = given[row, 0]
        else:
            for j in _ragged(values):
                values[example, j.upto(None)] = given[row, j]


@kernel
def scatter(context: Context, examples: Span, first_column: Symbol, outputs: Array) -> None:
    start = context.results + first_column * outputs.dtype.itemsize
    results = Array(start, outputs.dtype, (), [context.result_stride])
    for example in examples.each():
        for j in _ragged(outputs):
            results[context.position + example, j] = outputs[example, j.upto(None)]


@kernel
def gather_sparse(
    context: Context,
    examples: Span,
    given: np.dtype[Any],
    index: np.dtype[Any],
    first_column: Symbol,
    last_column: Symbol,
    inputs: Sparse,
) -> None:
    """Copy these columns of the micro-batch's rows of a CSR matrix in."""
    starts = Array(context.row_starts, index)
    columns = Array(context.columns, index)
    values, entry = Array(context.inputs, given), Variable(0)
    for example in examples.each():
        row = context.row(example)
        inputs.starts[example] = entry.value
        for source in loop(starts[row], starts[row + 1]):
            k = columns[source]
            inputs.columns[entry.value] = k - first_column
            inputs.values[entry.value] = values[source]
            entry.value += (k >= first_column) & (k < last_column)
        inputs.stops[example] = entry.value


@kernel
def list_nonzeros(context: Context, examples: Span, dense: Array, inputs: Sparse) -> None:
    """Make sparse rows of dense ones, with no branch to mispredict."""
    entry = Variable(0)
    for example in examples.each():
        inputs.starts[example] = entry.value
        for k in loop(0, dense.shape[1]):
            value = dense[example, k]
            inputs.columns[entry.value], inputs.values[entry.value] = k, value
            entry.value += value.view(f"i{dense.dtype.itemsize}") != 0
        inputs.stops[example] = entry.value


@kernel
def list_by_unit(context: Context, examples: Span, by_example: Sparse, by_unit: Sparse) -> None:
    """Transpose sparse rows, by counting sort."""
    starts = by_unit.starts
    stops = by_unit.stops
    fan_in = by_unit.starts.shape[0]

    def entries() -> Iterator[tuple[Symbol, Symbol, Symbol]]:
        for example in examples.each():
            for k, (value,) in by_example.terms([example]):
                yield example, k, value

    for k in loop(0, fan_in):
        stops[k] = 0
    for _, k, _ in entries():
        stops[k] += 1
    total = Variable(0)
    for k in loop(0, fan_in):
        count = stops[k]
        starts[k] = stops[k] = total.value
        total.value += count
    for example, k, value in entries():
        entry = stops[k]
        by_unit.columns[entry] = example
        by_unit.values[entry] = value
        stops[k] = entry + 1
