"""From a user's description of a network to a checked model with random weights."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from deltaprop import cpu
from deltaprop.graph import embedding
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.network.checks import PRECISIONS
from deltaprop.rules.activations import Custom, Sigmoid, Softmax, as_activation
from deltaprop.rules.losses import as_loss
from deltaprop.rules.rule import Interval, whole_number
from deltaprop.support.arrays import Numbers, require_memory

DENSITY = Interval(math.ulp(0), 1, "above 0 and at most 1")


def per_layer(name: str, choice: Any, count: int, layers: str = "hidden layers") -> list[Any]:
    """One choice for all layers, or a list with one for each."""
    if not isinstance(choice, list | tuple | np.ndarray):
        return [choice] * count
    if len(choice) != count:
        raise ValueError(f"{name} has {len(choice)} entries, but there are {count} {layers}")
    return list(choice)


def build_model(
    sizes: Any,
    activation: Any,
    output: Any,
    loss: Any,
    bias: bool,
    dtype: Any,
    embedded: tuple[embedding.Grids, ...] = (),
) -> Model:
    """A fully connected model whose weights are all zero."""
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise ValueError(
            f"sizes must list the layers from input to output, like [2, 3, 1], not {sizes!r}"
        )
    sizes = tuple(whole_number("Each layer's size", size) for size in sizes)
    if dtype is None or dtype not in PRECISIONS:
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    dtype = np.dtype(dtype)
    hidden = [
        as_activation(choice) for choice in per_layer("activation", activation, len(sizes) - 2)
    ]
    if not hidden and isinstance(activation, str):
        as_activation(activation)  # unused, but a misspelling is still a mistake
    activations = (*hidden, as_activation(output))
    if Softmax() in hidden:
        raise ValueError("Softmax is for the output layer only")
    if activations[-1] == Softmax() and sizes[-1] == 1:
        raise ValueError("A softmax of one unit is always 1. Use two units, or output='sigmoid'.")
    for chosen in activations:
        if isinstance(chosen, Custom):
            cpu.compile_custom(chosen, dtype)  # so that a mistake in it shows now
    loss = as_loss(loss, activations[-1])
    embedding_weights = embedding.offsets(embedded)[-1]
    weights = sum(a * b for a, b in pairwise(sizes)) + embedding_weights
    require_memory(weights * dtype.itemsize, f"A network with {weights:,} weights")
    parameters = ParameterBuffer(sizes, dtype, 1, embedding_weights)
    return Model(sizes, dtype, activations, loss, bool(bias), parameters, None, embedded=embedded)


def connect(model: Model, masks: Any, density: Any = 1, random: Any = None) -> Model:
    """Keep only the connections that `masks` names, or a random share `density` of them."""
    shapes = list(pairwise(model.sizes))
    layers = "layers of weights"
    if not (masks is None or isinstance(masks, list | tuple)):
        raise TypeError("masks must be a list with None or an array of booleans for each layer")
    given = per_layer("masks", masks, len(shapes), layers)
    densities = [
        DENSITY.check("density", d) for d in per_layer("density", density, len(shapes), layers)
    ]
    if all(mask is None for mask in given) and min(densities) == 1:
        return model
    buffer = ParameterBuffer(model.sizes, np.dtype(f"i{model.dtype.itemsize}"), 1)
    for layer, (shape, mask, share) in enumerate(zip(shapes, given, densities, strict=True)):
        if mask is not None and share < 1:
            raise ValueError(f"Layer {layer} has both a mask and a density. Give one or the other.")
        if share < 1:
            mask = _random_mask(shape, share, random)
        present = np.ones(shape, bool) if mask is None else np.asarray(mask)
        if present.shape != shape:
            raise ValueError(
                f"masks[{layer}] has shape {present.shape}, not (fan_in, fan_out) = {shape}"
            )
        if present.dtype != bool and not np.isin(present, (0, 1)).all():
            raise ValueError(f"masks[{layer}] must hold only True and False")
        buffer.weights()[layer][0, present != 0] = buffer.biases()[layer][:] = -1
    most_inputs = tuple(int(-mask.sum(axis=1).min()) for mask in buffer.weights())
    return model._replace(masks=buffer, most_inputs=most_inputs)


def _random_mask(shape: Sequence[int], density: float, random: np.random.Generator) -> Numbers:
    """Every unit gets as many inputs as the next, to within one, and none goes without."""
    fan_in, fan_out = shape
    totals = np.round(np.arange(fan_out + 1) * density * fan_in)
    counts = np.maximum(np.diff(totals), 1)
    return random.permuted(np.arange(fan_in)[:, np.newaxis] < counts, axis=0)


def randomise(model: Model, random: np.random.Generator) -> None:
    """Draw weights that, from inputs of unit variance, put each sum where its unit is lively."""
    for layer, (weights, biases) in enumerate(zip(model.weights(), model.biases(), strict=True)):
        mean, spread = model.activations[layer].start()
        fan_in = len(weights) if model.masks is None else model.present(layer).sum(axis=0)
        bound = spread * np.sqrt(3 / np.maximum(fan_in, 1))
        for rows in np.array_split(weights, weights.size // 2**20 + 1):  # bounds the float64 copy
            rows[:] = random.uniform(-1, 1, rows.shape) * bound
        if model.masks is not None:
            weights[~model.present(layer)] = 0
        biases[:] = mean if model.bias else 0
    if model.embedded:  # all zeros would leave a rectifier with no slope to start on
        table = model.parameters.parts()["table"]
        table[:] = random.uniform(-0.02, 0.02, table.shape)
    output, outputs = model.activations[-1], model.sizes[-1]
    if model.bias and isinstance(output, Sigmoid) and outputs > 2:
        # Of many targets, most are usually 0. Outputs that start at ½ all dive at once, overshoot,
        # and stick where the sigmoid is flat. So they start at 1 / outputs, or 0.1 at least.
        model.biases()[-1][:] = -math.log(min(outputs, 10) - 1) / output.gamma


def in_float64(given: Model) -> Model:
    """A copy, whatever the model's own precision."""
    *hidden, output = given.activations
    model = build_model(
        given.sizes, hidden, output, given.loss, given.bias, "float64", given.embedded
    )
    for name, part in model.parameters.parts().items():
        part[:] = given.parameters.parts()[name]
    return connect(model, given.masks and list(map(given.present, range(len(hidden) + 1))))
