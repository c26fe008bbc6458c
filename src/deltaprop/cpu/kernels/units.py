"""What happens at the units: activation, dropout, and the error at the output."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, call_address, loop, vectors, when
from deltaprop.cpu.codegen.context import ERROR
from deltaprop.cpu.codegen.kernel import Context, Span, kernel
from deltaprop.rules.activations import Activation, Softmax
from deltaprop.rules.losses import Loss, Unit


class Units(NamedTuple):
    """One layer's numbers, each [example, unit]. The first two may be the same array."""

    sums: Any
    outputs: Any
    slopes: Any  # None when only predicting


@kernel
def activate(context: Context, examples: Span, activation: Activation, units: Units) -> None:
    """y_j = f(x_j), and f′(x_j) for the backward pass."""
    for example in examples.each():
        for j in vectors(units.sums):
            z = units.sums[example, j]
            units.outputs[example, j] = y = activation.value(z)
            if units.slopes is not None:
                units.slopes[example, j] = activation.slope(z, y)


@kernel
def activate_custom(context: Context, examples: Span, address: Symbol, units: Units) -> None:
    for example in examples.each():
        sums = units.sums.address_of(example, 0)
        outputs = units.outputs.address_of(example, 0)
        slopes = sums * 0 if units.slopes is None else units.slopes.address_of(example, 0)
        call_address(address, sums, outputs, slopes, units.sums.shape[1])


@kernel
def softmax(context: Context, examples: Span, units: Units, totals: Array) -> None:
    """y_j = e^(x_j) / Σ e^(x_i). In place of the slopes goes log y_j, exact even where y_j is 0."""
    sums, outputs, logs = units
    size = sums.shape[1]
    for example in examples.each():  # subtracting the largest sum keeps e^x from overflowing
        top = Variable(sums.filled(-np.inf))
        for j in vectors(sums):
            top.value = np.maximum(top.value, np.where(j.below(size), sums[example, j], -np.inf))
        totals[0, example] = top.value.across(np.maximum).lane(0)
    for example in examples.each():
        total = Variable(sums.filled(0))
        for j in vectors(sums):
            shifted = sums[example, j] - totals[0, example]
            outputs[example, j] = power = np.where(j.below(size), Softmax().value(shifted), 0)
            total.value += power
            if logs is not None:
                logs[example, j] = shifted
        totals[0, example] = total.value.sum()
    if logs is not None:
        for start in loop(*examples, sums.lanes):
            several = Lanes(start, sums.lanes)
            totals[1, several] = np.log(totals[0, several])
    for example in examples.each():
        share = 1 / totals[0, example]
        for j in vectors(sums):
            outputs[example, j] *= share
            if logs is not None:
                logs[example, j] -= totals[1, example]


@kernel
def loss(
    context: Context,
    examples: Span,
    rule: Loss,
    activation: Any,
    units: Units,
    labelled: bool,
    tally: Array,
) -> None:
    """Tally the error, and turn each slope into a δ, times its example's share of the batch.

    `activation` is None where only its slope matters, so that one kernel serves them all.
    """
    sums, outputs, deltas = units
    size = outputs.shape[1]
    coupled = isinstance(activation, Softmax)
    given = np.int64 if labelled else outputs.dtype
    targets = Array(context.targets, given, (), [context.target_stride])
    error = Variable(outputs.filled(0))
    for example in examples.each():
        row, share = context.row(example), Variable(context.scale)
        with when(context.weights != 0):
            share.value *= Array(context.weights, np.float64)[row]
        for j in vectors(outputs):
            t: Symbol
            if labelled:
                t = np.where(j.indices() == targets[row, 0], outputs.filled(1), 0)
            else:
                t = targets[row, j.upto(size)]
            y, noted = outputs[example, j], deltas[example, j]
            z, slope = (noted, activation.slope(noted, y)) if coupled else (sums[example, j], noted)
            unit = Unit(activation, z, y, slope, size)
            error.value += np.where(j.below(size), share.value * rule.error(t, unit), 0)
            deltas[example, j] = np.where(j.below(size), share.value * rule.delta(t, unit), 0)
        if coupled and not rule.links:  # each sum also lowers every output, through the total
            total = Variable(outputs.filled(0))
            for j in vectors(outputs):
                total.value += deltas[example, j]
            lowering = total.value.across(np.add)
            for j in vectors(outputs):
                deltas[example, j] -= outputs[example, j] * lowering
    tally[ERROR] += error.value.sum().astype(np.float64) * (
        context.batch_stop - context.batch_start
    )


@kernel
def dropout(
    context: Context, examples: Span, rate: float, first_unit: Symbol, outputs: Array, slopes: Array
) -> None:
    """Silence each unit with probability `rate`, and scale up the rest to keep the mean.

    The draws are a hash of the seed, the epoch, the example's place and the unit's number in the
    network, so they do not depend on how threads share the work.
    """
    epoch = _scramble(_scramble(context.seed) + (context.past_epochs + context.epoch))
    for example in examples.each():
        key = _scramble(epoch + (context.position + example))
        for j in vectors(outputs):
            draw = _scramble((j.indices() + first_unit) * 0x9E3779B9 + key) >> 8
            kept = draw.astype(outputs.dtype) >= rate * 2**24
            factor = np.where(kept, 1 / (1 - rate), 0)
            outputs[example, j] *= factor
            slopes[example, j] *= factor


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
            own = np.where(j.indices() == unit, deltas.filled(1), 0)
            if softmax:
                deltas[example, j] = outputs[example, unit] * (own - outputs[example, j])
            else:
                deltas[example, j] = np.where(j.indices() == unit, slopes[example, j], 0)


@kernel
def copy_slopes(context: Context, examples: Span, slopes: Array | None, deltas: Array) -> None:
    """For the backward pass to multiply. With no activation, they are 1."""
    for example in examples.each():
        for j in vectors(deltas):
            deltas[example, j] = 1 if slopes is None else slopes[example, j]
