"""Learning from one example at a time, where fetching the weights takes longer than using them.

So the backward pass and the change of the weights share one sweep over a layer.
"""

import numpy as np

from deltaprop.cpu.codegen import Array, Symbol, Value, Variable, known, loop, vectors
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.update import ParameterBlock, updating


@kernel
def backward_and_update(
    context: Context,
    examples: Span,
    below: tuple[Array, Array | None],
    above: Array,
    block: ParameterBlock,
    biases: ParameterBlock,
) -> None:
    """δ_k = f′(x_k) · Σ_j w_kj · δ_j with the weights as they were, and −∂E/∂w_kj = δ_j · y_k.

    `below` is the outputs y and the δs.
    """
    (inputs, deltas), fan_in = below, block.weights.shape[0]
    for example in examples.each():
        with updating(context, block) as change:
            for several in vectors(inputs):
                totals, stop = Variable(above.filled(0)), several.start + several.size
                for k in loop(several.start, np.minimum(stop, fan_in), unroll=8):
                    y, weighted = inputs[example, k], Variable(above.filled(0))
                    for j in vectors(above, unroll=8):
                        delta = above[example, j]
                        weighted.value += block.weights[k, j] * delta
                        change([(k, j, delta * y)])
                    total = weighted.value.sum(used=known(above.shape[1]))
                    totals.value = np.where(several.indices() == k, total, totals.value)
                if deltas is not None:
                    deltas[example, several] *= totals.value
        _update_biases(context, example, above, biases)


@kernel
def listed_linear(
    context: Context,
    examples: Span,
    below: Array,
    sources: Array,
    weights: Array,
    inputs: Array,
    sums: Array,
) -> None:
    """x_j = b_j + Σ_k w_kj · y_k over the listed connections, noting in `inputs` each y_k."""
    for example in examples.each():
        for j in vectors(sums):
            sums[example, j] = weights[sources.shape[0], j]
        for slot in loop(0, sources.shape[0]):
            for j in vectors(sums):
                units = (sources[slot, j.start + lane] for lane in range(j.size))
                inputs[slot, j] = y = Value.of([below[example, k] for k in units])
                sums[example, j] += weights[slot, j] * y


@kernel
def listed_backward(
    context: Context,
    examples: Span,
    above: Array,
    sources: Array,
    weights: Array,
    weighted: Array,
    deltas: Array,
) -> None:
    """δ_k = f′(x_k) · Σ_j w_kj · δ_j over the listed connections."""
    for example in examples.each():
        for k in vectors(weighted):
            weighted[k] = 0
        for slot in loop(0, sources.shape[0]):
            for j in vectors(above):
                shares = weights[slot, j] * above[example, j]
                for lane in range(j.size):
                    weighted[sources[slot, j.start + lane]] += shares.lane(lane)
        for k in vectors(weighted):
            deltas[example, k] *= weighted[k]


@kernel
def listed_update(
    context: Context,
    examples: Span,
    inputs: Array,
    above: Array,
    block: ParameterBlock,
    biases: ParameterBlock,
) -> None:
    for example in examples.each():
        with updating(context, block) as change:
            for slot in loop(0, inputs.shape[0]):
                for j in vectors(above):
                    change([(slot, j, above[example, j] * inputs[slot, j])])
        _update_biases(context, example, above, biases)


def _update_biases(context: Context, example: Symbol, above: Array, biases: ParameterBlock) -> None:
    with updating(context, biases) as change:
        for j in vectors(biases.weights, unroll=8):
            change([(0, j, above[example, j])])
