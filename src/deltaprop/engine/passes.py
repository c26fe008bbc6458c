"""Backpropagation, written as the kernel calls that one member of a team makes in each round.

Nothing here touches a number. These generators run once, when a program is planned, and the
driver then replays what they yielded. Layers count from the input, which is layer 0.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.blocking import Cutter
from deltaprop.engine.custom import compile_custom
from deltaprop.engine.kernel import Call
from deltaprop.engine.kernels import products, rows, single, units, update
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.layout import Model, Numbers, matrix, padded, zeros
from deltaprop.engine.portions import Portions
from deltaprop.engine.sharing import Sharing, Way
from deltaprop.engine.task import Task
from deltaprop.engine.workspace import Workspace, sparse_rows
from deltaprop.rules.activations import Activation, Custom, Softmax

MEET = None  # wait here for the whole team
Calls: TypeAlias = Iterator[Call | None]

FEW_EXAMPLES = 4  # up to this many, dot products beat transposing the weights
BIASES = slice(-1, None)  # the last row of a layer's parameters


class Member:
    def __init__(
        self,
        model: Model,
        task: Task,
        sharing: Sharing,
        work: Workspace,
        rank: int,
    ) -> None:
        self.model, self.task, self.ways, self.rank = model, task, sharing.ways, rank
        self.work, self.my = work, Portions(model, sharing, rank)
        self.last, self.tally = task.depth(model), work.tallies[rank]
        self.layers, self.sparse_inputs = work.layers[rank], None
        if task.source.nonzeros and self.ways[0] is not Way.LISTED:
            entries = len(self.my.passing(0)[0]) * task.source.nonzeros + 1
            self.sparse_inputs = sparse_rows(sharing.round_size, entries, model.dtype)
        self.pace = zeros(update.PACE_SIZE, np.dtype(np.float64))
        self.cutter = Cutter(model.dtype)

    def each_round(self) -> Calls:
        if self.task.optimizer and self.task.optimizer.has_own_pace():
            yield update.set_pace(self.task.optimizer, self.pace)
        yield from self.load_inputs()
        for layer in range(self.last):
            yield from self.forward(layer)
        if self.task.goal != "predict":
            yield self.judge()
        for layer in reversed(range(self.last if self.task.goes_backward() else 0)):
            yield from self.regroup(layer)
            if (
                self.task.steps_by_example()
                and self.has_dense_outputs(layer)
                and layer not in self.work.descents
            ):
                yield from self.learn_example(layer)
                continue
            yield from self.backward(layer)  # first, so with the weights as they were
            if self.task.readout is None:
                yield from self.descend(layer)
        if self.task.readout is not None:
            yield from self.read_out(self.task.readout)
        if set(self.ways) != {Way.EXAMPLES} and not (
            self.ways[0] is Way.UNITS and self.task.optimizer
        ):
            yield MEET  # before the next round overwrites what a slower member is reading

    def load_inputs(self) -> Calls:
        (examples, columns), source = self.my.passing(0), self.task.source
        dense, sparse = self.layers[0].outputs[:, columns], self.sparse_inputs
        if source.index_dtype:
            kinds = source.dtype, source.index_dtype
            yield rows.gather_sparse(examples, *kinds, columns.start, columns.stop, sparse)
            return
        unchecked = self.tally if self.task.goal == "predict" else None
        yield rows.gather(examples, source.dtype, columns.start, dense, unchecked)
        if sparse:
            yield rows.list_nonzeros(examples, dense, sparse)

    def weigh(self, layer: int) -> Calls:
        """From this layer to the next: x_j = b_j + Σ_k w_kj · y_k, or this member's part of it."""
        (examples, sources), sums = self.my.passing(layer), self.layers[layer + 1].sums
        if listed := self.work.connections.get(layer):
            below = self.layers[layer].outputs
            yield single.listed_sums(
                examples, below, listed.sources, listed.weights, listed.inputs, sums
            )
            return
        inputs, parameters = self.outputs(layer, sources), self.model.parameters.layers[layer][0]
        biases = parameters[-1]
        if layer in self.work.partial_sums:
            sums = self.work.partial_sums[layer][self.rank]
            biases = biases if self.my.changes_biases(layer) else np.zeros_like(biases)
        tall = len(examples) > 1 and not isinstance(inputs, Sparse)
        for columns, preparation, panels in self.cutter.blocks(
            parameters[sources], tall, len(examples)
        ):
            yield from preparation
            start = np.broadcast_to(biases, sums.shape)[:, columns]
            yield products.weighted_sums(examples, inputs, panels, start, sums[:, columns])

    def forward(self, layer: int) -> Calls:
        """From this layer to the next: the sums x_j, then y_j = f(x_j)."""
        yield from self.weigh(layer)
        yield from self.regroup(layer)
        above, partial = self.layers[layer + 1], self.work.partial_sums.get(layer)
        examples, columns = self.my.passing(layer + 1)
        if partial is not None:
            yield products.add_partial_sums(
                examples, partial[:, :, columns], above.sums[:, columns]
            )
        yield self.activate(self.model.activations[layer], examples, above.part(columns))
        if layer < len(self.task.dropout) and (rate := self.task.dropout[layer]):
            first_unit = sum(self.model.sizes[: layer + 1]) + columns.start
            yield units.drop(examples, rate, first_unit, above.part(columns))

    def activate(self, activation: Activation, examples: range, some: units.Units) -> Call:
        dtype = self.model.dtype
        if isinstance(activation, Softmax):
            return units.softmax(
                examples, some, matrix(2, examples.stop + host.lanes(dtype), dtype)
            )
        if isinstance(activation, Custom):
            return units.activate_custom(examples, compile_custom(activation, dtype).address, some)
        return units.activate(examples, activation, some)

    def judge(self) -> Call:
        """At the output: δ_j = f′(x_j) · (t_j − y_j), or what another loss makes of it."""
        loss, activation = self.model.loss, self.model.activations[-1]
        examples, columns = self.my.passing(self.last)
        relevant = activation if loss.links or isinstance(activation, Softmax) else None
        output = self.layers[-1].part(columns)
        return units.judge(examples, loss, relevant, output, self.task.labelled, self.tally)

    def backward(self, layer: int) -> Calls:
        """From the next layer to this one: δ_j = f′(x_j) · Σ_i w_ji · δ_i."""
        if (deltas := self.layers[layer].deltas) is None:
            return  # nobody asked for the input's
        examples, some = self.my.passing(layer)
        some = slice(some.start, padded(some.stop, self.model.dtype))
        above = self.layers[layer + 1].deltas[:, : self.model.sizes[layer + 1]]
        weights, deltas = self.model.parameters.layers[layer][0, some], deltas[:, some]
        if layer == 0:
            yield units.set_unit_slopes(examples, deltas)
        if len(examples) <= FEW_EXAMPLES:
            yield products.blame_few(examples, above, weights, deltas)
            return
        for columns, preparation, panels in self.cutter.transposed_blocks(weights):
            yield from preparation
            yield products.blame(examples, above, panels, deltas[:, columns])

    def descend(self, layer: int) -> Calls:
        """For the weights that leave this layer: −∂E/∂w_kj = δ_j · y_k. A bias's y is 1."""
        if self.ways[layer] is Way.WEIGHTS:
            yield MEET
        examples, sources = self.my.descending(layer)
        inputs = self.outputs(layer, sources)
        if isinstance(inputs, Sparse):
            by_unit = sparse_rows(
                sources.stop - sources.start, len(inputs.values), self.model.dtype
            )
            yield rows.list_by_unit(examples, inputs, by_unit)
            inputs = by_unit
        yield from self.descend_rows(layer, examples, inputs, sources)
        if self.model.bias and sources.start < sources.stop == self.model.sizes[layer]:
            yield from self.descend_rows(layer, examples, self.work.ones, BIASES)

    def descend_rows(
        self, layer: int, examples: range, inputs: Numbers | Sparse, sources: slice
    ) -> Calls:
        """Change these weights at once if their descent is whole; if not, add to it."""
        deltas, shares = self.layers[layer + 1].deltas, self.work.descents.get(layer)
        height = 1 if sources == BIASES else sources.stop - sources.start
        tall = height > 1 and len(examples) > 1 and not isinstance(inputs, Sparse)
        for columns, preparation, panels in self.cutter.blocks(deltas, tall, height, examples):
            yield from preparation
            if shares is None:
                yield update.descend(examples, inputs, panels, self.block(layer, sources, columns))
            else:
                descent = shares[self.rank % len(shares), sources, columns]
                yield products.add_descent(examples, inputs, panels, descent)

    def learn_example(self, layer: int) -> Calls:
        """`backward` and `descend` in one, when a step has one example."""
        (examples, sources), above = self.my.passing(layer), self.layers[layer + 1].deltas
        below = self.layers[layer]
        with_biases = self.model.bias and sources.stop == self.model.sizes[layer]
        biases = self.block(layer, BIASES, slice(None if with_biases else 0))
        if not (listed := self.work.connections.get(layer)):
            yield single.learn_example(
                examples, below.part(sources), above, self.block(layer, sources), biases
            )
            return
        if below.deltas is not None:
            blame = np.zeros_like(below.deltas[0])
            yield single.listed_blame(
                examples, above, listed.sources, listed.weights, blame, below.deltas
            )
        yield single.learn_listed(
            examples, listed.inputs, above, self.block(layer, slice(-1)), biases
        )

    def has_dense_outputs(self, layer: int) -> bool:
        return layer > 0 or not self.task.source.index_dtype

    def each_step(self) -> Calls:
        """When the batch is done, change the weights that were not changed at once."""
        if self.task.goal != "learn" or not self.work.descents:
            return
        pending = [
            (shares[:, sources], self.block(layer, sources))
            for layer, shares in self.work.descents.items()
            for sources in (self.my.changing(layer), BIASES)
            if (
                self.model.bias and self.my.changes_biases(layer)
                if sources == BIASES
                else sources.stop > sources.start
            )
        ]
        yield MEET
        if self.task.clip:
            yield update.clear_measure(self.tally)
            for shares, block in pending:
                yield update.measure_descent(shares, block.mask, self.tally)
            yield MEET
        for shares, block in pending:
            yield update.apply_descent(shares, block, self.task.clip, self.work.tallies)
        yield MEET

    def read_out(self, layer: int) -> Calls:
        examples, columns = self.my.passing(layer)
        found = self.layers[layer].part(columns)
        yield rows.scatter(
            examples, columns.start, found.deltas if self.task.goes_backward() else found.outputs
        )

    def regroup(self, layer: int) -> Calls:
        """Meet between this layer and the next, if members have split the units of either."""
        if Way.UNITS in self.ways[layer : layer + 2]:
            yield MEET

    def outputs(self, layer: int, sources: slice) -> Numbers | Sparse:
        if layer == 0 and self.sparse_inputs:
            return self.sparse_inputs
        outputs: Numbers = self.layers[layer].outputs
        return outputs[:, sources]

    def block(self, layer: int, sources: slice, columns: slice = slice(None)) -> update.Block:
        assert self.task.optimizer and self.work.memory
        if listed := self.work.connections.get(layer):
            weights, memory, mask = listed.weights, listed.memory, listed.mask
        else:
            weights, memory = (
                self.model.parameters.layers[layer][0],
                list(self.work.memory.layers[layer]),
            )
            mask = self.model.masks.layers[layer][0] if self.model.masks else None
        return update.Block(
            weights[sources, columns],
            tuple(slot[sources, columns] for slot in memory),
            None if mask is None else mask[sources, columns],
            self.task.optimizer,
            self.pace,
            float(sources != BIASES),
            self.tally if self.task.l2 else None,
        )
