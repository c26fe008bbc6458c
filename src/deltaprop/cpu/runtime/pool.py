"""Running a program on threads, in slices short enough for Ctrl-C."""

import ctypes
import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.compiler import compiled
from deltaprop.cpu.codegen.context import ALARM, CONTEXT_SPACING, ContextFields
from deltaprop.cpu.runtime.tuner import ThreadTuner
from deltaprop.cpu.runtime.workers import Job, reserve
from deltaprop.support.arrays import address, zeros

SLOWEST_RATE = 1e9  # vector multiply-adds a second, assumed until a slice has been timed


@cache
def _driver() -> Callable[..., int]:
    """`driver.drive`, which ctypes calls without the interpreter's lock."""
    entry = compiled("driver", lambda: import_module("deltaprop.cpu.runtime.driver").as_function())
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(entry)


class ThreadPool:
    def __init__(self, partitions: int, micro_batch_cost: float, follows_blas: bool) -> None:
        self._follows_blas = follows_blas
        self._contexts = zeros(partitions * CONTEXT_SPACING, np.dtype(np.uint8)).reshape(
            partitions, -1
        )
        self._signals = zeros(ALARM // 8 + 1, np.dtype(np.int64))
        self.drive = partial(_driver(), address(self._contexts))
        self.context = ContextFields.from_buffer(self._contexts.data)  # the calling thread's
        self.context.signals = address(self._signals)
        self.context.threads = 1
        self._ended = 0.0
        self.tuner = ThreadTuner(partitions, (micro_batch_cost + 1000) / SLOWEST_RATE)

    def advance(self) -> bool:
        """Run a slice of the job, and say whether it is finished."""
        began = time.perf_counter()
        self.tuner.resume(began - self._ended)
        context = self.context
        threads = self.tuner.threads
        if threads > 1 and self._follows_blas:
            threads = min(threads, host.default_threads())
        micro_batches = self.tuner.left
        context.micro_batches = micro_batches
        if threads == 1:
            context.threads = 1
            self.drive(0, 0)
        else:
            self._run_together(threads)
        self._ended = time.perf_counter()
        self.tuner.record(micro_batches - context.micro_batches, self._ended - began)
        return bool(context.epoch == context.epochs)

    def _run_together(self, threads: int) -> None:
        inboxes = reserve(threads - 1)
        threads = len(inboxes) + 1
        others = self._contexts[1:threads]
        jobs = [Job(partial(_driver(), address(context), 0, 0)) for context in others]
        try:
            self._signals.fill(0)
            self.context.threads, self.context.arrivals = threads, 0
            others[:] = self._contexts[0]
            for thread, job in enumerate(jobs, start=1):
                ContextFields.from_buffer(self._contexts[thread].data).thread = thread
                inboxes[thread - 1].put(job)
            self.drive(0, 0)
            for job in jobs:
                job.wait()
        except BaseException:
            self._signals[-1] = 1  # the alarm: Ctrl-C may have kept this thread from joining in
            for job in jobs:
                job.cancel()
            raise
