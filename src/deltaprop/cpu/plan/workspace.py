"""An array for each of the graph's buffers. They are sized once; running allocates nothing."""

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.context import TALLY_WIDTH
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.layout import matrix, padded
from deltaprop.cpu.plan.connections import Connections
from deltaprop.cpu.plan.costs import NO_LAYER, Strategy, is_narrow
from deltaprop.cpu.plan.strategy import Plan
from deltaprop.cpu.plan.task import Task
from deltaprop.graph import embedding
from deltaprop.graph import operations as op
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import GAP, DType, Numbers, row_stride, zeros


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
        self.transposes: dict[op.Buffer, list[Numbers]] = {}  # of those needed in both layouts
        self._operands: dict[int, Numbers] = {}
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
                    arrays[inputs] = self.rows(len(model.embedded))
            case op.Linear(inputs, (_, layer), sums):
                arrays[sums] = self._units(sums)
                if layer + 1 == plan.first_across:
                    self.transposes[inputs] = self._columns(model.sizes[layer])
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
                if slopes and not task.goes_backward_for_each_output():
                    arrays[deltas] = arrays[slopes]
                elif deltas not in arrays:
                    arrays[deltas] = self._units(deltas)
                if deltas.layer >= plan.first_across:
                    self.transposes[deltas] = self.rows(model.sizes[deltas.layer])
            case op.Store(values) if values.layer >= plan.first_across:
                self.transposes[values] = self.rows(model.sizes[values.layer])
            case op.Gradient(descent=descent):
                fan_in, fan_out = model.sizes[descent.layer : descent.layer + 2]
                by_example = plan.strategies[descent.layer] is Strategy.EXAMPLES
                shares = plan.partitions if by_example else 1
                whole = shares == 1 and task.batch <= plan.micro_batch
                if descent.layer + 1 == plan.first_across and is_narrow(model, descent.layer):
                    self.transposes[descent] = self._columns(fan_out, fan_in)
                    fan_in, whole = padded(fan_in, model.dtype), False
                if not (whole and task.goal == "train" and not task.clip):
                    self.descents[descent] = self._stack(shares, fan_in + 1, fan_out)
            case op.EmbeddingGradient(descent=descent):
                self.descents[descent] = self._stack(plan.partitions, 1, model.parameters.embedded)

    def _units(self, buffer: op.Buffer) -> list[Numbers]:
        layer, strategies = buffer.layer, self.plan.strategies
        if layer >= self.plan.first_across:
            return self._columns(self.model.sizes[layer])
        own, below = strategies[layer], strategies[max(layer - 1, 0)]
        shared = own is Strategy.WEIGHTS or (own is Strategy.UNITS and below is not Strategy.UNITS)
        shared |= Strategy.COLUMNS in (own, below)
        if buffer.name in ("slopes", "deltas"):
            shared |= below in (Strategy.WEIGHTS, Strategy.UNITS)
        listed = buffer == ("outputs", 0) and self.task.inputs.index_dtype
        return self._views(0 if listed else self.model.sizes[layer], own, shared)

    def operand_space(self, number: int) -> Numbers:
        """Room for any left operand in bfloat16."""
        if number not in self._operands:
            count, dtype, sizes = self.plan.micro_batch, self.model.dtype, self.model.sizes
            widest = max(max(sizes[layer : layer + 2]) for layer in self.plan.rounded)
            shapes = (count, -(-widest // 2)), (-(-count // 2), widest)
            size = max(rows * row_stride(width, dtype) for rows, width in shapes)
            self._operands[number] = zeros(size, dtype)
        return self._operands[number]

    def rows(self, width: int) -> list[Numbers]:
        return self._views(width, Strategy.EXAMPLES, shared=False)

    def _columns(self, units: int, width: int = 0) -> list[Numbers]:
        """A [unit, example] matrix for each partition, with only its own examples."""
        count, dtype = self.plan.partitions, self.model.dtype
        width = width or -(-self.plan.micro_batch // count)
        return [matrix(padded(units, dtype), width, dtype) for _ in range(count)]

    def _views(self, width: int, strategy: Strategy, shared: bool) -> list[Numbers]:
        """An [example, unit] matrix for each partition. Unless they must share it, each view is
        shifted so that the part that its partition uses lies apart from the others'."""
        rows, count = self.plan.micro_batch, self.plan.partitions
        spare = host.lanes(self.model.dtype) * (self.plan.first_across < NO_LAYER)  # to transpose
        shift = self._gap(width) + spare + (rows if strategy is Strategy.UNITS else 0)
        shift, rows = shift * (not shared), rows + spare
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
