"""Telling targets that are far from the rest by mistake from those that are so for a reason."""

import math
from collections.abc import Callable

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.table import Table, some_rows
from deltaprop.tabular.targets import Scale

FEWEST, MOST = 3, 40  # far rows that are looked at
SHARE = 0.8  # of them must lie together, as the others may be mistakes all the same
COMPARED_ROWS = 5_000
CHANCE = 1e-3


def learn_scale(values: Numbers, rows: Rows, encode: Callable[[Table], Numbers]) -> Scale:
    """One that pulls in the far values, unless the inputs tell their rows from the others."""
    scale, sound = Scale.learn(values, rows.weights), []
    for side in (values < scale.lowest, values > scale.highest):
        far = np.flatnonzero(side)
        if len(far) < FEWEST:
            continue
        usual = np.flatnonzero(~side)
        samples = far[some_rows(len(far), MOST)], usual[some_rows(len(usual), COMPARED_ROWS)]
        if _are_explained(*(encode(rows.table.take(some)) for some in samples)):
            sound += np.quantile(values[far], [1 - SHARE, SHARE], method="nearest").tolist()
    return Scale.learn(values, rows.weights, sound) if sound else scale


def _are_explained(far: Numbers, usual: Numbers) -> bool:
    """Whether some input has the far rows closer together than chance would.

    Rows of a rare plan with huge bills are, and rows with a mistyped bill are not.
    """
    count, together = len(far), max(math.ceil(SHARE * len(far)), FEWEST)
    narrowest = 1.0  # the least share of the usual rows in a range that holds so many far ones
    for own, others in zip(np.sort(far.T), np.sort(usual.T), strict=True):
        within = others.searchsorted(own[together - 1 :], "right")
        within -= others.searchsorted(own[: count - together + 1])
        narrowest = min(narrowest, (within.min() + together) / (len(others) + together))
    tries = far.shape[1] * math.comb(count, together) * together
    return bool(tries * narrowest ** (together - 1) < CHANCE)
