"""Past memory, and past one process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import deltaprop as dp
from benchmarks import timing, workloads
from benchmarks.commands import PROGRAM
from deltaprop.ensemble.run import Run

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


def timed_rounds(fit):
    """A fit's model, and the seconds from the start of its first round to the end of each."""
    advance, times = Run.advance, []

    def timed(run):
        times.append(timing.seconds(lambda: advance(run)))

    with patch.object(Run, "advance", timed):
        return fit(), np.cumsum(times)


def cluster(options):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    (X, y), test = workloads.made_up_table(CLUSTER_ROWS), workloads.made_up_table(200_000, seed=1)
    frame = X.assign(y=y).sort_values("y", ignore_index=True)
    parts = dd.from_pandas(frame, npartitions=8)

    def model():
        return dp.TableClassifier(epochs=CLUSTER_EPOCHS, random_state=0, n_jobs=1)

    runs = {"One process, one thread": timed_rounds(lambda: model().fit(X, y))}
    for name, workers in (("One worker", 1), ("Two workers", 2)):
        local = LocalCluster(
            n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with local, Client(local) as client:
            runs[name] = timed_rounds(
                lambda: dp.cluster.fit(model(), parts.drop(columns="y"), parts.y, client)
            )
    # The folds differ between the runs, so each run's error is taken on the same other rows.
    rows = []
    for name, (fitted, times) in runs.items():
        errors = np.array(fitted.curves_.validation_errors)
        print(name, np.round(errors[::3], 4), np.round(times[::3], 1), file=sys.stderr)
        rows.append(
            [
                name,
                f"{np.median(np.diff(times)):.3f}",
                f"{times[-1]:.1f}",
                f"{fitted.score(*test):.2%}",
            ]
        )
    return timing.table(["Where", "A round, s", "All epochs, s", "Accuracy"], rows)
