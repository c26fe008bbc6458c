"""Which rows to hold out: for the printed score, and for each member's early stopping.

Rows are first gathered into groups that must stay on one side: the user's groups, stretches of
time, or the copies of a row. scikit-learn's splitters see only the rows at hand, and these must
also assign those that are streamed past later.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_DATE, ANY_NUMBER, Column, Parser, Schema
from deltaprop.tabular.table import Cells, as_cells
from deltaprop.tabular.text import texts_of
from deltaprop.tabular.words import quote

NO_FOLD = -1
FEWEST_ROWS = 20  # to hold any out
STRETCHES = 4  # of time, in each fold
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Splitter:
    """`names` are the column of times or of groups, or at random those that copies share.
    Groups that are in no column come with the rows."""

    by: Literal["random", "time", "group"]
    names: tuple[str, ...] = ()
    hints: Hints = Hints()  # noqa: RUF009 (it is immutable)
    time: Column = ANY_DATE

    @classmethod
    def usual(cls, rows: Rows, schema: Schema) -> "Splitter":
        """By the groups that come with the rows, or else at random."""
        used = (name for name in rows.table.columns if schema[name].kind != "ignored")
        return cls("random", tuple(used)) if rows.groups is None else cls("group")

    @classmethod
    def by_time(cls, parser: Parser, name: str) -> "Splitter":
        if (kind := parser.kind_of(name)) not in ("date", "number"):
            raise ValueError(f"The column {quote(name)} holds no dates or numbers to split by.")
        column = parser.read(name, ANY_DATE if kind == "date" else ANY_NUMBER)[1]
        return cls("time", (name,), parser.hints, column)

    def holdout(self, rows: Rows, share: float, seed: int) -> "Folds":
        """One fold, of about this share of the rows: by time, the latest."""
        if len(rows.y) < FEWEST_ROWS or not share:
            return Folds(np.full(len(rows.y), NO_FOLD))
        if self.by != "time":
            return self.folds(rows, 1, share, seed)
        keys = self.keys(rows)
        times = np.sort(keys[~np.isnan(keys)])
        later = times[times > times[:1]]  # some must be left to learn from
        first = later[-max(round(share * len(times)), 1) :][:1]
        return self._by_steps(keys, first, np.zeros(len(first), int))

    def folds(self, rows: Rows, count: int, share: float, seed: int) -> "Folds":
        """So many, each of about this share of the rows, which are a task's."""
        random, keys = np.random.default_rng(seed), self.keys(rows)
        if self.by == "time":
            times = np.sort(keys[~np.isnan(keys)])
            edges = np.linspace(0, len(times), round(STRETCHES / share) + 1, endpoint=False)
            starts = np.unique(times[edges.astype(int)] if len(times) else times)
            dealt = np.append(_deal(len(starts) - 1, count, share), NO_FOLD)  # all learn the last
            return self._by_steps(keys, starts, dealt)
        tied = np.ones(len(keys), bool) if self.by == "group" else self._have_copies(rows, keys)
        groups = pd.factorize(np.where(tied, keys, np.arange(len(keys), dtype=np.uint64)))[0]
        folds = _deal_groups(groups, rows.y, count, share, random)
        held = tied & (folds != NO_FOLD)
        by_key = pd.Series(folds[held], keys[held]).groupby(level=0).first()
        by_row_id = pd.Series(folds, rows.table.row_ids)[folds != NO_FOLD]
        return Folds(folds, self, by_key, by_row_id)

    def keys(self, rows: Rows, shuffler: np.random.Generator | None = None) -> Numbers:
        """Each row's time, or a hash of its group or its cells."""
        table = rows.table
        if self.by == "time":
            return Parser(table, self.hints).read(table.find(self.names[0]), self.time)[0]
        if not self.names and rows.groups is not None:
            return _hashes(as_cells(rows.groups))
        keys = np.zeros(len(table), np.uint64)
        for name in self.names:
            hashes = _hashes(table.cells(name))
            keys = keys * _MIXER + (shuffler.permutation(hashes) if shuffler else hashes)
        return keys

    def _have_copies(self, rows: Rows, keys: Numbers) -> Numbers:
        """Which rows are to be kept with any others that have the same cells.

        Where columns have few values, rows are alike by chance, and new ones will be too. So none
        are, unless far fewer are alike with each column shuffled. Nor are rows of other targets.
        """
        groups, distinct = pd.factorize(keys)
        if len(distinct) < len(keys):
            by_chance = len(pd.unique(self.keys(rows, np.random.default_rng(0))))
            if by_chance < min(1.2 * len(distinct), len(keys) - 0.1 * (len(keys) - len(distinct))):
                return np.zeros(len(keys), bool)
        one_target = np.empty(len(distinct), rows.y.dtype)
        one_target[groups] = rows.y
        return np.asarray(np.bincount(groups, rows.y != one_target[groups])[groups] == 0)

    def _by_steps(self, times: Numbers, starts: Numbers, dealt: Numbers) -> "Folds":
        steps = pd.Series(dealt[: len(starts)], starts)
        return Folds(_step(steps, times), self, steps)


class Folds(NamedTuple):
    marks: Numbers
    """The fold of each row that was dealt, or NO_FOLD."""
    splitter: Splitter | None = None
    by_key: pd.Series = None
    by_row_id: pd.Series = None

    def of(self, rows: Rows) -> Numbers:
        """Likewise for any rows of a table, if those that were dealt are a sample of it."""
        if self.splitter is None:
            return np.full(len(rows.y), NO_FOLD)
        if self.splitter.by == "time":
            return _step(self.by_key, self.splitter.keys(rows))
        folds = self.by_row_id.reindex(rows.table.row_ids, fill_value=NO_FOLD).to_numpy()
        if len(self.by_key):
            tied = self.by_key.reindex(self.splitter.keys(rows), fill_value=NO_FOLD).to_numpy()
            folds = np.maximum(folds, tied)
        return np.asarray(folds)


def _deal(groups: int, count: int, share: float) -> Numbers:
    """So many groups in turn, of which each of `count` folds gets a `share`, evenly spaced."""
    turns = ((np.arange(groups) + 0.5) % (1 / share)).astype(int)
    return np.where(turns < count, turns, NO_FOLD)


def _deal_groups(
    groups: Numbers, y: Numbers, count: int, share: float, random: np.random.Generator
) -> Numbers:
    """Each row's fold. Each class is shared out evenly, and a class's only group is in none."""
    labels = y if y.dtype.kind == "i" else np.zeros(len(y), int)
    label_of, group_of = np.zeros(groups.max() + 1, int), np.zeros(labels.max() + 1, int)
    label_of[groups], group_of[labels] = labels, groups
    elsewhere = np.bincount(labels, groups != group_of[labels])
    order = random.permutation(len(label_of))
    order = order[~np.isin(order, group_of[(elsewhere == 0) & (np.bincount(labels) > 0)])]
    order = order[np.argsort(label_of[order], kind="stable")]
    folds = np.full(len(label_of), NO_FOLD)
    folds[order] = _deal(len(order), count, share)
    return np.asarray(folds[groups])


def _step(steps: pd.Series, times: Numbers) -> Numbers:
    """The fold of the stretch that each time is in. `steps` has them by their starts."""
    folds = np.append(NO_FOLD, steps)[np.searchsorted(steps.index, times, "right")]
    return np.where(np.isnan(times), NO_FOLD, folds)


def _hashes(cells: Cells) -> Numbers:
    if isinstance(cells, np.ndarray):
        exact = cells.dtype.kind in "iu" and np.abs(cells).max(initial=0) > 2**53
        return np.asarray(pd.util.hash_array(cells if exact else cells + np.float64(0)))
    texts = texts_of(cells)
    distinct = np.asarray(pc.utf8_trim_whitespace(texts.distinct))
    return np.asarray(pd.util.hash_array(distinct, categorize=False)[texts.codes])
