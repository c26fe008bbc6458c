"""What a program is to do, and how a team of threads shares it."""

from itertools import pairwise
from typing import Literal, NamedTuple

from deltaprop.engine import host
from deltaprop.engine.layout import DType, Model, padded, round_up
from deltaprop.rules.optimizers import Optimizer


class Source(NamedTuple):
    """The form of the inputs."""

    dtype: DType
    index: DType | None = None  # for a CSR matrix, the type of its indices
    nonzeros: int = 0  # to skip zeros, a bound on the other numbers in a row


class Task(NamedTuple):
    goal: Literal["predict", "evaluate", "differentiate", "learn"]  # each goes further
    source: Source
    batch: int
    threads: int | None = None  # at most; None for all the cores
    labelled: bool = False
    readout: int | None = None  # the layer whose outputs, or whose δ, become the results
    optimizer: Optimizer | None = None
    dropout: tuple[float, ...] = ()
    l2: bool = False
    clip: float | None = None


class Sharing(NamedTuple):
    members: int
    by_units: bool  # members split each layer's units, or else the examples
    round_size: int


# Costs are counted in vector multiply-adds, of which a core does about two in a cycle.
UPDATE_COST = 8  # changing one vector of weights
LEAST_SHARE = 16_000  # less work than this in a step does not repay a member's waiting
WAKING_COST = 1_000_000  # starting a thread on a job
MEETING_TRAFFIC = 100  # a barrier takes as long as moving this many vectors between cores
ROUND_BYTES = 2**17  # of units per member, to stay in its cache
LONGEST_ROUND = 512


def weight_vectors(model: Model) -> int:
    lanes = host.lanes(model.dtype)
    return sum((a + 1) * padded(b, model.dtype) // lanes for a, b in pairwise(model.sizes))


def step_cost(model: Model, task: Task) -> int:
    """A rough cost of one batch."""
    learning = task.goal in ("differentiate", "learn")
    return weight_vectors(model) * (task.batch * (3 if learning else 1) + UPDATE_COST)


def share(model: Model, task: Task) -> Sharing:
    """Choose the way of sharing that moves the least data between cores.

    The choice depends on nothing but the task, so the same task always gives the same bits.
    """
    weights = weight_vectors(model)
    units = sum(padded(size, model.dtype) for size in model.sizes) // host.lanes(model.dtype)
    members = step_cost(model, task) // (LEAST_SHARE if task.goal == "learn" else WAKING_COST)
    members = min(members, task.threads or host.cores()) if members > 1 else 1

    # A round should fit the cache, unless it is the weights that don't: then each must be reused.
    fitting = ROUND_BYTES // (2 * units * host.vectors.size)
    most = min(max(fitting, 48, weights // 64), LONGEST_ROUND)
    if task.goal == "learn":
        by_units = task.batch * units + MEETING_TRAFFIC * 3 * len(model.sizes) < 1.5 * weights
    else:
        by_units = task.batch < 16 * members
    if by_units or members == 1:
        return Sharing(
            members, by_units, _even_part(task.batch, max(most, LONGEST_ROUND * by_units))
        )
    members = min(members, task.batch)
    return Sharing(members, False, members * _even_part(-(-task.batch // members), most))


def _even_part(total: int, most: int) -> int:
    """The size of the fewest equal parts of at most about `most`, a multiple of 4 if it is cut."""
    parts = -(-total // most)
    return total if parts == 1 else round_up(-(-total // parts), 4)
