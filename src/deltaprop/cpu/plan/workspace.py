"""An array for each of the graph's buffers. They are sized once; running allocates nothing."""

import numpy as np

from deltaprop.cpu.codegen.context import TALLY_WIDTH
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.layout import matrix, padded
from deltaprop.cpu.plan.connections import Connections
from deltaprop.cpu.plan.strategy import Plan, Strategy
from deltaprop.cpu.plan.task import Task
from deltaprop.graph import embedding
from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import GAP, DType, Numbers, zeros


class Workspace:
    def __init__(self, model: Model, task: Task, plan: Plan, state: ParameterBuffer | None) -> None:
        """`state` is the optimizer's."""
        self.model, self.task, self.plan, self.state = model, task, plan, state
        self.operations = task.operations(model)
        self.tallies = matrix(plan.partitions, TALLY_WIDTH, np.dtype(np.float64))
        self.ones = np.ones((plan.micro_batch, 1), model.dtype)  # the input of every bias
        self.arrays: dict[op.Buffer, list[Numbers]] = {}  # as each partition sees them
        # These two hold each partition's share, to be added up: [partition, row, unit].
        self.descents: dict[op.Buffer, Numbers] = {}
        self.partial_sums: dict[int, Numbers] = {}  # by the layer that the weights leave
        self.connections: dict[int, Connections] = {}
        for operation in self.operations:
            self._provide(operation)
        self.descents = dict(sorted(self.descents.items()))

    def _provide(self, operation: op.Operation) -> None:
        """Make what an operation writes. It overwrites what it reads, unless that is needed."""
        model, task, plan, arrays = self.model, self.task, self.plan, self.arrays
        match operation:
            case op.Load(inputs, embeddings, outputs):
                arrays[outputs] = self._units(outputs)
                if embeddings:
                    self.grids = embedding.directory(model.embedded, model.dtype)
                    arrays[inputs] = self._views(len(model.embedded), Strategy.EXAMPLES, False)
            case op.Linear(_, (_, layer), sums):
                arrays[sums] = self._units(sums)
                if plan.strategies[layer] is Strategy.UNITS:
                    shape = plan.partitions, plan.micro_batch, model.sizes[layer + 1]
                    self.partial_sums[layer] = self._stack(*shape)
                if plan.strategies[layer] is Strategy.LISTED and self.state:
                    self.connections[layer] = Connections(model, self.state, layer)
            case op.Activate(_, sums, outputs, slopes):
                last = sums.layer == len(model.activations)
                keeps_sums = slopes and (last or task.goal == "gradients")
                arrays[outputs] = self._units(outputs) if keeps_sums else arrays[sums]
                if slopes:
                    arrays[slopes] = self._units(slopes)
            case op.OutputError() | op.OutputDerivative() | op.Backward():
                slopes, deltas = operation.slopes, operation.deltas
                if slopes and task.goal != "jacobian":
                    arrays[deltas] = arrays[slopes]
                elif deltas not in arrays:
                    arrays[deltas] = self._units(deltas)
            case op.Gradient(descent=descent):
                fan_in, fan_out = model.sizes[descent.layer : descent.layer + 2]
                by_example = plan.strategies[descent.layer] is Strategy.EXAMPLES
                shares = plan.partitions if by_example else 1
                whole = shares == 1 and task.batch <= plan.micro_batch
                if not (whole and task.goal == "train" and not task.clip):
                    self.descents[descent] = self._stack(shares, fan_in + 1, fan_out)
            case op.EmbeddingGradient(descent=descent):
                self.descents[descent] = self._stack(plan.partitions, 1, model.parameters.embedded)

    def _units(self, buffer: op.Buffer) -> list[Numbers]:
        layer, strategies = buffer.layer, self.plan.strategies
        own, below = strategies[layer], strategies[max(layer - 1, 0)]
        shared = own is Strategy.WEIGHTS or (own is Strategy.UNITS and below is not Strategy.UNITS)
        if buffer.name in ("slopes", "deltas"):
            shared |= below in (Strategy.WEIGHTS, Strategy.UNITS)
        listed = buffer == ("outputs", 0) and self.task.inputs.index_dtype
        return self._views(0 if listed else self.model.sizes[layer], own, shared)

    def _views(self, width: int, strategy: Strategy, shared: bool) -> list[Numbers]:
        """An [example, unit] matrix for each partition. Unless they must share it, each view is
        shifted so that the part that its partition uses lies apart from the others'."""
        rows, count = self.plan.micro_batch, self.plan.partitions
        shift = 0 if shared else self._gap(width) + (rows if strategy is Strategy.UNITS else 0)
        whole = matrix(rows + shift * (count - 1), width, self.model.dtype)
        return [whole[rank * shift :][:rows] for rank in range(count)]

    def _stack(self, count: int, rows: int, width: int) -> Numbers:
        spaced = rows + self._gap(width)
        return matrix(count * spaced, width, self.model.dtype).reshape(count, spaced, -1)[:, :rows]

    def _gap(self, width: int) -> int:
        dtype = self.model.dtype
        return -(-GAP // (padded(width or 1, dtype) * dtype.itemsize))


def sparse_rows(rows: int, entries: int, dtype: DType) -> Sparse:
    index = np.dtype(np.int32 if entries < 2**31 else np.int64)
    return Sparse(
        zeros(rows, index), zeros(rows, index), zeros(entries, index), zeros(entries, dtype)
    )
