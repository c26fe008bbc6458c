"""Rows into and out of the workspace."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.frame import NOT_FINITE
from deltaprop.engine.kernel import Frame, Span, kernel
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.llvm import Array, Lanes, Symbol, Value, Variable, loop, when

# Examples, or a round if that is more. Shuffled rows defeat the CPU's own prefetching.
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
    frame: Frame,
    examples: Span,
    given: np.dtype[Any],
    strided: bool,
    first_column: Symbol,
    inputs: Array,
    tally: Array | None,
) -> None:
    """Copy the round's rows in, converting them. A number that is not finite makes `tally` NaN."""
    step = frame.column_stride if strided else given.itemsize
    width = inputs.shape[1]
    start = frame.inputs + first_column * step
    line = host.CACHE_LINE // given.itemsize
    rows = Array(start, given, (), [frame.input_stride])
    cells = Array(start, given, (), [frame.input_stride, step])
    targets = Array(frame.targets, inputs.dtype, (), [frame.target_stride])
    distance = np.maximum(frame.count, LOOK_AHEAD)
    zero_if_finite = Variable(inputs.filled(0))
    for example in examples.each():
        row = frame.row(example)
        ahead = frame.row(np.minimum(example + distance, frame.examples - frame.position - 1))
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
def scatter(frame: Frame, examples: Span, first_column: Symbol, outputs: Array) -> None:
    start = frame.results + first_column * outputs.dtype.itemsize
    results = Array(start, outputs.dtype, (), [frame.result_stride])
    for example in examples.each():
        for j in _ragged(outputs):
            results[frame.position + example, j] = outputs[example, j.upto(None)]


@kernel
def gather_sparse(
    frame: Frame,
    examples: Span,
    given: np.dtype[Any],
    index: np.dtype[Any],
    first_column: Symbol,
    last_column: Symbol,
    inputs: Sparse,
) -> None:
    """Copy these columns of the round's rows of a CSR matrix in."""
    starts = Array(frame.row_starts, index)
    columns = Array(frame.columns, index)
    values, entry = Array(frame.inputs, given), Variable(0)
    for example in examples.each():
        row = frame.row(example)
        inputs.starts[example] = entry.value
        for source in loop(starts[row], starts[row + 1]):
            k = columns[source]
            inputs.columns[entry.value] = k - first_column
            inputs.values[entry.value] = values[source]
            entry.value += (k >= first_column) & (k < last_column)
        inputs.stops[example] = entry.value


@kernel
def list_nonzeros(frame: Frame, examples: Span, dense: Array, inputs: Sparse) -> None:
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
def list_by_unit(frame: Frame, examples: Span, by_example: Sparse, by_unit: Sparse) -> None:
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
