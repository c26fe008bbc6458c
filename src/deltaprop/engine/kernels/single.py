"""Learning from one example at a time, where fetching the weights takes longer than using them.

So the backward pass and the change of the weights share one sweep over a layer.
"""

import numpy as np

from deltaprop.engine.kernel import Frame, Span, kernel
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.kernels.update import Block, changing
from deltaprop.engine.llvm import Array, Symbol, Value, Variable, loop, vectors


@kernel
def learn_example(
    frame: Frame, examples: Span, below: Units, above: Array, block: Block, biases: Block
) -> None:
    """δ_k = f′(x_k) · Σ_j w_kj · δ_j with the weights as they were, and −∂E/∂w_kj = δ_j · y_k."""
    fan_in = block.weights.shape[0]
    for example in examples.each():
        with changing(frame, block) as change:
            for several in vectors(below.outputs):
                blames = Variable(above.filled(0))
                for k in loop(several.start, np.minimum(several.start + several.size, fan_in)):
                    y = below.outputs[example, k]
                    blame = Variable(above.filled(0))
                    for j in vectors(above):
                        delta = above[example, j]
                        blame.value += block.weights[k, j] * delta
                        change([(k, j, delta * y)])
                    total = blame.value.across(np.add)
                    blames.value = np.where(several.indices() == k, total, blames.value)
                if below.deltas is not None:
                    below.deltas[example, several] *= blames.value
        _learn_biases(frame, example, above, biases)


@kernel
def listed_sums(
    frame: Frame,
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
def listed_blame(
    frame: Frame,
    examples: Span,
    above: Array,
    sources: Array,
    weights: Array,
    blame: Array,
    deltas: Array,
) -> None:
    """δ_k = f′(x_k) · Σ_j w_kj · δ_j over the listed connections."""
    for example in examples.each():
        for k in vectors(blame):
            blame[k] = 0
        for slot in loop(0, sources.shape[0]):
            for j in vectors(above):
                shares = weights[slot, j] * above[example, j]
                for lane in range(j.size):
                    blame[sources[slot, j.start + lane]] += shares.lane(lane)
        for k in vectors(blame):
            deltas[example, k] *= blame[k]


@kernel
def learn_listed(
    frame: Frame, examples: Span, inputs: Array, above: Array, block: Block, biases: Block
) -> None:
    for example in examples.each():
        with changing(frame, block) as change:
            for slot in loop(0, inputs.shape[0]):
                for j in vectors(above):
                    change([(slot, j, above[example, j] * inputs[slot, j])])
        _learn_biases(frame, example, above, biases)


def _learn_biases(frame: Frame, example: Symbol, above: Array, biases: Block) -> None:
    with changing(frame, biases) as change:
        for j in vectors(biases.weights):
            change([(0, j, above[example, j])])
