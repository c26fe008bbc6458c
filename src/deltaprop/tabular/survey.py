"""One pass over a table that comes in parts. It keeps all rows if they fit, or else a sample."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.rows import Rows, first_of_each, sample_size
from deltaprop.tabular.table import Table, joined

MOST_BYTES = 2**28  # of cells that are held at once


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
        """Down to a sample, which keeps a row of each of the target's classes."""
        count = sample_size(self.table)
        if len(self.table) <= count:
            return self
        kept = np.sort(np.argpartition(self.draws, count)[:count])
        if target is not None:
            kept = np.union1d(kept, first_of_each(Rows.within(self.table, target).y))
        return Survey(self.table.take(kept), self.draws[kept], self.rows)


def merged(surveys: Sequence[Survey]) -> Survey:
    tables, draws, rows = zip(*surveys, strict=True)
    alike = [
        part.like(list(tables[0].columns), f"the part with {part.where(0)}") for part in tables
    ]
    return Survey(joined(alike), np.concatenate(draws), sum(rows))


def survey(parts: Iterable[Table], target: str | None, source: int = 0) -> Survey:
    held, size = [], 0
    for number, part in enumerate(parts):
        if target is not None:
            part.find(target)  # a mistyped name should not wait for the last part
        held.append(Survey.of(part, [number, source]))
        size += sum(array.nbytes for array in part.columns.values())
        if size > MOST_BYTES:
            held = [merged([each.thinned(target) for each in held]).thinned(target)]
            size = 0
    whole = merged(held)
    return whole if whole.is_whole() else whole.thinned(target)
