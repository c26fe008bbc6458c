"""A number for each weight and bias, all in one flat array.

A layer's weights are one matrix, [from, to]. Both axes are padded with zeros to whole cache lines,
and the biases follow as a last row. Padding stays zero, because its δ or its input always is.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from deltaprop.support.arrays import DType, Numbers, row_stride, whole_lines, zeros


class ParameterBuffer:
    """`count` numbers for each parameter: itself, the optimizer's state, or its mask."""

    exposed = False  # whether a user may write to it

    def __init__(self, sizes: Sequence[int], dtype: DType, count: int, embedded: int = 0) -> None:
        """`embedded` is how many weights the embeddings have."""
        self.sizes, self.embedded = sizes, embedded
        shapes = [(whole_lines(a, dtype) + 1, row_stride(b, dtype)) for a, b in pairwise(sizes)]
        starts = list(accumulate(map(math.prod, shapes), initial=0))
        length = starts[-1] + whole_lines(embedded, dtype)
        stride = row_stride(length, dtype)
        self.flat = zeros(count * stride, dtype).reshape(count, stride)[:, :length]
        self.embeddings = self.flat[:, starts[-1] :]
        self.layers = [
            self.flat[:, start:stop].reshape(count, *shape)
            for (start, stop), shape in zip(pairwise(starts), shapes, strict=True)
        ]

    def weights(self) -> list[Numbers]:
        """Views without padding, [count, from, to]."""
        return [m[:, :a, :b] for m, (a, b) in zip(self.layers, pairwise(self.sizes), strict=True)]

    def biases(self) -> list[Numbers]:
        return [m[:, -1, :size] for m, size in zip(self.layers, self.sizes[1:], strict=True)]

    def parts(self) -> dict[str, Numbers]:
        """Every number, in views without padding, by its name in a model file."""
        parts = {f"weights.{layer}": view for layer, view in enumerate(self.weights())}
        parts |= {f"biases.{layer}": view for layer, view in enumerate(self.biases())}
        return parts | ({"table": self.embeddings[:, : self.embedded]} if self.embedded else {})

    def like(self, count: int) -> "ParameterBuffer":
        return ParameterBuffer(self.sizes, self.flat.dtype, count, self.embedded)

    def __reduce__(self) -> Any:
        arguments = self.sizes, self.flat.dtype, len(self.flat), self.embedded
        return ParameterBuffer, arguments, list(self.parts().values())

    def __setstate__(self, saved: list[Numbers]) -> None:
        for view, numbers in zip(self.parts().values(), saved, strict=True):
            view[:] = numbers
