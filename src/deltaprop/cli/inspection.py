"""`deltaprop inspect`, and the table of columns that `train` shows too."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop.cli.options import Reading, parse_kinds
from deltaprop.cli.plumbing import aligned
from deltaprop.cli.target import read_target
from deltaprop.io.tables.reading import expand, survey_files
from deltaprop.support.terminal import printable
from deltaprop.tabular.schema import Column, Hints, Interpreter
from deltaprop.tabular.table import Table
from deltaprop.tabular.targets import find_classes, read_truth


def run(
    file: Path, target: str | None, kinds: list[str] | None, as_json: bool, reading: Reading
) -> None:
    hints = Hints(parse_kinds(kinds), **reading.of_cells())
    options = replace(reading.of_file(), expected=[target] if target else ())
    table, _, count = survey_files(expand(file), options, target)
    columns = _beside_target(table, target, hints) if target else Interpreter(table, hints).decide()
    if as_json:
        kinds_found = {name: column.kind for name, column in columns.items()}
        reasons = {name: column.reason for name, column in columns.items()}
        print(json.dumps({"rows": count, "columns": kinds_found, "reasons": reasons}))
        return
    sampled = f", judged from {len(table):,} of them" * (len(table) < count)
    print(printable(f"{count:,} rows{sampled}\n\n{describe(columns)}"))


def _beside_target(table: Table, target: str, hints: Hints) -> dict[str, Column]:
    """The columns as `train` reads them: from the rows that have a target, and with it in view."""
    rows, classify, why = read_target(table, target, hints)
    truth, labelled = read_truth(rows, find_classes(rows.y) if classify else None, hints)
    if not labelled.any():
        raise ValueError("No row has a target.")
    inputs = rows.table if labelled.all() else rows.table.take(np.flatnonzero(labelled))
    columns = Interpreter(inputs, hints).decide(truth[labelled])
    name = table.find(target)
    task = "classification" if classify else "regression"
    columns[name] = Column(Interpreter(table, hints).guess(name), f"the target, for {task}: {why}")
    return {name: columns[name] for name in table.columns}


def describe(columns: dict[str, Column], most: int | None = None) -> str:
    """Beyond `most` columns, only counts."""
    rows = [(name, column.kind, column.reason) for name, column in columns.items()]
    text = aligned([("Column", "Read as", "Why"), *rows[:most]])
    if most is not None and len(rows) > most:
        kinds, counts = np.unique([kind for _, kind, _ in rows[most:]], return_counts=True)
        rest = ", ".join(f"{count:,} {kind}" for kind, count in zip(kinds, counts, strict=True))
        text += f"\nand more, which `deltaprop inspect` lists: {rest}"
    return text
