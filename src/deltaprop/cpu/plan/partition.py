"""One partition of a task: which examples, units and weights fall to it, and its view of them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.codegen.walks import Columns
from deltaprop.cpu.kernels.packing import pack, pack_left, pack_transposed
from deltaprop.cpu.kernels.products import ByUnit, Pairs
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.kernels.update import MOST_CONSTANTS
from deltaprop.cpu.layout import layer_of, padded
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.plan.packing import OperandPacker, split
from deltaprop.cpu.plan.workspace import Workspace, sparse_rows
from deltaprop.graph.operations import Buffer
from deltaprop.support.arrays import CACHE_LINE, Numbers, row_stride, zeros

BY_UNIT = Strategy.UNITS, Strategy.COLUMNS
BARRIER = None  # among the calls: wait here for all partitions
type Calls = Iterator[Call | None]


class Partition:
    def __init__(self, work: Workspace, rank: int) -> None:
        self.work, self.rank = work, rank
        self.model, self.task, self.plan = model, task, plan = work.model, work.task, work.plan
        self.strategies = plan.strategies
        self.tally = work.tallies[rank]
        self.constants = zeros(MOST_CONSTANTS, np.dtype(np.float64))  # the optimizer's, for a step
        self.packer = OperandPacker(model.dtype)
        self._all = range(plan.micro_batch)
        self._mine = self._all[split(plan.micro_batch, plan.partitions)[rank]]
        self._shared_operands = 0
        self.sparse_inputs = None
        if task.inputs.nonzeros and self.strategies[0] is not Strategy.LISTED:
            entries = len(self.passing(0)[0]) * task.inputs.nonzeros + 1
            self.sparse_inputs = sparse_rows(plan.micro_batch, entries, model.dtype)

    def __getitem__(self, buffer: Buffer) -> Numbers:
        """The whole array, with its padding."""
        if buffer.name == "weights":
            weights: Numbers = layer_of(self.model.parameters, buffer.layer)[0]
            return weights
        return self.work.arrays[buffer][self.rank]

    def own(self, buffer: Buffer) -> Numbers:
        """The numbers of the units that this partition takes through the passes."""
        if self.is_across(buffer.layer):
            return self[buffer][: self.model.sizes[buffer.layer]]
        return self[buffer][:, self.passing(buffer.layer)[1]]

    def is_across(self, layer: int) -> bool:
        """Whether a layer's arrays are [unit, example]."""
        return layer >= self.plan.first_across

    def walk(self, layer: int) -> range | Columns:
        examples = self.passing(layer)[0]
        return Columns(examples, self.model.dtype) if self.is_across(layer) else examples

    def in_layout(self, buffer: Buffer, across: bool) -> Numbers:
        if across == self.is_across(buffer.layer):
            return self[buffer]
        return self.work.transposes[buffer][self.rank]

    def transpose(self, buffer: Buffer) -> Calls:
        """Copy a buffer into its other layout, if that is needed."""
        if buffer in self.work.transposes:
            rows, columns = self.in_layout(buffer, False), self.in_layout(buffer, True)
            yield self.copy_transposed(rows, columns, to_rows=self.is_across(buffer.layer))

    def copy_transposed(self, rows: Numbers, columns: Numbers, to_rows: bool) -> Call:
        rows = rows[self._mine.start :][: columns.shape[1]]
        source, result = (columns, rows) if to_rows else (rows, columns)
        return pack_transposed(source, result[np.newaxis], False)

    def left_operand(self, outputs: Buffer, units: slice) -> Numbers | Sparse | ByUnit:
        if self.is_across(outputs.layer):
            return ByUnit(self.own(outputs))
        if outputs.layer == 0 and self.sparse_inputs:
            return self.sparse_inputs
        return self[outputs][:, units]

    def passing(self, layer: int) -> tuple[range, slice]:
        """The examples and the units of a layer that it takes through the passes."""
        size = self.model.sizes[layer]
        if self.strategies[layer] in BY_UNIT:
            return self._all, self.units(layer)
        return self._mine, slice(0, size)

    def units(self, layer: int) -> slice:
        """Its share of a layer's, in whole cache lines."""
        line = CACHE_LINE // self.model.dtype.itemsize
        return split(self.model.sizes[layer], self.plan.partitions, line)[self.rank]

    def columns(self, layer: int) -> slice:
        """Those of a layer's weights that it multiplies by, with their padding."""
        if self.strategies[layer] is not Strategy.COLUMNS:
            return slice(0, None)
        own = self.units(layer + 1)
        return slice(*(padded(end, self.model.dtype) for end in (own.start, own.stop)))

    def reading(self, layer: int) -> tuple[range, slice]:
        """The examples and the units of a layer that it multiplies by the weights."""
        if self.strategies[layer] is Strategy.COLUMNS:
            return self._all, slice(0, self.model.sizes[layer])
        return self.passing(layer)

    def summing(self, layer: int) -> tuple[range, slice]:
        """The examples over which, and the units for whose weights, it sums the gradient."""
        if self.strategies[layer] is Strategy.WEIGHTS:
            return self._all, self.updating(layer)
        return self.reading(layer)

    def updating(self, layer: int) -> slice:
        """The units whose outgoing weights it updates."""
        sizes, strategy, count = self.model.sizes, self.strategies[layer], self.plan.partitions
        if strategy in BY_UNIT:
            return self.passing(layer)[1]
        if strategy is Strategy.WEIGHTS:  # one with no examples never reads them, so leaves them
            busy = min(count, len(self._all))
            return split(sizes[layer], busy)[self.rank] if self.rank < busy else slice(0, 0)
        # All such layers are cut as one, so that partitions share as few borders as can be.
        layers = zip(pairwise(sizes), self.strategies, strict=False)
        loads = [a * b * (other is strategy) for (a, b), other in layers]
        cuts = (sum(loads) * n // count - sum(loads[:layer]) for n in (self.rank, self.rank + 1))
        return slice(*(min(max(cut // sizes[layer + 1], 0), sizes[layer]) for cut in cuts))

    def has_biases(self, layer: int, units: slice) -> bool:
        """Biases go with the last unit's weights, beside which they lie."""
        return self.model.bias and units.start < units.stop == self.model.sizes[layer]

    def regroup(self, layer: int) -> Calls:
        """Wait between this layer and the next, if the units of either are partitioned."""
        if set(BY_UNIT) & set(self.strategies[layer : layer + 2]):
            yield BARRIER

    def rounded(
        self, buffer: Buffer, examples: range, units: slice, by_example: bool, shared: bool
    ) -> tuple[list[Call], Pairs]:
        """Calls that pack a left operand in bfloat16, and the result. Its pairs are of two units,
        or else of two examples. If all partitions need all of it, each packs its share."""
        dtype, source = self.model.dtype, self[buffer]
        count, width = self.plan.micro_batch, units.stop - units.start
        shape = (-(-count // 2), width) if by_example else (count, -(-width // 2))
        # Shared ones take two spaces by turns, as a slower partition may still be reading the last.
        self._shared_operands += shared
        space = self.work.operand_space(-1 - self._shared_operands % 2 if shared else self.rank)
        stride = row_stride(shape[1], dtype)
        pairs = space[: shape[0] * stride].reshape(-1, stride)
        result = Pairs(pairs[:, : shape[1]], host.bfloat16 == "hardware")
        own = self.units(buffer.layer) if shared else units
        start, stop = own.start - units.start, own.stop - units.start
        if start == stop:
            return [], result
        if by_example:
            part = pairs[np.newaxis, :, start : padded(stop, dtype)]
            return [pack(examples, source[:, own], part, True)], result
        return [pack_left(examples, source[:, own], pairs[:, start // 2 : -(-stop // 2)])], result
