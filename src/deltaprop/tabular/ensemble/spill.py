"""Parts that lie in a temporary file. Each gets its share of every stretch of the table, so that
a table sorted by class or by time trains like a shuffled one."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.parts import PART_ROWS, Part, Parts

PART_BYTES = 2**25
SHORTEST_WRITE, LARGEST_PILE = 2**16, 2**26  # bytes


class Records(NamedTuple):
    """A part as one float32 matrix: the inputs, the target, the fold, and any weight."""

    inputs: int
    labelled: bool
    width: int

    @classmethod
    def like(cls, examples: Examples) -> "Records":
        inputs = examples.inputs.shape[1]
        return cls(inputs, examples.labelled(), inputs + 2 + (examples.weights is not None))

    def parts_for(self, rows: int) -> int:
        return math.ceil(rows / min(PART_ROWS, max(PART_BYTES // (4 * self.width), 1024)))

    def pack(self, part: Part) -> Numbers:
        inputs, targets, weights, _ = part.examples
        columns = [each for each in (inputs, targets, part.folds, weights) if each is not None]
        return np.column_stack([each.astype(np.float32, copy=False) for each in columns])

    def unpack(self, records: Numbers, rows: Numbers | None = None) -> Part:
        inputs, targets, folds, weights = np.split(records, self.inputs + np.arange(3), axis=1)
        targets = targets[:, 0].astype(np.int64) if self.labelled else targets
        weighed = weights[:, 0].astype(np.float64) if weights.size else None
        return Part(Examples(inputs, targets, weighed, rows), folds[:, 0])


class Spill(Parts):
    def __init__(
        self, file: IO[bytes], stretches: Iterable[Numbers], records: Records, rows: int, seed: int
    ) -> None:
        self._file, self._records = file, records
        self._sizes = [0] * records.parts_for(rows)
        self._room = math.ceil(rows / len(self._sizes))
        self._seed = seed
        self._digest = hashlib.sha256()
        self.rows = 0
        random = np.random.default_rng(seed)
        for pile in self._piles(stretches, rows):
            self._digest.update(pile.data)
            order = random.permutation(len(pile))
            count = len(self._sizes)
            for first in range(min(count, len(pile))):  # deal, from where the last pile ended
                index, share = (self.rows + first) % count, pile[order[first::count]]
                self._seek(index, self._sizes[index])
                file.write(share.data)
                self._sizes[index] += len(share)
            self.rows += len(pile)

    def __len__(self) -> int:
        return min(len(self._sizes), self.rows)

    def __getitem__(self, index: int) -> Part:
        self._seek(index, 0)
        size, width = self._sizes[index], self._records.width
        records = np.frombuffer(self._file.read(4 * size * width), np.float32).reshape(size, width)
        order = np.random.default_rng([self._seed, index]).permutation(size)
        return self._records.unpack(records, order)

    def digest(self) -> str:
        return self._digest.hexdigest()

    def _piles(self, stretches: Iterable[Numbers], most_rows: int) -> Iterator[Numbers]:
        """Enough records at a time that each part's share is worth a write."""
        pile: list[Numbers] = []
        for records in stretches:
            pile.append(records)
            if (most_rows := most_rows - len(records)) < 0:
                raise ValueError("The table has grown since it was first read.")
            if sum(r.nbytes for r in pile) > min(len(self._sizes) * SHORTEST_WRITE, LARGEST_PILE):
                yield np.concatenate(pile)
                pile.clear()
        if any(map(len, pile)):
            yield np.concatenate(pile)

    def _seek(self, index: int, row: int) -> None:
        self._file.seek(4 * self._records.width * (index * self._room + row))
