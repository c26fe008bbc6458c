"""How well a class's probability puts its rows before the others, whatever the threshold."""

from typing import NamedTuple

import numpy as np

from deltaprop.support.arrays import Numbers


class Ranking(NamedTuple):
    """At each distinct probability, from the highest down: the rows that have at least that."""

    thresholds: Numbers
    hits: Numbers  # rows of the class
    false_alarms: Numbers

    @classmethod
    def of(cls, answers: Numbers, truth: Numbers, index: int) -> "Ranking | None":
        """None unless there are rows of this class, and of others."""
        belongs = truth == index
        if belongs.all() or not belongs.any():
            return None
        order = np.argsort(-answers[:, index])
        chances = answers[order, index]
        ends = np.flatnonzero(np.diff(chances, append=-1))
        hits = np.cumsum(belongs[order])[ends]
        return cls(chances[ends], hits, ends + 1 - hits)

    def recalls(self) -> Numbers:
        return np.asarray(self.hits / self.hits[-1])

    def precisions(self) -> Numbers:
        return np.asarray(self.hits / (self.hits + self.false_alarms))

    def false_positive_rates(self) -> Numbers:
        return np.asarray(self.false_alarms / self.false_alarms[-1])

    def auc(self) -> float:
        rates = np.append(0, self.false_positive_rates())
        return float(np.trapezoid(np.append(0, self.recalls()), rates))

    def average_precision(self) -> float:
        return float(np.diff(self.recalls(), prepend=0) @ self.precisions())
