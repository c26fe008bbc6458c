"""What a reader should know before trusting a model, in plain words."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.fitted import FittedTable
from deltaprop.inspection.metrics import log_losses
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.counters import togetherness
from deltaprop.tabular.words import listing

LEAST_GAIN = 0.01  # of the baseline's log loss or squared error, below which nothing was learned
WIDEST_GAP = 0.2  # of the baseline's squared error, between rows that it learned from and others
GIVEAWAY = 0.97
FEWEST_ROWS, SUSPECTS = 30, 200


class Finding(NamedTuple):
    title: str
    detail: str


def diagnose(evaluation: Evaluation) -> Iterator[Finding]:
    score = evaluation.score
    if score.unknown:
        yield Finding(
            "Unknown classes",
            f"{score.unknown:,} rows are of a class that the model never saw, and count as wrong.",
        )
    if score.rows < FEWEST_ROWS:
        yield Finding("Few rows", "On so few, the score could be far off.")
    if not score.baseline_error:
        yield Finding("Nothing to predict", "The target is the same in all of these rows.")
        return
    if _overfits(evaluation):
        yield Finding(
            "Overfitting",
            "It does far better on the rows that it learned from than on others, so it has partly "
            "learned them by heart. More rows would help.",
        )
    if not beats_baseline(evaluation):
        yield Finding(
            "No better than the baseline",
            "Either the columns say little about the target, or training stalled. If the learning "
            "curve is flat from the start, try the default settings, or another rate.",
        )
    if (
        score.rows >= FEWEST_ROWS
        and len(evaluation.importance) > 1
        and (names := _giveaways(evaluation))
    ):
        yield Finding(
            "A column gives the target away",
            f"{listing(names, 3)} alone would predict it almost perfectly. If such a column is "
            "known only after the outcome, leave it out and train again.",
        )


def beats_baseline(evaluation: Evaluation) -> bool:
    """For classes, by the probabilities: of a rare class they can be good, yet never pass ½."""
    truth = evaluation.cases.truth
    if truth.ndim == 2:
        return evaluation.score.gain > LEAST_GAIN
    known = truth >= 0
    prior = -np.log(np.bincount(truth[known])[truth[known]] / known.sum())
    lower = (
        log_losses(evaluation.answers[known], truth[known]).sum() < (1 - LEAST_GAIN) * prior.sum()
    )
    return bool(lower or evaluation.score.gain > 10 * LEAST_GAIN)


def _overfits(evaluation: Evaluation) -> bool:
    """Only a table model keeps a record of its error on the rows that it learned from."""
    if not isinstance(evaluation.fitted, FittedTable):
        return False
    curves, scale = evaluation.fitted.model.curves, evaluation.fitted.model.scale
    answers, truth = evaluation.answers, evaluation.cases.truth
    if scale:
        error, baseline = 1 - evaluation.score.gain, 1.0
    else:
        shares = np.bincount(truth + 1) / len(truth)
        squares = np.square(answers).sum(axis=1) - 2 * np.exp(-log_losses(answers, truth)) + 1
        error = float(squares.mean())
        baseline = float(1 - shares @ shares)
    unseen = curves.validation_errors[curves.best] if curves.validation_errors else error
    return bool(unseen - curves.errors[curves.best] > WIDEST_GAP * baseline)


def _giveaways(evaluation: Evaluation) -> list[str]:
    """Columns that, when the rows are sorted by them, put like targets side by side."""
    inputs, truth, _ = evaluation.some(10_000)
    if truth.ndim == 2:
        truth = np.searchsorted(np.sort(truth[:, 0]), truth[:, 0]) * 1.0

    def alike(targets: Numbers) -> float:
        if targets.dtype.kind == "i":
            return togetherness(targets)
        return float(1 - np.mean(np.diff(targets) ** 2) / (2 * targets.var() or np.inf))

    orders = (
        (name, np.lexsort(inputs[:, evaluation.fitted.inputs_by_column[name]].T[::-1]))
        for name in islice(evaluation.importance, SUSPECTS if np.ptp(truth) else 0)
    )
    return [name for name, order in orders if alike(truth[order]) > GIVEAWAY]
