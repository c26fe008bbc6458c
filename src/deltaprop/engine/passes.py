"""Backpropagation, written as the kernel calls that one member of a team makes in each round.

Nothing here touches a number. These generators run once, when a program is planned, and the
driver then replays what they yielded.
"""

import numpy as np

from deltaprop.engine import changes, host
from deltaprop.engine.custom import compile_custom
from deltaprop.engine.kernel import Call
from deltaprop.engine.kernels import lookup, products, rows, single, units, update
from deltaprop.engine.kernels.tile import Sparse
from deltaprop.engine.layout import matrix, padded
from deltaprop.engine.member import MEET, Calls, Member
from deltaprop.engine.sharing import Way
from deltaprop.rules.activations import Custom, Softmax

FEW_EXAMPLES = 4  # up to this many, dot products beat transposing the weights


def each_round(me: Member) -> Calls:
    task, layers = me.task, range(me.task.depth(me.model))
    if task.optimizer and task.optimizer.has_own_pace():
        yield update.set_pace(task.optimizer, me.pace)
    yield from load_inputs(me)

    for layer in layers:  # 1. Run the examples forward.
        yield from weigh(me, layer)
        yield from me.regroup(layer)
        yield from activate(me, layer + 1)
    if task.goal != "predict":  # 2. Each output unit's error term.
        yield judge(me)
    for layer in reversed(layers) if task.goes_backward() else ():
        yield from me.regroup(layer)
        if changes.learns_in_one_sweep(me, layer):
            yield from changes.learn_example(me, layer)  # 3 and 4 together.
            continue
        yield from blame(me, layer)  # 3. Each hidden unit's, by the weights as they were.
        if task.readout is None:
            yield from changes.descend(me, layer)  # 4. Change the weights.

    if task.readout is not None:
        yield read_out(me, task.readout)
    meets_at_first = me.ways[0] is Way.UNITS and task.goal == "learn"
    if set(me.ways) != {Way.EXAMPLES} and not meets_at_first:
        yield MEET  # before the next round overwrites what a slower member is reading


def load_inputs(me: Member) -> Calls:
    examples, some = me.portions.passing(0)
    dtype, index_dtype, _, strided = me.task.source
    dense, sparse = me.layers[0].outputs[:, some], me.sparse_inputs
    plain = me.model.plain_inputs()
    if index_dtype:
        yield rows.gather_sparse(examples, dtype, index_dtype, some.start, some.stop, sparse)
        return
    tally = me.tally if me.task.goal == "predict" else None  # other inputs were checked before
    yield rows.gather(examples, dtype, strided, some.start, dense[:, :plain], tally)
    if me.model.embedded:
        table = me.model.parameters.table[0]
        yield rows.gather(examples, dtype, strided, plain, me.places(), tally)
        yield lookup.look_up(examples, me.places(), me.work.grids, table, dense[:, plain:])
    if sparse:
        yield rows.list_nonzeros(examples, dense, sparse)


def weigh(me: Member, layer: int) -> Calls:
    """The next layer's x_j = b_j + Σ_k w_kj · y_k, or this member's part of that sum."""
    examples, some = me.portions.passing(layer)
    sums = me.layers[layer + 1].sums
    if listed := me.work.connections.get(layer):
        below = me.layers[layer].outputs
        yield single.listed_sums(
            examples, below, listed.sources, listed.weights, listed.inputs, sums
        )
        return
    inputs = me.outputs(layer, some)
    weights = me.parameters(layer)[some]
    biases = me.parameters(layer)[-1]
    if layer in me.work.partial_sums:
        sums = me.work.partial_sums[layer][me.rank]
        biases = biases if me.has_biases(layer, some) else np.zeros_like(biases)
    start = np.broadcast_to(biases, sums.shape)
    tall = len(examples) > 1 and not isinstance(inputs, Sparse)
    for columns, preparation, panels in me.cutter.blocks(weights, tall, len(examples)):
        yield from preparation
        yield products.weighted_sums(examples, inputs, panels, start[:, columns], sums[:, columns])


def activate(me: Member, layer: int) -> Calls:
    """y_j = f(x_j), and dropout."""
    examples, some = me.portions.passing(layer)
    here = me.layers[layer].part(some)
    dtype = me.model.dtype
    if layer - 1 in me.work.partial_sums:
        parts = me.work.partial_sums[layer - 1][:, :, some]
        yield products.add_partial_sums(examples, parts, here.sums)
    match me.model.activations[layer - 1]:
        case Softmax():
            yield units.softmax(examples, here, matrix(2, examples.stop + host.lanes(dtype), dtype))
        case Custom() as custom:
            yield units.activate_custom(examples, compile_custom(custom, dtype).address, here)
        case activation:
            yield units.activate(examples, activation, here)
    if layer <= len(me.task.dropout) and (rate := me.task.dropout[layer - 1]):
        yield units.drop(examples, rate, sum(me.model.sizes[:layer]) + some.start, here)


def judge(me: Member) -> Call:
    """At the output, δ_j = f′(x_j) · (t_j − y_j), or what another loss makes of it."""
    loss, activation = me.model.loss, me.model.activations[-1]
    examples, some = me.portions.passing(-1)
    relevant = activation if loss.links or isinstance(activation, Softmax) else None
    output = me.layers[-1].part(some)
    return units.judge(examples, loss, relevant, output, me.task.labelled, me.tally)


def blame(me: Member, layer: int) -> Calls:
    """δ_j = f′(x_j) · Σ_i w_ji · δ_i, over the units i of the next layer."""
    if me.layers[layer].deltas is None:
        return  # nobody asked for the input's
    examples, some = me.portions.passing(layer)
    first, lanes = some.start, host.lanes(me.model.dtype)
    if layer == 0 and me.task.readout is None:  # only learned features need theirs
        first = me.model.plain_inputs() // lanes * lanes
    some = slice(first, padded(some.stop, me.model.dtype))
    weights = me.parameters(layer)[some]
    deltas = me.layers[layer].deltas[:, some]
    above = me.layers[layer + 1].deltas[:, : me.model.sizes[layer + 1]]
    if layer == 0:
        yield units.set_unit_slopes(examples, deltas)
    if len(examples) <= FEW_EXAMPLES:
        yield products.blame_few(examples, above, weights, deltas)
        return
    for columns, preparation, panels in me.cutter.transposed_blocks(weights):
        yield from preparation
        yield products.blame(examples, above, panels, deltas[:, columns])


def read_out(me: Member, layer: int) -> Call:
    examples, some = me.portions.passing(layer)
    _, outputs, deltas = me.layers[layer].part(some)
    return rows.scatter(examples, some.start, deltas if me.task.goes_backward() else outputs)
