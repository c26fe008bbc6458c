"""The defaults for a table, which depend on its size alone. docs/accuracy.md gives their worth."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from deltaprop import cpu
from deltaprop.graph.embedding import WIDTH, Grid, Grids
from deltaprop.graph.model import Model
from deltaprop.network import building
from deltaprop.rules.losses import CrossEntropy, Loss
from deltaprop.rules.optimizers import SGD, Adam, LevenbergMarquardt, Optimizer, RProp
from deltaprop.tabular.encoder import Encoder, Input
from deltaprop.tabular.ensemble.settings import Settings

MEMBERS, UNITS, EPOCHS = 6, 128, 50  # for a table of USUAL_ROWS that needs USUAL_WEIGHTS
USUAL_ROWS, USUAL_WEIGHTS = 20_000, 32_000
LARGEST_FOLD = 4_000
USUAL_STEPS, FEWEST_STEPS = 3_600, 400
RATE, BETA2 = 0.008, 0.99
SGD_RATE, RPROP_STRIDE = 0.005, 0.02  # their own defaults suit small networks, and run away here
SMOOTH_UNITS, LINEAR_DECAY = 64, 1.0
MOST_MIXED_ROWS, MOST_MIXED_CELLS, MOST_WHITENED = 12_000, 2_000_000, 1_000  # for the other kinds
MANY_ROWS = 100_000  # from which on further members and epochs gain little
LM_UNITS, LM_EPOCHS = 16, 300
CLASS_DECAY, VALUE_DECAY, DECAY_ROWS = 0.25, 0.05, 3_000  # more rows need less of it
SMOOTHING = 0.1
AVERAGING = 0.35  # the weights are averaged over about this share of the run so far
COARSEST_GRID, NUMBER_GAIN, CATEGORY_GAIN = 4, 10.0, 1.5
SMOOTHNESS = 1.3  # a grid with k times the cells learns k ** SMOOTHNESS times as slowly


@dataclass(frozen=True)
class Recipe:
    sizes: tuple[int, ...]
    embedded: tuple[Grids, ...]
    activation: Any
    optimizer: Optimizer
    batch_size: int
    epochs: int
    target_error: float
    loss: Loss
    averaging: float
    threads: int = field(repr=False)  # which do not change the result
    whitened: bool = False

    def model(self) -> Model:
        output = self.loss.links[0]() if self.loss.links else "linear"
        return building.build_model(
            self.sizes, self.activation, output, self.loss, True, "float32", self.embedded
        )


def member_count(settings: Settings, rows: int) -> int:
    """An even number, to keep two cores busy."""
    pairs = MEMBERS / 2 * _share_of(settings.effort)
    pairs = max(pairs * min(MANY_ROWS / rows, 1), pairs / 3)
    return 1 if settings.textbook() else max(2 * round(pairs), 1)


def fold_share(members: int, rows: int) -> float:
    """Of the rows, which each member holds back. A small table can spare fewer."""
    return min(1 / max(members, 9 if rows < 2400 else 6), LARGEST_FOLD / rows)


def plan(
    settings: Settings, encoder: Encoder, outputs: int, rows: int, loss: Loss, validated: bool
) -> Recipe:
    """With an optimizer named, the recipe is the textbook's: one network, and no refinements."""
    effort = _share_of(settings.effort)
    embedded = tuple(_grids(each, encoder) for each in encoder.inputs if each.cells)
    units = max(16 * round(UNITS / 16 * math.sqrt(effort)), 16)
    hidden = settings.hidden(LM_UNITS if settings.optimizer == "lm" else units)
    sizes = (len(encoder.inputs) + (WIDTH - 1) * len(embedded), *hidden, outputs)
    batch = 32 if rows < 1200 else 64 if rows < 2400 else 128 if rows < 100_000 else 256
    epochs = _epochs(effort, sizes, rows, batch)
    optimizer: Optimizer = _adam(settings.rate, sizes, rows)
    if textbook := settings.textbook():
        optimizer = _textbook_optimizer(settings, sizes)
        batch = rows if optimizer.customary_batch == "full" else optimizer.customary_batch
        epochs = round(LM_EPOCHS * settings.effort) + 1 if textbook == "lm" else epochs
        embedded = tuple(map(_without_gain, embedded))
    elif validated and outputs > 1:  # only calibration can undo it
        loss = CrossEntropy(smoothing=SMOOTHING)
    return Recipe(
        sizes=sizes,
        embedded=embedded,
        activation=settings.hidden_activation(),
        optimizer=optimizer,
        batch_size=settings.batch_size or batch,
        epochs=settings.epochs or epochs,
        target_error=-math.inf if settings.target_error is None else settings.target_error,
        loss=loss,
        averaging=0.0 if textbook else AVERAGING,
        threads=settings.threads() or cpu.default_threads(),
    )


def other_kinds(main: Recipe, settings: Settings, encoder: Encoder, rows: int) -> list[Recipe]:
    """Without embeddings of numbers: a smooth network on whitened inputs, and a linear model."""
    categories = sum(bool(e.cells) and e.column in encoder.vocabularies for e in encoder.inputs)
    inputs = main.sizes[0] - WIDTH * (len(main.embedded) - categories)
    outputs, chosen = main.sizes[-1], (settings.hidden_layer_sizes, main.activation)
    small = rows <= MOST_MIXED_ROWS and rows * (inputs + outputs) <= MOST_MIXED_CELLS
    if not small or inputs > MOST_WHITENED or chosen != (None, "relu") or main.target_error >= 0:
        return []
    assert isinstance(main.optimizer, Adam)
    plain = replace(main, embedded=main.embedded[:categories])
    smooth = inputs, SMOOTH_UNITS, SMOOTH_UNITS, outputs
    return [
        replace(plain, sizes=smooth, activation="silu", whitened=True),
        replace(
            plain, sizes=(inputs, outputs), optimizer=replace(main.optimizer, decay=LINEAR_DECAY)
        ),
    ]


def _share_of(effort: float) -> float:
    """The members, each one's weights and the epochs all grow by this factor."""
    return math.pow(effort, 1 / 3)


def _epochs(effort: float, sizes: tuple[int, ...], rows: int, batch: int) -> int:
    """Fewer for many rows or many weights, and more where they would make too few steps."""
    weights = sum(a * b for a, b in pairwise(sizes)) / effort
    epochs = EPOCHS * effort * min(USUAL_ROWS / rows, 1) ** 0.5 * min(USUAL_WEIGHTS / weights, 1)
    epochs *= min(MANY_ROWS / rows, 1) ** 0.4
    wanted = min(USUAL_STEPS * effort * batch / rows, 3 * epochs)
    return round(max(epochs, wanted, FEWEST_STEPS * min(batch / rows, 1), 2))


def _adam(rate: float | None, sizes: tuple[int, ...], rows: int) -> Adam:
    if rate is None:  # Adam moves all of a unit's weights at once, so many need care
        rate = RATE * min(UNITS / sizes[0], 1) ** 0.75
    decay = (CLASS_DECAY if sizes[-1] > 1 else VALUE_DECAY) * min(DECAY_ROWS / rows, 1)
    return Adam(rate, beta2=BETA2, decay=decay)


def _textbook_optimizer(settings: Settings, sizes: tuple[int, ...]) -> Optimizer:
    rate, momentum = settings.rate, settings.momentum or 0
    if settings.optimizer == "adam":
        return Adam(rate) if rate else Adam()
    if settings.optimizer == "lm":  # no rows are held back, so the evidence must curb it
        return LevenbergMarquardt(bayesian=True)
    if settings.optimizer == "rprop":
        return RProp(rate or RPROP_STRIDE / 2, largest=max(rate or 0, RPROP_STRIDE))
    return SGD(rate or SGD_RATE * (1 - momentum) * min(UNITS / sizes[0], 1), momentum)


def _without_gain(grids: Grids) -> Grids:
    """Plain descent would take steps of the rate times the square of a gain."""
    most = max(grid.gain for grid in grids)
    return tuple(Grid(cells, gain / most) for cells, gain in grids)


def _grids(looked_up: Input, encoder: Encoder) -> Grids:
    if looked_up.column in encoder.vocabularies:
        return (Grid(looked_up.cells, CATEGORY_GAIN),)
    coarser = [cells for n in (2, 1, 0) if 2 * (cells := COARSEST_GRID * 4**n) <= looked_up.cells]
    return tuple(
        Grid(cells, NUMBER_GAIN * min(COARSEST_GRID / cells, 1) ** SMOOTHNESS)
        for cells in (looked_up.cells, *coarser)
    )
