"""The command line, start-up included, on a small file and a large one."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import timing, workloads
from deltaprop.io.tables.options import Options
from deltaprop.io.tables.reading import survey_files
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.schema import Parser

PROGRAM = Path(sys.executable).with_name("deltaprop")


def deltaprop(*arguments):
    return partial(subprocess.run, [PROGRAM, *map(str, arguments)], check=True, capture_output=True)


def write_csv(folder, rows):
    X, y = workloads.made_up_table(rows)
    X = X.iloc[:, :19].round(4).assign(x18=X.x18.gt(0).map({True: "north", False: "south"}))
    X.assign(y=y).to_csv(path := Path(folder, f"{rows}.csv"), index=False)
    return path


def read_and_type(path):
    return Parser(survey_files([path], Options(), None).table, Hints()).schema()


def reading(options):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000):
            path = write_csv(folder, count)
            readers = {"deltaprop": read_and_type, "pandas": pd.read_csv}
            entries = {name: (partial(read, path), 1e6) for name, read in readers.items()}
            ours, theirs = timing.race(entries, options.rounds).values()
            rows.append([f"{count:,} × 20", ours, theirs, f"**{ours.median / theirs.median:.2f}**"])
    return timing.table(["CSV", "Reading and typing, s", "`pandas.read_csv`, s", "Ratio"], rows)


def whole_commands(options):
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        model, page = Path(folder, "model"), Path(folder, "page.html")
        for count, rounds in ((1_000, 3), (1_000_000, 1)):
            path = write_csv(folder, count)
            commands = {
                "--help": [],
                "inspect": [path],
                "train": [path, "-t", "y", "-o", model],
                "evaluate": [model, path],
                "predict": [model, path, "-o", Path(folder, "out.csv")],
                "explain": [model, path, "--row", count],
                "report": [model, path, "-o", page],
                "export": [model, "-o", Path(folder, "model.onnx")],
            }
            for name, arguments in commands.items():
                times = [timing.seconds(deltaprop(name, *arguments)) for _ in range(rounds)]
                cells.setdefault(f"`{name}`", []).append(
                    timing.figure(timing.summarise(times).median)
                )
            cells.setdefault("The report's size, MB", []).append(f"{page.stat().st_size / 1e6:.1f}")
    rows = [[name, *row] for name, row in cells.items()]
    return timing.table(["Seconds", "1,000 × 20", "1,000,000 × 20"], rows)
