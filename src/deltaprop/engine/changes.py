"""The last step of backpropagation, as kernel calls: from the δs to the change of each weight."""

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.blocking import split
from deltaprop.engine.kernels import lookup, products, rows, single, update
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.layout import Numbers
from deltaprop.engine.member import BIASES, MEET, Calls, Member
from deltaprop.engine.sharing import Way
from deltaprop.engine.workspace import sparse_rows


def descend(me: Member, layer: int) -> Calls:
    """−∂E/∂w_kj = δ_j · y_k, summed over the examples. For a bias, y is 1."""
    if me.ways[layer] is Way.WEIGHTS:
        yield MEET
    examples, some = me.portions.descending(layer)
    inputs = me.outputs(layer, some)
    if isinstance(inputs, Sparse):
        by_unit = sparse_rows(some.stop - some.start, len(inputs.values), me.model.dtype)
        yield rows.list_by_unit(examples, inputs, by_unit)
        inputs = by_unit
    yield from _descend_rows(me, layer, examples, inputs, some)
    if me.has_biases(layer, some):
        yield from _descend_rows(me, layer, examples, me.work.ones, BIASES)
    if layer == 0 and me.work.table_descents is not None:
        deltas = me.layers[0].deltas[:, me.model.plain_inputs() :]
        mine = me.portions.passing(0)[0]
        descent = me.work.table_descents[me.rank, 0]
        yield lookup.add_lookup_descent(mine, me.places(), me.work.grids, deltas, descent)


def _descend_rows(
    me: Member, layer: int, examples: range, inputs: Numbers | Sparse, some: slice
) -> Calls:
    """Change these weights at once if their descent is whole; if not, add to it."""
    deltas = me.layers[layer + 1].deltas
    shares = me.work.descents.get(layer)
    height = 1 if some == BIASES else some.stop - some.start
    tall = height > 1 and len(examples) > 1 and not isinstance(inputs, Sparse)
    for columns, preparation, panels in me.cutter.blocks(deltas, tall, height, examples):
        yield from preparation
        if shares is None:
            yield update.descend(examples, inputs, panels, me.block(layer, some, columns))
        else:
            descent = shares[me.rank % len(shares), some, columns]
            yield products.add_descent(examples, inputs, panels, descent)


def close_step(me: Member) -> Calls:
    """When the batch is done, change the weights that were not changed at once."""
    if me.task.goal != "learn" or not (me.work.descents or me.model.embedded):
        return
    pending = []
    for layer, shares in me.work.descents.items():
        some = me.portions.changing(layer)
        if some.start < some.stop:
            pending.append((shares[:, some], me.block(layer, some)))
        if me.has_biases(layer, some):
            pending.append((shares[:, BIASES], me.block(layer, BIASES)))
    if (table := me.work.table_descents) is not None:
        some = split(table.shape[2], len(table), host.lanes(me.model.dtype))[me.rank]
        pending.append((table[:, :, some], me.table_block(some)))
    yield MEET
    if me.task.clip:
        yield update.clear_measure(me.tally)
        for shares, block in pending:
            yield update.measure_descent(shares, block.mask, me.tally)
        yield MEET
    for shares, block in pending:
        yield update.apply_descent(shares, block, me.task.clip, me.work.tallies)
    yield MEET


def learns_in_one_sweep(me: Member, layer: int) -> bool:
    dense = layer > 0 or not (me.task.source.index_dtype or me.model.embedded)
    return me.task.steps_by_example() and dense and layer not in me.work.descents


def learn_example(me: Member, layer: int) -> Calls:
    """This layer's δs and the change of its weights together, when a step has one example."""
    examples, some = me.portions.passing(layer)
    here = me.layers[layer].part(some)
    above = me.layers[layer + 1].deltas
    biases = me.block(layer, BIASES, slice(None if me.has_biases(layer, some) else 0))
    if not (listed := me.work.connections.get(layer)):
        yield single.learn_example(examples, here, above, me.block(layer, some), biases)
        return
    if (deltas := me.layers[layer].deltas) is not None:
        scratch = np.zeros_like(deltas[0])
        yield single.listed_blame(examples, above, listed.sources, listed.weights, scratch, deltas)
    yield single.learn_listed(examples, listed.inputs, above, me.block(layer, slice(-1)), biases)
