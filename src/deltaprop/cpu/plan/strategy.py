"""Choosing a plan. It depends on the task and the number of cores alone, so a run's bits do too."""

from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.plan.costs import (
    FEWEST_EXAMPLES,
    MOST_EXAMPLES,
    NO_LAYER,
    WAKING_COST,
    Strategy,
    best_strategies,
    cheapest_across,
    step_cost,
    vectors_in,
    weight_vectors,
)
from deltaprop.cpu.plan.task import Task
from deltaprop.graph.model import Model
from deltaprop.support.arrays import round_up

LEAST_SHARED = 22_000  # a step that costs less is never shared
# Two cores may at any time turn out to be the two halves of one. Then partitioning a
# step of few examples, which also narrows its tiles, is a loss. So it must promise this or less.
MOST_TIME_SHARED = 0.61

MICRO_BATCH_BYTES = 2**17  # of activations and δs for each partition, to stay in its cache
HIGHEST_COST = 400_000_000  # of a partition's micro-batch, for which Ctrl-C must wait

FEWEST_ROUNDED_UNITS, FEWEST_ROUNDED_EXAMPLES = 64, 64
PANEL_UNITS, MOST_FOR_A_THREAD = 64, 8  # of the partitions by columns
FEWEST_FOR_COLUMNS = 64  # examples
LEAST_CLAIMED = 1_000_000  # the cost of a forward pass


class Plan(NamedTuple):
    partitions: int
    micro_batch: int
    strategies: tuple[Strategy, ...]  # for each layer; the output layer's is always EXAMPLES
    first_across: int = NO_LAYER  # from this layer on, vectors run across examples, not units
    threads: int = 0  # if fewer than the partitions
    rounded: tuple[int, ...] = ()  # the layers whose weights' products are in bfloat16


def choose_plan(model: Model, task: Task) -> Plan:
    alone = step_cost(model, task)
    worthwhile = alone > (LEAST_SHARED if task.goal == "train" else WAKING_COST)
    most = (task.threads or host.cores()) if worthwhile else 1
    best = {count: best_strategies(model, task, count) for count in range(1, most + 1)}
    partitions = min(best, key=lambda count: best[count][0])
    cost, chosen = best[partitions]
    gains_little = set(chosen) == {Strategy.EXAMPLES} and cost > MOST_TIME_SHARED * alone
    one_vector_each = task.batch <= partitions * host.lanes(model.dtype)
    if gains_little and one_vector_each and cheapest_across(model, task, task.batch, 1) == 1:
        partitions = 1
    unused = [Strategy.EXAMPLES] * (len(model.sizes) - task.depth(model))
    strategies = *best[partitions][1], *unused
    weights, rounded = weight_vectors(model), rounded_layers(model, task)
    affordable = max(HIGHEST_COST // (3 * weights), 8)
    wide = _wide_layers(model, task, partitions)
    if wide or set(strategies) != {Strategy.EXAMPLES}:
        rows = _even_part(task.batch, min(MOST_EXAMPLES, partitions * affordable))
        plan = Plan(partitions, rows, strategies, rounded=rounded)
        return _by_columns(model, plan, wide) if wide else plan
    # It should fit the cache, unless it is the weights that don't: then each must be reused.
    fitting = MICRO_BATCH_BYTES // (2 * sum(model.sizes) * model.dtype.itemsize)
    fewest = FEWEST_EXAMPLES * (4 if rounded else 1)  # which must repay rounding the weights
    most_rows = min(max(fitting, fewest, weights // 64), MOST_EXAMPLES, affordable)
    rows = -(-task.batch // partitions)
    across = cheapest_across(model, task, min(rows, most_rows), max(rounded, default=-1) + 2)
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
    work = sum(a * vectors_in(b, model) for a, b in pairwise(model.sizes[: count + 1]))
    return count if work > 0.9 * weight_vectors(model) and work * task.batch > LEAST_CLAIMED else 0


def _by_columns(model: Model, plan: Plan, count: int) -> Plan:
    """With the first `count` layers cut by columns."""
    threads = plan.partitions
    each = min(min(model.sizes[1 : count + 1]) // (threads * PANEL_UNITS), MOST_FOR_A_THREAD)
    others = [Strategy.EXAMPLES] * (len(model.sizes) - count)
    strategies = *[Strategy.COLUMNS] * count, *others
    return plan._replace(partitions=each * threads, strategies=strategies, threads=threads)


def _even_part(total: int, most: int, unit: int = 4) -> int:
    """The size of the fewest equal parts of about `most` or less: exact, or else in whole units."""
    parts = -(-total // most)
    return (
        total // parts if parts <= 4 and total % parts == 0 else round_up(-(-total // parts), unit)
    )
