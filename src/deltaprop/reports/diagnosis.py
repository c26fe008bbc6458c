"""What a reader should know before trusting a model, in plain words."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from deltaprop.reports.trial import Trial
from deltaprop.tables.table import quote

LEAST_GAIN = 0.02  # of the baseline's squared error, below which nothing was learned
WIDEST_GAP = 0.2  # of the same, between rows that it learned from and others
GIVEAWAY = 0.95  # of the baseline's error, avoided by one column alone
FEWEST_ROWS = 30


class Finding(NamedTuple):
    title: str
    detail: str


def diagnose(trial: Trial) -> Iterator[Finding]:
    score, (error, baseline) = trial.score, _squared_errors(trial)
    if score.unknown:
        yield Finding(
            "Unknown classes",
            f"{score.unknown:,} rows are of a class that the model never saw. They count as wrong.",
        )
    if score.rows < FEWEST_ROWS:
        yield Finding("Few rows", f"With only {score.rows} rows, the score could be far off.")
    if curves := getattr(trial.subject.model, "curves_", None):
        learned = curves.errors[curves.best]
        unseen = curves.validation_errors[curves.best] if curves.validation_errors else error
        if unseen - learned > WIDEST_GAP * baseline > 0:
            yield Finding(
                "Overfitting",
                f"Its squared error is {learned:.3g} on rows that it learned from, and "
                f"{unseen:.3g} on others. It has partly learned them by heart: "
                "more rows would help.",
            )
        if error < (learned + unseen) / 2 and learned < 0.8 * unseen and error < 0.7 * unseen:
            yield Finding(
                "Easier rows than usual",
                "It does much better here than on the rows held back in training. If it learned "
                "from these rows, expect a lower score on new ones.",
            )
    if error > (1 - LEAST_GAIN) * baseline > 0:
        yield Finding(
            "No better than the baseline",
            "Either the columns say little about the target, or training stalled. If the learning "
            "curve is flat from the start, try the default settings, or another rate.",
        )
    elif score.rows >= FEWEST_ROWS and len(trial.importance) > 1:
        for name in islice(trial.importance, 3):
            if _gain_alone(trial, name) > GIVEAWAY:
                yield Finding(
                    "A column gives the target away",
                    f"{quote(name)} alone predicts it almost perfectly. If that column is known "
                    "only after the outcome, leave it out and train again.",
                )


def _squared_errors(trial: Trial) -> tuple[float, float]:
    """The model's and the baseline's, in the units of a table model's learning curves."""
    answers, truth, score = trial.answers, trial.cases.truth, trial.score
    if truth.ndim == 2:
        unit = getattr(getattr(trial.subject.model, "scale_", None), "spread", 1) or 1
        return (score.error / unit) ** 2, (score.baseline_error / unit) ** 2
    given = np.where(truth < 0, 0, answers[np.arange(len(truth)), truth])
    shares = np.bincount(truth + 1) / len(truth)
    return float(np.mean(np.square(answers).sum(axis=1) - 2 * given + 1)), float(
        1 - shares @ shares
    )


def _gain_alone(trial: Trial, name: str) -> float:
    """What a small tree makes of one column: it learns on half the rows, for the other half."""
    inputs, truth, _ = trial.some(10_000)
    cells, half = inputs[:, trial.subject.places[name]], len(truth) // 2
    kind = DecisionTreeRegressor if truth.ndim == 2 else DecisionTreeClassifier
    with warnings.catch_warnings(action="ignore"):  # about many classes in few rows
        right = (
            kind(max_leaf_nodes=512)
            .fit(cells[:half], truth[:half])
            .score(cells[half:], truth[half:])
        )
    guessed = 0 if truth.ndim == 2 else np.bincount(truth[half:]).max() / len(truth[half:])
    return float((right - guessed) / (1 - guessed)) if guessed < 1 else 0.0
