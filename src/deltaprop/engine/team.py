"""Threads: running a job in slices short enough for Ctrl-C, on as many threads as really pay.

A thread can stand in for several members and get the same bits. So the team times its slices, now
and then tries more or fewer threads, and keeps to the quickest. That way it gives ground when
another program wants the cores, or when its own are far apart.
"""

import ctypes
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from importlib import import_module

import numpy as np

from deltaprop.engine.compiler import compiled
from deltaprop.engine.frame import ALARM, FRAME
from deltaprop.engine.layout import zeros

SLICE_SECONDS = 0.03
TRIAL_SHARE = 0.1  # of a slice, for trying another number of threads
TRIAL_SPACING = 50  # trials take about one part in so many of the time
SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed


@cache
def _driver() -> Callable[[int, int, int], int]:
    """`driver.drive`, which ctypes calls without the interpreter's lock."""
    address = compiled("driver", lambda: import_module("deltaprop.engine.driver").as_function())
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(address)


@cache
def _helpers() -> ThreadPoolExecutor:
    """Threads start when needed. They wait for each other, so none may be left in a queue."""
    return ThreadPoolExecutor(max_workers=2**16, thread_name_prefix="deltaprop")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class Team:
    def __init__(self, members: int, round_cost: float) -> None:
        self.frames = np.zeros(members, FRAME)
        self._address: int = self.frames.ctypes.data
        self._frame = self.frames[0]
        self._signals = zeros(2 * ALARM // 8, np.dtype(np.int64))
        self._frame["signals"], self._frame["threads"] = self._signals.ctypes.data, 1
        self._drive = _driver()
        self._threads = members
        self._round_seconds = {members: (round_cost + 1000) / SLOWEST_RATE}  # by number of threads
        self._until_trial = max(
            TRIAL_SPACING * self._round_seconds[members] / 10, SLICE_SECONDS / 3
        )
        self._try_more = False

    def dash(self, count: int) -> int:
        """Pass over so many examples at once, on this thread. True if their inputs were finite."""
        return self._drive(self._address, 0, count)

    def rounds_in_a_slice(self) -> int:
        return int(SLICE_SECONDS / self._round_seconds[self._threads]) + 1

    def advance(self) -> bool:
        """Run a slice of the job in the first frame, and say whether it is finished."""
        frame, usual = self._frame, self._threads
        threads, rounds = usual, self.rounds_in_a_slice()
        if self._until_trial < 0 and len(self.frames) > 1:
            threads, rounds = self._candidate(), int(rounds * TRIAL_SHARE) + 1
        frame["rounds"], began = rounds, time.perf_counter()
        if threads == 1:
            self._drive(self._address, 0, 0)
        else:
            self._run_together(threads)
        seconds = time.perf_counter() - began
        self._round_seconds[threads] = seconds / (rounds - int(frame["rounds"]))
        self._threads = min(self._round_seconds, key=self._round_seconds.__getitem__)
        self._until_trial -= seconds
        if threads != usual:
            lost = 1 - self._round_seconds[self._threads] / self._round_seconds[threads]
            self._until_trial = TRIAL_SPACING * seconds * lost
        elif self._threads != usual:  # perhaps on the strength of one unlucky slice
            self._until_trial = 0
        return bool(frame["epoch"] == frame["epochs"])

    def _candidate(self) -> int:
        """Twice the threads and half of them, by turns."""
        members = len(self.frames)
        self._try_more = self._threads == 1 or (self._threads < members and not self._try_more)
        return min(2 * self._threads, members) if self._try_more else -(-self._threads // 2)

    def _run_together(self, threads: int) -> None:
        jobs = []
        try:
            self._signals[:] = 0
            self._frame["threads"], self._frame["arrivals"] = threads, 0
            copies = self.frames.view(np.uint8).reshape(len(self.frames), -1)
            copies[1:threads] = copies[0]
            for thread in range(1, threads):
                address = self._address + thread * FRAME.itemsize
                jobs.append(_helpers().submit(self._drive, address, thread, 0))
            self._drive(self._address, 0, 0)
            for job in jobs:
                job.result()
        except BaseException:
            self._signals[ALARM // 8] = 1  # Ctrl-C may have kept this thread from joining in
            wait(jobs)
            raise
        finally:
            self._frame["threads"] = 1
