"""Embeddings: before the first layer, an input can be looked up in weights of its own.

Such an input is a position along a line. Each of its *grids* cuts that line into equal cells, and
keeps WIDTH weights at each point between them. The input's embedding is the sum, over its grids,
of the weights at its position, interpolated between the two nearest points. So a number gets coarse
grids for its trend and fine ones for its detail, and a category gets one grid, with a point for
each of its values.
"""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from deltaprop.rules.rule import Real

WIDTH = 4


class Grid(NamedTuple):
    cells: int
    gain: float  # multiplies its weights, and so sets how fast they learn


type Grids = tuple[Grid, ...]
"""Those of one input, finest first. The input runs from 0 to the first one's number of cells."""


class Directory(NamedTuple):
    """The grids of all inputs, as arrays for the kernels."""

    starts: Any  # each input's first grid
    offsets: Any  # each grid's first weight
    cells: Any
    stretches: Any  # from an input's value to its position on the grid
    gains: Any

    def owners(self) -> Any:
        """Each grid's input."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def offsets(embedded: tuple[Grids, ...]) -> list[int]:
    """Where each grid's weights begin, and where the last one's end."""
    sizes = (WIDTH * (grid.cells + 1) for grids in embedded for grid in grids)
    return list(accumulate(sizes, initial=0))


def directory(embedded: tuple[Grids, ...], dtype: np.dtype[Any]) -> Directory:
    numbers = [(g.cells, g.cells / grids[0].cells, g.gain) for grids in embedded for g in grids]
    starts = list(accumulate(map(len, embedded), initial=0))
    return Directory(
        np.array(starts, np.int64),
        np.array(offsets(embedded), np.int64),
        *np.array(numbers, dtype).T.copy(),
    )


def interpolate(value: Real, stretch: Real, cells: Real, gain: Real) -> tuple[Real, Real, Real]:
    """An input's cell on a grid, and the shares that the weights at that cell's two ends get."""
    position = value * stretch
    position = np.minimum(np.where(position > 0, position, 0), cells)  # whatever it was given
    cell = np.floor(np.minimum(position, cells - 1))
    upper = gain * (position - cell)
    return cell, gain - upper, upper
