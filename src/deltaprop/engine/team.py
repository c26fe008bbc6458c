"""Threads: running a job in slices short enough for Ctrl-C, on as many cores as are really free."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numpy as np

from deltaprop.engine.driver import ALARM, driver
from deltaprop.engine.frame import FRAME
from deltaprop.engine.layout import zeros

SLICE_SECONDS = 0.05
SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed
THREADED_SECONDS = 2e-4  # less work than this does not repay waking threads
LEAST_CPU_SHARE = 0.75  # a thread that gets less of its core has a rival for it
LONGEST_RETREAT = 1.0  # seconds on fewer threads before trying all of them again


@cache
def _helpers() -> ThreadPoolExecutor:
    """Threads start when needed. Members wait for each other, so none may be left in a queue."""
    return ThreadPoolExecutor(max_workers=2**16, thread_name_prefix="deltaprop")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class Team:
    def __init__(self, members: int, round_cost: float) -> None:
        self.frames = np.zeros(members, FRAME)
        self.address: int = self.frames.ctypes.data
        self._signals = zeros(2 * ALARM // 8, np.dtype(np.int64))
        self.frames["signals"], self.frames["threads"] = self._signals.ctypes.data, 1
        self._drive = driver().ctypes
        self._round_seconds = (round_cost + 1000) / SLOWEST_RATE
        self._threads, self._retry_at = members, 0.0

    def rounds_in_a_slice(self) -> int:
        return int(SLICE_SECONDS / self._round_seconds) + 1

    def advance(self) -> bool:
        """Run a slice of the job in the first frame, and say whether it is finished."""
        frame = self.frames[0]
        rounds = self.rounds_in_a_slice()
        began = time.perf_counter()
        if began > self._retry_at:
            self._threads = len(self.frames)
        if self._threads == 1:
            self._drive(self.address, rounds)
        else:
            self._together(rounds)
        if frame["epoch"] == frame["epochs"]:
            return True
        self._round_seconds = max((time.perf_counter() - began) / rounds, self._round_seconds / 8)
        return False

    def _together(self, rounds: int) -> None:
        frames = self.frames[: self._threads]
        self._signals[:] = 0
        frames[1:] = frames[0]
        frames["thread"], frames["threads"], frames["arrivals"] = range(len(frames)), len(frames), 0
        jobs = []
        try:
            for thread in range(1, len(frames)):
                jobs.append(
                    _helpers().submit(self._drive, self.address + thread * FRAME.itemsize, rounds)
                )
            self._drive(self.address, rounds)
        finally:
            self._signals[ALARM // 8] = 1  # in case Ctrl-C kept this thread from joining in
            wait(jobs)
            frames["threads"] = 1
