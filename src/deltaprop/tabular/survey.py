"""One pass over a table that comes in parts. It keeps all rows if they fit, or else a sample."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.categories import FEW_CATEGORIES
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.table import Cells, Table, joined, some_rows
from deltaprop.tabular.targets import MOST_CLASSES, read_values
from deltaprop.tabular.text import texts_of

MOST_BYTES = 2**28  # of cells that are held at once
SAMPLED_BYTES = 2**26
SAMPLED_CELLS, FEWEST_SAMPLED = 2**21, 5_000  # from which the columns of a large table are learned


class Survey(NamedTuple):
    table: Table  # in the order of the whole
    draws: Numbers  # a random number for each row; a sample is the rows with the lowest
    rows: int  # in the whole

    @classmethod
    def of(cls, part: Table, seed: list[int]) -> "Survey":
        return cls(part, np.random.default_rng(seed).random(len(part)), len(part))

    def is_whole(self) -> bool:
        return len(self.table) == self.rows

    def thinned(self, target: str | None) -> "Survey":
        """Down to a sample, which also shows what is rare: see `_with_exceptions`."""
        table = self.table
        affordable = len(table) * SAMPLED_BYTES // max(_bytes_of(table), 1)
        if len(table) <= (count := min(sample_size(table), max(affordable, 100))):
            return self
        kept = np.argpartition(self.draws, count)[:count]
        kept = _with_exceptions(kept, table, None if target is None else Rows.within(table, target))
        return Survey(table.take(kept), self.draws[kept], self.rows)


def sample_size(table: Table) -> int:
    return max(SAMPLED_CELLS // len(table.columns), FEWEST_SAMPLED)


def sample_of_rows(rows: Rows) -> Rows:
    some = some_rows(len(rows.y), sample_size(rows.table))
    return rows.take(_with_exceptions(some, rows.table, rows))


def _with_exceptions(sample: Numbers, table: Table, rows: Rows | None) -> Numbers:
    """A sample would miss the rare values of a column that has few, a rare class, and the target's
    extremes. So a row with each is added, and nothing is called constant or limited on its word."""
    kept = [sample]
    for cells in map(table.cells, table.columns):
        if np.ptp(_codes(cells.take(sample[:1000]))) < FEW_CATEGORIES:
            kept.append(_firsts_unseen(_codes(cells), sample)[:FEW_CATEGORIES])
    if rows is not None:
        if len(pd.unique(rows.y[: 4 * MOST_CLASSES])) <= MOST_CLASSES:
            kept.append(_firsts_unseen(_codes(rows.y), sample)[: 2 * MOST_CLASSES])
        for mark in ".,":
            with suppress(ValueError):  # it is no number, or has the other mark
                values = read_values(rows, Hints(decimal=mark))[0]
                kept.append(np.array([np.nanargmin(values), np.nanargmax(values)]))
                break
    return np.unique(np.concatenate(kept))


def _codes(cells: Cells) -> Numbers:
    """The same for equal cells, counted in order of first use."""
    if isinstance(cells, np.ndarray):
        return np.asarray(pd.factorize(cells, use_na_sentinel=False)[0])
    return texts_of(cells).codes


def _firsts_unseen(codes: Numbers, sample: Numbers) -> Numbers:
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return np.delete(firsts, codes[sample])


def _bytes_of(table: Table) -> int:
    """With each row's id and draw."""
    return sum(array.nbytes for array in table.columns.values()) + 16 * len(table)


def merged(surveys: Sequence[Survey]) -> Survey:
    tables, draws, rows = zip(*surveys, strict=True)
    alike = [
        part.like(list(tables[0].columns), f"the part with {part.where(0)}") for part in tables
    ]
    return Survey(joined(alike), np.concatenate(draws), sum(rows))


def survey(parts: Iterable[Table], target: str | None, fragment: int = 0) -> Survey:
    held, size = [], 0
    for number, part in enumerate(parts):
        if target is not None:
            part.find(target)  # a mistyped name should not wait for the last part
        held.append(Survey.of(part, [number, fragment]))
        size += _bytes_of(part)
        if size > MOST_BYTES:
            held = [merged([each.thinned(target) for each in held]).thinned(target)]
            size = 0
    whole = merged(held)
    return whole if whole.is_whole() else whole.thinned(target)
