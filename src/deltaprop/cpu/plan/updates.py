"""Gradients and the update as kernel calls. Where it can, one kernel does both."""

from typing import Any

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.kernels import embeddings, products, rows, single, update
from deltaprop.cpu.kernels.packing import pack_transposed
from deltaprop.cpu.kernels.products import ByUnit, Pairs
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.kernels.update import ParameterBlock
from deltaprop.cpu.layout import layer_of
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.plan.packing import split
from deltaprop.cpu.plan.partition import BARRIER, Calls, Partition
from deltaprop.cpu.plan.workspace import sparse_rows
from deltaprop.graph import operations as op
from deltaprop.graph import passes

BIASES = slice(-1, None)  # the last row of a layer's parameters
ALL = slice(None)


def takes_one_sweep(part: Partition, layer: int) -> bool:
    """Whether a layer's δs, gradient and update share one pass over its weights."""
    dense = layer > 0 or not (part.task.inputs.index_dtype or part.model.embedded)
    fused = passes.descent(layer) not in part.work.descents
    return part.task.steps_by_example() and dense and fused


def gradient(gradient: op.Gradient, part: Partition) -> Calls:
    layer = gradient.descent.layer
    if passes.deltas(layer) not in part.work.arrays:  # or else the backward pass has waited
        yield from part.regroup(layer)
    if takes_one_sweep(part, layer):
        yield from _one_sweep(gradient, part)
        return
    examples, some = part.summing(layer)
    inputs: Any = part.left_operand(gradient.inputs, some)
    if part.strategies[layer] is Strategy.WEIGHTS:
        yield BARRIER
    by_columns = part.strategies[layer] is Strategy.COLUMNS
    if layer in part.plan.rounded:
        packing, inputs = part.rounded(gradient.inputs, examples, some, True, shared=by_columns)
        yield from packing
    if by_columns:
        yield BARRIER  # until no other needs the weights as they were
    if isinstance(inputs, Sparse):
        by_unit = sparse_rows(some.stop - some.start, len(inputs.values), part.model.dtype)
        yield rows.list_by_unit(examples, inputs, by_unit)
        inputs = by_unit
    if gradient.descent in part.work.transposes:
        yield from _transposed_gradient(gradient, part, examples)
    else:
        yield from _gradient_rows(gradient, part, examples, inputs, some)
    if part.has_biases(layer, some):
        yield from _gradient_rows(gradient, part, examples, part.work.ones, BIASES)


def _gradient_rows(
    gradient: op.Gradient, part: Partition, examples: range, inputs: Any, some: slice
) -> Calls:
    """Update these weights at once if their descent is whole; if not, add to it."""
    own, paired = part.columns(gradient.descent.layer), isinstance(inputs, Pairs)
    deltas = part.in_layout(gradient.deltas, across=False)[:, own]
    shares = part.work.descents.get(gradient.descent)
    height = 1 if some == BIASES else some.stop - some.start
    tall = height > 1 and len(examples) > 1 and not isinstance(inputs, Sparse)
    tall |= isinstance(inputs, ByUnit)
    for within, packing, panels in part.packer.blocks(deltas, tall, height, examples, paired):
        yield from packing
        columns = slice(own.start + within.start, own.start + within.stop)
        if shares is None:
            block = _block(part, gradient.descent.layer, some, columns)
            yield update.gradient_and_update(examples, inputs, panels, block)
        else:
            descent = shares[part.rank % len(shares), some, columns]
            yield products.add_gradient(examples, inputs, panels, descent)


def _transposed_gradient(gradient: op.Gradient, part: Partition, examples: range) -> Calls:
    """Into a narrow layer, it takes fewer vectors as [to, from]. Then it is turned back."""
    deltas = part.own(gradient.deltas)
    whole = part.work.transposes[gradient.descent][part.rank]
    descent = whole[: len(deltas)]
    for columns, _, panels in part.packer.blocks(part[gradient.inputs], tall=True, rows=1):
        yield products.add_gradient(examples, ByUnit(deltas), panels, descent[:, columns])
    yield pack_transposed(
        whole, part.work.descents[gradient.descent][part.rank, np.newaxis, :-1], False
    )


def _one_sweep(gradient: op.Gradient, part: Partition) -> Calls:
    layer = gradient.descent.layer
    examples, some = part.passing(layer)
    above, deltas = part[gradient.deltas], passes.deltas(layer) if layer else None
    biases = _block(part, layer, BIASES, ALL if part.has_biases(layer, some) else slice(0))
    if not (listed := part.work.connections.get(layer)):
        below = part.own(gradient.inputs), deltas and part.own(deltas)
        above = above[:, : part.model.sizes[layer + 1]]
        yield single.backward_and_update(examples, below, above, _block(part, layer, some), biases)
        return
    if deltas:
        connections, scratch = (listed.sources, listed.weights), np.zeros_like(part[deltas][0])
        yield single.listed_backward(examples, above, *connections, scratch, part[deltas])
    weights = _block(part, layer, slice(-1))
    yield single.listed_update(examples, listed.inputs, above, weights, biases)


def embedding_gradient(gradient: op.EmbeddingGradient, part: Partition) -> Calls:
    keys = part[gradient.inputs][:, : len(part.model.embedded)]
    deltas = part[gradient.deltas][:, part.model.plain_inputs() :]
    descent = part.work.descents[gradient.descent][part.rank, 0]
    yield embeddings.add_gradient(part.passing(0)[0], keys, part.work.grids, deltas, descent)


def end_step(part: Partition) -> Calls:
    """When the batch is done, update the weights that were not updated with their gradient."""
    last = part.work.operations[-1]
    if not (isinstance(last, op.Update) and part.work.descents):
        return
    pending = []
    for buffer, shares in part.work.descents.items():
        if buffer == passes.embedding_descent:
            some = split(shares.shape[2], len(shares), host.lanes(part.model.dtype))[part.rank]
            pending.append((shares[:, :, some], _block(part, None, ALL, some)))
            continue
        some = part.updating(buffer.layer)
        if some.start < some.stop:
            pending.append((shares[:, some], _block(part, buffer.layer, some)))
        if part.has_biases(buffer.layer, some):
            pending.append((shares[:, BIASES], _block(part, buffer.layer, BIASES)))
    yield BARRIER
    if last.clip:
        yield update.clear_norm(part.tally)
        for shares, block in pending:
            yield update.add_to_norm(shares, block.mask, part.tally)
        yield BARRIER
    for shares, block in pending:
        yield update.update(shares, block, last.clip, part.work.tallies)
    yield BARRIER


def _block(part: Partition, layer: int | None, rows: slice, columns: slice = ALL) -> ParameterBlock:
    """Of a layer, or else of the embeddings."""
    model, state, last = part.model, part.work.state, part.work.operations[-1]
    assert state and isinstance(last, op.Update)
    if layer is None:
        arrays, mask = [model.parameters.embeddings, *state.embeddings[:, np.newaxis]], None
    elif listed := part.work.connections.get(layer):
        arrays, mask = [listed.weights, *listed.state], listed.mask
    else:
        arrays = [*layer_of(model.parameters, layer), *layer_of(state, layer)]
        mask = layer_of(model.masks, layer)[0] if model.masks else None
    weights, *others = (array[rows, columns] for array in arrays)
    return ParameterBlock(
        weights,
        tuple(others),
        None if mask is None else mask[rows, columns],
        last.optimizer,
        part.constants if last.optimizer.has_own_constants() else None,
        float(rows != BIASES),
        part.tally if last.l2 else None,
    )
