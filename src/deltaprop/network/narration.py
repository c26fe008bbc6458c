"""A step of backpropagation in words: every formula for a small network, or else a summary."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np

from deltaprop.graph.model import Model
from deltaprop.network import diagram
from deltaprop.rules.activations import Sigmoid, Softmax, slopes
from deltaprop.rules.losses import CrossEntropy, SquaredError
from deltaprop.rules.optimizers import SGD, Optimizer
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
    changes: list[Numbers]
    """Δw, as the optimizer would make it"""
    bias_changes: list[Numbers]
    rate: float
    optimizer: Optimizer
    state: list[Numbers] = field(compare=False)  # the optimizer's: [copy, source or bias, unit]
    model: Model = field(compare=False)  # as it was


def narrate(step: StepNumbers) -> str:
    weights = sum(gradients.size for gradients in step.gradients)
    small = max(step.model.sizes) <= WIDEST_SPELLED and weights <= MOST_SPELLED
    return "\n".join(Formulas(step).lines() if small else _summary(step))


def _number(number: float) -> str:
    return f"{number + 0:.4g}".replace("-", "−").replace("e−", "e-")


def _factor(number: float) -> str:
    return f"({_number(number)})" if number < 0 else _number(number)


def _products(weights: Numbers, factors: Numbers) -> str:
    pairs = zip(weights, factors, strict=True)
    return " + ".join(f"{_factor(a)}·{_factor(b)}" for a, b in pairs) or "0"


def _miss(target: float, output: float) -> str:
    return f"{_number(target)} − {_factor(output)}"


def _is_textbook(optimizer: Optimizer) -> TypeGuard[SGD]:
    return isinstance(optimizer, SGD) and not (optimizer.nesterov and optimizer.momentum)


def _who(optimizer: Optimizer) -> str:
    if not isinstance(optimizer, SGD):
        return type(optimizer).__name__
    return "descent with momentum" if optimizer.momentum else "plain descent"


class Formulas:
    """Each formula, with its numbers filled in. Layers count from the input."""

    def __init__(self, step: StepNumbers, without_zeros: bool = False) -> None:
        self.step, self._without_zeros = step, without_zeros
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
        layers = range(1, self.depth + 1)
        units = [[(layer, j) for j in range(self.model.sizes[layer])] for layer in layers]
        yield "\n1. Forward: each unit's sum z = Σ w·y + b, and its activation y = f(z)"
        yield from (f"  {self.forward(*unit)}" for own in units for unit in own)
        yield f"\n2. The error, and each output's error term δ = −∂E/∂z\n  {self.error()}"
        yield from (f"  {self.backward(*unit)}" for unit in units[-1])
        if self.depth > 1:
            yield "\n3. Backward: each hidden unit's share of the blame, δ = f′(z)·Σ w·δ"
        yield from (f"  {self.backward(*unit)}" for own in units[-2::-1] for unit in own)
        yield f"\n{3 + (self.depth > 1)}. {self.rule()}"
        for own in reversed(units):
            yield from (f"  {line}" for unit in own for line in self.changes(*unit))

    def forward(self, layer: int, j: int) -> str:
        below, links = layer - 1, self._links(layer, j)
        z, y = _number(self.step.sums[below][j]), _number(self.outputs[layer][j])
        terms = _products(self.weights[below][links, j], self.outputs[below][links])
        bias = f" + {_factor(self.biases[below][j])}" * self.model.bias
        rule = type(self.model.activations[below]).__name__
        return f"{self.names[layer][j]}: z = {terms}{bias} = {z};  y = {rule}({z}) = {y}"

    def error(self) -> str:
        step, loss, rule = self.step, self.model.loss, self.model.activations[-1]
        pairs = list(zip(step.targets, self.outputs[-1], strict=True))
        working = f"{loss} for targets {', '.join(map(_number, step.targets))}"
        if loss == SquaredError():
            working = "½ Σ (t − y)² = " + " + ".join(f"½·({_miss(*pair)})²" for pair in pairs)
        elif loss == CrossEntropy() and rule == Softmax():
            logs = " ".join(f"−{_number(t)}·log {_number(y)}" for t, y in pairs if t)
            working = f"−Σ t·log y = {logs}"
        elif loss == CrossEntropy() and rule == Sigmoid():
            working = "−Σ (t·log y + (1 − t)·log(1 − y))"
        return f"E = {working} = {_number(step.error)}"

    def backward(self, layer: int, j: int) -> str:
        loss, rule, working = self.model.loss, self.model.activations[-1], ""
        if layer < self.depth:
            links = self.present[layer][j]
            terms = _products(self.weights[layer][j, links], self.step.deltas[layer][links])
            working = f"f′(z)·Σ w·δ = {_factor(self._slopes(layer)[j])}·({terms}) = "
        elif loss == SquaredError() and rule != Softmax():
            miss = _miss(self.step.targets[j], self.outputs[-1][j])
            working = f"f′(z)·(t − y) = {_factor(self._slopes(layer)[j])}·({miss}) = "
        elif loss == CrossEntropy() and rule in (Softmax(), Sigmoid()):
            working = f"t − y = {_miss(self.step.targets[j], self.outputs[-1][j])} = "
        return f"{self.names[layer][j]}: δ = {working}{_number(self.step.deltas[layer - 1][j])}"

    def rule(self) -> str:
        optimizer, formula = self.step.optimizer, "Δw follows from δ·y, and from earlier steps"
        if _is_textbook(optimizer):
            formula = "Δw = rate·δ·y" + " + momentum·(the last Δw)" * bool(optimizer.momentum)
        return f"What {_who(optimizer)} would do at a rate of {self.step.rate:g}: {formula}"

    def changes(self, layer: int, j: int) -> Iterator[str]:
        step, below, optimizer = self.step, layer - 1, self.step.optimizer
        sources = [
            (k, self.names[below][k], self.outputs[below][k], self.weights[below][k, j])
            for k in np.flatnonzero(self._links(layer, j)).tolist()
        ]
        sources += [(-1, "bias", 1, self.biases[below][j])] * self.model.bias
        changes = np.append(step.changes[below][:, j], step.bias_changes[below][j])
        for k, source, y, weight in sources:
            product = f"{_factor(step.deltas[below][j])}·{_factor(y)}"
            working = f"δ·y = {product}, so Δw"
            if _is_textbook(optimizer):
                working = f"Δw = {step.rate:g}·{product}"
                for last in step.state[below][:, k, j]:
                    working += f" + {optimizer.momentum:g}·{_factor(last)}"
            yield (
                f"{source} → {self.names[layer][j]}: {working} = {_number(changes[k])};  "
                f"{_number(weight)} becomes {_number(weight + changes[k])}"
            )

    def _links(self, layer: int, j: int) -> Numbers:
        """Which connections into a unit are spelled out."""
        shown = (self.outputs[layer - 1] != 0) | (not self._without_zeros)
        return np.asarray(self.present[layer - 1][:, j] & shown)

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
    who = _who(step.optimizer)
    yield f"\n4. The largest changes that {who} would make at a rate of {step.rate:g}"
    for layer, changes in reversed(list(enumerate(step.changes))):
        k, j = divmod(int(np.abs(changes).argmax()), changes.shape[1])
        link = f"{diagram.unit_name(model, layer, k)} → {diagram.unit_name(model, layer + 1, j)}"
        yield f"  {titles[layer]}: {link}, by {_number(changes[k, j])}"
