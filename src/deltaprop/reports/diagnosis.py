"""What a reader should know before trusting a model, in plain words."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from deltaprop.reports.scores import surprises
from deltaprop.reports.subjects import TableSubject
from deltaprop.reports.trial import Trial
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


def diagnose(trial: Trial) -> Iterator[Finding]:
    score = trial.score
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
    if _overfits(trial):
        yield Finding(
            "Overfitting",
            "It does far better on the rows that it learned from than on others, so it has partly "
            "learned them by heart. More rows would help.",
        )
    if not beats_baseline(trial):
        yield Finding(
            "No better than the baseline",
            "Either the columns say little about the target, or training stalled. If the learning "
            "curve is flat from the start, try the default settings, or another rate.",
        )
    if score.rows >= FEWEST_ROWS and len(trial.importance) > 1 and (names := _giveaways(trial)):
        yield Finding(
            "A column gives the target away",
            f"{listing(names, 3)} alone would predict it almost perfectly. If such a column is "
            "known only after the outcome, leave it out and train again.",
        )


def beats_baseline(trial: Trial) -> bool:
    """For classes, by the probabilities: of a rare class they can be good, yet never pass ½."""
    truth = trial.cases.truth
    if truth.ndim == 2:
        return trial.score.gain > LEAST_GAIN
    known = truth >= 0
    prior = -np.log(np.bincount(truth[known])[truth[known]] / known.sum())
    lower = surprises(trial.answers[known], truth[known]).sum() < (1 - LEAST_GAIN) * prior.sum()
    return bool(lower or trial.score.gain > 10 * LEAST_GAIN)


def _overfits(trial: Trial) -> bool:
    """Only a table model keeps a record of its error on the rows that it learned from."""
    if not isinstance(trial.subject, TableSubject):
        return False
    curves, scale = trial.subject.model.curves, trial.subject.model.scale
    answers, truth = trial.answers, trial.cases.truth
    if scale:
        error, baseline = 1 - trial.score.gain, 1.0
    else:
        shares = np.bincount(truth + 1) / len(truth)
        squares = np.square(answers).sum(axis=1) - 2 * np.exp(-surprises(answers, truth)) + 1
        error = float(squares.mean())
        baseline = float(1 - shares @ shares)
    unseen = curves.validation_errors[curves.best] if curves.validation_errors else error
    return bool(unseen - curves.errors[curves.best] > WIDEST_GAP * baseline)


def _giveaways(trial: Trial) -> list[str]:
    """Columns that, when the rows are sorted by them, put like targets side by side."""
    inputs, truth, _ = trial.some(10_000)
    if truth.ndim == 2:
        truth = np.searchsorted(np.sort(truth[:, 0]), truth[:, 0]) * 1.0

    def alike(targets: Numbers) -> float:
        if targets.dtype.kind == "i":
            return togetherness(targets)
        return float(1 - np.mean(np.diff(targets) ** 2) / (2 * targets.var() or np.inf))

    orders = (
        (name, np.lexsort(inputs[:, trial.subject.places[name]].T[::-1]))
        for name in islice(trial.importance, SUSPECTS if np.ptp(truth) else 0)
    )
    return [name for name, order in orders if alike(truth[order]) > GIVEAWAY]
