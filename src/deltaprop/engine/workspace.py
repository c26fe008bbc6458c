"""The scratch arrays of one program. They are sized once; nothing is allocated while it runs."""

from itertools import pairwise

import numpy as np

from deltaprop.engine.connections import Connections
from deltaprop.engine.frame import TALLY_WIDTH
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import DType, Model, Numbers, Planes, matrix, zeros
from deltaprop.engine.sharing import Sharing, Way
from deltaprop.engine.task import Task


class Workspace:
    def __init__(self, model: Model, task: Task, sharing: Sharing, memory: Planes | None) -> None:
        rows, members, dtype = sharing.round_size, sharing.members, model.dtype
        self.tallies = matrix(members, TALLY_WIDTH, np.dtype(np.float64))
        self.memory = memory
        self.ones = np.ones((rows, 1), dtype)  # the input of every bias

        def units(layer: int) -> Units:
            size, last = model.sizes[layer], layer == len(model.sizes) - 1
            outputs = matrix(rows, size if layer or not task.source.index_dtype else 0, dtype)
            separate = layer and (task.goal == "differentiate" or (last and task.goal != "predict"))
            sloped = task.goal != "predict" and (layer or task.readout == 0)
            return Units(
                matrix(rows, size, dtype) if separate else outputs,
                outputs,
                matrix(rows, size, dtype) if sloped else None,
            )

        self.layers = [units(layer) for layer in range(task.depth(model) + 1)]
        split_inputs = sharing.ways[0] is Way.UNITS
        lists = (members if split_inputs else 1) if task.source.nonzeros else 0
        entries = rows * (task.source.nonzeros + 1)
        self._sparse_inputs = [sparse_rows(rows, entries, dtype) for _ in range(lists)]

        # Both are [member, row, unit], and are listed by the layer that the weights leave.
        self.partial_sums: dict[int, Numbers] = {}
        self.descents: dict[int, Numbers] = {}
        self.connections: dict[int, Connections] = {}
        for layer, (fan_in, fan_out) in enumerate(pairwise(model.sizes)):
            if sharing.ways[layer] is Way.LISTED and memory:
                self.connections[layer] = Connections(model, memory, layer)
            if sharing.ways[layer] is Way.UNITS:
                self.partial_sums[layer] = _stack(members, rows, fan_out, dtype)
            shares = members if sharing.ways[layer] is Way.EXAMPLES else 1
            at_once = task.goal == "learn" and task.batch <= rows and shares == 1 and not task.clip
            if task.goes_backward() and task.readout is None and not at_once:
                self.descents[layer] = _stack(shares, fan_in + 1, fan_out, dtype)

    def sparse_inputs(self, rank: int) -> Sparse | None:
        """The inputs that are not zero. If members split the inputs, each lists its own."""
        return self._sparse_inputs[rank % len(self._sparse_inputs)] if self._sparse_inputs else None


def _stack(count: int, rows: int, width: int, dtype: DType) -> Numbers:
    return matrix(count * rows, width, dtype).reshape(count, rows, -1)


def sparse_rows(rows: int, entries: int, dtype: DType) -> Sparse:
    index = np.dtype(np.int32 if entries < 2**31 else np.int64)
    return Sparse(
        zeros(rows, index), zeros(rows, index), zeros(entries, index), zeros(entries, dtype)
    )
