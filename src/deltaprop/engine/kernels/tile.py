"""The micro-kernel of every matrix product, and the loops that sweep it over a result."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from deltaprop.engine import host
from deltaprop.engine.llvm import Array, Lanes, Value, Variable, cases, loop, repeat

# For each number of vector registers: a tile's width in vectors, and the heights that it comes in.
# The tallest nearly fills the registers with sums; the others finish a ragged edge.
TALL_TILES = {
    16: {1: (8, 4, 2, 1), 2: (6, 4, 2, 1), 3: (4, 2, 1)},
    32: {1: (8, 4, 2, 1), 2: (8, 4, 2, 1), 3: (8, 4, 2, 1), 4: (6, 4, 2, 1)},
}
WIDEST_ROW = 8  # a tile of one row needs this many sums in flight to hide a multiply-add's latency

Terms: TypeAlias = Iterator[tuple[Value, list[Value]]]
"""A loop over k that gives k and left[i, k] for each of a tile's rows i."""

Tile: TypeAlias = list[tuple[Value, Lanes, Value]]
"""A finished tile: the row, the columns and the sums of each of its vectors."""


class Dense(NamedTuple):
    """A left operand read by `element(i, k)`, for k in range(first, last)."""

    element: Callable[[Value, Value], Value]
    first: Any
    last: Any

    def heights(self, width: int) -> tuple[int, ...]:
        return TALL_TILES[host.vectors.registers].get(width, (1,))

    def terms(self, rows: list[Value]) -> Terms:
        for k in loop(self.first, self.last):
            yield k, [self.element(i, k) for i in rows]


class Sparse(NamedTuple):
    """A left operand whose row i holds values[starts[i]:stops[i]], each in its listed column."""

    starts: Any
    stops: Any
    columns: Any
    values: Any

    def heights(self, width: int) -> tuple[int, ...]:
        return (1,)

    def terms(self, rows: list[Value]) -> Terms:
        (i,) = rows
        for entry in loop(self.starts[i], self.stops[i]):
            yield self.columns[entry], [self.values[entry]]


def tiles(
    left: Dense | Sparse, right: Array, first: Any, last: Any, start: Array | None = None
) -> Iterator[Tile]:
    """Compute rows `first` to `last` of start + left · right, and yield them tile by tile.

    `right` is cut into panels of one tile's width, indexed [panel, k, column in the panel]. Each
    element of the result is one chain of multiply-adds in order of k, whatever the tile's shape.
    """
    lanes = right.lanes
    for width in cases(right.shape[2] // lanes, range(1, WIDEST_ROW + 1)):
        top = Variable(first)
        for height in left.heights(width):
            for _ in repeat(lambda: top.value + height <= last):  # noqa: B023 (used at once)
                rows = [top.value + offset for offset in range(height)]
                for panel in loop(0, right.shape[0]):
                    yield _tile(left, right, start, rows, panel, width)
                top.value += height


def _tile(
    left: Dense | Sparse,
    right: Array,
    start: Array | None,
    rows: list[Value],
    panel: Value,
    width: int,
) -> Tile:
    """Keep len(rows) × width vectors of sums in registers while k runs.

    Each turn loads `width` vectors and broadcasts len(rows) numbers, to feed their product in
    multiply-adds.
    """
    lanes = right.lanes
    columns = [Lanes((panel * width + offset) * lanes, lanes) for offset in range(width)]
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
