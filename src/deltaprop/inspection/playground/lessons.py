"""The three lessons. Each answers the page's requests by calls of the engine."""

import base64
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.inspection.playground import examples
from deltaprop.inspection.playground.controls import (
    LONGEST_NAME,
    MOST_EXAMPLES,
    Design,
    Learning,
    count,
    items,
    number,
    one_of,
)
from deltaprop.inspection.playground.run import Call, Run
from deltaprop.network import diagram
from deltaprop.network.narration import Formulas
from deltaprop.rules.optimizers import SGD
from deltaprop.support.arrays import Numbers

type Json = dict[str, Any]

MOST_CLASSES, MOST_DRAWINGS, MOST_EPOCHS = 12, 150, 10
FINE, COARSE, SURFACE = 72, 24, 45  # points along a side: of the boundary, a unit, the landscape
REACH = 6  # of the landscape, from 0 along each weight


class Lesson(ABC):
    runs: list[Run]  # the last is the one on the diagram
    classes: list[str]
    _played = 0

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @abstractmethod
    def __init__(self, design: Design, request: Json) -> None: ...

    @abstractmethod
    def scene(self) -> Json:
        """What does not change as it learns."""

    @abstractmethod
    def pictures(self) -> Json: ...

    def play(self, learning: Learning, example: int) -> None:
        """For a frame. It speeds up, as later epochs change less."""
        self._played += 1
        self.run.train(Call(learning, None, min(1 + self._played // 60, MOST_EPOCHS)))

    def step(self, learning: Learning, example: int) -> None:
        self.run.train(Call(learning, example, 1))

    def view(self) -> Json:
        model = self.run.net.model
        return self.pictures() | {
            "steps": self.run.steps,
            "errors": [run.error() for run in self.runs],
            "names": [
                [diagram.unit_name(model, layer, unit) for unit in range(size)]
                for layer, size in enumerate(model.sizes)
            ],
            "weights": _rounded(model.weights()),
        }

    def walk(self, learning: Learning, example: int, layer: Any, unit: Any) -> Json:
        """One example's numbers, and the formulas of one unit."""
        run = self.run
        layer = count("The layer", layer, 1, len(run.net.sizes) - 1)
        unit = count("The unit", unit, 0, run.net.sizes[layer] - 1)
        step = run.net.explain(run.X[example], run.T[example], optimizer=learning.optimizer)
        formulas = Formulas(step, without_zeros=len(step.inputs) > 16)
        return {
            "inputs": step.inputs.tolist(),
            "target": self.classes[run.T[example]] if self.classes else f"{step.targets[0]:.3g}",
            "activations": _rounded(step.by_layer("activation")),
            "deltas": _rounded(step.by_layer("delta")),
            "changes": _rounded(step.changes),
            "forward": [formulas.forward(layer, unit)],
            "backward": [formulas.error(), formulas.backward(layer, unit)],
            "change": [formulas.rule(), *formulas.changes(layer, unit)],
        }


class Letters(Lesson):
    def __init__(self, design: Design, request: Json) -> None:
        random = np.random.default_rng(design.seed)
        drawn = {name: list(copies) for name, copies in examples.alphabet().items()}
        for each in items("drawings", request.get("drawings", []), 0, MOST_DRAWINGS):
            name, pixels = items("parts of a drawing", each, 2, 2)
            if type(name) is not str or not 0 < len(name) <= LONGEST_NAME:
                raise ValueError(f"A class needs a name of up to {LONGEST_NAME} characters.")
            drawn.setdefault(name, []).extend(examples.copies(_pixels(pixels), random))
        self.classes = items("classes", list(drawn), 2, MOST_CLASSES)
        X = np.concatenate(list(drawn.values()))
        T = np.repeat(np.arange(len(drawn)), list(map(len, drawn.values())))
        order = random.permutation(len(T))
        self.runs = [Run(design, X[order], T[order], (len(drawn), "softmax", "cross_entropy"))]

    def scene(self) -> Json:
        X, T = self.run.X, self.run.T
        return {"samples": [list(map(_picture, X[n == T][-3:])) for n in range(len(self.classes))]}

    def pictures(self) -> Json:
        hidden = self.run.net.weights[:-1] or self.run.net.weights
        squares = [
            np.pad(w.T, [(0, 0), (0, (math.isqrt(len(w) - 1) + 1) ** 2 - len(w))]) for w in hidden
        ]
        return {"pictures": [list(map(_picture, layer)) for layer in squares]}

    def answer(self, pixels: Any) -> list[float]:
        return list(self.run.net.predict(_pixels(pixels), 1)[0].tolist())


class Points(Lesson):
    def __init__(self, design: Design, request: Json) -> None:
        self.classes, T = ["orange square", "blue circle"], np.arange(examples.POINTS) % 2
        shape = one_of("The points", request.get("shape"), examples.SHAPES)
        X = shape(T, np.random.default_rng(design.seed))
        own = items("points", request.get("points", []), 0, MOST_EXAMPLES - len(X))
        own = [[number("A point", n, -1, 1) for n in items("numbers", p, 3, 3)] for p in own]
        rows = np.vstack([np.column_stack([X, T[: len(X)]]), np.reshape(own, (-1, 3))])
        if not len(rows):
            raise ValueError("Place a point first.")
        X, T = rows[:, :2].round(3), (rows[:, 2] > 0).astype(int)
        self.runs = [Run(design, X, T, (1, "sigmoid", "cross_entropy"))]

    def scene(self) -> Json:
        return {"points": np.column_stack([self.run.X, self.run.T]).tolist()}

    def pictures(self) -> Json:
        net, coarse = self.run.net, _grid(COARSE, 1)
        layers = [coarse, *net.hidden_activations(coarse, 1), 2 * net.predict(coarse, 1) - 1]
        inputs, *others = [list(map(_picture, layer.T)) for layer in layers]
        boundary = _picture(2 * net.predict(_grid(FINE, 1), 1) - 1, largest=1)
        return {"pictures": others, "inputPictures": inputs, "boundary": boundary}


class Landscape(Lesson):
    """Plain descent beside momentum."""

    def __init__(self, design: Design, request: Json) -> None:
        given = items("numbers in the start", request.get("start"), 2, 2)
        weight, bias = (number("The start", each, -REACH, REACH) for each in given)
        data, output = examples.two_bumps(), (1, "linear", "squared_error")
        self.runs = [Run(design, data[0], data[1][:, 0], output, (weight, bias)) for _ in range(2)]
        self.classes = []

    def scene(self) -> Json:
        run = self.run
        net, start = run.net, run.position()
        (weights, *_), (biases, *_) = net.weights, net.biases
        rows, errors = Examples(run.X, run.T.astype(np.float32)[:, np.newaxis]), []
        for weights[0, 0], biases[0] in _grid(SURFACE, REACH):
            errors.append(net.predictor.error(rows, 1))
        run.place(*start)
        return {
            "surface": errors,
            "reach": REACH,
            "targets": np.column_stack([run.X, run.T]).tolist(),
        }

    def pictures(self) -> Json:
        x = np.linspace(-3, 3, 80, dtype=np.float32)[:, np.newaxis]
        curves = [run.net.predict(x, 1)[:, 0] for run in self.runs]
        return {"positions": [run.position() for run in self.runs], "curves": _rounded(curves)}

    def walk(self, learning: Learning, example: int, layer: Any, unit: Any) -> Json:
        found = super().walk(learning, example, layer, unit)
        if (layer, unit) != (1, 0):
            found["change"].insert(0, "In this lesson this unit's weights are held fixed.")
        return found

    def play(self, learning: Learning, example: int) -> None:
        self.step(learning, example)

    def step(self, learning: Learning, example: int) -> None:
        plain = learning._replace(optimizer=SGD(learning.optimizer.rate))
        for run, own in zip(self.runs, (plain, learning), strict=True):
            run.train(Call(own, example, 1))


LESSONS: dict[str, type[Lesson]] = {"letters": Letters, "points": Points, "landscape": Landscape}


def _pixels(given: Any) -> Numbers:
    size = examples.SIDE**2
    return np.array(
        [count("A pixel", each, 0, 1) for each in items("pixels", given, size, size)], "f"
    )


def _grid(side: int, reach: float) -> Numbers:
    """Points in rows, from the top left."""
    along = np.linspace(-reach, reach, side, dtype=np.float32)
    return np.column_stack([np.tile(along, side), np.repeat(along[::-1], side)])


def _picture(values: Numbers, largest: float | None = None) -> str:
    """Signed bytes, as shares of the largest."""
    shares = np.nan_to_num(values / (largest or np.abs(values).max() or 1))
    return base64.b64encode((127 * shares).astype(np.int8).tobytes()).decode()


def _rounded(arrays: list[Numbers]) -> list[Any]:
    return [np.nan_to_num(array).astype(float).round(6).tolist() for array in arrays]
