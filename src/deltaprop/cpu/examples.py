"""Data that compiled code may read. Whoever makes it has checked every shape and index."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.plan.task import InputFormat
from deltaprop.graph.model import Model
from deltaprop.support.arrays import Numbers

SPARSE_DENSITY = 0.3  # below this, skipping a dense matrix's zeros is quicker than multiplying them
SPARSE_WIDTH = 64  # if the first hidden layer has this many units to repay listing the rest
LARGEST_COPY = 2**25  # bytes


class Examples(NamedTuple):
    inputs: Any  # float32 or float64: an array, or a CSR matrix
    targets: Numbers | None = None  # [example, output] in the network's dtype, or int64 labels
    weights: Numbers | None = None  # float64
    rows: Numbers | None = None  # int64: use only these, without copying them

    def size(self) -> int:
        return int(self.inputs.shape[0]) if self.rows is None else len(self.rows)

    def labelled(self) -> bool:
        return self.targets is not None and self.targets.ndim == 1

    def mean_weight(self) -> float:
        if self.weights is None:
            return 1.0
        return float(np.mean(self.weights if self.rows is None else self.weights[self.rows]))

    def subset(self, some: Numbers | slice) -> "Examples":
        some = some if self.rows is None else self.rows[some]
        return Examples(*(None if part is None else part[some] for part in self[:3]))

    def input_format(self, model: Model) -> InputFormat:
        inputs = self.inputs
        if not isinstance(inputs, np.ndarray):
            longest = int(np.diff(inputs.indptr).max(initial=1))
            return InputFormat(inputs.dtype, inputs.indices.dtype, 1 << (longest - 1).bit_length())
        nonzeros = 0
        if min(model.sizes[:2]) >= SPARSE_WIDTH and not model.embedded:
            sample = inputs[:: len(inputs) // 16 + 1]
            if np.count_nonzero(sample) < SPARSE_DENSITY * sample.size:
                nonzeros = model.sizes[0]
        return InputFormat(inputs.dtype, None, nonzeros, is_strided(inputs))

    def laid_out(self) -> "Examples":
        """Shuffled rows are read much sooner if each is contiguous, which is worth a small copy."""
        inputs = self.inputs
        if isinstance(inputs, np.ndarray) and is_strided(inputs) and inputs.nbytes <= LARGEST_COPY:
            return self._replace(inputs=np.ascontiguousarray(inputs))
        return self


def is_strided(inputs: Numbers) -> bool:
    return bool(inputs.strides[1] != inputs.itemsize and inputs.shape[1] > 1)
