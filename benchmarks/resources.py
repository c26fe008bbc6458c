"""Start-up, memory, growth with the rows, and sharing the cores with another fit."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing import get_context

from benchmarks import timing, workloads
from benchmarks.peers import network

FIRST_FIT = """
import numpy as np, deltaprop as dp
net = dp.Network([16, 32, 2], "relu", "softmax")
net.train(np.ones((64, 16), "float32"), np.arange(64) % 2, epochs=1)
"""
BATCHED = [work for work in workloads.TABLE if work.batch > 1 and work.inputs == "dense"]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return lambda: subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True
    )


def start_up(options):
    def first_ever():
        with tempfile.TemporaryDirectory() as empty:
            python(FIRST_FIT, NUMBA_CACHE_DIR=empty)()

    entries = {
        "The first fit ever, compiling included": first_ever,
        "A new process: import and train": python(FIRST_FIT),
    }
    if find_spec("torch"):
        entries["A new process: `import torch` alone"] = python("import torch")
    times = timing.race({name: (run, 1e6) for name, run in entries.items()}, options.rounds)
    return timing.table(["What", "Seconds"], times.items())


def peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(options):
    rows = []
    for count in (200_000, 2_000_000):
        work = replace(BATCHED[2], rows=count)
        X, T = work.data()
        time = timing.race({"": network.enter(work, X, T)[:2]}, options.rounds)[""]
        peak = peak_bytes(lambda work=work, X=X, T=T: network.enter(work, X, T).train())
        rows.append([work, f"{count:,}", f"{X.nbytes / 1e6:.0f}", f"{peak / 1e6:.1f}", time])
    return timing.table(
        ["Network", "Rows", "Input, MB", "Peak allocated, MB", "µs an example"], rows
    )


def _serve(work, connection):
    train = network.enter(work, *work.data()).train
    while connection.recv():
        connection.send(train() or True)


def shared_cores(options):
    rows, context = [], get_context("spawn")
    for work in BATCHED[1:5]:
        pipes = [context.Pipe() for _ in range(2)]
        for _, far_end in pipes:
            context.Process(
                target=_serve, args=(replace(work, epochs=10), far_end), daemon=True
            ).start()

        def together(pipes=pipes):
            for end, _ in pipes:
                end.send(True)
            for end, _ in pipes:
                end.recv()

        def in_turn(pipes=pipes):
            for pipe in pipes:
                together([pipe])

        times = timing.race(
            {"in turn": (in_turn, 1e6), "together": (together, 1e6)}, options.rounds
        )
        for end, _ in pipes:
            end.send(False)
        rows.append(
            [work, *times.values(), f"{times['together'].median / times['in turn'].median:.2f}"]
        )
    return timing.table(["Network", "One after the other, s", "Together, s", "Ratio"], rows)
