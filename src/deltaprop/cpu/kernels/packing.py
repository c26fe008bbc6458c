"""The copies that lay out a product's operands, and round them if it is in bfloat16."""

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, bfloat16, loop, vectors
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.support.arrays import CACHE_LINE

LOOK_AHEAD = 8  # rows


@kernel
def pack(
    context: Context, examples: Span | None, source: Array, panels: Array, paired: bool
) -> None:
    """Copy a matrix, or these examples' rows of it, into panels that a tile reads in sequence.
    If `paired`, each two rows become one, and those count from 0."""
    width, (first, last) = panels.shape[2], examples or (0, source.shape[0])
    for k in loop(first, last, 1 + paired):
        for column in loop(0, source.shape[1], CACHE_LINE // source.dtype.itemsize):
            for row in range(1 + paired):
                source.prefetch(k + row + LOOK_AHEAD, column)
        for panel in loop(0, panels.shape[0]):
            for j in vectors(panels):
                at = Lanes(panel * width + j.start, j.size)
                if paired:
                    second = np.where(k + 1 < last, source[np.minimum(k + 1, last - 1), at], 0)
                    panels[panel, (k - first) >> 1, j] = bfloat16.pair(source[k, at], second)
                else:
                    panels[panel, k, j] = source[k, at]


@kernel
def pack_left(context: Context, examples: Span, source: Array, pairs: Array) -> None:
    """Each two columns become one."""
    for example in examples.each():
        for k in vectors(pairs):
            pairs[example, k.upto(pairs.shape[1])] = _neighbours(source, example, k)


def _neighbours(source: Array, row: Symbol, k: Lanes) -> Symbol:
    halves = (Lanes(2 * k.start + n * k.size, k.size, source.shape[1]) for n in (0, 1))
    return bfloat16.pair_neighbours(*(source[row, half] for half in halves))


@kernel
def pack_transposed(context: Context, source: Array, panels: Array, paired: bool) -> None:
    """`pack` the transpose of a matrix, turning one square of vectors at a time in registers."""
    width = panels.shape[2]
    for panel in loop(0, panels.shape[0]):
        for j in vectors(panels):
            for start in loop(0, panels.shape[1], j.size):
                k, rows = Lanes(start, j.size), [panel * width + j.start + n for n in range(j.size)]
                square = [_neighbours(source, row, k) if paired else source[row, k] for row in rows]
                for row, vector in enumerate(transposed(square)):
                    panels[panel, start + row, j] = vector


def transposed(square: list[Symbol]) -> list[Symbol]:
    for level in range(len(square).bit_length() - 1):
        distance = 1 << level
        for a in (row for row in range(len(square)) if not row & distance):
            square[a], square[a + distance] = exchange(square[a], square[a + distance], distance)
    return square


def exchange(a: Symbol, b: Symbol, size: int) -> tuple[Symbol, Symbol]:
    """Swap a's odd blocks of `size` lanes with b's even ones."""
    even = [lane + a.lanes - size if lane & size else lane for lane in range(a.lanes)]
    return a.shuffle(b, even), a.shuffle(b, [lane + size for lane in even])
