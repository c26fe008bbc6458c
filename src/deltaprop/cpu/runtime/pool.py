"""Running a program on threads, in slices short enough for Ctrl-C."""

import ctypes
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.compiler import compiled
from deltaprop.cpu.codegen.context import ALARM, CONTEXT_SPACING, ContextFields
from deltaprop.cpu.codegen.machine import trace
from deltaprop.cpu.runtime.driver import drive
from deltaprop.cpu.runtime.tuner import ThreadTuner
from deltaprop.cpu.runtime.workers import Job, keeping_apart, reserve
from deltaprop.support.arrays import CACHE_LINE, address, zeros

SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed


@cache
def _driver(array: Any = ctypes.c_void_p) -> Callable[..., int]:
    """`driver.drive`, which ctypes calls without the interpreter's lock."""
    entry = compiled("driver", lambda: trace(drive, 3))
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, array, array)(entry)


class ThreadPool:
    def __init__(
        self, partitions: int, threads: int, micro_batch_cost: float, follows_blas: bool
    ) -> None:
        self._follows_blas, self._shared = follows_blas, threads > 1
        self._contexts = zeros(threads * CONTEXT_SPACING, np.dtype(np.uint8)).reshape(threads, -1)
        self._claims = zeros(partitions * CACHE_LINE * (partitions > threads), np.dtype(np.uint8))
        self._signals = zeros(ALARM // 8 + 1, np.dtype(np.int64))
        start = ctypes.c_void_p(address(self._contexts))
        self.drive = partial(_driver(), start, None, None)
        self.run_once = partial(_driver(ctypes.py_object), start)  # on two arrays
        self._fields = [ContextFields.from_buffer(context.data) for context in self._contexts]
        self.context = self._fields[0]  # the calling thread's
        self.context.signals = address(self._signals)
        self.context.threads, self.context.last = 1, partitions
        self._ended = 0.0
        self.tuner = ThreadTuner(
            threads, (micro_batch_cost + 1000) / SLOWEST_RATE, partitions > threads
        )

    def advance(self) -> tuple[int, float]:
        """Run a time slice. Gives how many micro-batches that was, and how many seconds."""
        began = time.perf_counter()
        context, tuner = self.context, self.tuner
        if self._shared:
            tuner.resume(began - self._ended)
        threads = tuner.threads
        if threads > 1 and self._follows_blas:
            threads = min(threads, host.default_threads())
        context.micro_batches = allowed = tuner.left
        if threads == 1:
            self.drive()
        else:
            self._run_together(threads)
        self._ended = time.perf_counter()
        count, seconds = allowed - context.micro_batches, self._ended - began
        tuner.record(count, seconds)
        return count, seconds

    def _run_together(self, threads: int) -> None:
        inboxes = reserve(threads - 1)
        threads = len(inboxes) + 1
        others = self._contexts[1:threads]
        calls: list[Any] = [partial(_driver(), address(context), 0, 0) for context in others]
        if len(self._claims):
            calls = [keeping_apart(call) for call in calls]
        jobs = list(map(Job, calls))
        try:
            self._signals.fill(0)
            self._claims.fill(0)
            self.context.claims = address(self._claims) if len(self._claims) else 0
            self.context.threads, self.context.arrivals = threads, 0
            others[:] = self._contexts[0]
            for thread, context in enumerate(self._fields[:threads]):
                context.thread = thread  # with fewer threads than partitions, one runs several
                context.first = context.partitions * thread // threads
                context.last = context.partitions * (thread + 1) // threads
            for inbox, job in zip(inboxes, jobs, strict=True):
                inbox.put(job)
            self.drive()
            for job in jobs:
                job.wait()
        except BaseException:
            self._signals[-1] = 1  # the alarm: Ctrl-C may have kept this thread from joining in
            for job in jobs:
                job.cancel()
            raise
        finally:
            self.context.threads, self.context.last = 1, self.context.partitions
            self.context.claims = 0
