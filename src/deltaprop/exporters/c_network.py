"""A network's forward pass in C: its constants, and a function from its inputs to its outputs."""

import numpy as np

from deltaprop.exporters import c_text as c
from deltaprop.graph import embedding, passes
from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.rules.activations import Softmax

type Code = tuple[list[str], list[str]]
"""Definitions, and lines of the function."""

SOFTMAX = """\
{real} top = {y}[0], total = 0;
for (long j = 1; j < {size}; j++) top = {y}[j] > top ? {y}[j] : top;
for (long j = 0; j < {size}; j++) total += {y}[j] = exp{f}({y}[j] - top);
for (long j = 0; j < {size}; j++) {y}[j] /= total;"""


def definitions(name: str, model: Model, real: str) -> list[str]:
    parts, lines = [], []
    for operation in passes.prediction(model, len(model.activations)):
        defined, run = _write(operation, name, model, real)
        parts += defined
        lines += run
    head = f"static inline void {name}(const {real} *input, {real} *output)"
    return [*parts, c.block(head, lines)]


def _write(operation: op.Operation, name: str, model: Model, real: str) -> Code:
    """Layer n's sums, and then its outputs, are in the array yn."""
    match operation:
        case op.Load(embeddings=None):
            return [], [f"const {real} *y0 = input;"]
        case op.Load():
            return _embeddings(name, model)
        case op.Linear(weights=(_, layer)):
            return _linear(f"{name}_layer{layer}", model, layer, real)
        case op.Activate(Softmax(), (_, layer)):
            f = "f" * (real == "float")
            return [], [SOFTMAX.format(real=real, y=f"y{layer}", size=model.sizes[layer], f=f)]
        case op.Activate(activation, (_, layer)):
            function, y = f"{name}_layer{layer - 1}_activation", f"y{layer}[j]"
            line = c.loop("j", model.sizes[layer], f"{y} = {function}({y});")
            return [c.function(function, real, activation.value, "z")], [line]
        case op.Store((_, layer)):
            return [], [c.loop("j", model.sizes[layer], f"output[j] = y{layer}[j];")]
    raise NotImplementedError(operation)


def _linear(name: str, model: Model, layer: int, real: str) -> Code:
    weights, present = model.weights()[layer], model.present(layer)
    below, y, size = f"y{layer}", f"y{layer + 1}", model.sizes[layer + 1]
    arrays = {"biases": model.biases()[layer], "weights": weights}
    lines = [f"{real} {y}[{size}];", c.loop("j", size, f"{y}[j] = {name}_biases[j];")]
    if present.mean() > 2 / 3:  # so listing them would take more room
        adding = f"{y}[j] += {below}[k] * {name}_weights[k * {size} + j];"
        lines.append(c.loop("k", len(weights), c.loop("j", size, adding)))
    else:  # each unit's connections in turn
        arrays["starts"] = np.append(0, present.sum(axis=0).cumsum())
        arrays |= {"sources": present.T.nonzero()[1], "weights": weights.T[present.T]}
        adding = f"{y}[j] += {below}[{name}_sources[k]] * {name}_weights[k];"
        inner = c.loop("k", f"{name}_starts[j + 1]", adding, start=f"{name}_starts[j]")
        lines.append(c.loop("j", size, inner))
    return [c.array(f"{name}_{what}", values) for what, values in arrays.items()], lines


def _embeddings(name: str, model: Model) -> Code:
    grids, plain = embedding.directory(model.embedded, model.dtype), model.plain_inputs()
    arrays = grids._asdict() | {
        "owners": grids.owners(),
        "table": model.parameters.parts()["table"],
    }
    del arrays["starts"]
    owner, width = f"{name}_owners[g]", embedding.WIDTH
    grid = (f"{name}_{what}[g]" for what in ("stretches", "cells", "gains"))
    shared, (cell, lower, upper) = c.expressions(
        "float", embedding.interpolate, f"input[{plain} + {owner}]", *grid
    )
    start = f"const float *w = {name}_table + {name}_offsets[g] + (long){cell} * {width};"
    adding = f"y0[{plain} + {owner} * {width} + j] += {lower} * w[j] + {upper} * w[j + {width}];"
    lines = [
        f"float y0[{model.sizes[0]}] = {{0}};",
        c.loop("j", plain, "y0[j] = input[j];"),
        c.loop("g", len(grids.cells), *shared, start, c.loop("j", width, adding)),
    ]
    return [c.array(f"{name}_{what}", values) for what, values in arrays.items()], lines
