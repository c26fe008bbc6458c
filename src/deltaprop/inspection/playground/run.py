"""A network that is being trained on a lesson's examples, and the Python that does the same."""

import textwrap
from typing import Any, NamedTuple

import numpy as np

from deltaprop.inspection.playground.controls import Design, Learning
from deltaprop.network import Network
from deltaprop.network.callbacks import DivergenceError, Snapshot
from deltaprop.support.arrays import Numbers

MOST_CALLS = 20_000  # that are unlike the one before


class Call(NamedTuple):
    """Of `train`: on all examples, or for one step on a batch of them."""

    learning: Learning
    first: int | None  # of the batch
    epochs: int

    def rows(self, count: int) -> Any:
        if self.first is None:
            return slice(None)
        return (self.first + np.arange(min(self.learning.batch_size, count))) % count


class Run:
    """If `start` is given, only the weight and the bias of the first unit move, from there."""

    def __init__(
        self,
        design: Design,
        X: Numbers,
        T: Numbers,
        output: tuple[int, str, str],
        start: tuple[float, float] | None = None,
    ) -> None:
        size, activation, loss = output
        self._arguments = [X.shape[1], *design.hidden, size], design.activation, activation, loss
        self.net = Network(*self._arguments, seed=design.seed)
        self.X, self.T, self.start, self._seed = X.astype(np.float32), T, start, design.seed
        self.calls: list[Call] = []
        self.steps = 0
        if start:
            for weights in self.net.weights[1:]:
                weights *= 0.2
                weights[0, 0] = 1
            self._fixed = Snapshot(self.net.model)
            self.place(*start)

    def position(self) -> tuple[float, float]:
        return float(self.net.weights[0][0, 0]), float(self.net.biases[0][0])

    def place(self, weight: float, bias: float) -> None:
        self._fixed.restore()
        self.net.weights[0][0, 0], self.net.biases[0][0] = weight, bias

    def error(self) -> float:
        return self.net.error(self.X, self.T, threads=1)

    def train(self, call: Call) -> None:
        """If it diverges, the weights stay as they were."""
        if len(self.calls) == MOST_CALLS:
            raise ValueError("This run is as long as the playground allows. Press Reset.")
        (optimizer, batch), rows = call.learning, call.rows(len(self.X))
        before, X = Snapshot(self.net.model), self.X[rows]
        try:
            self.net.train(
                X, self.T[rows], optimizer, batch, call.epochs, threads=1, progress=False
            )
        except DivergenceError:
            before.restore()
            raise
        if self.start:
            self.place(*self.position())
        self.steps += call.epochs * -(-len(X) // batch)
        if call.first is None and self.calls and self.calls[-1][:2] == call[:2]:
            call = call._replace(epochs=self.calls.pop().epochs + call.epochs)
        self.calls.append(call)

    def script(self, classes: list[str]) -> str:
        sizes, activation, output, loss = self._arguments
        arguments = f"{sizes}, dp.{activation}, {output!r}, {loss!r}"
        lines = [
            '"""Repeats a run of deltaprop\'s playground."""',
            "\nimport numpy as np\n\nimport deltaprop as dp\n",
            *[f"classes = {classes!a}"] * bool(classes),
            f'X = np.array({_listed(self.X)}, "float32").reshape(-1, {sizes[0]})',
            f"T = np.array({_listed(self.T)})",
            f"\nnet = dp.Network({arguments}, seed={self._seed})",
            LANDSCAPE.format(start=self.start) if self.start else "",
            "# The rate, momentum and batch size; the first row of one step, or None; the epochs.",
            "calls = [",
            *(f"    {(o.rate, o.momentum, batch, *rest)}," for (o, batch), *rest in self.calls),
            "]",
            LOOP + HOLD * bool(self.start),
            'print("Error:", net.error(X, T))',
        ]
        return "\n".join(lines) + "\n"


LANDSCAPE = """\
for weights in net.weights[1:]:
    weights *= 0.2
    weights[0, 0] = 1
fixed = [[array.copy() for array in arrays] for arrays in (net.weights, net.biases)]
net.weights[0][0, 0], net.biases[0][0] = {start}
"""
LOOP = """\
for rate, momentum, batch, first, epochs in calls:
    rows = slice(None) if first is None else (first + np.arange(min(batch, len(X)))) % len(X)
    net.train(X[rows], T[rows], dp.SGD(rate, momentum), batch, epochs, threads=1)
"""
HOLD = """\
    moved = net.weights[0][0, 0], net.biases[0][0]  # only these two learn
    net.weights, net.biases = fixed
    net.weights[0][0, 0], net.biases[0][0] = moved
"""


def _listed(array: Numbers) -> str:
    text = ", ".join(str(each).removesuffix(".0") for each in array.ravel())
    return "[\n" + textwrap.indent(textwrap.fill(text, 92), "    ") + "\n]"
