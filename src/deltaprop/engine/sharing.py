"""How a team shares a task: the way, for each layer, that moves the least data between cores.

The choice depends on the task and the number of cores alone, so it never changes a run's bits.
Costs are counted in vector multiply-adds, of which a core does about two in a cycle.
"""

import math
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from deltaprop.engine import host
from deltaprop.engine.blocking import split
from deltaprop.engine.layout import Model, padded, round_up
from deltaprop.engine.task import Task

UPDATE_COST = 8  # changing a vector of weights
READING_COST = 3  # fetching a vector of weights from the core's own cache
LISTED_COST = 30  # all the work on a vector of listed connections, for one example
MOVING_COST = 8  # fetching a vector that another core wrote
EXAMPLE_COST = 250  # finding an example, and judging its output
MEETING_COST = 800  # a barrier
WAKING_COST = 1_000_000  # starting the threads on a job
LEAST_SHARED = 22_000  # a step that costs less is never shared

ROUND_BYTES = 2**17  # of activations and δs for each member, to stay in its cache
SHORTEST_ROUND, LONGEST_ROUND = 48, 512  # examples
COSTLIEST_ROUND = 400_000_000  # for each member; Ctrl-C must wait for a round to end


class Way(Enum):
    """How members share the work on the weights that leave a layer."""

    EXAMPLES = auto()
    """Each takes some examples throughout, and their descents are added when the step closes."""
    WEIGHTS = auto()
    """Each takes some examples through the passes, then finds some weights' whole descent."""
    UNITS = auto()
    """Each takes some of the layer's units and their weights throughout, for all examples."""
    LISTED = auto()
    """One takes the only example, and visits only the connections that are present."""


class Sharing(NamedTuple):
    members: int
    round_size: int
    ways: tuple[Way, ...]  # for each layer; the output layer's is always EXAMPLES


def weight_vectors(model: Model) -> int:
    return sum((a + 1) * _vectors(b, model) for a, b in pairwise(model.sizes))


def step_cost(model: Model, task: Task) -> float:
    """A rough cost of one batch on one thread."""
    return _best_ways(model, task, 1)[0]


def share(model: Model, task: Task) -> Sharing:
    worthwhile = step_cost(model, task) > (LEAST_SHARED if task.goal == "learn" else WAKING_COST)
    most = (task.threads or host.cores()) if worthwhile else 1
    members = min(range(1, most + 1), key=lambda members: _best_ways(model, task, members)[0])
    unused = [Way.EXAMPLES] * (len(model.sizes) - task.depth(model))
    ways = *_best_ways(model, task, members)[1], *unused
    weights = weight_vectors(model)
    affordable = max(COSTLIEST_ROUND // (3 * weights), 8)
    if set(ways) != {Way.EXAMPLES}:
        rows = min(LONGEST_ROUND, members * affordable)
        return Sharing(members, _even_part(task.batch, rows), ways)
    # A round should fit the cache, unless it is the weights that don't: then each must be reused.
    fitting = ROUND_BYTES // (2 * sum(model.sizes) * model.dtype.itemsize)
    rows = min(max(fitting, SHORTEST_ROUND, weights // 64), LONGEST_ROUND, affordable)
    return Sharing(members, members * _even_part(-(-task.batch // members), rows), ways)


def _best_ways(model: Model, task: Task, members: int) -> tuple[float, list[Way]]:
    """The cost of a step, and the way for each layer of weights."""
    costs = [_costs(model, task, members, layer) for layer in range(task.depth(model))]
    waking = 0 if task.goal == "learn" else WAKING_COST * (members - 1) / 4
    ways = [min(options, key=options.__getitem__) for options in costs]
    each_example = EXAMPLE_COST + _vectors(model.sizes[0], model) * MOVING_COST
    layers = sum(min(options.values()) for options in costs)
    return waking + each_example * task.batch / min(members, task.batch) + layers, ways


def _costs(model: Model, task: Task, members: int, layer: int) -> dict[Way, float]:
    batch = task.batch
    learning = task.goal == "learn"
    fan_in = model.sizes[layer]
    below, above = (batch * _vectors(size, model) for size in model.sizes[layer : layer + 2])
    weights = (fan_in + 1) * above / batch
    passes = (3 if layer or model.embedded else 2) if task.goes_backward() else 1
    work = weights * (passes * batch + UPDATE_COST * learning)
    reading = weights * READING_COST * max(passes - 1, 1)
    costs = {}
    if model.masks and task.steps_by_example() and (layer or not task.source.index_dtype):
        costs[Way.LISTED] = model.most_inputs[layer] * above * LISTED_COST * (1.5 if layer else 1)
    if members == 1:
        return costs | {Way.EXAMPLES: work + reading}

    def crossing(vectors: float, meetings: int) -> float:
        waiting = meetings * MEETING_COST * math.log2(members)
        return vectors * MOVING_COST * (1 - 1 / members) + waiting

    busy = min(members, batch)
    costs[Way.EXAMPLES] = work / busy + reading + crossing(2.2 * weights * learning, learning)
    if learning and (layer or not task.source.nonzeros):
        moved = 1.2 * (weights + above + below / members) * (busy > 1)
        costs[Way.WEIGHTS] = work / busy + reading + crossing(moved, 2)
    line = host.CACHE_LINE // model.dtype.itemsize
    if fan_in >= members * line and batch <= LONGEST_ROUND and (layer or not model.embedded):
        moved = 2 * above + 2 * below * bool(layer)
        largest = split(fan_in, members, line)[0].stop / fan_in
        costs[Way.UNITS] = (work + reading) * largest + above * UPDATE_COST / 2 + crossing(moved, 2)
    return costs


def _vectors(size: int, model: Model) -> int:
    return padded(size, model.dtype) // host.lanes(model.dtype)


def _even_part(total: int, most: int) -> int:
    """The size of the fewest equal parts of about `most` or less: a multiple of 4, if it is cut."""
    parts = -(-total // most)
    return total if parts == 1 else round_up(-(-total // parts), 4)
