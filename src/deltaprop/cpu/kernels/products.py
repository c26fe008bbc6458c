"""The three matrix products of backpropagation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, bfloat16, loop, vectors
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.packing import exchange
from deltaprop.cpu.kernels.tile import Dense, Sparse, Tile, tiles


class ByUnit(NamedTuple):
    """A layer's outputs as [unit, example]."""

    matrix: Any


class Pairs(NamedTuple):
    """A left operand in bfloat16, with two values of k in each number, like the right one."""

    matrix: Any
    in_hardware: bool

    def dense(self, transposed: bool, turns: Symbol) -> Dense:
        turn = bfloat16.dot if self.in_hardware else bfloat16.dot_in_software
        return Dense(self.matrix, transposed, 0, turns, turn=turn)


type Left = Array | Sparse | Pairs | ByUnit


def _by_example(left: Left) -> Dense | Sparse:
    if isinstance(left, Pairs):
        return left.dense(False, left.matrix.shape[1])
    if isinstance(left, Sparse):
        return left
    assert isinstance(left, Array)
    return Dense(left, False, 0, left.shape[1])


@kernel
def linear(
    context: Context,
    examples: Span,
    inputs: Left,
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
def backward(context: Context, examples: Span, above: Left, weights: Array, deltas: Array) -> None:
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
                parts = [np.add(*exchange(a, b, 1 << level)) for a, b in pairs]
            deltas[example, j] *= parts[0]


def gradient_tiles(
    examples: Span, inputs: Left, deltas: Array, rows: Symbol, results: list[Array]
) -> Iterator[Tile]:
    """−∂E/∂w_kj = Σ y_k · δ_j over the examples. Sparse inputs are listed by unit."""
    if isinstance(inputs, ByUnit):
        across = Dense(inputs.matrix, False, *examples, small=True, shift=examples.first)
        return tiles(across, deltas, 0, rows, [])
    if isinstance(inputs, Pairs):
        paired = inputs.dense(True, np.maximum(examples.last - examples.first + 1, 0) >> 1)
        return tiles(paired, deltas, 0, rows, results)
    left = inputs if isinstance(inputs, Sparse) else Dense(inputs, True, *examples)
    return tiles(left, deltas, 0, rows, results)


@kernel
def add_gradient(
    context: Context, examples: Span, inputs: Left, deltas: Array, descent: Array
) -> None:
    """Add this micro-batch's descent to that of the batch so far."""
    continuing = context.position > context.batch_start
    for tile in gradient_tiles(examples, inputs, deltas, descent.shape[0], [descent]):
        for k, j, total in tile:
            descent[k, j] = total + np.where(continuing, descent[k, j], 0)
