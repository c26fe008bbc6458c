"""The scratch arrays of one program. They are sized once; nothing is allocated while it runs."""

from itertools import pairwise

import numpy as np

from deltaprop.engine import embedding
from deltaprop.engine.connections import Connections
from deltaprop.engine.frame import TALLY_WIDTH
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import GAP, DType, Model, Numbers, Planes, matrix, padded, zeros
from deltaprop.engine.sharing import Sharing, Way
from deltaprop.engine.task import Task


class Workspace:
    def __init__(self, model: Model, task: Task, sharing: Sharing, memory: Planes | None) -> None:
        self._model, self._task, self._sharing = model, task, sharing
        rows, members = sharing.round_size, sharing.members
        self.memory = memory  # the optimizer's
        self.tallies = matrix(members, TALLY_WIDTH, np.dtype(np.float64))
        self.ones = np.ones((rows, 1), model.dtype)  # the input of every bias
        by_layer = [self._units(layer) for layer in range(task.depth(model) + 1)]
        self.layers: list[tuple[Units, ...]] = list(zip(*by_layer, strict=True))  # by member

        # These are listed by the layer that the weights leave. The arrays are [member, row, unit].
        self.partial_sums: dict[int, Numbers] = {}
        self.descents: dict[int, Numbers] = {}
        self.connections: dict[int, Connections] = {}
        for layer, (fan_in, fan_out) in enumerate(pairwise(model.sizes)):
            way = sharing.ways[layer]
            if way is Way.LISTED and memory:
                self.connections[layer] = Connections(model, memory, layer)
            if way is Way.UNITS:
                self.partial_sums[layer] = self._stack(members, rows, fan_out)
            shares = members if way is Way.EXAMPLES else 1
            at_once = task.goal == "learn" and task.batch <= rows and shares == 1 and not task.clip
            if task.goes_backward() and task.readout is None and not at_once:
                self.descents[layer] = self._stack(shares, fan_in + 1, fan_out)

        if model.embedded:
            self.grids = embedding.directory(model.embedded, model.dtype)
            self.places = self._views(len(model.embedded), Way.EXAMPLES, shared=False)
        self.table_descents: Numbers | None = None
        if model.embedded and task.goes_backward() and task.readout is None:
            self.table_descents = self._stack(members, 1, model.parameters.looked_up)

    def _units(self, layer: int) -> list[Units]:
        """A layer's arrays, as each member sees them."""
        task = self._task
        ways = self._sharing.ways
        size = self._model.sizes[layer]
        way, below = ways[layer], ways[max(layer - 1, 0)]
        shared = way is Way.WEIGHTS or (way is Way.UNITS and below is not Way.UNITS)
        outputs = self._views(size if layer or not task.source.index_dtype else 0, way, shared)
        last = layer == len(ways) - 1
        separate = layer and (task.goal == "differentiate" or (last and task.goal != "predict"))
        sums = self._views(size, way, shared) if separate else outputs
        if task.goal == "predict" or not (layer or task.readout == 0 or self._model.embedded):
            return [Units(*arrays, None) for arrays in zip(sums, outputs, strict=True)]
        deltas = self._views(size, way, shared or below in (Way.WEIGHTS, Way.UNITS))
        return [Units(*arrays) for arrays in zip(sums, outputs, deltas, strict=True)]

    def _views(self, width: int, way: Way, shared: bool) -> list[Numbers]:
        """An [example, unit] matrix for each member. Unless they must share it, each view is
        shifted so that the part that its member uses lies apart from the others'."""
        rows, members = self._sharing.round_size, self._sharing.members
        shift = 0 if shared else self._gap(width) + (rows if way is Way.UNITS else 0)
        whole = matrix(rows + shift * (members - 1), width, self._model.dtype)
        return [whole[rank * shift :][:rows] for rank in range(members)]

    def _stack(self, count: int, rows: int, width: int) -> Numbers:
        spaced = rows + self._gap(width)
        return matrix(count * spaced, width, self._model.dtype).reshape(count, spaced, -1)[:, :rows]

    def _gap(self, width: int) -> int:
        dtype = self._model.dtype
        return -(-GAP // (padded(width or 1, dtype) * dtype.itemsize))


def sparse_rows(rows: int, entries: int, dtype: DType) -> Sparse:
    index = np.dtype(np.int32 if entries < 2**31 else np.int64)
    return Sparse(
        zeros(rows, index), zeros(rows, index), zeros(entries, index), zeros(entries, dtype)
    )
