"""Past memory, and past one process."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import deltaprop as dp
from benchmarks import timing, workloads
from benchmarks.commands import PROGRAM
from deltaprop.cpu import Examples
from deltaprop.tabular.ensemble.fit import Fit
from deltaprop.tabular.ensemble.run import Run
from deltaprop.tabular.frames import as_table

FILE_ROWS, FILES = 500_000, (6, 60)
IN_MEMORY = """
import sys, pandas, deltaprop
frame = pandas.read_parquet(sys.argv[1:])
y = frame.pop("y")
deltaprop.TableClassifier(epochs=1, random_state=0).fit(frame, y)
"""
CLUSTER_ROWS, CLUSTER_EPOCHS = 1_000_000, 3


def watch(command):
    """The seconds that a process takes, and its peak memory in GB."""
    began, child = time.perf_counter(), subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def streaming(options):
    with tempfile.TemporaryDirectory() as folder:
        jobs, paths = {}, [Path(folder, f"{n:02}.parquet") for n in range(max(FILES))]
        for seed, path in enumerate(paths):
            X, y = workloads.made_up_table(FILE_ROWS, seed)
            X.assign(y=y).to_parquet(path, compression=None, use_dictionary=False)
        train = [PROGRAM, "train", "-t", "y", "-o", Path(folder, "model"), "--epochs", "1"]
        few, many = FILES
        watch([sys.executable, "-c", IN_MEMORY, paths[0]])  # compiles
        jobs["`fit` on a frame", few] = watch([sys.executable, "-c", IN_MEMORY, *paths[:few]])
        jobs["`deltaprop train`", few] = watch([*train, f"{folder}/0[0-{few - 1}].parquet"])
        jobs["`deltaprop train`", many] = watch([*train, f"{folder}/*.parquet"])
    rates = {job: job[1] * FILE_ROWS / seconds for job, (seconds, _) in jobs.items()}
    usual = next(iter(rates.values()))
    rows = [
        [
            how,
            f"{files * FILE_ROWS:,}",
            f"{seconds:.0f}",
            f"{rates[how, files] / usual:.0%}",
            f"{peak:.2f}",
        ]
        for (how, files), (seconds, peak) in jobs.items()
    ]
    return timing.table(["How", "Rows", "Seconds", "Rate", "Peak memory, GB"], rows)


def learning(model, fit, test):
    """After each round: the seconds since the fit began, the members' mean error on other rows,
    and the seconds that the round took. Measuring that error is not counted."""
    advance, record, began = Run.advance, [], time.perf_counter()

    complete, inputs = Fit.complete, None

    def encoding(fit):
        nonlocal began, inputs
        now, inputs = time.perf_counter(), fit.model.encode(as_table(test[0]))
        began += time.perf_counter() - now
        return complete(fit)

    def watched(run):
        nonlocal began
        taken, now = timing.seconds(lambda: advance(run)), time.perf_counter()
        examples = Examples(inputs, test[1])
        error = np.mean([run.error(rank, examples) for rank in range(len(run.members))])
        record.append((now - began, error, taken))
        began += time.perf_counter() - now

    with patch.object(Fit, "complete", encoding), patch.object(Run, "advance", watched):
        fit(model)
    return np.transpose(record), model.score(*test)


def cluster(options):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    (X, y), test = workloads.made_up_table(CLUSTER_ROWS), workloads.made_up_table(30_000, seed=1)
    parts = dd.from_pandas(X.assign(y=y).sort_values("y", ignore_index=True), npartitions=8)
    model = dp.TableClassifier(epochs=CLUSTER_EPOCHS, random_state=0, n_jobs=1)
    runs = {"One process, one thread": learning(model, lambda model: model.fit(X, y), test)}
    for name, workers in (("One worker", 1), ("Two workers", 2)):
        local = LocalCluster(
            n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with local, Client(local) as client:
            frame = client.persist(parts)
            fit = partial(dp.cluster.fit, X=frame.drop(columns="y"), y=frame.y, client=client)
            fit(dp.TableClassifier(0.01, epochs=1))  # so that every process has loaded its code
            runs[name] = learning(model, fit, test)
    goals = runs["One worker"][0][1].min() * np.array([1.05, 1.02, 1.01, 1.005])
    rows, firsts = [], {}
    for name, ((times, errors, rounds), accuracy) in runs.items():
        firsts[name] = np.array([min(times[errors <= goal], default=np.nan) for goal in goals])
        cells = [f"{seconds:.1f}".replace("nan", "–") for seconds in (*firsts[name], times[-1])]
        rows.append([name, *cells, f"{np.median(rounds):.2f}", f"{accuracy:.2%}"])
    leads = [f"**{lead:.2f}x**" for lead in firsts["One worker"] / firsts["Two workers"]]
    header = ["Where", *(f"To error {goal:.4f}, s" for goal in goals), "To the end, s"]
    return timing.table(
        [*header, "A round, s", "Accuracy"], [*rows, ["Two against one", *leads, "", "", ""]]
    )
