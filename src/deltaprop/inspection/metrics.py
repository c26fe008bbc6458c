"""How good a model is, beside the best answer that ignores the inputs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from deltaprop.inspection.fitted import Cases, FittedModel
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.words import quote

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Score:
    rows: int
    unlabelled: int
    unknown: int  # rows of a class that the model never saw
    error: float  # the share of wrong classes, or the root of the mean squared miss
    baseline_error: float
    commonest: str | None = None  # for classes
    log_loss: float = math.nan
    gain: float = math.nan
    """The share of the baseline's mistakes that is avoided; or R², the mean of each output's."""

    def figures(self) -> dict[str, float]:
        counts = {"rows": self.rows, "rows_without_target": self.unlabelled}
        if self.commonest is None:
            return counts | {
                "rmse": self.error,
                "r2": self.gain,
                "baseline_rmse": self.baseline_error,
            }
        rights = {"accuracy": 1 - self.error, "baseline_accuracy": 1 - self.baseline_error}
        return counts | rights | {"log_loss": self.log_loss}

    def sentence(self, which_rows: str) -> str:
        rows = f"on {self.rows:,} row{'s' * (self.rows > 1)} {which_rows}"
        if self.commonest is None:
            return (
                f"RMSE {figure(self.error)} (R² {self.gain:.3f}) {rows}. The baseline, always "
                f"answering the mean, has RMSE {figure(self.baseline_error)}."
            )
        return (
            f"Accuracy {1 - self.error:.2%} {rows}. The baseline, always answering "
            f"{quote(self.commonest)}, has {1 - self.baseline_error:.2%}."
        )


class Scorer:
    """Takes rows part by part, and keeps only sums."""

    def __init__(self, fitted: FittedModel) -> None:
        self._fitted, self._rows, self._unlabelled = fitted, 0, 0
        self._losses = 0.0
        self._counts = np.zeros(1 if fitted.classes is None else len(fitted.classes) + 1, int)
        self._origin: Numbers | None = None  # near the targets, so that their squares stay exact
        self._errors = np.zeros(fitted.outputs())
        self._moments = np.zeros((2, fitted.outputs()))

    def add(self, cases: Cases, answers: Numbers | None = None) -> Self:
        truth = cases.truth
        answers = self._fitted.answers(cases.inputs) if answers is None else answers
        self._rows = self._rows + len(truth)
        self._unlabelled = self._unlabelled + cases.unlabelled
        if truth.ndim == 1:
            self._errors += np.count_nonzero(answers.argmax(axis=1) != truth)
            self._losses += log_losses(answers, truth).sum()
            self._counts += np.bincount(truth + 1, minlength=len(self._counts))
        elif len(truth):
            self._origin = truth[0] if self._origin is None else self._origin
            self._errors += np.square(answers - truth).sum(axis=0)
            self._moments += [((truth - self._origin) ** power).sum(axis=0) for power in (1, 2)]
        return self

    def score(self) -> Score:
        rows, classes = self._rows, self._fitted.classes
        if not rows:
            raise ValueError("No row has a target, so there is nothing to score.")
        counts = rows, self._unlabelled, int(self._counts[0])
        errors = self._errors / rows
        if classes is None:
            means, squares = self._moments / rows
            variances = np.maximum(squares - means**2, 0)
            gain = float(np.mean(list(map(_gain, errors, variances))))
            return Score(*counts, math.sqrt(errors.mean()), math.sqrt(variances.mean()), gain=gain)
        commonest = int(self._counts[1:].argmax())
        error = errors.item()
        baseline = 1 - int(self._counts[commonest + 1]) / rows
        loss = float(self._losses / rows)
        return Score(
            *counts, error, baseline, str(classes[commonest]), loss, _gain(error, baseline)
        )


def log_losses(answers: Numbers, truth: Numbers) -> Numbers:
    """−log of the probability that each row's class was given."""
    given = np.where(truth < 0, 0, answers[np.arange(len(truth)), truth])
    return np.asarray(-np.log(np.maximum(given, LEAST_PROBABILITY)))


def _gain(error: float, baseline: float) -> float:
    return float(1 - error / baseline if baseline > 0 else not error)


def figure(number: float) -> str:
    """Four significant digits, and no exponent for an everyday size."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
