"""Many networks at once, and what compiling for a shape costs and saves."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import deltaprop as dp
from benchmarks import timing
from benchmarks.workloads import CLASSIC, Workload

ROWS = [
    Workload(sizes, 1, 4000, **CLASSIC, epochs=100) for sizes in [(2, 4, 1), (9, 6, 2), (21, 16, 3)]
]
JOB = """
import time, numpy as np, deltaprop as dp
from deltaprop.cpu.runtime import script
script.LOOK_AFTER *= {general_only} * 1e9 + 1
random = np.random.default_rng(0)
X = random.standard_normal((4000, 16), np.float32)
y = (X[:, 0] * X[:, 1] > 0).astype(int)
def fit(hidden, optimizer, epochs):
    dp.Network([16, *hidden, 2], "tanh", "softmax").train(X, y, optimizer, epochs=epochs)
for optimizer in dp.Adam(), dp.SGD(0.01, 0.9):
    fit([3, 3], optimizer, 1)
began = time.perf_counter()
{job}
print(time.perf_counter() - began)
"""
JOBS = {
    "A search over 200 shapes, 50 epochs each": (
        "for n in range(200): fit([2 + n // 10, 2 + n % 10 * 3], dp.Adam(), 50)"
    ),
    "16-32-2 in batches, 2,000 epochs": "fit([32], dp.Adam(), 2000)",
    "16-32-2 in batches, 40,000 epochs": "fit([32], dp.Adam(), 40_000)",
    "16-8-2 by the example, 5,000 epochs": "fit([8], dp.SGD(0.01, 0.9), 5000)",
}


def _entries(work, count):
    X = np.random.default_rng(0).standard_normal((work.rows, work.sizes[0]), np.float32)
    T = (X[:, : work.sizes[-1]] > 0).astype(np.float32)
    nets = [dp.Network(work.sizes, seed=seed) for seed in range(count)]
    given = X, T, dp.SGD(work.rate, work.momentum), 1, work.epochs
    examples = count * work.rows * work.epochs
    entries = {
        "`train_many`": (lambda: dp.train_many(nets, *given), examples),
        "A loop over `train`": (
            lambda: [net.train(*given) for net in nets[:4]],
            examples * 4 / count,
        ),
    }
    work = replace(work, epochs=5)  # which takes JAX about as long
    if find_spec("jax"):
        module = "benchmarks.peers.jax_vmap"
        inlined = import_module("benchmarks.peers.jax_inlined")
        entries["JAX"] = import_module(module).enter(work, X, T, count)[:2]
        entries["JAX, inlined"] = inlined.enter(work, X, T, count, module=module)[:2]
    return entries


def networks(options):
    rows = []
    for work in ROWS:
        for count in (16, 64):
            with timing.compiling_at_once():
                entries = {name: (run, n / 1e3) for name, (run, n) in _entries(work, count).items()}
                times = timing.race(entries, options.rounds)
            ours, *others = times.values()
            rows.append(
                [work, count, *times.values(), f"**{min(others).median / ours.median:.1f}x**"]
            )
    return timing.table(["Network", "How many", *times, "Lead"], rows)


def cold_cache(options):
    """Each job in a new process, whose cache holds only the general kernels."""
    rows = []
    for name, job in JOBS.items():
        samples = [[], []]
        for _ in range(min(options.rounds, 3)):
            for general_only, seconds in zip((True, False), samples, strict=True):
                with tempfile.TemporaryDirectory() as empty:
                    code = JOB.format(general_only=general_only, job=job)
                    environment = os.environ | {"NUMBA_CACHE_DIR": empty}
                    how = {"env": environment, "capture_output": True, "check": True}
                    seconds.append(
                        float(subprocess.run([sys.executable, "-c", code], **how).stdout)
                    )
        rows.append([name, *map(timing.summarise, samples)])
    return timing.table(["Job", "General kernels only, s", "As shipped, s"], rows)
