"""How good a model is, beside the best answer that ignores the inputs."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from deltaprop.inspection.fitted import Cases, FittedModel
from deltaprop.inspection.ranking import Ranking
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.words import quote

LEAST_PROBABILITY = 1e-15
IMBALANCED = 0.75  # the commonest class's share, from which on accuracy says little
MOST_RANKED = 2**24  # probabilities; beyond, AUC and average precision are of a sample of the rows
MOST_LISTED = 30  # classes


class ClassScore(NamedTuple):
    """Each share is None if there are no rows to take it of."""

    rows: int
    precision: float | None
    recall: float | None
    auc: float | None
    average_precision: float | None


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
    classes: tuple[tuple[str, ClassScore], ...] = ()

    def ranked(self) -> list[tuple[str, ClassScore]]:
        """The classes that `auc` and `average_precision` are the means of: of two, the rarer."""
        ranked = [each for each in self.classes if each[1].auc is not None]
        if len(self.classes) == 2:
            return sorted(ranked, key=lambda each: -each[1].rows)[-1:]
        return ranked

    def ranking(self, what: str) -> float | None:
        return (
            fmean(getattr(each, what) for _, each in ranked) if (ranked := self.ranked()) else None
        )

    def is_imbalanced(self) -> bool:
        return 1 - self.baseline_error >= IMBALANCED and bool(self.ranked())

    def figures(self) -> dict[str, Any]:
        counts = {"rows": self.rows, "rows_without_target": self.unlabelled}
        if self.commonest is None:
            return counts | {
                "rmse": self.error,
                "r2": self.gain,
                "baseline_rmse": self.baseline_error,
            }
        return {
            **counts,
            "accuracy": 1 - self.error,
            "baseline_accuracy": 1 - self.baseline_error,
            "log_loss": self.log_loss,
            **{what: self.ranking(what) for what in ("auc", "average_precision")},
            "classes": {label: each._asdict() for label, each in self.classes},
        }

    def sentence(self, which_rows: str) -> str:
        rows = f"on {self.rows:,} row{'s' * (self.rows > 1)} {which_rows}"
        if self.commonest is None:
            return (
                f"RMSE {figure(self.error)} (R² {self.gain:.3f}) {rows}. The baseline, always "
                f"answering the mean, has RMSE {figure(self.baseline_error)}."
            )
        accuracy = f"Accuracy {1 - self.error:.2%}"
        baseline = f"The baseline, always answering {quote(self.commonest)}, has"
        baseline += f" {1 - self.baseline_error:.2%}."
        if not (ranked := self.ranked()):
            return f"{accuracy} {rows}. {baseline}"
        which = f"for {quote(ranked[0][0])}" if len(ranked) == 1 else "as means over the classes"
        auc, precision = self.ranking("auc"), self.ranking("average_precision")
        ranking = f"AUC {auc:.3f} and average precision {precision:.3f} {which}"
        if not self.is_imbalanced():
            return f"{accuracy} {rows}. {baseline} {ranking}."
        chance = fmean(each.rows for _, each in ranked) / self.rows
        return f"{ranking}, {rows}. Chance has 0.5 and {chance:.3f}. {accuracy}. {baseline}"

    def by_class(self) -> list[list[str]]:
        """A table. Of very many classes, it has those with the lowest recall."""
        listed = [each for each in self.classes if each[1].rows or each[1].precision is not None]
        if len(listed) > MOST_LISTED:
            listed = sorted(listed, key=lambda each: (not each[1].rows, each[1].recall))[
                :MOST_LISTED
            ]
        header = "Class" if len(self.classes) <= MOST_LISTED else "Worst classes"
        return [[header, "Rows", "Precision", "Recall"]] * bool(listed) + [
            [label, f"{each.rows:,}", *("-" if x is None else f"{x:.1%}" for x in each[1:3])]
            for label, each in listed
        ]


class Scorer:
    """Takes rows part by part. It keeps sums, and a bounded sample of the probabilities."""

    def __init__(self, fitted: FittedModel) -> None:
        self._fitted, self._rows, self._unlabelled = fitted, 0, 0
        self._losses = 0.0
        size = 1 if fitted.classes is None else len(fitted.classes) + 1
        self._counts, self._chosen, self._right = np.zeros((3, size), int)  # by the class, from −1
        self._origin: Numbers | None = None  # near the targets, so that their squares stay exact
        self._errors = np.zeros(fitted.outputs())
        self._moments = np.zeros((2, fitted.outputs()))
        self._sample: list[tuple[Numbers, Numbers]] = []
        self._share, self._random = 1.0, np.random.default_rng(0)  # of the rows, in that sample

    def add(self, cases: Cases, answers: Numbers | None = None) -> Self:
        truth = cases.truth
        answers = self._fitted.answers(cases.inputs) if answers is None else answers
        self._rows = self._rows + len(truth)
        self._unlabelled = self._unlabelled + cases.unlabelled
        if truth.ndim == 1:
            chosen = self._fitted.decide(answers)
            self._errors += np.count_nonzero(chosen != truth)
            self._losses += log_losses(answers, truth).sum()
            for counts, indices in zip(
                (self._counts, self._chosen, self._right),
                (truth, chosen, truth[chosen == truth]),
                strict=True,
            ):
                counts += np.bincount(indices + 1, minlength=len(counts))
            self._keep(answers, truth)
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
        loss, gain = float(self._losses / rows), _gain(error, baseline)
        sample = [np.concatenate(part) for part in zip(*self._sample, strict=True)]
        each = tuple((str(label), self._of_class(n, *sample)) for n, label in enumerate(classes))
        return Score(*counts, error, baseline, str(classes[commonest]), loss, gain, each)

    def _of_class(self, index: int, answers: Numbers, truth: Numbers) -> ClassScore:
        rows, chosen, right = (int(n[index + 1]) for n in (self._counts, self._chosen, self._right))
        ranking = Ranking.of(answers, truth, index)
        ranked = (ranking.auc(), ranking.average_precision()) if ranking else (None, None)
        return ClassScore(
            rows, right / chosen if chosen else None, right / rows if rows else None, *ranked
        )

    def _keep(self, answers: Numbers, truth: Numbers) -> None:
        def thinned(answers: Numbers, truth: Numbers, share: float) -> tuple[Numbers, Numbers]:
            kept = self._random.random(len(truth)) < share
            return answers[kept], truth[kept]

        self._sample.append(thinned(answers, truth, self._share))
        while sum(part.size for part, _ in self._sample) > MOST_RANKED:
            self._sample = [thinned(*part, 0.5) for part in self._sample]
            self._share /= 2


def log_losses(answers: Numbers, truth: Numbers) -> Numbers:
    """−log of the probability that each row's class was given."""
    given = np.where(truth < 0, 0, answers[np.arange(len(truth)), truth])
    return np.asarray(-np.log(np.maximum(given, LEAST_PROBABILITY)))


def _gain(error: float, baseline: float) -> float:
    return float(1 - error / baseline if baseline > 0 else not error)


def figure(number: float) -> str:
    """Four significant digits, and no exponent for an everyday size."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
