"""A model tried on some rows: what the figures and the verdict are made from."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.inspection.fitted import Cases, FittedModel, as_fitted
from deltaprop.inspection.metrics import Score, Scorer, log_losses
from deltaprop.inspection.shuffling import Shuffler, work_for_a_row
from deltaprop.rules.activations import Activation, slopes
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.model import inputs_of
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.table import Table, some_rows

MOST_ROWS, MOST_CELLS = 50_000, 20_000_000  # beyond either, a sample is tried
SHUFFLING_WORK = 5e10  # multiply-adds, for all columns together
FEWEST_SHUFFLED, MOST_SHUFFLED = 500, 20_000  # rows; a few are repeated
PROBED_ROWS = 2_000
FLAT, MOSTLY = 0.05, 0.9  # a unit is saturated if its slope is this share of its steepest, so often


class Health(NamedTuple):
    """Of a layer of units, and the weights into it."""

    gradient: float  # the root of the mean square
    dead: float  # the share of units that are 0, with no slope, on every row
    saturated: float


class Evaluation:
    def __init__(self, fitted: FittedModel, cases: Cases) -> None:
        if not len(cases.truth):
            raise ValueError("No row has a target, so there is nothing to show.")
        self.fitted = fitted
        self.cases = cases
        self.answers = fitted.answers(cases.inputs)

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> Self:
        fitted = as_fitted(model)
        return cls(fitted, sampled_cases(fitted, X, y))

    @cached_property
    def score(self) -> Score:
        return Scorer(self.fitted).add(self.cases, self.answers).score()

    def some(self, count: int) -> Cases:
        """Rows at random, of classes that the model knows."""
        truth = self.cases.truth
        rows = np.flatnonzero(truth >= 0) if truth.ndim == 1 else np.arange(len(truth))
        if not len(rows):
            raise ValueError("No row is of a class that the model knows.")
        return self.cases.take(np.random.default_rng(0).permutation(rows)[:count])

    @cached_property
    def importance(self) -> dict[str, float]:
        """For each column, from the highest: the rise in log loss or RMSE when it is shuffled."""
        fitted = self.fitted
        work = len(fitted.networks) * work_for_a_row(fitted.network) * len(fitted.inputs_by_column)
        affordable = int(SHUFFLING_WORK / work)  # rows
        inputs, truth, _ = self.some(min(max(affordable, 50), MOST_SHUFFLED))
        repeats = max(min(FEWEST_SHUFFLED // len(truth), affordable // len(truth)), 1)
        inputs = np.repeat(inputs, repeats, axis=0)
        truth = np.repeat(truth, repeats, axis=0)
        order = np.random.default_rng(0).permutation(len(truth))
        shufflers = [Shuffler(network, inputs, order) for network in fitted.networks]

        def loss(positions: list[int]) -> float:
            return _loss(fitted.combine([each.outputs(positions) for each in shufflers]), truth)

        usual = loss([])
        rises = {
            name: loss(positions) - usual for name, positions in fitted.inputs_by_column.items()
        }
        return dict(sorted(rises.items(), key=lambda item: -item[1]))

    @cached_property
    def health(self) -> list[Health]:
        inputs, truth, _ = self.some(PROBED_ROWS)
        network, reader = self.fitted.network, self.fitted.network.predictor
        inputs, targets = (
            np.ascontiguousarray(inputs_of(network, inputs)),
            self.fitted.targets(truth),
        )
        targets = np.ascontiguousarray(targets, network.dtype if targets.ndim == 2 else np.int64)
        gradients = reader.derivatives(Examples(inputs, targets)).weights
        below, found = reader.outputs(inputs, 0), []
        for layer, rule in enumerate(network.activations):
            outputs = reader.outputs(inputs, layer + 1)
            assert below is not None and outputs is not None
            sums = below @ network.weights[layer] + network.biases[layer]
            found.append(_health(rule, sums, outputs, gradients[layer]))
            below = outputs
        return found


def _health(rule: Activation, sums: Numbers, outputs: Numbers, gradients: Numbers) -> Health:
    centre, spread = rule.start()
    lively = centre + spread * np.linspace(-1, 1, 9)
    steepest = np.abs(slopes(rule, lively, np.vectorize(rule.value)(lively))).max()
    steepness = np.abs(slopes(rule, sums, outputs))
    off = (outputs == 0) & (steepness == 0)
    flat = (steepness < FLAT * steepest) & ~off
    return Health(
        gradient=float(np.sqrt(np.mean(np.square(gradients, dtype=float)))),
        dead=float(off.all(axis=0).mean()),
        saturated=float((flat.mean(axis=0) > MOSTLY).mean()),
    )


def most_rows(fitted: FittedModel, table: Table) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(len(table.columns), fitted.output_units))


def sampled_cases(fitted: FittedModel, X: Any, y: Any) -> Cases:
    """Of all the rows, or of as many as an evaluation takes."""
    table = as_table(X.toarray() if hasattr(X, "toarray") else X)
    most = most_rows(fitted, table)
    if len(table) > most and len(y) == len(table):
        rows = some_rows(len(table), most)
        table, y = table.take(rows), np.asanyarray(y)[rows]
    return fitted.cases(table, y)


def _loss(answers: Numbers, truth: Numbers) -> float:
    if truth.ndim == 2:
        return float(np.sqrt(np.mean(np.square(answers - truth))))
    return float(log_losses(answers, truth).mean())
