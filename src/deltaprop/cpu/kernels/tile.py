"""The micro-kernel of every matrix product, and the loops that sweep it over a result."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, cases, known, loop

# For each number of vector registers: a tile's width in vectors, and the heights that it comes in.
# The tallest nearly fills the registers with sums; the others finish a ragged edge.
TALL_TILES: dict[int, dict[int, tuple[int, ...]]] = {
    16: {1: (8, 4, 2, 1), 2: (6, 4, 2, 1), 3: (4, 2, 1)},
    32: {1: (8, 4, 2, 1), 2: (8, 4, 2, 1), 3: (8, 4, 2, 1), 4: (6, 4, 2, 1)},
}
WIDEST_ROW = 8  # a tile of one row needs this many sums in flight to hide a multiply-add's latency
ROW_TILES: dict[int, tuple[int, ...]] = dict.fromkeys(range(1, WIDEST_ROW + 1), (1,))
TALLEST = 12

LOOK_AHEAD = 8  # values of k

type Terms = Iterator[tuple[Symbol, list[Symbol]]]
"""A loop over k that gives k and left[i, k] for each of a tile's rows i."""

type Start = Callable[[Symbol, Lanes], Symbol]

type Tile = list[tuple[Symbol, Lanes, Symbol]]
"""A finished tile: the row, the columns and the sums of each of its vectors."""


type MultiplyAdd = Callable[[Symbol, Symbol, Symbol], Symbol]
"""One turn of k for one vector of sums. It takes them, and a number and a vector of operands."""


def multiply_add(total: Symbol, factor: Symbol, vector: Symbol) -> Symbol:
    return total + factor * vector


class Dense(NamedTuple):
    """A left operand: matrix[i, k], or else matrix[k, i], for k in range(first, last)."""

    matrix: Array
    transposed: bool
    first: Any
    last: Any
    small: bool = False  # so it needs no prefetching, and no tiles of one wide row
    shift: Any = 0  # from the right operand's k to its own
    turn: MultiplyAdd = multiply_add

    def tile_shapes(self) -> dict[int, tuple[int, ...]]:
        tall = TALL_TILES[host.vectors.registers]
        return tall if self.small or self.turn is not multiply_add else ROW_TILES | tall

    def terms(self, rows: list[Symbol]) -> Terms:
        for k in loop(self.first, self.last, unroll=4):
            if self.transposed and len(rows) > 1 and not self.small:
                self.matrix.prefetch(k + LOOK_AHEAD, rows[-1])
            own = k - self.shift
            yield k, [self.matrix[(own, i) if self.transposed else (i, own)] for i in rows]


class Sparse(NamedTuple):
    """A left operand whose row i holds values[starts[i]:stops[i]], each in its listed column."""

    starts: Any
    stops: Any
    columns: Any
    values: Any

    def tile_shapes(self) -> dict[int, tuple[int, ...]]:
        return ROW_TILES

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
    start: Start | None = None,
) -> Iterator[Tile]:
    """Compute rows `first` to `last` of start + left · right, and yield them tile by tile.

    `right` is cut into panels of one tile's width, indexed [panel, k, column in the panel]. Each
    element of the result is one chain of multiply-adds in order of k, whatever the tile's shape.
    `results` are the matrices that the caller will write, to be fetched while a tile is computed.
    """
    lanes, shapes = right.lanes, left.tile_shapes()
    for size in cases(right.shape[2], [width * lanes for width in shapes]):
        width = size // lanes
        for rows in row_groups(first, last, shapes[width], width):
            for panel in loop(0, right.shape[0]):
                columns = [Lanes((panel * width + n) * lanes, lanes) for n in range(width)]
                for result, i, j in product(results, rows if len(rows) > 1 else (), columns[::2]):
                    result.prefetch(i, j, writing=True)
                yield _tile(left, right, start, rows, columns, panel)


def row_groups(first: Any, last: Any, heights: Sequence[int], width: int) -> Iterator[list[Symbol]]:
    """A known number of rows is cut evenly, into tiles as tall as the registers allow."""
    if (count := known(last - first)) and heights != (1,):
        tallest = min((host.vectors.registers - 4) // width - 1, TALLEST)
        height = -(-count // -(-count // tallest))
        heights = [height, count % height] if count % height else [height]
    for height in heights:
        for top in loop(first, last - (height - 1), height):
            yield [top + offset for offset in range(height)]
        first = np.maximum(last - (last - first) % height, first)


def _tile(
    left: Dense | Sparse,
    right: Array,
    start: Start | None,
    rows: list[Symbol],
    columns: list[Lanes],
    panel: Symbol,
) -> Tile:
    """Keep a vector of sums in a register for each of `rows` × `columns`, while k runs.

    Each turn loads a vector for each column and broadcasts a number for each row, and those few
    loads feed a multiply-add for every pair.
    """
    lanes, width = right.lanes, len(columns)
    turn = left.turn if isinstance(left, Dense) else multiply_add
    sums = [[Variable(right.filled(start(i, j) if start else 0)) for j in columns] for i in rows]
    for k, factors in left.terms(rows):
        vectors = [right[panel, k, Lanes(offset * lanes, lanes)] for offset in range(width)]
        for factor, row in zip(factors, sums, strict=True):
            for vector, total in zip(vectors, row, strict=True):
                total.value = turn(total.value, factor, vector)
    return [
        (i, j, total.value)
        for i, row in zip(rows, sums, strict=True)
        for j, total in zip(columns, row, strict=True)
    ]
