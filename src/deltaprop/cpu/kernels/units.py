"""What happens at the units: activation, dropout, and the error at the output.

Each kernel serves both layouts of a layer's numbers, by leaving the walk over them to `examples`.
"""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.codegen import Array, Symbol, Variable, call_address, vectors
from deltaprop.cpu.codegen.context import ERROR, Context, add_to_tally
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span, Walk
from deltaprop.rules.activations import Activation, Softmax
from deltaprop.rules.losses import Loss, Unit


class Units(NamedTuple):
    """One layer's numbers. The first two may be the same array."""

    sums: Any
    outputs: Any
    slopes: Any  # None when only predicting


class Targets(NamedTuple):
    values: Any  # like the outputs; or if `labelled`, one row of labels
    labelled: bool
    shares: Any  # one row: each example's share of the batch


@kernel
def activate(context: Context, examples: Walk, activation: Activation, units: Units) -> None:
    """y_j = f(x_j), and f′(x_j) for the backward pass."""
    for example in examples.each():
        for at, _, _ in examples.cells(example, units.sums):
            z = units.sums[at]
            units.outputs[at] = y = activation.value(z)
            if units.slopes is not None:
                units.slopes[at] = activation.slope(z, y)


@kernel
def activate_custom(context: Context, examples: Span, address: Symbol, units: Units) -> None:
    for example in examples.each():
        sums, outputs = units.sums.address_of(example, 0), units.outputs.address_of(example, 0)
        slopes = sums * 0 if units.slopes is None else units.slopes.address_of(example, 0)
        call_address(address, sums, outputs, slopes, units.sums.shape[1], slopes)


@kernel
def softmax(context: Context, examples: Walk, units: Units, totals: Array) -> None:
    """y_j = e^(x_j) / Σ e^(x_i). In place of the slopes goes log y_j, exact even where y_j is 0."""
    sums, outputs, logs = units
    for example in examples.each():  # subtracting the largest sum keeps e^x from overflowing
        top = Variable(sums.filled(-np.inf))
        for at, _, real in examples.cells(example, sums):
            top.value = np.maximum(top.value, np.where(real, sums[at], -np.inf))
        totals[0, example] = examples.over_units(top.value, np.maximum)
    for example in examples.each():
        for at, _, real in examples.cells(example, sums):
            shifted = sums[at] - totals[0, example]
            outputs[at] = np.where(real, Softmax().value(shifted), 0)
            if logs is not None:
                logs[at] = shifted
        totals[0, example] = examples.total(example, outputs)
    if logs is not None:
        for several in examples.each_vector(sums.lanes):
            totals[1, several] = np.log(totals[0, several])
    for example in examples.each():
        share = 1 / totals[0, example]
        for at, _, _ in examples.cells(example, sums):
            outputs[at] *= share
            if logs is not None:
                logs[at] -= totals[1, example]


@kernel
def loss(
    context: Context,
    examples: Walk,
    rule: Loss,
    activation: Any,
    units: Units,
    targets: Targets,
    tally: Array,
) -> None:
    """Tally the error, and turn each slope into a δ, times its example's share of the batch.

    `activation` is None where only its slope matters, so that one kernel serves them all.
    """
    sums, outputs, deltas = units
    coupled = isinstance(activation, Softmax)
    error = Variable(outputs.filled(0))
    for example in examples.each():
        share = targets.shares[0, example]
        for at, j, real in examples.cells(example, outputs):
            if targets.labelled:
                t = np.where(j == targets.values[0, example], outputs.filled(1), 0)
            else:
                t = targets.values[at]
            y, noted = outputs[at], deltas[at]
            z, slope = (noted, activation.slope(noted, y)) if coupled else (sums[at], noted)
            unit = Unit(activation, z, y, slope, examples.units(outputs))
            error.value += np.where(real, share * rule.error(t, unit), 0)
            deltas[at] = np.where(real, share * rule.delta(t, unit), 0)
        if coupled and not rule.links:  # each sum also lowers every output, through the total
            lowering = examples.total(example, deltas)
            for at, _, _ in examples.cells(example, outputs):
                deltas[at] -= outputs[at] * lowering
    add_to_tally(tally, ERROR, error.value, context.batch_stop - context.batch_start)


@kernel
def dropout(
    context: Context, examples: Walk, rate: float, first_unit: Symbol, outputs: Array, slopes: Array
) -> None:
    """Silence each unit with probability `rate`, and scale up the rest to keep the mean.

    The draws are a hash of the seed, the epoch, the example's position and the unit's number in the
    network, so they do not depend on how threads share the work.
    """
    epoch = _scramble(_scramble(context.seed) + (context.past_epochs + context.epoch))
    for example in examples.each():
        key = _scramble(epoch + (context.position + examples.number(example)))
        for at, j, _ in examples.cells(example, outputs):
            draw = _scramble((j + first_unit) * 0x9E3779B9 + key) >> 8
            factor = np.where(draw.astype(outputs.dtype) >= rate * 2**24, 1 / (1 - rate), 0)
            outputs[at] *= factor
            slopes[at] *= factor


def _scramble(number: Symbol) -> Symbol:
    """A 32-bit hash, with the constants of MurmurHash3's finaliser."""
    bits = number.astype(np.int32)
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    bits ^= bits >> 16
    return bits


@kernel
def output_derivative(
    context: Context, examples: Span, unit: Symbol, softmax: bool, *arrays: Array
) -> None:
    """δ_j = ∂y/∂x_j for one unit's output y. After softmax, every sum has a part in it."""
    outputs, slopes, deltas = arrays
    for example in examples.each():
        for j in vectors(deltas):
            if softmax:
                own = np.where(j.indices() == unit, deltas.filled(1), 0)
                deltas[example, j] = outputs[example, unit] * (own - outputs[example, j])
            else:
                deltas[example, j] = np.where(j.indices() == unit, slopes[example, j], 0)


@kernel
def copy_slopes(context: Context, examples: Span, slopes: Array | None, deltas: Array) -> None:
    """For the backward pass to multiply. With no activation, they are 1."""
    for example in examples.each():
        for j in vectors(deltas):
            deltas[example, j] = 1 if slopes is None else slopes[example, j]
