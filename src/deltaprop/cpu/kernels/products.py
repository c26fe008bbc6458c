"""The three matrix products of backpropagation, and the copies that lay out their operands."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, loop, vectors
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.tile import Dense, Sparse, Tile, tiles
from deltaprop.support.arrays import CACHE_LINE


class ByUnit(NamedTuple):
    """A layer's outputs as [unit, example]."""

    matrix: Any


def _by_example(matrix: Array | Sparse) -> Dense | Sparse:
    if isinstance(matrix, Sparse):
        return matrix
    return Dense(matrix, False, 0, matrix.shape[1])


@kernel
def linear(
    context: Context,
    examples: Span,
    inputs: Array | Sparse,
    weights: Array,
    start: Array,
    sums: Array,
) -> None:
    """x_j = start_j + Σ_k w_kj · y_k"""
    for tile in tiles(_by_example(inputs), weights, *examples, [sums], lambda i, j: start[i, j]):
        for example, j, total in tile:
            sums[example, j] = total


@kernel
def linear_across(
    context: Context, inputs: Array, weights: Array, biases: Array, sums: Array
) -> None:
    """`linear` on [unit, example] arrays, in which a narrow layer wastes no lanes."""
    left = Dense(weights, True, 0, weights.shape[0], small=True)
    for tile in tiles(left, inputs, 0, sums.shape[0], [], lambda j, _: biases[j]):
        for j, examples, total in tile:
            sums[j, examples] = total


@kernel
def add_partial_sums(context: Context, examples: Span, partial: Array, sums: Array) -> None:
    for example, j, total in stack_totals(partial, *examples):
        sums[example, j] = total


def stack_totals(stack: Array, first: Any, last: Any) -> Iterator[tuple[Symbol, Lanes, Symbol]]:
    """Add up the partitions' matrices, a vector at a time, in rows `first` to `last`."""
    for i in loop(first, last):
        for j in vectors(stack):
            total = Variable(stack[0, i, j])
            for partition in loop(1, stack.shape[0]):
                total.value += stack[partition, i, j]
            yield i, j, total.value


@kernel
def backward(context: Context, examples: Span, above: Array, weights: Array, deltas: Array) -> None:
    """δ_j = f′(x_j) · Σ_i w_ji · δ_i, where `deltas` holds the slopes f′ until now."""
    for tile in tiles(_by_example(above), weights, *examples, [deltas]):
        for example, j, total in tile:
            deltas[example, j] *= total


@kernel
def backward_across(context: Context, above: Array, weights: Array, deltas: Array) -> None:
    """`backward` on [unit, example] arrays, which needs no transposed weights."""
    left = Dense(weights, False, 0, weights.shape[1], small=True)
    for tile in tiles(left, above, 0, deltas.shape[0], []):
        for j, examples, total in tile:
            deltas[j, examples] *= total


@kernel
def backward_few(
    context: Context, examples: Span, above: Array, weights: Array, deltas: Array
) -> None:
    """`backward` by dot products, for too few examples to repay transposing the weights."""
    for j in vectors(deltas):
        for example in examples.each():
            sums = [Variable(deltas.filled(0)) for _ in range(j.size)]
            for i in vectors(weights):
                for offset, total in enumerate(sums):
                    total.value += weights[j.start + offset, i] * above[example, i]
            parts = [total.value for total in sums]
            for level in range(j.size.bit_length() - 1):
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [np.add(*_exchange(a, b, 1 << level)) for a, b in pairs]
            deltas[example, j] *= parts[0]


def gradient_tiles(
    examples: Span, inputs: Array | Sparse | ByUnit, deltas: Array, results: list[Array]
) -> Iterator[Tile]:
    """−∂E/∂w_kj = Σ y_k · δ_j over the examples. Sparse inputs are listed by unit."""
    if isinstance(inputs, ByUnit):
        across = Dense(inputs.matrix, False, *examples, small=True, shift=examples.first)
        return tiles(across, deltas, 0, results[0].shape[0], [])
    left = inputs if isinstance(inputs, Sparse) else Dense(inputs, True, *examples)
    return tiles(left, deltas, 0, results[0].shape[0], results)


@kernel
def add_gradient(
    context: Context, examples: Span, inputs: Array | Sparse | ByUnit, deltas: Array, descent: Array
) -> None:
    """Add this micro-batch's descent to that of the batch so far."""
    continuing = context.position > context.batch_start
    for tile in gradient_tiles(examples, inputs, deltas, [descent]):
        for k, j, total in tile:
            descent[k, j] = total + np.where(continuing, descent[k, j], 0)


@kernel
def pack(context: Context, examples: Span | None, source: Array, panels: Array) -> None:
    """Copy a matrix, or these examples' rows of it, into panels that a tile reads in sequence."""
    width = panels.shape[2]
    for k in loop(*(examples or (0, source.shape[0]))):
        for column in loop(0, source.shape[1], CACHE_LINE // source.dtype.itemsize):
            source.prefetch(k + 8, column)
        for panel in loop(0, panels.shape[0]):
            for j in vectors(panels):
                panels[panel, k, j] = source[k, Lanes(panel * width + j.start, j.size)]


@kernel
def pack_transposed(context: Context, source: Array, panels: Array) -> None:
    """`pack` the transpose of a matrix, turning one square of vectors at a time in registers."""
    width = panels.shape[2]
    for panel in loop(0, panels.shape[0]):
        for j in vectors(panels):
            for k in vectors(source):
                square = [source[panel * width + j.start + row, k] for row in range(j.size)]
                for row, vector in enumerate(transposed(square)):
                    panels[panel, k.start + row, j] = vector


def transposed(square: list[Symbol]) -> list[Symbol]:
    for level in range(len(square).bit_length() - 1):
        distance = 1 << level
        for a in (row for row in range(len(square)) if not row & distance):
            square[a], square[a + distance] = _exchange(square[a], square[a + distance], distance)
    return square


def _exchange(a: Symbol, b: Symbol, size: int) -> tuple[Symbol, Symbol]:
    """Swap a's odd blocks of `size` lanes with b's even ones."""
    even = [lane + a.lanes - size if lane & size else lane for lane in range(a.lanes)]
    return a.shuffle(b, even), a.shuffle(b, [lane + size for lane in even])
