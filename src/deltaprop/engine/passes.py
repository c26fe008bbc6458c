"""Backpropagation, written as the kernel calls that one member of a team makes in each round.

Nothing here touches a number. These generators run once, when a program is planned, and the
driver then replays what they yielded.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.blocking import Cutter, split
from deltaprop.engine.kernel import Call
from deltaprop.engine.kernels import products, rows, units, update
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.layout import Model, Numbers, Planes, matrix, zeros
from deltaprop.engine.task import Sharing, Task
from deltaprop.engine.workspace import Workspace, sparse_rows
from deltaprop.rules.activations import Custom, Softmax

MEET = None  # wait here for the whole team
Calls: TypeAlias = Iterator[Call | None]

FEW_EXAMPLES = 4  # up to this many, dot products beat transposing the weights
ALL = slice(None)


class Member:
    def __init__(
        self,
        model: Model,
        task: Task,
        sharing: Sharing,
        work: Workspace,
        memory: Planes | None,
        rank: int,
    ) -> None:
        self.model, self.task, self.work, self.memory = model, task, work, memory
        self.rank, self.members, self.by_units = rank, sharing.members, sharing.by_units
        self.last = len(model.sizes) - 1  # layers count from the input, which is layer 0
        self.mine = range(work.rows)[split(work.rows, self.members)[rank]]
        self.visible = range(work.rows) if self.by_units else self.mine
        self.tally = work.tallies[rank]
        self.pace = zeros(update.PACE_SIZE, np.dtype(np.float64))
        deepest = max(work.rows, *model.sizes[bool(task.source.nonzeros) :])
        self.cutter = Cutter(deepest, model.parameters.flat)

    def each_round(self) -> Calls:
        goal, readout = self.task.goal, self.task.readout
        if self.task.optimizer:
            yield update.set_pace(self.task.optimizer, self.pace)
        yield from self.load_inputs()
        for layer in range(1, self.last + 1):
            yield from self.forward(layer)
        if goal != "predict":
            yield from self.judge()
        if goal in ("differentiate", "learn"):
            for layer in range(self.last, 0, -1):
                if self.work.layers[layer - 1].deltas is not None:
                    yield from self.backward(layer)  # with the weights as they were
                if readout is None:
                    yield from self.descend(layer)
        if readout is not None:
            layer_units = self.work.layers[readout]
            results = layer_units.outputs if goal == "predict" else layer_units.deltas
            yield rows.scatter(self.mine, results[:, : self.model.sizes[readout]])
        if goal != "evaluate":
            yield from self.exchange()

    def load_inputs(self) -> Calls:
        source, sparse = self.task.source, self.work.sparse_inputs
        dense = self.work.layers[0].outputs[:, : self.model.sizes[0]]
        first_entry = self.mine.start * (source.nonzeros + 1)
        if source.index:
            yield rows.gather_sparse(self.mine, source.dtype, source.index, first_entry, sparse)
        else:
            yield rows.gather(self.mine, source.dtype, dense, self.tally)
            if sparse:
                yield rows.list_nonzeros(self.mine, dense, first_entry, sparse)
        yield from self.exchange()

    def forward(self, layer: int) -> Calls:
        """x_j = Σ_k w_kj · y_k + b_j, then y_j = f(x_j)."""
        examples, columns = self.portion(layer)
        inputs, here = self.inputs(layer), self.work.layers[layer].part(columns)
        parameters = self.model.parameters.layers[layer - 1][0, :, columns]
        weights, biases = parameters[: self.model.sizes[layer - 1]], parameters[-1]
        if examples:
            tall = len(examples) > 1 and not isinstance(inputs, Sparse)
            for part, preparation, panels in self.cutter.blocks(weights, tall, len(examples)):
                yield from preparation
                start = np.broadcast_to(biases, here.sums.shape)[:, part]
                yield products.weighted_sums(examples, inputs, panels, start, here.sums[:, part])
        yield from self.activate(layer, examples, columns)
        if layer < self.last and any(self.task.dropout) and (rate := self.task.dropout[layer - 1]):
            yield units.drop(examples, rate, sum(self.model.sizes[:layer]) + columns.start, here)
        yield from self.exchange(unless=layer == self.last and not self.splits(layer))

    def activate(self, layer: int, examples: range, columns: slice) -> Calls:
        activation = self.model.activations[layer - 1]
        unpadded = self.work.layers[layer].part(slice(self.model.sizes[layer]))
        if isinstance(activation, Softmax):
            yield from self.exchange(unless=not self.splits(layer))
            totals = matrix(2, self.work.rows + host.lanes(self.model.dtype), self.model.dtype)
            yield units.softmax(self.mine, unpadded, totals)
        elif isinstance(activation, Custom):
            address = units.compile_custom(activation, self.model.dtype).address
            yield units.activate_custom(examples, address, unpadded.part(columns))
        else:
            yield units.activate(examples, activation, unpadded.part(columns))

    def judge(self) -> Calls:
        """δ_j = f′(x_j) · (t_j − y_j) at the output, or what another loss makes of it."""
        loss, activation = self.model.loss, self.model.activations[-1]
        output = self.work.layers[-1].part(slice(self.model.sizes[-1]))
        relevant = activation if loss.links or isinstance(activation, Softmax) else None
        yield units.judge(self.mine, loss, relevant, output, self.task.labelled, self.tally)
        yield from self.exchange()

    def backward(self, layer: int) -> Calls:
        """δ_j = f′(x_j) · Σ_i w_ji · δ_i for the layer below this one."""
        examples, columns = self.portion(layer - 1)
        above = self.work.layers[layer].deltas[:, : self.model.sizes[layer]]
        below = self.work.layers[layer - 1].part(columns)
        weights = self.model.parameters.layers[layer - 1][0, columns]
        if layer == 1:
            yield units.set_unit_slopes(examples, below.deltas)
        if len(examples) > FEW_EXAMPLES:
            for part, preparation, panels in self.cutter.transposed_blocks(weights):
                yield from preparation
                yield products.blame(examples, above, panels, below.deltas[:, part])
        elif examples:
            yield products.blame_few(examples, above, weights, below.deltas)
        yield from self.exchange()

    def descend(self, layer: int) -> Calls:
        """−∂E/∂w_kj = δ_j · y_k, applied at once or added to the batch's sum."""
        fan_in, inputs = self.model.sizes[layer - 1], self.inputs(layer)
        columns, sources = self.portion(layer)[1], slice(0, fan_in)
        by_rows = self.by_units and not self.splits(layer)
        if by_rows:
            sources = split(fan_in, self.members)[self.rank]
        if isinstance(inputs, Sparse):
            by_unit = sparse_rows(
                fan_in, len(self.visible) * self.task.source.nonzeros, self.model.dtype
            )
            yield rows.list_by_unit(self.visible, inputs, by_unit)
            inputs = by_unit._replace(starts=by_unit.starts[sources], stops=by_unit.stops[sources])
        else:
            inputs = inputs[:, sources]
        yield from self.descend_block(layer, inputs, sources, columns)
        if self.model.bias and not (by_rows and self.rank):
            yield from self.descend_block(layer, self.work.ones, BIASES, columns)

    def descend_block(
        self, layer: int, inputs: Numbers | Sparse, sources: slice, columns: slice
    ) -> Calls:
        deltas, descents = self.work.layers[layer].deltas[:, columns], self.work.descents
        height = 1 if sources == BIASES else sources.stop - sources.start
        tall = height > 1 and len(self.visible) > 1 and not isinstance(inputs, Sparse)
        for part, preparation, panels in self.cutter.blocks(deltas, tall, height, self.visible):
            yield from preparation
            part = slice(columns.start + part.start, columns.start + part.stop)
            if descents is None:
                yield update.descend(self.visible, inputs, panels, self.block(layer, sources, part))
            else:
                descent = descents.layers[layer - 1][0 if self.by_units else self.rank]
                yield products.add_descent(self.visible, inputs, panels, descent[sources, part])

    def each_step(self) -> Calls:
        """Change the weights by the batch's sum, if they were not changed at once."""
        descents, clip = self.work.descents, self.task.clip
        if descents is None or self.task.goal != "learn":
            return
        shares = []
        for layer, fan_in in enumerate(self.model.sizes[:-1], start=1):
            parts = [split(fan_in, self.members)[self.rank]]
            if self.model.bias and self.rank == self.members - 1:
                parts.append(BIASES)
            shares += [(descents.layers[layer - 1][:, p], self.block(layer, p, ALL)) for p in parts]
        yield MEET
        if clip:
            yield update.clear_measure(self.tally)
            for descent, block in shares:
                yield update.measure_descent(descent, block.mask, self.tally)
            yield MEET
        for descent, block in shares:
            yield update.apply_descent(descent, block, clip, self.work.tallies)
        yield MEET

    def inputs(self, layer: int) -> Numbers | Sparse:
        if layer == 1 and self.work.sparse_inputs:
            return self.work.sparse_inputs
        outputs: Numbers = self.work.layers[layer - 1].outputs
        return outputs[:, : self.model.sizes[layer - 1]]

    def block(self, layer: int, sources: slice, columns: slice) -> update.Block:
        assert self.task.optimizer and self.memory
        masks = self.model.masks
        return update.Block(
            self.model.parameters.layers[layer - 1][0, sources, columns],
            self.memory.layers[layer - 1][:, sources, columns],
            masks and masks.layers[layer - 1][0, sources, columns],
            self.task.optimizer,
            self.pace,
            float(sources != BIASES),
            self.tally if self.task.l2 else None,
        )

    def splits(self, layer: int) -> bool:
        """Whether members take some of this layer's units each."""
        least = 3 * host.lanes(self.model.dtype) * self.members
        return self.by_units and self.model.sizes[layer] >= least

    def portion(self, layer: int) -> tuple[range, slice]:
        """The examples and the units of a layer that fall to this member."""
        width = self.work.layers[layer].outputs.shape[1] or self.work.layers[layer].deltas.shape[1]
        if not self.splits(layer):
            return self.mine, slice(0, width)
        line = host.CACHE_LINE // self.model.dtype.itemsize
        return self.visible, split(width, self.members, line)[self.rank]

    def exchange(self, unless: bool = False) -> Calls:
        """Members that split the units need what the others have just made."""
        if self.by_units and self.members > 1 and not unless:
            yield MEET


BIASES = slice(-1, None)
