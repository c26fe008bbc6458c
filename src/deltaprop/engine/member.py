"""One member of a team: its portions of the work, and its views of the arrays."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from deltaprop.engine.blocking import Cutter
from deltaprop.engine.kernel import Call
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.kernels.update import PACE_SIZE, Block
from deltaprop.engine.layout import Model, Numbers, zeros
from deltaprop.engine.portions import Portions
from deltaprop.engine.sharing import Sharing, Way
from deltaprop.engine.task import Task
from deltaprop.engine.workspace import Workspace, sparse_rows

MEET = None  # wait here for the whole team
Calls: TypeAlias = Iterator[Call | None]

BIASES = slice(-1, None)  # the last row of a layer's parameters


class Member:
    """Layers count from the input, which is layer 0. A layer's weights are those that leave it."""

    def __init__(self, model: Model, task: Task, sharing: Sharing, work: Workspace, rank: int):
        self.model, self.task, self.work, self.rank = model, task, work, rank
        self.ways = sharing.ways
        self.portions = Portions(model, sharing, rank)
        self.layers, self.tally = work.layers[rank], work.tallies[rank]
        self.pace = zeros(PACE_SIZE, np.dtype(np.float64))
        self.cutter = Cutter(model.dtype)
        self.sparse_inputs = None
        if task.source.nonzeros and self.ways[0] is not Way.LISTED:
            entries = len(self.portions.passing(0)[0]) * task.source.nonzeros + 1
            self.sparse_inputs = sparse_rows(sharing.round_size, entries, model.dtype)

    def parameters(self, layer: int) -> Numbers:
        parameters: Numbers = self.model.parameters.layers[layer][0]
        return parameters

    def places(self) -> Numbers:
        """The inputs that are looked up, [example, input]."""
        return self.work.places[self.rank][:, : len(self.model.embedded)]

    def outputs(self, layer: int, some: slice) -> Numbers | Sparse:
        """Some units' outputs, as the left operand of a product."""
        if layer == 0 and self.sparse_inputs:
            return self.sparse_inputs
        outputs: Numbers = self.layers[layer].outputs
        return outputs[:, some]

    def block(self, layer: int, rows: slice, columns: slice = slice(None)) -> Block:
        assert self.work.memory
        weights = self.parameters(layer)
        memory = list(self.work.memory.layers[layer])
        mask = self.model.masks.layers[layer][0] if self.model.masks else None
        if listed := self.work.connections.get(layer):
            weights, memory, mask = listed.weights, listed.memory, listed.mask
        return self._block(weights, memory, mask, (rows, columns), decays=rows != BIASES)

    def table_block(self, columns: slice) -> Block:
        assert self.work.memory
        weights = self.model.parameters.table
        memory = list(self.work.memory.table[:, np.newaxis])
        return self._block(weights, memory, None, (slice(None), columns), decays=True)

    def _block(
        self,
        weights: Numbers,
        memory: list[Numbers],
        mask: Numbers | None,
        part: tuple[slice, slice],
        decays: bool,
    ) -> Block:
        assert self.task.optimizer
        return Block(
            weights[part],
            tuple(slot[part] for slot in memory),
            None if mask is None else mask[part],
            self.task.optimizer,
            self.pace,
            float(decays),
            self.tally if self.task.l2 else None,
        )

    def has_biases(self, layer: int, some: slice) -> bool:
        """Biases go with the last unit's weights, beside which they lie."""
        return self.model.bias and some.start < some.stop == self.model.sizes[layer]

    def regroup(self, layer: int) -> Calls:
        """Meet between this layer and the next, if members have split the units of either."""
        if Way.UNITS in self.ways[layer : layer + 2]:
            yield MEET
