"""Each of the graph's operations, as the kernel calls that one partition makes for a micro-batch.

These generators run once, when a program is planned. The driver then replays what they yielded.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.custom import compile_custom
from deltaprop.cpu.codegen.kernel import Call
from deltaprop.cpu.codegen.walks import Columns
from deltaprop.cpu.kernels import embeddings, products, rows, single, units, update
from deltaprop.cpu.kernels.tile import Sparse
from deltaprop.cpu.kernels.units import Targets
from deltaprop.cpu.layout import matrix, padded
from deltaprop.cpu.plan import updates
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.plan.partition import BARRIER, Calls, Partition
from deltaprop.graph import operations as op
from deltaprop.rules.activations import Custom, Softmax
from deltaprop.support.arrays import Numbers

type ArrayOf = Callable[[op.Buffer], Numbers]

LABEL = np.dtype(np.int32)
FEW_EXAMPLES = 4  # up to this many, dot products beat transposing the weights


def each_micro_batch(part: Partition) -> Calls:
    """All but the update that ends a step."""
    optimizer = part.task.optimizer
    if optimizer and optimizer.has_own_constants():
        yield update.set_constants(optimizer, part.constants)
    for operation in part.work.operations:
        if not isinstance(operation, op.Update):
            yield from _lower(operation, part)
    waits_at_first = part.strategies[0] is Strategy.UNITS and part.task.goal == "train"
    if set(part.strategies) != {Strategy.EXAMPLES} and not waits_at_first:
        yield BARRIER  # before the next micro-batch overwrites what a slower partition is reading


@singledispatch
def _lower(operation: op.Operation, part: Partition) -> Calls:
    raise NotImplementedError(operation)


_lower.register(op.Gradient, updates.gradient)
_lower.register(op.EmbeddingGradient, updates.embedding_gradient)


@_lower.register
def _load(load: op.Load, part: Partition) -> Calls:
    examples, some = part.passing(0)
    dtype, index_dtype, _, strided = part.task.inputs
    dense, sparse, plain = part.own(load.outputs), part.sparse_inputs, part.model.plain_inputs()
    if index_dtype:
        yield rows.gather_sparse(examples, dtype, index_dtype, some.start, some.stop, sparse)
        return
    tally = part.tally if part.task.scans() else None  # or it has been checked
    yield rows.gather(examples, dtype, strided, some.start, dense[:, :plain], tally)
    if load.embeddings:
        keys = part[load.inputs][:, : len(part.model.embedded)]
        weights = part.model.parameters.embeddings[0]
        yield rows.gather(examples, dtype, strided, plain, keys, tally)
        yield embeddings.look_up(examples, keys, part.work.grids, weights, dense[:, plain:])
    if sparse:
        yield rows.list_nonzeros(examples, dense, sparse)


@_lower.register
def _linear(linear: op.Linear, part: Partition) -> Calls:
    layer = linear.weights.layer
    if part.is_across(layer + 1):
        yield from _linear_across(linear, part)
        return
    examples, some = part.reading(layer)
    by_columns, own = part.strategies[layer] is Strategy.COLUMNS, part.columns(layer)
    sums, biases = part[linear.sums][:, own], part[linear.weights][-1, own]
    partial = part.work.partial_sums.get(layer)
    if partial is not None:
        sums = partial[part.rank]
        biases = biases if part.has_biases(layer, some) else np.zeros_like(biases)
    inputs: Any = part.left_operand(linear.inputs, some)
    paired = layer in part.plan.rounded
    if paired:
        packing, inputs = part.rounded(linear.inputs, examples, some, False, shared=by_columns)
        yield from packing
    if by_columns:
        yield BARRIER
    if listed := part.work.connections.get(layer):
        below = part[linear.inputs]
        yield single.listed_linear(
            examples, below, listed.sources, listed.weights, listed.inputs, sums
        )
    else:
        weights, start = part[linear.weights][some, own], np.broadcast_to(biases, sums.shape)
        tall = len(examples) > 1 and not isinstance(inputs, Sparse)
        for block in part.packer.blocks(weights, tall, len(examples), paired=paired):
            yield from block.packing
            arrays = block.panels, start[:, block.columns], sums[:, block.columns]
            yield products.linear(examples, inputs, *arrays)
    if not (by_columns and part.strategies[layer + 1] is Strategy.COLUMNS):  # or they are its own
        yield from part.regroup(layer)
    if partial is not None:
        examples, some = part.passing(layer + 1)
        yield products.add_partial_sums(examples, partial[:, :, some], part.own(linear.sums))


def _linear_across(linear: op.Linear, part: Partition) -> Calls:
    fan_in, parameters = part.model.sizes[linear.weights.layer], part[linear.weights]
    yield from part.transpose(linear.inputs)
    inputs, sums = part.in_layout(linear.inputs, across=True)[:fan_in], part.own(linear.sums)
    for columns, _, panels in part.packer.blocks(inputs, tall=True, rows=1):
        yield products.linear_across(panels, parameters[:fan_in], parameters[-1], sums[:, columns])


@_lower.register
def _activate(operation: op.Activate, part: Partition) -> Calls:
    yield activate(operation, part.walk(operation.sums.layer), part.own)


def activate(operation: op.Activate, examples: range | Columns, array: ArrayOf) -> Call:
    slopes = operation.slopes and array(operation.slopes)
    arrays = units.Units(array(operation.sums), array(operation.outputs), slopes)
    dtype = arrays.sums.dtype
    match operation.activation:
        case Softmax():
            count = arrays.sums.shape[isinstance(examples, Columns)]
            return units.softmax(examples, arrays, matrix(2, count + host.lanes(dtype), dtype))
        case Custom() as custom:
            function = np.int64(compile_custom(custom, dtype).address)
            return units.activate_custom(examples, function, arrays)
    return units.activate(examples, operation.activation, arrays)


@_lower.register
def _dropout(dropout: op.Dropout, part: Partition) -> Calls:
    layer = dropout.outputs.layer
    first_unit = sum(part.model.sizes[:layer]) + part.passing(layer)[1].start
    outputs, slopes = part.own(dropout.outputs), part.own(dropout.slopes)
    yield units.dropout(part.walk(layer), dropout.rate, first_unit, outputs, slopes)


@_lower.register
def _output_error(error: op.OutputError, part: Partition) -> Calls:
    layer, dtype, labelled = error.deltas.layer, part.model.dtype, part.task.labelled
    examples, width = part.passing(layer)[0], part.model.sizes[layer]
    count = part.plan.micro_batch + host.lanes(dtype)
    values = matrix(1, count, LABEL) if labelled else matrix(count, width, dtype)
    shares = matrix(1, count, dtype)
    given = values if labelled else values[:, :width]
    yield rows.gather_targets(examples, Targets(given, labelled, shares))
    if part.is_across(layer):
        shares = shares[:, examples.start :]
        if labelled:
            values = values[:, examples.start :]
        else:
            by_example, values = (
                values,
                matrix(padded(width, dtype), part[error.sums].shape[1], dtype),
            )
            yield part.copy_transposed(by_example, values, to_rows=False)
    targets = Targets(values, labelled, shares)
    yield output_error(error, part.walk(layer), part.own, targets, part.tally)
    yield from part.transpose(error.deltas)


def output_error(
    error: op.OutputError,
    examples: range | Columns,
    array: ArrayOf,
    targets: Targets,
    tally: Numbers,
) -> Call:
    relevant = error.loss.links or isinstance(error.activation, Softmax)
    arrays = units.Units(*map(array, (error.sums, error.outputs, error.slopes)))
    activation = error.activation if relevant else None
    return units.loss(examples, error.loss, activation, arrays, targets, tally)


@_lower.register
def _output_derivative(derivative: op.OutputDerivative, part: Partition) -> Calls:
    softmax = isinstance(derivative.activation, Softmax)
    arrays = map(part.own, (derivative.outputs, derivative.slopes, derivative.deltas))
    yield units.output_derivative(part.passing(-1)[0], derivative.unit, softmax, *arrays)


@_lower.register
def _backward(backward: op.Backward, part: Partition) -> Calls:
    layer, dtype = backward.weights.layer, part.model.dtype
    yield from part.regroup(layer)
    if updates.takes_one_sweep(part, layer):
        return  # the gradient's sweep over the weights finds these δs too
    if part.is_across(layer):
        fan_in, fan_out = part.model.sizes[layer : layer + 2]
        weights, deltas = part[backward.weights][:fan_in, :fan_out], part.own(backward.deltas)
        for columns, _, panels in part.packer.blocks(part.own(backward.above), tall=True, rows=1):
            yield products.backward_across(panels, weights, deltas[:, columns])
        yield from part.transpose(backward.deltas)
        return
    examples, some = part.passing(layer)
    first, lanes = some.start, host.lanes(dtype)
    if layer == 0 and part.model.embedded:  # only the embeddings need their δs
        first = part.model.plain_inputs() // lanes * lanes
    some = slice(padded(first, dtype), padded(some.stop, dtype))
    weights, deltas = part[backward.weights][some], part[backward.deltas][:, some]
    upper, paired = slice(0, part.model.sizes[layer + 1]), layer in part.plan.rounded
    above: Any = part.in_layout(backward.above, across=False)[:, upper]
    if paired:
        shared = part.strategies[layer] is Strategy.COLUMNS
        packing, above = part.rounded(backward.above, examples, upper, False, shared)
        yield from packing
        yield from [BARRIER] * shared
    if backward.slopes is None:
        yield units.copy_slopes(examples, None, deltas)
    elif part[backward.slopes] is not part[backward.deltas]:
        yield units.copy_slopes(examples, part[backward.slopes][:, some], deltas)
    if len(examples) <= FEW_EXAMPLES and not paired:
        yield products.backward_few(examples, above, weights, deltas)
        return
    for columns, packing, panels in part.packer.transposed_blocks(weights, paired):
        yield from packing
        yield products.backward(examples, above, panels, deltas[:, columns])


@_lower.register
def _store(store: op.Store, part: Partition) -> Calls:
    examples, some = part.passing(store.values.layer)
    yield from part.transpose(store.values)
    values = part.in_layout(store.values, across=False)[:, some]
    yield rows.scatter(examples, store.column + some.start, values)
    if part.task.goes_backward_for_each_output() and Strategy.UNITS in part.strategies:
        yield BARRIER  # before the next backward pass
