"""Fisher and Yates's shuffle, inside out, drawing from SplitMix64 seeded by the epoch."""

from typing import Any

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, Variable, loop, when
from deltaprop.cpu.codegen.context import Context

AT_ONCE = 8


def partner(seed: Symbol, epoch: Symbol, position: Any) -> Symbol:
    """Where the example at `position` goes: any position up to its own. Each may be a vector."""
    state = seed + epoch * 0xD1342543DE82EF95 + (position + 1) * 0x9E3779B97F4A7C15
    bits = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return ((bits >> 12) * 2.0**-52 * (position + 1)).astype(np.int64)


def shuffle(context: Context) -> None:
    order, rows, count = Array(context.order, np.int64), context.rows, context.examples
    seed, epoch = context.seed, context.past_epochs + context.epoch
    for start in loop(0, count, AT_ONCE):
        partners = partner(seed, epoch, Lanes(0, AT_ONCE).indices().astype(np.int64) + start)
        for lane in range(AT_ONCE):
            with when(start + lane < count):
                row = Variable(start + lane)
                with when(rows != 0):
                    row.value = Array(rows, np.int64)[row.value]
                order[start + lane] = order[partners.lane(lane)]
                order[partners.lane(lane)] = row.value
