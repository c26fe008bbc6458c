"""Threads: running a job on them, in slices short enough for Ctrl-C."""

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
from deltaprop.engine.pacer import Pacer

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
        self._pacer = Pacer(members, (round_cost + 1000) / SLOWEST_RATE)

    def dash(self, count: int) -> int:
        """Pass over so many examples at once, on this thread. True if their inputs were finite."""
        return self._drive(self._address, 0, count)

    def rounds_in_a_slice(self) -> int:
        return self._pacer.rounds_in_a_slice()

    def advance(self) -> bool:
        """Run a slice of the job in the first frame, and say whether it is finished."""
        frame, threads, rounds = self._frame, self._pacer.threads, self._pacer.rounds_left
        frame["rounds"], began = rounds, time.perf_counter()
        if threads == 1:
            self._drive(self._address, 0, 0)
        else:
            self._run_together(threads)
        self._pacer.record(rounds - int(frame["rounds"]), time.perf_counter() - began)
        return bool(frame["epoch"] == frame["epochs"])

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
