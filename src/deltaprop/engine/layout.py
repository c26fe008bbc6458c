"""Where numbers lie in memory.

A layer's weights are one matrix, [from, to]. Both axes are padded with zeros to whole vectors, and
the biases follow as a last row. Padding stays zero, because its δ or its input always is.
"""

import ctypes
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deltaprop.engine import embedding, host
from deltaprop.rules.activations import Activation
from deltaprop.rules.losses import Loss

Numbers: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

ARRAY_HEADER = object.__basicsize__  # NumPy's C struct, fixed by its ABI, begins here
_pointer_at = ctypes.c_ssize_t.from_address

# Bytes between what two threads write. Any nearer, and one's prefetcher takes the other's.
GAP = 1024


def address(array: Numbers | None) -> int:
    """`array.ctypes.data`, or 0, but ten times sooner: read as compiled extensions read it."""
    return 0 if array is None else _pointer_at(id(array) + ARRAY_HEADER).value


def all_finite(array: Numbers) -> bool:
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)  # quicker than .all()


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def padded(width: int, dtype: DType) -> int:
    return round_up(width, host.lanes(dtype))


def stride(width: int, dtype: DType) -> int:
    """The distance between rows. Long rows take an odd number of whole cache lines, so that a walk
    down a column uses every set of the cache, and threads that split a row share no line."""
    line = host.CACHE_LINE // dtype.itemsize
    lines = round_up(width, line) // line
    return padded(width, dtype) if lines < 6 else (lines | 1) * line


def zeros(size: int, dtype: DType) -> Numbers:
    """Zeros that begin a cache line, with a gap behind them."""
    host.require_memory(size * dtype.itemsize, "This network")
    spacious = np.zeros(size + (host.CACHE_LINE + GAP) // dtype.itemsize, dtype)
    start = -address(spacious) % host.CACHE_LINE // dtype.itemsize
    return spacious[start : start + size]


def matrix(rows: int, width: int, dtype: DType) -> Numbers:
    distance = stride(width, dtype)
    return zeros(rows * distance, dtype).reshape(rows, distance)[:, : padded(width, dtype)]


class Planes:
    """`count` numbers for each weight and bias: the weights themselves, a memory, or a mask.

    `table` holds those of the learned features, of which there are `looked_up`.
    """

    exposed = False  # whether anything but the engine may write to them

    def __init__(self, sizes: Sequence[int], dtype: DType, count: int, looked_up: int = 0) -> None:
        self.sizes, self.looked_up = sizes, looked_up
        shapes = [(padded(a, dtype) + 1, stride(b, dtype)) for a, b in pairwise(sizes)]
        starts = list(accumulate(map(math.prod, shapes), initial=0))
        self.flat = matrix(count, starts[-1] + looked_up, dtype)
        self.table = self.flat[:, starts[-1] :]
        self.layers = [
            self.flat[:, start:stop].reshape(count, *shape)[:, :, : padded(size, dtype)]
            for (start, stop), shape, size in zip(pairwise(starts), shapes, sizes[1:], strict=True)
        ]

    def weights(self) -> list[Numbers]:
        """Views without padding, [plane, from, to]."""
        return [m[:, :a, :b] for m, (a, b) in zip(self.layers, pairwise(self.sizes), strict=True)]

    def biases(self) -> list[Numbers]:
        return [m[:, -1, :size] for m, size in zip(self.layers, self.sizes[1:], strict=True)]

    def parts(self) -> dict[str, Numbers]:
        """Every number, in views without the padding, which depends on the CPU."""
        parts = {f"weights.{layer}": view for layer, view in enumerate(self.weights())}
        parts |= {f"biases.{layer}": view for layer, view in enumerate(self.biases())}
        return parts | ({"table": self.table[:, : self.looked_up]} if self.looked_up else {})

    def like(self, count: int) -> "Planes":
        return Planes(self.sizes, self.flat.dtype, count, self.looked_up)

    def __reduce__(self) -> Any:
        arguments = self.sizes, self.flat.dtype, len(self.flat), self.looked_up
        return Planes, arguments, list(self.parts().values())

    def __setstate__(self, saved: list[Numbers]) -> None:
        for view, numbers in zip(self.parts().values(), saved, strict=True):
            view[:] = numbers


class Model(NamedTuple):
    """A network, as the engine sees it."""

    sizes: tuple[int, ...]
    dtype: DType
    activations: tuple[Activation, ...]  # one for each layer after the input
    loss: Loss
    bias: bool
    parameters: Planes
    masks: Planes | None  # integers: all bits set for each bias and present connection
    most_inputs: tuple[int, ...] = ()  # with masks: the most connections into a unit, by layer
    embedded: tuple[embedding.Grids, ...] = ()  # for each of the last inputs

    def weights(self) -> list[Numbers]:
        """For each layer, a live view of shape (fan_in, fan_out)."""
        return [planes[0] for planes in self.parameters.weights()]

    def biases(self) -> list[Numbers]:
        return [planes[0] for planes in self.parameters.biases()]

    def present(self, layer: int) -> Numbers:
        """Which of a layer's connections exist."""
        if self.masks is None:
            return np.broadcast_to(True, self.sizes[layer : layer + 2])
        return np.asarray(self.masks.weights()[layer][0] != 0)

    def plain_inputs(self) -> int:
        """How many inputs are units of the first layer as they stand. Learned features follow."""
        return self.sizes[0] - embedding.WIDTH * len(self.embedded)

    def inputs(self) -> int:
        return self.sizes[0] - (embedding.WIDTH - 1) * len(self.embedded)

    def cut_absent_connections(self) -> None:
        """Undo whatever a user has written where there is no connection."""
        if self.masks is not None and self.parameters.exposed:
            bits = self.parameters.flat.view(self.masks.flat.dtype)
            if (bits & ~self.masks.flat).any():  # or else leave alone what a thread may be training
                bits &= self.masks.flat
