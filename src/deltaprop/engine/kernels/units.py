"""What happens at the units: activation, dropout, and the error at the output."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine.frame import ERROR
from deltaprop.engine.kernel import Frame, Span, kernel
from deltaprop.engine.llvm import Array, Lanes, Symbol, Variable, call_address, loop, vectors, when
from deltaprop.rules.activations import Activation, Softmax
from deltaprop.rules.losses import Loss, Unit


class Units(NamedTuple):
    """One layer's numbers, each [example, unit]. The first two may be the same array."""

    sums: Any
    outputs: Any
    deltas: Any  # the slopes f′ until the backward pass; None when only predicting

    def part(self, columns: slice) -> "Units":
        return Units(*(None if array is None else array[:, columns] for array in self))


@kernel
def activate(frame: Frame, examples: Span, activation: Activation, units: Units) -> None:
    """y_j = f(x_j), and f′(x_j) for the backward pass."""
    for example in examples.each():
        for j in vectors(units.sums):
            z = units.sums[example, j]
            units.outputs[example, j] = y = activation.value(z)
            if units.deltas is not None:
                units.deltas[example, j] = activation.slope(z, y)


@kernel
def activate_custom(frame: Frame, examples: Span, address: Symbol, units: Units) -> None:
    for example in examples.each():
        sums = units.sums.address_of(example, 0)
        outputs = units.outputs.address_of(example, 0)
        slopes = sums * 0 if units.deltas is None else units.deltas.address_of(example, 0)
        call_address(address, sums, outputs, slopes, units.sums.shape[1])


@kernel
def softmax(frame: Frame, examples: Span, units: Units, totals: Array) -> None:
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
def judge(
    frame: Frame,
    examples: Span,
    loss: Loss,
    activation: Any,
    units: Units,
    labelled: bool,
    tally: Array,
) -> None:
    """Tally the error, and set each output unit's δ, times its example's share of the batch.

    `activation` is None where only its slope matters, so that one kernel serves them all.
    """
    sums, outputs, deltas = units
    size = outputs.shape[1]
    coupled = isinstance(activation, Softmax)
    given = np.int64 if labelled else outputs.dtype
    targets = Array(frame.targets, given, (), [frame.target_stride])
    error = Variable(outputs.filled(0))
    for example in examples.each():
        row, share = frame.row(example), Variable(frame.scale)
        with when(frame.weights != 0):
            share.value *= Array(frame.weights, np.float64)[row]
        for j in vectors(outputs):
            t: Symbol
            if labelled:
                t = np.where(j.indices() == targets[row, 0], outputs.filled(1), 0)
            else:
                t = targets[row, j.upto(size)]
            y, noted = outputs[example, j], deltas[example, j]
            z, slope = (noted, activation.slope(noted, y)) if coupled else (sums[example, j], noted)
            unit = Unit(activation, z, y, slope, size)
            error.value += np.where(j.below(size), share.value * loss.error(t, unit), 0)
            deltas[example, j] = np.where(j.below(size), share.value * loss.delta(t, unit), 0)
        if coupled and not loss.links:  # each sum also lowers every output, through the total
            total = Variable(outputs.filled(0))
            for j in vectors(outputs):
                total.value += deltas[example, j]
            lowering = total.value.across(np.add)
            for j in vectors(outputs):
                deltas[example, j] -= outputs[example, j] * lowering
    tally[ERROR] += error.value.sum().astype(np.float64) * (frame.batch_stop - frame.batch_start)


@kernel
def drop(frame: Frame, examples: Span, rate: float, first_unit: Symbol, units: Units) -> None:
    """Silence each unit with probability `rate`, and scale up the rest to keep the mean.

    The draws are a hash of the seed, the epoch, the example's place and the unit's number in the
    network, so they do not depend on how threads share the work.
    """
    epoch = _scramble(_scramble(frame.seed) + (frame.past_epochs + frame.epoch))
    for example in examples.each():
        key = _scramble(epoch + (frame.position + example))
        for j in vectors(units.outputs):
            draw = _scramble((j.indices() + first_unit) * 0x9E3779B9 + key) >> 8
            kept = draw.astype(units.outputs.dtype) >= rate * 2**24
            factor = np.where(kept, 1 / (1 - rate), 0)
            units.outputs[example, j] *= factor
            units.deltas[example, j] *= factor


def _scramble(number: Symbol) -> Symbol:
    """A 32-bit hash, with the constants of MurmurHash3's finaliser."""
    bits = number.astype(np.int32)
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    bits ^= bits >> 16
    return bits


@kernel
def set_unit_slopes(frame: Frame, examples: Span, deltas: Array) -> None:
    """The input layer has no activation: its slope is 1."""
    for example in examples.each():
        for j in vectors(deltas):
            deltas[example, j] = 1
