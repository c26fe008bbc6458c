"""A step of backpropagation in words: every formula for a small network, or else a summary."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from deltaprop.graph.model import Model
from deltaprop.network import diagram
from deltaprop.rules.activations import Sigmoid, Softmax, slopes
from deltaprop.rules.losses import CrossEntropy, SquaredError
from deltaprop.support.arrays import Numbers

WIDEST_SPELLED, MOST_SPELLED = 6, 60  # units in a layer, and weights, for every formula to be shown
MOST_BLAMED = 3


@dataclass(frozen=True, repr=False)
class StepNumbers:
    inputs: Numbers
    targets: Numbers
    error: float
    sums: list[Numbers]
    activations: list[Numbers]
    deltas: list[Numbers]
    """δ = −∂E/∂(sum)"""
    gradients: list[Numbers]
    """∂E/∂w, shaped like the weights"""
    rate: float
    model: Model = field(compare=False)  # as it was


def narrate(step: StepNumbers) -> str:
    weights = sum(gradients.size for gradients in step.gradients)
    small = max(step.model.sizes) <= WIDEST_SPELLED and weights <= MOST_SPELLED
    return "\n".join(_Formulas(step).lines() if small else _summary(step))


def _number(number: float) -> str:
    return f"{number + 0:.4g}".replace("-", "−").replace("e−", "e-")


def _factor(number: float) -> str:
    return f"({_number(number)})" if number < 0 else _number(number)


def _products(weights: Numbers, factors: Numbers) -> str:
    pairs = zip(weights, factors, strict=True)
    return " + ".join(f"{_factor(a)}·{_factor(b)}" for a, b in pairs) or "0"


class _Formulas:
    """Each formula, with its numbers filled in."""

    def __init__(self, step: StepNumbers) -> None:
        self.step = step
        self.model = model = step.model
        self.outputs = [step.inputs, *step.activations]
        self.depth = len(step.sums)
        self.names = [
            [diagram.unit_name(model, n, j) for j in range(size)]
            for n, size in enumerate(model.sizes)
        ]
        self.weights = model.weights()
        self.biases = model.biases()
        self.present = [model.present(layer) for layer in range(self.depth)]

    def lines(self) -> Iterator[str]:
        given = zip(self.names[0], self.step.inputs, strict=True)
        yield "Inputs: " + ", ".join(f"{name} = {_number(y)}" for name, y in given)
        yield "\n1. Forward: each unit's sum x = Σ w·y + b, and its activation y = f(x)"
        for layer in range(self.depth):
            yield from self._forward(layer)
        yield "\n2. The error, and each output's error term δ = −∂E/∂x"
        yield from self._output_errors()
        if self.depth > 1:
            yield "\n3. Backward: each hidden unit's share of the blame, δ = f′(x)·Σ w·δ"
        for layer in reversed(range(1, self.depth)):
            yield from self._backward(layer)
        number, rate = 3 + (self.depth > 1), self.step.rate
        yield f"\n{number}. What plain descent would do at a rate of {rate:g}: Δw = rate·δ·y"
        for layer in reversed(range(self.depth)):
            yield from self._change(layer)

    def _forward(self, layer: int) -> Iterator[str]:
        rule = type(self.model.activations[layer]).__name__
        for j, name in enumerate(self.names[layer + 1]):
            links = self.present[layer][:, j]
            x = _number(self.step.sums[layer][j])
            terms = _products(self.weights[layer][links, j], self.outputs[layer][links])
            bias = f" + {_factor(self.biases[layer][j])}" * self.model.bias
            y = _number(self.outputs[layer + 1][j])
            yield f"  {name}: x = {terms}{bias} = {x};  y = {rule}({x}) = {y}"

    def _output_errors(self) -> Iterator[str]:
        step = self.step
        loss = self.model.loss
        rule = self.model.activations[-1]
        misses = [
            f"({_number(t)} − {_factor(y)})"
            for t, y in zip(step.targets, self.outputs[-1], strict=True)
        ]
        working, terms = "", [""] * len(misses)
        if loss == SquaredError():
            working = "½ Σ (t − y)² = " + " + ".join(f"½·{miss}²" for miss in misses) + " = "
            if rule != Softmax():
                found = zip(self._slopes(self.depth), misses, strict=True)
                terms = [f"f′(x)·(t − y) = {_factor(slope)}·{miss} = " for slope, miss in found]
        elif loss == CrossEntropy() and rule == Softmax():
            pairs = zip(step.targets, self.outputs[-1], strict=True)
            logs = " ".join(f"−{_number(t)}·log {_number(y)}" for t, y in pairs if t)
            working = f"−Σ t·log y = {logs} = "
            terms = [f"t − y = {miss[1:-1]} = " for miss in misses]
        elif loss == CrossEntropy() and rule == Sigmoid():
            working = "−Σ (t·log y + (1 − t)·log(1 − y)) = "
            terms = [f"t − y = {miss[1:-1]} = " for miss in misses]
        else:
            working = f"{loss} for targets {', '.join(map(_number, step.targets))} = "
        yield f"  E = {working}{_number(step.error)}"
        for name, term, delta in zip(self.names[-1], terms, step.deltas[-1], strict=True):
            yield f"  {name}: δ = {term}{_number(delta)}"

    def _backward(self, layer: int) -> Iterator[str]:
        for j, (name, slope) in enumerate(zip(self.names[layer], self._slopes(layer), strict=True)):
            links = self.present[layer][j]
            terms = _products(self.weights[layer][j, links], self.step.deltas[layer][links])
            delta = _number(self.step.deltas[layer - 1][j])
            yield f"  {name}: δ = {_factor(slope)}·({terms}) = {delta}"

    def _change(self, layer: int) -> Iterator[str]:
        for j, name in enumerate(self.names[layer + 1]):
            links = np.flatnonzero(self.present[layer][:, j])
            delta = self.step.deltas[layer][j]
            sources = [
                (self.names[layer][k], self.outputs[layer][k], self.weights[layer][k, j])
                for k in links
            ]
            if self.model.bias:
                sources.append(("bias", 1, self.biases[layer][j]))
            for source, y, weight in sources:
                change = self.step.rate * delta * y
                yield (
                    f"  {source} → {name}: Δw = {self.step.rate:g}·{_factor(delta)}·{_factor(y)} = "
                    f"{_number(change)};  {_number(weight)} becomes {_number(weight + change)}"
                )

    def _slopes(self, layer: int) -> Numbers:
        rule = self.model.activations[layer - 1]
        return slopes(rule, self.step.sums[layer - 1], self.outputs[layer])


def _summary(step: StepNumbers) -> Iterator[str]:
    model = step.model
    titles = [diagram.layer_name(model, layer) for layer in range(1, len(model.sizes))]

    def span(numbers: Numbers) -> str:
        return _number(numbers.min()) + f" to {_number(numbers.max())}" * (len(numbers) > 1)

    def leaders(layer: int, numbers: Numbers) -> str:
        units = np.argsort(-np.abs(numbers), kind="stable")[:MOST_BLAMED]
        return ", ".join(
            f"{diagram.unit_name(model, layer, j)} ({_number(numbers[j])})" for j in units
        )

    yield f"Inputs: {len(step.inputs):,} from {span(step.inputs)}\n\n1. Forward"
    layers = zip(titles, model.activations, step.sums, step.activations, strict=True)
    for title, rule, sums, outputs in layers:
        silent = f", {np.mean(outputs == 0):.0%} of them 0" * (not outputs.all())
        units = f"{title}, {len(sums):,} {type(rule).__name__}"
        yield f"  {units}: sums {span(sums)}; activations {span(outputs)}{silent}"
    yield f"\n2. The error is {_number(step.error)}, by {model.loss}"
    yield f"  Largest outputs: {leaders(len(titles), step.activations[-1])}"
    yield f"  Largest targets: {leaders(len(titles), step.targets)}"
    yield "\n3. Backward: the units with the most blame, and their δ"
    for layer in reversed(range(len(titles))):
        yield f"  {titles[layer]}: {leaders(layer + 1, step.deltas[layer])}"
    yield f"\n4. The largest changes that plain descent would make at a rate of {step.rate:g}"
    for layer, gradients in reversed(list(enumerate(step.gradients))):
        k, j = divmod(int(np.abs(gradients).argmax()), gradients.shape[1])
        link = f"{diagram.unit_name(model, layer, k)} → {diagram.unit_name(model, layer + 1, j)}"
        yield f"  {titles[layer]}: {link}, by {_number(-step.rate * gradients[k, j])}"
