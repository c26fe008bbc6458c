"""A model tried on some rows: what the figures and the verdict are made from."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers
from deltaprop.reports.scores import Score, Scorer, surprises
from deltaprop.reports.subjects import Cases, Subject, as_subject
from deltaprop.steps import slopes
from deltaprop.tables.table import as_table

MOST_ROWS, MOST_CELLS = 50_000, 20_000_000  # beyond either, a sample is tried
SHUFFLING_WORK = 5e10  # multiply-adds, for all columns together
PROBED_ROWS = 2_000
FLAT, MOSTLY = 0.05, 0.9  # a unit is saturated if its slope is this share of its steepest, so often


class Health(NamedTuple):
    """Of a layer of units, and the weights into it."""

    gradient: float  # the root of the mean square
    dead: float  # the share of units that are 0, with no slope, on every row
    saturated: float


class Trial:
    def __init__(self, subject: Subject, cases: Cases) -> None:
        if not len(cases.truth):
            raise ValueError("No row has a target, so there is nothing to show.")
        self.subject, self.cases, self.answers = subject, cases, subject.answers(cases.inputs)

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> Self:
        subject, table = (
            model if isinstance(model, Subject) else as_subject(model),
            as_table(X.toarray() if hasattr(X, "toarray") else X),
        )
        most = min(MOST_ROWS, MOST_CELLS // max(len(table.columns), subject.network.sizes[-1]))
        if len(table) > most and len(y) == len(table):
            rows = np.sort(np.random.default_rng(0).choice(len(table), most, replace=False))
            table, y = table.take(rows), np.asarray(y)[rows]
        return cls(subject, subject.cases(table, y))

    @cached_property
    def score(self) -> Score:
        return Scorer(self.subject).add(self.cases, self.answers).score()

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
        subject, rises = self.subject, {}
        members = len(subject.networks)
        work = members * subject.network._model.parameters.flat.size * len(subject.places)
        inputs, truth, _ = self.some(int(np.clip(SHUFFLING_WORK / work, 50, 20_000)))
        random, repeats = (
            np.random.default_rng(0),
            max(min(500 // len(truth), int(SHUFFLING_WORK / work / len(truth))), 1),
        )
        inputs, truth = np.repeat(inputs, repeats, axis=0), np.repeat(truth, repeats, axis=0)
        usual, order = _loss(subject.answers(inputs), truth), random.permutation(len(truth))
        for name, places in subject.places.items():
            kept = inputs[:, places]
            inputs[:, places] = kept[order]
            rises[name] = _loss(subject.answers(inputs), truth) - usual
            inputs[:, places] = kept
        return dict(sorted(rises.items(), key=lambda item: -item[1]))

    @cached_property
    def health(self) -> list[Health]:
        network, (inputs, truth, _) = self.subject.network, self.some(PROBED_ROWS)
        reader, found = network._reader, []
        targets = self.subject.targets(truth)
        examples = Examples(
            inputs, np.ascontiguousarray(targets, network.dtype if targets.ndim == 2 else np.int64)
        )
        gradients, below = reader.derivatives(examples).weights, reader.outputs(inputs, 0)
        for layer, rule in enumerate(network.activations):
            outputs = reader.outputs(inputs, layer + 1)
            assert below is not None and outputs is not None
            sums = below @ network.weights[layer] + network.biases[layer]
            steepness, silent = np.abs(slopes(rule, sums, outputs)), outputs == 0
            centre, spread = rule.start()
            lively = centre + spread * np.linspace(-1, 1, 9)
            steepest = np.abs(slopes(rule, lively, np.vectorize(rule.value)(lively))).max()
            dead = (silent & (steepness == 0)).all(axis=0)
            flat = ((steepness < FLAT * steepest) & ~(silent & (steepness == 0))).mean(
                axis=0
            ) > MOSTLY
            size = np.sqrt(np.mean(np.square(gradients[layer], dtype=float)))
            found.append(Health(float(size), float(dead.mean()), float(flat.mean())))
            below = outputs
        return found


def _loss(answers: Numbers, truth: Numbers) -> float:
    if truth.ndim == 2:
        return float(np.sqrt(np.mean(np.square(answers - truth))))
    return float(surprises(answers, truth).mean())
