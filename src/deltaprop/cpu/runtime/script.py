"""A program's calls as the driver reads them, and when to compile them for their shape.

The general kernels start at once. A program whose calls are short gains from fusing them, with
their sizes as constants, but that takes a compile. So it waits for work that will repay one.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import accumulate, chain

import numpy as np

from deltaprop.cpu.codegen.kernel import Call, Fusion
from deltaprop.support.arrays import address

CALL_OVERHEAD = 15e-9  # seconds that fusing saves on each call
LEAST_GAIN, MOST_GAIN = 0.08, 0.4  # as shares of the time
LONGEST_CALL = 4e-6  # seconds, on average, beyond which there is nothing to gain
COMPILE_SECONDS = 0.025  # for each call
LOOK_AFTER = 0.01  # seconds of work that repay looking in the cache
PAST_WEIGHT = 0.5  # how much more work is expected, for each second that a shape has had
MOST_SHAPES = 1000

_seconds: dict[Hashable, float] = {}  # of work on each shape, in this process
_uncached: set[Hashable] = set()  # those that it has looked for in vain


class Script:
    def __init__(self, runs: Sequence[Sequence[Call]]) -> None:
        """`runs` are the calls of each partition, in each phase in turn."""
        self.runs, calls = runs, list(chain.from_iterable(runs))
        self._words = np.array([word for call in calls for word in call.words], np.int64)
        starts = accumulate((2 * len(run) for run in runs), initial=len(runs) + 1)
        words = accumulate((8 * len(call.words) for call in calls), initial=address(self._words))
        pairs = zip((call.address for call in calls), words, strict=False)
        self._table = np.array([*starts, *chain.from_iterable(pairs)], np.int64)
        self.address = address(self._table)


class Specialiser:
    def __init__(self, general: Script, shape: Hashable, micro_batch: int) -> None:
        self.script = general
        self._shape, self._micro_batch = shape, micro_batch
        self._calls = sum(map(len, general.runs))
        self._count, self._seconds = 0, 0.0  # of work since it was last considered
        self._consider_after = LOOK_AFTER / 10
        self._fusions: list[Fusion | None] = []

    def record(self, count: int, seconds: float, to_come: float) -> bool:
        """Of micro-batches just run, and those that are sure to come. True if the script is new."""
        self._count, self._seconds = self._count + count, self._seconds + seconds
        if self._seconds < self._consider_after:
            return False
        if len(_seconds) > MOST_SHAPES:
            _seconds.clear()
            _uncached.clear()
        past = _seconds[self._shape] = _seconds.get(self._shape, 0) + self._seconds
        each, self._count, self._seconds = self._seconds / max(self._count, 1), 0, 0.0
        to_come = max(to_come, 0)
        if each > LONGEST_CALL * self._calls or past + each * to_come < LOOK_AFTER:
            return False
        gain = min(LEAST_GAIN + CALL_OVERHEAD * self._calls / each, MOST_GAIN)
        repaid = gain * (each * to_come + PAST_WEIGHT * past) > COMPILE_SECONDS * self._calls
        return (repaid or self._shape not in _uncached) and self.specialise(may_compile=repaid)

    def specialise(self, may_compile: bool) -> bool:
        runs, size = self.script.runs, self._micro_batch
        self._fusions = self._fusions or [Fusion(run, size) if run else None for run in runs]
        fused = [[fusion.call(may_compile)] if fusion else [] for fusion in self._fusions]
        if found := all(chain.from_iterable(fused)):
            self.script = Script([[call for call in run if call] for run in fused])
            self._consider_after = math.inf
            _uncached.discard(self._shape)
        else:
            _uncached.add(self._shape)
        return found
