"""The method: warm up, take turns, and report medians with their spread."""

import time
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_info

from deltaprop.cpu.runtime import script

REST = 0.15  # seconds for the last contender's idle threads to stop spinning


class Timing(NamedTuple):
    median: float
    spread: float  # half the interquartile range, as a share of the median

    def __format__(self, _):
        return f"{figure(self.median)} ±{self.spread:.0%}"


def figure(number):
    """Three significant digits, without an exponent."""
    return np.format_float_positional(number, precision=3, fractional=False, trim="-")


def seconds(run):
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def summarise(samples):
    low, median, high = np.percentile(samples, [25, 50, 75])
    return Timing(float(median), float((high - low) / 2 / median))


def race(entries, rounds):
    """Time `entries`, {name: (function, units of work in a call)}, in microseconds a unit."""
    samples = {name: [] for name in entries}
    for warm in [False] + [True] * rounds:
        for name, (run, units) in entries.items():
            time.sleep(REST)
            taken = seconds(run)
            if warm:
                samples[name].append(taken / units * 1e6)
    return {name: summarise(times) for name, times in samples.items()}


@contextmanager
def compiling_at_once():
    """Compile each shape in the warm-up, as JAX does, and not only when a job would repay it."""
    with mock.patch.multiple(script, COMPILE_SECONDS=0, LOOK_AFTER=0):
        yield


def repeated(run, times):
    """An entry for a call too quick to time alone."""

    def many():
        for _ in range(times):
            run()

    return many, times


def matrix_product_peak():
    """This machine's float32 GFLOP/s: BLAS's best on large square matrices."""
    square = np.ones((2048, 2048), np.float32)
    return 2 * len(square) ** 3 / min(seconds(lambda: square @ square) for _ in range(15)) / 1e9


def blas():
    """Which BLAS scikit-learn's products ran on, as a sentence."""
    found = {
        f"{library['internal_api']} {library['version']} ({library.get('architecture')} kernel)"
        for library in threadpool_info()
        if library["user_api"] == "blas" and "numpy" in library["filepath"]
    }
    return f"NumPy's BLAS was {', '.join(found) or 'not identified'}."


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(f"{cell}" for cell in line) + " |" for line in lines)
