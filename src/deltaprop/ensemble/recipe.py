"""The defaults for a table, which depend on its size alone. docs/accuracy.md gives their worth."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from deltaprop import building
from deltaprop.engine.embedding import WIDTH, Grid, Grids
from deltaprop.engine.layout import Model
from deltaprop.rules.losses import CrossEntropy
from deltaprop.rules.optimizers import SGD, Adam, Optimizer, RProp
from deltaprop.rules.rule import NOT_NEGATIVE, POSITIVE, whole_number
from deltaprop.tables.encoding import Encoder, Input

MEMBERS, UNITS, EPOCHS = 6, 128, 50  # for a table of USUAL_ROWS that needs USUAL_WEIGHTS
USUAL_ROWS, USUAL_WEIGHTS = 20_000, 32_000
RATE, BETA2 = 0.008, 0.99
CLASS_DECAY, VALUE_DECAY = 0.25, 0.05
SMOOTHING = 0.1
AVERAGING = 0.35  # the weights are averaged over about this share of the run so far
COARSEST_GRID, NUMBER_GAIN, CATEGORY_GAIN = 4, 10.0, 1.5
SMOOTHNESS = 1.3  # a grid with k times the cells learns k ** SMOOTHNESS times as slowly
OPTIMIZERS = {"sgd": SGD, "adam": Adam, "rprop": RProp}


@dataclass(frozen=True)
class Wishes:
    """A table estimator's parameters that bear on training. None leaves one to the recipe."""

    effort: float = 1.0
    hidden_layer_sizes: Any = None
    activation: Any = "relu"
    optimizer: str | None = None
    rate: float | None = None
    momentum: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    target_error: float | None = None

    def __post_init__(self) -> None:
        POSITIVE.check("effort", self.effort)
        if self.optimizer not in (None, *OPTIMIZERS):
            raise ValueError(
                f"optimizer must be one of {', '.join(OPTIMIZERS)}, not {self.optimizer!r}"
            )
        if self.momentum is not None and self.optimizer != "sgd":
            raise ValueError("momentum is for the optimizer 'sgd'")
        for name in ("batch_size", "epochs"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.target_error is not None:
            NOT_NEGATIVE.check("target_error", self.target_error)
        building.build_model(
            (1, *self.hidden(1), 1), self.activation, "linear", None, True, "float32"
        )
        self.rule(1, 0)

    def members(self) -> int:
        return 1 if self.optimizer else max(2 * round(MEMBERS / 2 * self.effort ** (1 / 3)), 1)

    def hidden(self, units: int) -> tuple[int, ...]:
        sizes: Any = (units, units) if self.hidden_layer_sizes is None else self.hidden_layer_sizes
        return tuple(sizes) if hasattr(sizes, "__iter__") else (sizes,)

    def rule(self, fan_in: int, decay: float) -> Optimizer:
        if self.optimizer is None:  # Adam moves all of a unit's weights at once, so many need care
            rate = RATE * min(UNITS / fan_in, 1) ** 0.75
            return Adam(rate if self.rate is None else self.rate, beta2=BETA2, decay=decay)
        given = {"rate": self.rate, "momentum": self.momentum}
        rule: Optimizer = OPTIMIZERS[self.optimizer](
            **{k: v for k, v in given.items() if v is not None}
        )
        return rule


@dataclass(frozen=True)
class Recipe:
    members: int
    sizes: tuple[int, ...]
    embedded: tuple[Grids, ...]
    activation: Any
    optimizer: Optimizer
    batch_size: int
    epochs: int
    target_error: float
    smoothing: float
    averaging: float

    def model(self) -> Model:
        classifies = self.sizes[-1] > 1
        output, loss = (
            ("softmax", CrossEntropy(smoothing=self.smoothing)) if classifies else ("linear", None)
        )
        return building.build_model(
            self.sizes, self.activation, output, loss, True, "float32", self.embedded
        )


def plan(wishes: Wishes, encoder: Encoder, outputs: int, rows: int, validated: bool) -> Recipe:
    """With an optimizer named, the recipe is the textbook's: one network, and no refinements."""
    textbook, effort = wishes.optimizer is not None, wishes.effort ** (1 / 3)
    embedded = tuple(_grids(each, encoder) for each in encoder.inputs if each.cells)
    hidden = wishes.hidden(max(16 * round(UNITS / 16 * math.sqrt(effort)), 16))
    sizes = (len(encoder.inputs) + (WIDTH - 1) * len(embedded), *hidden, outputs)
    decay = (CLASS_DECAY if outputs > 1 else VALUE_DECAY) * min(USUAL_ROWS / rows, 1)
    optimizer = wishes.rule(sizes[0], decay)

    batch = 32 if rows < 1200 else 64 if rows < 2400 else 128 if rows < 100_000 else 256
    weights = sum(a * b for a, b in pairwise(sizes)) / effort
    epochs = EPOCHS * effort * min(USUAL_ROWS / rows, 1) ** 0.5 * min(USUAL_WEIGHTS / weights, 1)
    epochs = max(
        epochs, min(3600 * effort * batch / rows, 3 * epochs), 400 * min(batch / rows, 1), 2
    )
    if textbook:
        batch = rows if optimizer.customary_batch == "full" else optimizer.customary_batch
    return Recipe(
        wishes.members(),
        sizes,
        embedded,
        wishes.activation,
        optimizer,
        wishes.batch_size or batch,
        wishes.epochs or round(epochs),
        -math.inf if wishes.target_error is None else wishes.target_error,
        SMOOTHING if validated and outputs > 1 else 0.0,  # only calibration can undo it
        0.0 if textbook else AVERAGING,
    )


def _grids(looked_up: Input, encoder: Encoder) -> Grids:
    if looked_up.column in encoder.vocabularies:
        return (Grid(looked_up.cells, CATEGORY_GAIN),)
    coarser = [cells for n in (2, 1, 0) if 2 * (cells := COARSEST_GRID * 4**n) <= looked_up.cells]
    return tuple(
        Grid(cells, NUMBER_GAIN * min(COARSEST_GRID / cells, 1) ** SMOOTHNESS)
        for cells in (looked_up.cells, *coarser)
    )
