"""A network in integers: 8-bit weights and activations, 32-bit sums, and shifts between them.

An integer q stands for `low` + `step` × q. A unit's scale is a power of two, so that a small chip
needs no wide multiplication to take its sum to the next layer's steps.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.graph.model import Model
from deltaprop.rules.activations import Activation, Linear, ReLU, Softmax
from deltaprop.support.arrays import Numbers

TOP, LARGEST_WEIGHT, LARGEST_OUTPUT, LARGEST_SUM = 255, 127, 2**15 - 1, 2**31 - 1
LONGEST_SHIFT = 20
MOST_INPUTS = 16_000  # of a unit, which leaves half of its sum's range to the bias


class Scale(NamedTuple):
    low: Numbers
    step: Numbers

    @classmethod
    def spanning(cls, values: Numbers) -> "Scale":
        low = values.min(axis=0)
        return cls(low, (values.max(axis=0) - low) / TOP)

    def inverse_step(self) -> Numbers:
        return np.asarray(1 / np.where(self.step > 0, self.step, np.inf))

    def quantise(self, values: Numbers) -> Numbers:
        return np.asarray(
            np.clip(np.floor((values - self.low) * self.inverse_step() + 0.5), 0, TOP)
        )

    def restore(self, integers: Numbers) -> Numbers:
        return np.asarray(self.low + self.step * integers)


class Layer(NamedTuple):
    """A unit gives (bias + Σ weight × input) >> shift, within `bounds`, and then looks that up."""

    weights: Numbers
    biases: Numbers
    shifts: Numbers
    bounds: tuple[int, int]
    lookup: Numbers | None = None

    def __call__(self, inputs: Numbers) -> Numbers:
        sums = inputs @ self.weights.astype(float) + self.biases  # exact: they are below 2³¹
        shifted = np.clip(np.floor(sums / 2.0**self.shifts), *self.bounds)
        return np.asarray(shifted if self.lookup is None else self.lookup[shifted.astype(int)])


class Quantised(NamedTuple):
    """The last layer gives its sums, as 16 bits. Its activation is left to floating point."""

    inputs: Scale
    layers: list[Layer]
    sums: Scale
    output: Activation

    def outputs(self, first_layer: Numbers) -> Numbers:
        """As the C code would give them."""
        integers = self.inputs.quantise(first_layer)
        for layer in self.layers:
            integers = layer(integers)
        sums = self.sums.restore(integers)
        if self.output != Softmax():
            return np.asarray(self.output.value(sums))
        from scipy.special import softmax  # slow to import, and a float header does not need it

        return np.asarray(softmax(sums, axis=1))


def quantise(model: Model, first_layer: Numbers) -> Quantised:
    """With ranges from a sample of the first layer's units."""
    if (widest := max(model.sizes[:-1])) > MOST_INPUTS:
        raise ValueError(f"int8 takes layers of up to {MOST_INPUTS:,} units, not {widest:,}.")
    y, layers = first_layer.astype(float), []
    inputs = given = Scale.spanning(y)
    integers = given.quantise(y)
    for n, rule in enumerate(model.activations):
        sums = y @ model.weights()[n] + model.biases()[n]
        weights = model.weights()[n] * given.step[:, np.newaxis]
        finest = np.abs(weights).max(axis=0) / LARGEST_WEIGHT  # step, which needs no shift
        finest = np.maximum(finest, np.abs(sums).max(axis=0) * 1e-7 + 1e-30)
        if n + 1 == len(model.activations):
            wanted, bounds = _output_scale(rule, sums, finest), (-LARGEST_OUTPUT, LARGEST_OUTPUT)
            layers.append(_layer(weights, integers, sums, wanted, bounds))
            break
        wanted, lookup, given = _hidden_scales(rule, sums, finest)
        layers.append(_layer(weights, integers, sums, wanted, (0, TOP))._replace(lookup=lookup))
        y, integers = rule.value(sums), layers[-1](integers)
    return Quantised(inputs, layers, wanted, rule)


def _layer(
    weights: Numbers, inputs: Numbers, sums: Numbers, scale: Scale, bounds: tuple[int, int]
) -> Layer:
    """The biases make each unit's mean over the sample right, whatever the rounding did to it."""
    weights, means = weights / scale.step, (sums.mean(axis=0) - scale.low) / scale.step
    largest = np.maximum(np.abs(weights).max(axis=0) / LARGEST_WEIGHT, np.abs(means) / 2**28)
    shifts = np.clip(np.floor(-np.log2(largest + 1e-30)), 0, LONGEST_SHIFT)
    rounded = np.round(weights * 2**shifts)
    biases = np.floor((means + 0.5) * 2**shifts - inputs.mean(axis=0) @ rounded)
    assert (np.abs(biases) + TOP * TOP * len(weights) < LARGEST_SUM).all()
    return Layer(rounded.astype(np.int8), biases.astype(int), shifts.astype(int), bounds)


def _output_scale(rule: Activation, sums: Numbers, finest: Numbers) -> Scale:
    """It reaches twice as far as the sample. Units that are compared with each other share it."""
    own = isinstance(rule, Linear)
    low = sums.mean(axis=0) * own
    step = np.maximum(2 * np.abs(sums - low).max(axis=0) / LARGEST_OUTPUT, finest)
    return Scale(low, step if own else np.full_like(step, step.max()))


def _hidden_scales(
    rule: Activation, sums: Numbers, finest: Numbers
) -> tuple[Scale, Numbers | None, Scale]:
    """The sums' scale; the activation as a table, unless clipping will do; its values' scale."""
    if isinstance(rule, ReLU):
        scale = Scale(0 * finest, np.maximum(sums.max(axis=0) / TOP, finest))
        return scale, None, scale._replace(step=scale.step * (sums.max(axis=0) > 0))
    z = np.linspace(sums.min(), sums.max(), 4096)
    y = rule.value(z)
    left, right = (np.abs(y - y[end]) > np.ptp(y) / TOP / 2 for end in (0, -1))
    first, last = z[max(left.argmax() - 1, 0)], z[-max(right[::-1].argmax(), 1)]  # flat beyond
    step = max((last - first) / TOP, finest.max())
    table = rule.value(first + step * np.arange(TOP + 1))
    values, ones = Scale.spanning(table), np.ones_like(finest)
    lookup = values.quantise(table).astype(int)
    return Scale(first * ones, step * ones), lookup, Scale(values.low * ones, values.step * ones)
