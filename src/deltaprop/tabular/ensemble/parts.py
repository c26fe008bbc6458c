"""The rows that an ensemble learns from, cut into parts."""

import hashlib
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.member import Member

PART_ROWS = 2**15
FEW_ROWS = 64  # distinct ones; up to so many, repeats become weights


class Part(NamedTuple):
    examples: Examples
    folds: Numbers  # of each of their inputs

    def without(self, fold: int | None) -> Examples:
        examples = self.examples
        rows = np.arange(examples.size()) if examples.rows is None else examples.rows
        return examples._replace(rows=rows[self.folds[rows] != fold])


class Parts(Protocol):
    """Rows in random order, cut into parts of about equal size."""

    rows: int

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Part: ...

    def digest(self) -> str:
        """Tells these rows from any others."""

    def total(self, measure: Callable[[Part], Numbers]) -> Numbers:
        return np.asarray(sum(measure(self[index]) for index in range(len(self))))

    def turns(self, members: int) -> tuple[int, int]:
        """In an epoch, and in a round. A turn takes each member once through one part."""
        return len(self), 1

    def train(self, members: list[Member], turn: int, passes: int, threads: int) -> None:
        train_each(members, [self[turn % len(self)]] * len(members), passes, threads)


class InMemory(Parts):
    def __init__(self, whole: Part, seed: int, cut: bool) -> None:
        self._whole = whole
        self.rows = whole.examples.size()
        self._count = math.ceil(self.rows / PART_ROWS) if cut else 1
        self._order = np.random.default_rng(seed).permutation(self.rows)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Part:
        examples, folds = self._whole
        return Part(examples._replace(rows=self._order[index :: self._count].copy()), folds)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (*self._whole.examples, self._whole.folds):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def train_each(members: Sequence[Member], parts: Sequence[Part], passes: int, threads: int) -> None:
    """Members share nothing, so a thread for each beats several threads on one."""

    def train(member: Member, part: Part) -> None:
        member.train(part.without(member.fold), passes, max(threads // len(members), 1))

    with ThreadPoolExecutor(threads) as pool:
        list((map if min(threads, len(members)) == 1 else pool.map)(train, members, parts))


def distinct_rows(examples: Examples) -> tuple[Numbers, Numbers] | None:
    """If there are few: each one's first row, in a fixed order, and its total weight."""
    for count in (2 * FEW_ROWS, PART_ROWS, None):  # most tables are ruled out by their first rows
        some = examples.subset(slice(count))
        assert some.targets is not None
        cells = np.column_stack([some.inputs, some.targets.astype(np.float32)])
        whole_rows = cells.view(f"V{cells[0].nbytes}").ravel()
        _, first, positions = np.unique(whole_rows, return_index=True, return_inverse=True)
        if len(first) > FEW_ROWS:
            return None
    return first, np.bincount(positions, examples.weights).astype(np.float64)
