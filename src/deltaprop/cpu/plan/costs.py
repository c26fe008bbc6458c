"""What each way of partitioning a layer, and of laying out its units, is expected to cost.

Costs are counted in vector multiply-adds, of which a core does about two in a cycle.
"""

import math
from enum import Enum, auto
from itertools import pairwise

from deltaprop.cpu import host
from deltaprop.cpu.layout import padded
from deltaprop.cpu.plan.packing import split
from deltaprop.cpu.plan.task import Task
from deltaprop.graph.model import Model
from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import CACHE_LINE, round_up

UPDATE_COST = 8  # changing a vector of weights
READING_COST = 3  # fetching a vector of weights from the core's own cache
LISTED_COST = 30  # all the work on a vector of listed connections, for one example
TRANSPOSING_COST = 6  # a vector
UNIT_COST = 8  # activating a vector of units
OUTPUT_COST = 25  # finishing one example's outputs by themselves
MOVING_COST = 8  # fetching a vector that another core wrote
EXAMPLE_COST = 250  # finding an example, and judging its output
BARRIER_COST = 800  # a barrier
WAKING_COST = 1_000_000  # starting the threads on a job

FEWEST_EXAMPLES, MOST_EXAMPLES = 48, 512  # in a micro-batch
WIDEST_ACROSS = 400  # units; a wider layer's operands need packing
NO_LAYER = 2**31


class Strategy(Enum):
    """How partitions share the work on the weights that leave a layer."""

    EXAMPLES = auto()
    """Each takes some examples throughout, and their descents are added when the step ends."""
    WEIGHTS = auto()
    """Each takes some examples through the passes, then finds some weights' whole descent."""
    UNITS = auto()
    """Each takes some of the layer's units and their weights throughout, for all examples."""
    COLUMNS = auto()
    """Like UNITS, but each takes the weights into some of the next layer's units. No sum is split,
    so there can be many partitions, for threads to claim as they come free."""
    LISTED = auto()
    """One takes the only example, and visits only the connections that are present."""


def weight_vectors(model: Model) -> int:
    return sum((a + 1) * vectors_in(b, model) for a, b in pairwise(model.sizes))


def step_cost(model: Model, task: Task) -> float:
    """A rough cost of one batch on one thread."""
    return best_strategies(model, task, 1)[0]


def cheapest_across(model: Model, task: Task, rows: int, lowest: int) -> int:
    """The layer from which on it is cheapest for vectors to run across examples, if any.

    Across units, a layer's last vector is part empty, and each example's outputs are finished by
    themselves. Across examples, the last vector of those is, and some buffers must be transposed.
    """
    lanes, depth = host.lanes(model.dtype), task.depth(model)
    if task.goes_backward_for_each_output() or rows < lanes // 2:
        return NO_LAYER
    backward, filled = task.goes_backward(), rows / round_up(rows, lanes)
    transposing = TRANSPOSING_COST / filled
    saved, best = 1.0 * OUTPUT_COST * (depth == len(model.activations)), (0.0, NO_LAYER)
    for layer in range(depth, max(lowest - 1, bool(task.inputs.nonzeros)), -1):
        fan_in, size = model.sizes[layer - 1 : layer + 1]
        if isinstance(model.activations[layer - 1], Custom) or max(fan_in, size) > WIDEST_ACROSS:
            break
        empty = vectors_in(size, model) - size / lanes / filled
        above = model.sizes[layer + 1] if backward and layer < depth else 0
        saved += empty * (fan_in + above + UNIT_COST)
        saved += above * vectors_in(size, model) * TRANSPOSING_COST / rows
        saved -= transposing * vectors_in(size, model) * (backward or layer == depth)
        at_the_edge = -transposing * vectors_in(fan_in, model)
        if backward and is_narrow(model, layer - 1):
            at_the_edge += fan_in * vectors_in(size, model) - size * vectors_in(fan_in, model)
        best = max(best, (saved + at_the_edge, layer))
    return best[1]


def is_narrow(model: Model, layer: int) -> bool:
    """Whether the gradient of a layer's weights takes far fewer vectors if they run across it."""
    fan_in, fan_out = model.sizes[layer : layer + 2]
    return 3 * fan_out * vectors_in(fan_in, model) < 2 * fan_in * vectors_in(fan_out, model)


def best_strategies(model: Model, task: Task, partitions: int) -> tuple[float, list[Strategy]]:
    """The cost of a step, and the strategy for each layer of weights."""
    costs = [_costs(model, task, partitions, layer) for layer in range(task.depth(model))]
    waking = 0 if task.goal == "train" else WAKING_COST * (partitions - 1) / 4
    strategies = [min(options, key=options.__getitem__) for options in costs]
    each_example = EXAMPLE_COST + vectors_in(model.sizes[0], model) * MOVING_COST
    layers = sum(min(options.values()) for options in costs)
    return waking + each_example * task.batch / min(partitions, task.batch) + layers, strategies


def _costs(model: Model, task: Task, partitions: int, layer: int) -> dict[Strategy, float]:
    batch = task.batch
    training = task.goal == "train"
    fan_in = model.sizes[layer]
    below, above = (batch * vectors_in(size, model) for size in model.sizes[layer : layer + 2])
    weights = (fan_in + 1) * above / batch
    passes = (3 if layer or model.embedded else 2) if task.goes_backward() else 1
    work = weights * (passes * batch + UPDATE_COST * training)
    reading = weights * READING_COST * max(passes - 1, 1)
    costs = {}
    if model.masks and task.steps_by_example() and (layer or not task.inputs.index_dtype):
        costs[Strategy.LISTED] = (
            model.most_inputs[layer] * above * LISTED_COST * (1.5 if layer else 1)
        )
    if partitions == 1:
        return costs | {Strategy.EXAMPLES: work + reading}

    def crossing(vectors: float, barriers: int) -> float:
        waiting = barriers * BARRIER_COST * math.log2(partitions)
        return vectors * MOVING_COST * (1 - 1 / partitions) + waiting

    busy = min(partitions, batch)
    costs[Strategy.EXAMPLES] = work / busy + reading + crossing(2.2 * weights * training, training)
    if training and (layer or not task.inputs.nonzeros):
        moved = 1.2 * (weights + above + below / partitions) * (busy > 1)
        costs[Strategy.WEIGHTS] = work / busy + reading + crossing(moved, 2)
    line = CACHE_LINE // model.dtype.itemsize
    if fan_in >= partitions * line and batch <= MOST_EXAMPLES and (layer or not model.embedded):
        moved = 2 * above + 2 * below * bool(layer)
        largest = split(fan_in, partitions, line)[0].stop / fan_in
        costs[Strategy.UNITS] = (
            (work + reading) * largest + above * UPDATE_COST / 2 + crossing(moved, 2)
        )
    return costs


def vectors_in(size: int, model: Model) -> int:
    return padded(size, model.dtype) // host.lanes(model.dtype)
