"""The rows that an ensemble learns from, cut into parts, and those that judge each member."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers
from deltaprop.ensemble.member import Member

PART_ROWS = 2**15
FEWEST_FOLDS, LARGEST_FOLD = 6, 4_000
FEW_ROWS = 64  # distinct ones; up to so many, repeats become weights
FEWEST_VALIDATED = 20


class Course(ABC):
    rows: int
    parts: int
    folds: list[Examples]
    """For each member, rows that it never learns from. Empty if none can be spared."""
    known: Examples
    """Rows that they do learn from, for comparison."""

    @abstractmethod
    def teach(self, members: list[Member], turn: int, passes: int) -> None:
        """Take each member through the part whose turn it is."""


class InMemory(Course):
    def __init__(
        self, examples: Examples, members: int, seed: int, threads: int, textbook: bool
    ) -> None:
        """The textbook's way has no folds and one part."""
        examples, random = (
            examples if textbook else _merge_repeats(examples),
            np.random.default_rng(seed),
        )
        self.examples, self.threads, self.rows = examples, threads, examples.size()
        self.parts = 1 if textbook else math.ceil(self.rows / PART_ROWS)
        self._order = np.arange(self.rows) if textbook else random.permutation(self.rows)
        self._fold_of = np.full(self.rows, -1, np.int16)
        held = [] if textbook else deal(examples, self._order, members)
        for rank, rows in enumerate(held):
            self._fold_of[rows] = rank
        self.folds = [subset(examples, rows) for rows in held]
        self.known = subset(examples, self._order[self._fold_of[self._order] != 0][:LARGEST_FOLD])

    def teach(self, members: list[Member], turn: int, passes: int) -> None:
        rows = self._order[turn % self.parts :: self.parts]
        folds = self._fold_of[rows]
        teach_each(
            members,
            lambda rank: self.examples._replace(rows=rows[folds != rank]),
            passes,
            self.threads,
        )


def teach_each(
    members: Sequence[Member], examples: Callable[[int], Examples], passes: int, threads: int
) -> None:
    """Members share nothing, so a thread for each beats several threads on one."""

    def teach(rank: int) -> None:
        members[rank].learn(examples(rank), passes, max(threads // len(members), 1))

    if min(threads, len(members)) == 1:
        for rank in range(len(members)):
            teach(rank)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(teach, range(len(members))))


def deal(examples: Examples, order: Numbers, members: int) -> list[Numbers]:
    """Each member's fold: rows from the start of `order`, with each class shared out evenly."""
    folds = max(members, FEWEST_FOLDS)
    pool = order[: folds * LARGEST_FOLD]
    if examples.labelled():
        assert examples.targets is not None
        pool = pool[np.bincount(examples.targets)[examples.targets[pool]] > 1]
        pool = pool[np.argsort(examples.targets[pool], kind="stable")]
    # A table of a few rows that keep recurring is one to learn by heart.
    recurring = examples.size() <= FEW_ROWS and examples.mean_weight() > 3
    if len(pool) < max(FEWEST_VALIDATED, folds) or recurring:
        return []
    return [pool[rank::folds] for rank in range(members)]


def subset(examples: Examples, rows: Numbers | slice) -> Examples:
    return Examples(*(None if part is None else part[rows] for part in examples))


def _merge_repeats(examples: Examples) -> Examples:
    """If there are few distinct rows, keep each once, in a fixed order, with its total weight."""
    for some in (
        subset(examples, slice(2 * FEW_ROWS)),
        subset(examples, slice(PART_ROWS)),
        examples,
    ):
        assert some.targets is not None
        cells = np.column_stack([some.inputs, some.targets.astype(np.float32)])
        whole_rows = cells.view(f"V{cells[0].nbytes}").ravel()
        _, first, places = np.unique(whole_rows, return_index=True, return_inverse=True)
        if len(first) > FEW_ROWS:
            return examples
    weights = np.bincount(places, examples.weights).astype(np.float64)
    return subset(examples, first)._replace(weights=weights)
