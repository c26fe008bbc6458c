"""The micro-kernel of every matrix product, and the loops that sweep it over a result."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from deltaprop.cpu import host
from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, cases, loop, repeat

# For each number of vector registers: a tile's width in vectors, and the heights that it comes in.
# The tallest nearly fills the registers with sums; the others finish a ragged edge.
TALL_TILES: dict[int, dict[int, tuple[int, ...]]] = {
    16: {1: (8, 4, 2, 1), 2: (6, 4, 2, 1), 3: (4, 2, 1)},
    32: {1: (8, 4, 2, 1), 2: (8, 4, 2, 1), 3: (8, 4, 2, 1), 4: (6, 4, 2, 1)},
}
WIDEST_ROW = 8  # a tile of one row needs this many sums in flight to hide a multiply-add's latency

LOOK_AHEAD = 8  # values of k

Terms: TypeAlias = Iterator[tuple[Symbol, list[Symbol]]]
"""A loop over k that gives k and left[i, k] for each of a tile's rows i."""

Tile: TypeAlias = list[tuple[Symbol, Lanes, Symbol]]
"""A finished tile: the row, the columns and the sums of each of its vectors."""


class Dense(NamedTuple):
    """A left operand: matrix[i, k], or else matrix[k, i], for k in range(first, last)."""

    matrix: Array
    transposed: bool
    first: Any
    last: Any

    def heights(self, width: int) -> tuple[int, ...]:
        return TALL_TILES[host.vectors.registers].get(width, (1,))

    def terms(self, rows: list[Symbol]) -> Terms:
        for k in loop(self.first, self.last):
            if self.transposed and len(rows) > 1:
                self.matrix.prefetch(k + LOOK_AHEAD, rows[-1])
            yield k, [self.matrix[(k, i) if self.transposed else (i, k)] for i in rows]


class Sparse(NamedTuple):
    """A left operand whose row i holds values[starts[i]:stops[i]], each in its listed column."""

    starts: Any
    stops: Any
    columns: Any
    values: Any

    def heights(self, width: int) -> tuple[int, ...]:
        return (1,)

    def terms(self, rows: list[Symbol]) -> Terms:
        (i,) = rows
        for entry in loop(self.starts[i], self.stops[i]):
            yield self.columns[entry], [self.values[entry]]


def tiles(
    left: Dense | Sparse,
    right: Array,
    first: Any,
    last: Any,
    results: Sequence[Array],
    start: Array | None = None,
) -> Iterator[Tile]:
    """Compute rows `first` to `last` of start + left · right, and yield them tile by tile.

    `right` is cut into panels of one tile's width, indexed [panel, k, column in the panel]. Each
    element of the result is one chain of multiply-adds in order of k, whatever the tile's shape.
    `results` are the matrices that the caller will write, to be fetched while a tile is computed.
    """
    lanes = right.lanes
    for width in cases(right.shape[2] // lanes, range(1, WIDEST_ROW + 1)):
        top = Variable(first)
        for height in left.heights(width):
            for _ in repeat(lambda: top.value + height <= last):  # noqa: B023 (used at once)
                rows = [top.value + offset for offset in range(height)]
                for panel in loop(0, right.shape[0]):
                    columns = [Lanes((panel * width + n) * lanes, lanes) for n in range(width)]
                    for result, i, j in product(results, rows if height > 1 else (), columns[::2]):
                        result.prefetch(i, j, writing=True)
                    yield _tile(left, right, start, rows, columns, panel)
                top.value += height


def _tile(
    left: Dense | Sparse,
    right: Array,
    start: Array | None,
    rows: list[Symbol],
    columns: list[Lanes],
    panel: Symbol,
) -> Tile:
    """Keep a vector of sums in a register for each of `rows` × `columns`, while k runs.

    Each turn loads a vector for each column and broadcasts a number for each row, and those few
    loads feed a multiply-add for every pair.
    """
    lanes, width = right.lanes, len(columns)
    sums = [
        [Variable(right.filled(0) if start is None else start[i, j]) for j in columns] for i in rows
    ]
    for k, factors in left.terms(rows):
        vectors = [right[panel, k, Lanes(offset * lanes, lanes)] for offset in range(width)]
        for factor, row in zip(factors, sums, strict=True):
            for vector, total in zip(vectors, row, strict=True):
                total.value += factor * vector
    return [
        (i, j, total.value)
        for i, row in zip(rows, sums, strict=True)
        for j, total in zip(columns, row, strict=True)
    ]
