"""How a task is partitioned: the strategy, for each layer, that moves the least data between cores.

The choice depends on the task and the number of cores alone, so it never changes a run's bits.
Costs are counted in vector multiply-adds, of which a core does about two in a cycle.
"""

import math
from enum import Enum, auto
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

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
LEAST_SHARED = 22_000  # a step that costs less is never shared
# Two cores may at any time turn out to be the two halves of one. Then partitioning a
# step of few examples, which also narrows its tiles, is a loss. So it must promise this or less.
MOST_TIME_SHARED = 0.61

MICRO_BATCH_BYTES = 2**17  # of activations and δs for each partition, to stay in its cache
FEWEST_EXAMPLES, MOST_EXAMPLES = 48, 512  # in a micro-batch
HIGHEST_COST = 400_000_000  # of a partition's micro-batch, for which Ctrl-C must wait

WIDEST_ACROSS = 400  # units; a wider layer's operands need packing
FEWEST_ROUNDED_UNITS, FEWEST_ROUNDED_EXAMPLES = 64, 64
PANEL_UNITS, MOST_FOR_A_THREAD = 64, 8  # of the partitions by columns
FEWEST_FOR_COLUMNS = 64  # examples
LEAST_CLAIMED = 1_000_000  # the cost of a forward pass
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


class Plan(NamedTuple):
    partitions: int
    micro_batch: int
    strategies: tuple[Strategy, ...]  # for each layer; the output layer's is always EXAMPLES
    first_across: int = NO_LAYER  # from this layer on, vectors run across examples, not units
    threads: int = 0  # if fewer than the partitions
    rounded: tuple[int, ...] = ()  # the layers whose weights' products are in bfloat16


def weight_vectors(model: Model) -> int:
    return sum((a + 1) * _vectors(b, model) for a, b in pairwise(model.sizes))


def step_cost(model: Model, task: Task) -> float:
    """A rough cost of one batch on one thread."""
    return _best_strategies(model, task, 1)[0]


def choose_plan(model: Model, task: Task) -> Plan:
    alone = step_cost(model, task)
    worthwhile = alone > (LEAST_SHARED if task.goal == "train" else WAKING_COST)
    most = (task.threads or host.cores()) if worthwhile else 1
    partitions = min(
        range(1, most + 1), key=lambda partitions: _best_strategies(model, task, partitions)[0]
    )
    cost, chosen = _best_strategies(model, task, partitions)
    gains_little = set(chosen) == {Strategy.EXAMPLES} and cost > MOST_TIME_SHARED * alone
    one_vector_each = task.batch <= partitions * host.lanes(model.dtype)
    if gains_little and one_vector_each and _first_across(model, task, task.batch, 1) == 1:
        partitions = 1
    unused = [Strategy.EXAMPLES] * (len(model.sizes) - task.depth(model))
    strategies = *_best_strategies(model, task, partitions)[1], *unused
    weights, rounded = weight_vectors(model), rounded_layers(model, task)
    affordable = max(HIGHEST_COST // (3 * weights), 8)
    if set(strategies) != {Strategy.EXAMPLES} or _wide_layers(model, task, partitions):
        rows = _even_part(task.batch, min(MOST_EXAMPLES, partitions * affordable))
        plan = Plan(partitions, rows, strategies, rounded=rounded)
        return _by_columns(model, task, plan) if _wide_layers(model, task, partitions) else plan
    # It should fit the cache, unless it is the weights that don't: then each must be reused.
    fitting = MICRO_BATCH_BYTES // (2 * sum(model.sizes) * model.dtype.itemsize)
    fewest = FEWEST_EXAMPLES * (4 if rounded else 1)  # which must repay rounding the weights
    most_rows = min(max(fitting, fewest, weights // 64), MOST_EXAMPLES, affordable)
    rows = -(-task.batch // partitions)
    across = _first_across(model, task, min(rows, most_rows), max(rounded, default=-1) + 2)
    unit = host.lanes(model.dtype) if across < NO_LAYER else 4
    micro_batch = partitions * _even_part(rows, most_rows, unit)
    return Plan(partitions, micro_batch, strategies, across, rounded=rounded)


def rounded_layers(model: Model, task: Task) -> tuple[int, ...]:
    """Those that gain from bfloat16. In the others, rounding takes longer than it saves."""
    if not (
        task.bfloat16
        and host.bfloat16
        and model.dtype == np.float32
        and task.batch >= FEWEST_ROUNDED_EXAMPLES
    ):
        return ()
    layers = range(bool(task.inputs.nonzeros), task.depth(model))
    return tuple(n for n in layers if min(model.sizes[n : n + 2]) >= FEWEST_ROUNDED_UNITS)


def _wide_layers(model: Model, task: Task, threads: int) -> int:
    """How many layers, from the first on, can be cut by columns into several parts a thread."""
    plain = task.goal == "train" and not (task.inputs.nonzeros or model.embedded)
    if not plain or threads == 1 or task.batch < FEWEST_FOR_COLUMNS:
        return 0
    count = len([*takewhile(lambda size: size >= 2 * threads * PANEL_UNITS, model.sizes[1:-1])])
    work = sum(a * _vectors(b, model) for a, b in pairwise(model.sizes[: count + 1]))
    return count if work > 0.9 * weight_vectors(model) and work * task.batch > LEAST_CLAIMED else 0


def _by_columns(model: Model, task: Task, plan: Plan) -> Plan:
    threads = plan.partitions
    count = _wide_layers(model, task, threads)
    each = min(min(model.sizes[1 : count + 1]) // (threads * PANEL_UNITS), MOST_FOR_A_THREAD)
    others = [Strategy.EXAMPLES] * (len(model.sizes) - count)
    strategies = *[Strategy.COLUMNS] * count, *others
    return plan._replace(partitions=each * threads, strategies=strategies, threads=threads)


def _first_across(model: Model, task: Task, rows: int, lowest: int) -> int:
    """The layer from which on it is cheapest for vectors to run across examples, if any.

    Across units, a layer's last vector is part empty, and each example's outputs are finished by
    themselves. Across examples, the last vector of those is, and some buffers must be transposed.
    """
    lanes, depth = host.lanes(model.dtype), task.depth(model)
    if task.goal == "jacobian" or rows < lanes // 2:
        return NO_LAYER
    backward, filled = task.goes_backward(), rows / round_up(rows, lanes)
    transposing = TRANSPOSING_COST / filled
    saved, best = 1.0 * OUTPUT_COST * (depth == len(model.activations)), (0.0, NO_LAYER)
    for layer in range(depth, max(lowest - 1, bool(task.inputs.nonzeros)), -1):
        fan_in, size = model.sizes[layer - 1 : layer + 1]
        if isinstance(model.activations[layer - 1], Custom) or max(fan_in, size) > WIDEST_ACROSS:
            break
        empty = _vectors(size, model) - size / lanes / filled
        above = model.sizes[layer + 1] if backward and layer < depth else 0
        saved += empty * (fan_in + above + UNIT_COST)
        saved += above * _vectors(size, model) * TRANSPOSING_COST / rows
        saved -= transposing * _vectors(size, model) * (backward or layer == depth)
        at_the_edge = -transposing * _vectors(fan_in, model)
        if backward and is_narrow(model, layer - 1):
            at_the_edge += fan_in * _vectors(size, model) - size * _vectors(fan_in, model)
        best = max(best, (saved + at_the_edge, layer))
    return best[1]


def is_narrow(model: Model, layer: int) -> bool:
    """Whether the gradient of a layer's weights takes far fewer vectors if they run across it."""
    fan_in, fan_out = model.sizes[layer : layer + 2]
    return 3 * fan_out * _vectors(fan_in, model) < 2 * fan_in * _vectors(fan_out, model)


def _best_strategies(model: Model, task: Task, partitions: int) -> tuple[float, list[Strategy]]:
    """The cost of a step, and the strategy for each layer of weights."""
    costs = [_costs(model, task, partitions, layer) for layer in range(task.depth(model))]
    waking = 0 if task.goal == "train" else WAKING_COST * (partitions - 1) / 4
    strategies = [min(options, key=options.__getitem__) for options in costs]
    each_example = EXAMPLE_COST + _vectors(model.sizes[0], model) * MOVING_COST
    layers = sum(min(options.values()) for options in costs)
    return waking + each_example * task.batch / min(partitions, task.batch) + layers, strategies


def _costs(model: Model, task: Task, partitions: int, layer: int) -> dict[Strategy, float]:
    batch = task.batch
    training = task.goal == "train"
    fan_in = model.sizes[layer]
    below, above = (batch * _vectors(size, model) for size in model.sizes[layer : layer + 2])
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


def _vectors(size: int, model: Model) -> int:
    return padded(size, model.dtype) // host.lanes(model.dtype)


def _even_part(total: int, most: int, unit: int = 4) -> int:
    """The size of the fewest equal parts of about `most` or less: exact, or else in whole units."""
    parts = -(-total // most)
    return (
        total // parts if parts <= 4 and total % parts == 0 else round_up(-(-total // parts), unit)
    )
