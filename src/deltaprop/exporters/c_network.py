"""A network's forward pass in C: its constants, and a function from its inputs to its outputs."""

from collections.abc import Iterable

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
for (int j = 1; j < {size}; j++) top = {y}[j] > top ? {y}[j] : top;
for (int j = 0; j < {size}; j++) total += {y}[j] = exp{f}({y}[j] - top);
for (int j = 0; j < {size}; j++) {y}[j] /= total;"""


def definitions(name: str, model: Model, real: str) -> list[str]:
    return function(
        name, real, code(name, model, real, passes.prediction(model, len(model.activations)))
    )


def function(name: str, real: str, code: Code) -> list[str]:
    head = f"static inline void {name}(const {real} *input, {real} *output)"
    return [*code[0], c.block(head, code[1])]


def code(name: str, model: Model, real: str, operations: Iterable[op.Operation]) -> Code:
    written = [_write(operation, name, model, real) for operation in operations]
    return [p for parts, _ in written for p in parts], [n for _, lines in written for n in lines]


def stack_bytes(model: Model) -> int:
    return sum(model.sizes[not model.embedded :]) * model.dtype.itemsize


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
    biases = c.array(f"{name}_biases", model.biases()[layer])
    lines = [f"{real} {y}[{size}];", c.loop("j", size, f"{y}[j] = {biases.at('j')};")]
    if present.mean() > 2 / 3:  # so listing them would take more room
        dense = c.array(f"{name}_weights", weights)
        adding = f"{y}[j] += {below}[k] * {dense.at(f'k * {size} + j')};"
        return [biases, dense], [*lines, c.loop("k", len(weights), c.loop("j", size, adding))]
    starts = c.array(f"{name}_starts", np.append(0, present.sum(axis=0).cumsum()))
    sources = c.array(f"{name}_sources", present.T.nonzero()[1])
    listed = c.array(f"{name}_weights", weights.T[present.T])  # each unit's connections in turn
    adding = f"{y}[j] += {below}[{sources.at('k')}] * {listed.at('k')};"
    inner = c.loop("k", f"(int){starts.at('j + 1')}", adding, start=starts.at("j"))
    return [biases, starts, sources, listed], [*lines, c.loop("j", size, inner)]


def _embeddings(name: str, model: Model) -> Code:
    grids, plain = embedding.directory(model.embedded, model.dtype), model.plain_inputs()
    arrays = grids._asdict() | {
        "owners": grids.owners(),
        "table": model.parameters.parts()["table"],
    }
    del arrays["starts"]
    stored = {what: c.array(f"{name}_{what}", values) for what, values in arrays.items()}
    names, width = ("stretches", "cells", "gains"), embedding.WIDTH
    shared, (cell, lower, upper) = c.expressions(
        "float", embedding.interpolate, f"input[{plain} + owner]", *names
    )
    start = [f"const int owner = {stored['owners'].at('g')};"]
    start += [f"const float {what} = {stored[what].at('g')};" for what in names]
    first = f"const int first = {stored['offsets'].at('g')} + (int){cell} * {width};"
    ends = (stored["table"].at(f"first + j + {n}") for n in (0, width))
    sum_ = " + ".join(f"{share} * {end}" for share, end in zip((lower, upper), ends, strict=True))
    adding = c.loop("j", width, f"y0[{plain} + owner * {width} + j] += {sum_};")
    lines = [
        f"float y0[{model.sizes[0]}] = {{0}};",
        c.loop("j", plain, "y0[j] = input[j];"),
        c.loop("g", len(grids.cells), *start, *shared, first, adding),
    ]
    return list(stored.values()), lines
