"""Threads: running a job on them, in slices short enough for Ctrl-C."""

import ctypes
import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module

import numpy as np

from deltaprop.engine import host
from deltaprop.engine.compiler import compiled
from deltaprop.engine.frame import ALARM, FRAME_SPACING, FrameFields
from deltaprop.engine.helpers import Errand, reserve
from deltaprop.engine.layout import address, zeros
from deltaprop.engine.pacer import Pacer

SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed


@cache
def _driver() -> Callable[..., int]:
    """`driver.drive`, which ctypes calls without the interpreter's lock."""
    entry = compiled("driver", lambda: import_module("deltaprop.engine.driver").as_function())
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(entry)


class Team:
    def __init__(self, members: int, round_cost: float, follows_blas: bool) -> None:
        self._follows_blas = follows_blas
        self._frames = zeros(members * FRAME_SPACING, np.dtype(np.uint8)).reshape(members, -1)
        self._signals = zeros(ALARM // 8 + 1, np.dtype(np.int64))
        self.drive = partial(_driver(), address(self._frames))
        self.frame = FrameFields.from_buffer(self._frames.data)  # the calling thread's
        self.frame.signals = address(self._signals)
        self.frame.threads = 1
        self._ended = 0.0
        self.pacer = Pacer(members, (round_cost + 1000) / SLOWEST_RATE)

    def advance(self) -> bool:
        """Run a slice of the job, and say whether it is finished."""
        began = time.perf_counter()
        self.pacer.resume(began - self._ended)
        frame = self.frame
        threads = self.pacer.threads
        if threads > 1 and self._follows_blas:
            threads = min(threads, host.default_threads())
        rounds = self.pacer.rounds_left
        frame.rounds = rounds
        if threads == 1:
            frame.threads = 1
            self.drive(0, 0)
        else:
            self._run_together(threads)
        self._ended = time.perf_counter()
        self.pacer.record(rounds - frame.rounds, self._ended - began)
        return bool(frame.epoch == frame.epochs)

    def _run_together(self, threads: int) -> None:
        inboxes = reserve(threads - 1)
        threads = len(inboxes) + 1
        others = self._frames[1:threads]
        errands = [Errand(partial(_driver(), address(frame), 0, 0)) for frame in others]
        try:
            self._signals.fill(0)
            self.frame.threads, self.frame.arrivals = threads, 0
            others[:] = self._frames[0]
            for thread, errand in enumerate(errands, start=1):
                FrameFields.from_buffer(self._frames[thread].data).thread = thread
                inboxes[thread - 1].put(errand)
            self.drive(0, 0)
            for errand in errands:
                errand.wait()
        except BaseException:
            self._signals[-1] = 1  # the alarm: Ctrl-C may have kept this thread from joining in
            for errand in errands:
                errand.cancel()
            raise
