"""Kernels for several networks at once, one in each lane of a vector.

Each number of one network becomes a vector. So a layer's weights are [from, to · lane], and its
units [unit, example · lane], which the kernels of `units.py` take as they are.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, loop, when
from deltaprop.cpu.codegen.context import ERROR, PENALTY, Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.packing import transposed
from deltaprop.cpu.kernels.shuffling import partner
from deltaprop.cpu.kernels.tile import row_groups
from deltaprop.cpu.kernels.update import ParameterBlock, updating
from deltaprop.rules.optimizers import Optimizer

SUMS_AT_ONCE = 8, 4, 1
TARGET, TRAINING = 2, 3  # the rows of a group's tallies that follow ERROR and PENALTY


def _each(array: Array, index: Any) -> Lanes:
    return Lanes(index * array.lanes, array.lanes)


def _order(context: Context, lanes: int) -> Array:
    """[position, network]: rows of the records."""
    return Array(context.order, np.int32, (), [4 * lanes])


@kernel
def shuffle(context: Context, dtype: np.dtype[Any], settings: Array, scratch: Array) -> None:
    """`settings` are each network's seed, its past epochs, and its first row."""
    seeds, past_epochs, firsts = (settings.setting(dtype, row) for row in range(3))
    order = _order(context, seeds.lanes)
    with when(context.position == 0):
        for position in loop(0, context.examples):
            every = Lanes(0, seeds.lanes)
            scratch[0, every] = partner(seeds, past_epochs + context.epoch, position)
            scratch[1, every] = firsts + position
            for lane in range(seeds.lanes):
                other = scratch[0, lane]
                order[position, lane] = order[other, lane]
                order[other, lane] = scratch[1, lane]


@kernel
def gather(context: Context, examples: Span, columns: Array) -> None:
    """A record is an example's inputs, its targets, and its weight, which becomes its share."""
    width, lanes = columns.shape[0], columns.lanes
    records = Array(context.inputs, columns.dtype, (), [context.input_stride])
    order = _order(context, lanes)
    for example in examples.each():
        rows = [order[context.position + example, lane] for lane in range(lanes)]
        for start in loop(0, width, lanes, unroll=2):
            square = transposed([records[row, Lanes(start, lanes)] for row in rows])
            for offset, vector in enumerate(square):
                with when(start + offset < width):
                    columns[start + offset, _each(columns, example)] = vector
        columns[width - 1, _each(columns, example)] *= context.scale


@kernel
def linear(context: Context, examples: Span, inputs: Array, weights: Array, sums: Array) -> None:
    """x_j = b_j + Σ_k w_kj · y_k. The biases are the last row of the weights."""

    def weight(k: Symbol, j: Symbol) -> Symbol:
        return weights[k, _each(weights, j)]

    for at, total in _products(
        examples, inputs, weight, sums, lambda j: weight(inputs.shape[0], j)
    ):
        sums[at] = total


@kernel
def backward(context: Context, examples: Span, above: Array, weights: Array, deltas: Array) -> None:
    """δ_j = f′(x_j) · Σ_i w_ji · δ_i, where `deltas` holds the slopes f′ until now."""

    def weight(i: Symbol, j: Symbol) -> Symbol:
        return weights[j, _each(weights, i)]

    for at, total in _products(examples, above, weight, deltas, lambda _: deltas.filled(0)):
        deltas[at] *= total


def _products(
    examples: Span, given: Array, weight: Callable[..., Symbol], results: Array, start: Any
) -> Any:
    for example in examples.each():
        column = _each(given, example)
        for units in row_groups(0, results.shape[0], SUMS_AT_ONCE, 1):
            totals = [Variable(start(j)) for j in units]
            for k in loop(0, given.shape[0], unroll=4):
                for j, total in zip(units, totals, strict=True):
                    total.value += weight(k, j) * given[k, column]
            yield from (((j, column), t.value) for j, t in zip(units, totals, strict=True))


def _own_context(context: Context, rates: Array, dtype: np.dtype[Any]) -> Any:
    shared = {
        name: getattr(context, name) for name in ("step", "step_l2", "batch_start", "batch_stop")
    }
    return SimpleNamespace(rate=rates.setting(dtype, context.epoch), **shared)


@kernel
def set_constants(
    context: Context, dtype: np.dtype[Any], rates: Array, optimizer: Optimizer, constants: Array
) -> None:
    rate = _own_context(context, rates, dtype).rate
    for index, number in enumerate(optimizer.constants(rate, context.step)):
        constants[index, Lanes(0, rate.lanes)] = number


@kernel
def gradient_and_update(
    context: Context,
    examples: Span,
    inputs: Array,
    deltas: Array,
    block: ParameterBlock,
    rates: Array,
) -> None:
    """−∂E/∂w_kj = Σ y_k · δ_j over the examples, of which there is at least one."""
    with updating(_own_context(context, rates, inputs.dtype), block) as change:
        for units in row_groups(0, deltas.shape[0], SUMS_AT_ONCE, 1):
            first = [deltas[j, _each(deltas, 0)] for j in units]
            for k in loop(0, inputs.shape[0], unroll=2):
                totals = [Variable(inputs[k, _each(inputs, 0)] * delta) for delta in first]
                for example in loop(1, examples.last):
                    column = _each(inputs, example)
                    for j, total in zip(units, totals, strict=True):
                        total.value += inputs[k, column] * deltas[j, column]
                change([(k, _each(deltas, j), t.value) for j, t in zip(units, totals, strict=True)])


@kernel
def end_epoch(context: Context, dtype: np.dtype[Any], tallies: Array, errors: Array) -> None:
    """Record each network's error and penalty. If one that is still TRAINING meets its TARGET or
    diverges, give the driver an error that stops it."""
    with when(context.position + context.count == context.examples):
        totals = [tallies.setting(dtype, kind) / context.examples for kind in (ERROR, PENALTY)]
        every = Lanes(0, totals[0].lanes)
        for kind, total in zip((ERROR, PENALTY), totals, strict=True):
            errors[context.epoch, kind, every], tallies[kind, every] = total, 0
        target, error = tallies.setting(dtype, TARGET), totals[0]
        stops = np.where(target < error, np.where(error < np.inf, 0.0, 1.0), 1.0)
        with when((stops * tallies.setting(dtype, TRAINING)).sum() > 0):
            Array(context.tallies, np.float64)[ERROR] = np.nan
