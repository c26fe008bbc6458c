"""Threads: running a job on them, in slices short enough for Ctrl-C."""

import ctypes
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from importlib import import_module

import numpy as np

from deltaprop.engine.compiler import compiled
from deltaprop.engine.frame import ALARM, FRAME_SPACING, FrameFields
from deltaprop.engine.layout import address, zeros
from deltaprop.engine.pacer import Pacer

SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed


@cache
def _driver() -> Callable[..., int]:
    """`driver.drive`, which ctypes calls without the interpreter's lock."""
    entry = compiled("driver", lambda: import_module("deltaprop.engine.driver").as_function())
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(entry)


@cache
def _helpers() -> ThreadPoolExecutor:
    """Threads start when needed. They wait for each other, so none may be left in a queue."""
    return ThreadPoolExecutor(max_workers=2**16, thread_name_prefix="deltaprop")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class Team:
    def __init__(self, members: int, round_cost: float) -> None:
        self._frames = zeros(members * FRAME_SPACING, np.dtype(np.uint8)).reshape(members, -1)
        self._signals = zeros(ALARM // 8 + 1, np.dtype(np.int64))
        self.drive = partial(_driver(), ctypes.c_int64(address(self._frames)))
        self.frame = FrameFields.from_buffer(self._frames.data)  # the calling thread's
        self.frame.signals, self.frame.threads = address(self._signals), 1
        self._ended = 0.0
        self.pacer = Pacer(members, (round_cost + 1000) / SLOWEST_RATE)

    def advance(self) -> bool:
        """Run a slice of the job, and say whether it is finished."""
        began = time.perf_counter()
        self.pacer.resume(began - self._ended)
        frame, threads, rounds = self.frame, self.pacer.threads, self.pacer.rounds_left
        frame.rounds = rounds
        if threads == 1:
            self.drive(0, 0)
        else:
            self._run_together(threads)
        self._ended = time.perf_counter()
        self.pacer.record(rounds - frame.rounds, self._ended - began)
        return bool(frame.epoch == frame.epochs)

    def _run_together(self, threads: int) -> None:
        jobs = []
        try:
            self._signals.fill(0)
            self.frame.threads, self.frame.arrivals = threads, 0
            self._frames[1:threads] = self._frames[0]
            for thread in range(1, threads):
                FrameFields.from_buffer(self._frames[thread].data).thread = thread
                jobs.append(_helpers().submit(_driver(), address(self._frames[thread]), 0, 0))
            self.drive(0, 0)
            for job in jobs:
                job.result()
        except BaseException:
            self._signals[-1] = 1  # the alarm: Ctrl-C may have kept this thread from joining in
            wait(jobs)
            raise
        finally:
            self.frame.threads = 1
