"""The rows that an ensemble learns from, cut into parts, and those that judge each member."""

import hashlib
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.member import Member

PART_ROWS = 2**15
FEWEST_FOLDS, LARGEST_FOLD = 6, 4_000
COMPARED_ROWS = 2_000
FEW_ROWS = 64  # distinct ones; up to so many, repeats become weights
FEWEST_VALIDATED = 20


class Parts(Protocol):
    """Rows in random order, cut into parts of about equal size."""

    rows: int
    by_heart: bool = False
    """Whether they are a few that keep recurring, so that none should be held back."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Examples: ...

    def digest(self) -> str:
        """Tells these rows from any others."""

    def course(self, members: int, threads: int, validated: bool) -> "Course":
        return Course(self, members, threads, validated)


class InMemory(Parts):
    def __init__(self, examples: Examples, seed: int, whole: bool) -> None:
        self._examples = examples if whole else _merge_repeats(examples)
        self.rows = self._examples.size()
        self.by_heart = examples.size() > 3 * self.rows
        self._count = 1 if whole else math.ceil(self.rows / PART_ROWS)
        self._order = np.random.default_rng(seed).permutation(self.rows)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Examples:
        return self._examples._replace(rows=self._order[index :: self._count].copy())

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in self._examples:
            digest.update(b"" if part is None else np.ascontiguousarray(part).data)
        return digest.hexdigest()


class Course:
    """The folds come from the first part. Each member learns from all rows but its own fold."""

    def __init__(self, parts: Parts, members: int, threads: int, validated: bool) -> None:
        self.parts = parts
        self.threads = threads
        self.turns_in_an_epoch = len(parts)
        first = subset(parts[0], slice(None))
        self.held = _deal(first, members) if validated and not parts.by_heart else []
        self.folds = [subset(first, rows) for rows in self.held]
        self.known = subset(lessons(first, self.held, 0), slice(COMPARED_ROWS))
        """Rows that the first member does learn from."""

    def teach(self, members: list[Member], turn: int, passes: int) -> None:
        """Take each member through the part whose turn it is."""
        index = turn % len(self.parts)
        teach_each(members, self.parts[index], [] if index else self.held, passes, self.threads)


def lessons(part: Examples, held: list[Numbers], rank: int) -> Examples:
    if not held:
        return part
    rows = np.arange(part.size()) if part.rows is None else part.rows
    return part._replace(rows=np.delete(rows, held[rank]))


def teach_each(
    members: Sequence[Member], part: Examples, held: list[Numbers], passes: int, threads: int
) -> None:
    """Members share nothing, so a thread for each beats several threads on one."""

    def teach(rank: int) -> None:
        members[rank].learn(lessons(part, held, rank), passes, max(threads // len(members), 1))

    if min(threads, len(members)) == 1:
        for rank in range(len(members)):
            teach(rank)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(teach, range(len(members))))


def _deal(examples: Examples, members: int) -> list[Numbers]:
    """Each member's fold, with each class shared out evenly. A class's only row is in none."""
    folds = max(members, FEWEST_FOLDS)
    pool = np.arange(min(folds * LARGEST_FOLD, examples.size()))
    if examples.labelled():
        assert examples.targets is not None
        pool = pool[np.bincount(examples.targets)[examples.targets[pool]] > 1]
        pool = pool[np.argsort(examples.targets[pool], kind="stable")]
    if len(pool) < max(FEWEST_VALIDATED, folds):
        return []
    return [pool[rank::folds] for rank in range(members)]


def subset(examples: Examples, rows: Numbers | slice) -> Examples:
    rows = rows if examples.rows is None else examples.rows[rows]
    return Examples(*(None if part is None else part[rows] for part in examples[:3]))


def _merge_repeats(examples: Examples) -> Examples:
    """If there are few distinct rows, keep each once, in a fixed order, with its total weight."""
    for count in (2 * FEW_ROWS, PART_ROWS, None):  # most tables are ruled out by their first rows
        some = subset(examples, slice(count))
        assert some.targets is not None
        cells = np.column_stack([some.inputs, some.targets.astype(np.float32)])
        whole_rows = cells.view(f"V{cells[0].nbytes}").ravel()
        _, first, places = np.unique(whole_rows, return_index=True, return_inverse=True)
        if len(first) > FEW_ROWS:
            return examples
    weights = np.bincount(places, examples.weights).astype(np.float64)
    return subset(examples, first)._replace(weights=weights)
