"""`deltaprop inspect`, and the table of columns that `train` shows too."""

import json
from pathlib import Path

import numpy as np

from deltaprop.cli.options import Reading, parse_kinds
from deltaprop.cli.plumbing import aligned, printable
from deltaprop.cli.target import choose_task, one_spelling_each
from deltaprop.files.reading import expand, survey_files
from deltaprop.tables import targets
from deltaprop.tables.columns import Column, Hints, Interpreter
from deltaprop.tables.rows import Rows


def run(
    file: Path, target: str | None, kinds: list[str] | None, as_json: bool, reading: Reading
) -> None:
    hints = Hints(parse_kinds(kinds), **reading.of_cells())
    table, _, count = survey_files(expand(file), reading.of_file(), target)
    if target is None:
        columns = Interpreter(table, hints).decide()
    else:
        rows, name = Rows.within(table, target), table.find(target)
        classify, why = choose_task(table, name, hints)
        if classify:
            y = one_spelling_each(rows.y)
            values, labelled = targets.places_among(targets.find_classes(y), y)
        else:
            values = targets.read_values(rows.y, name, rows.table, hints)
            labelled = ~np.isnan(values)
        if not labelled.any():
            raise ValueError("No row has a target.")
        inputs = rows.table if labelled.all() else rows.table.take(np.flatnonzero(labelled))
        decided = Interpreter(inputs, hints).decide(values[labelled])
        task = "classification" if classify else "regression"
        decided[name] = Column(
            Interpreter(table, hints).guess(name), f"the target, for {task}: {why}"
        )
        columns = {name: decided[name] for name in table.columns}
    if as_json:
        parts = {"columns": "kind", "reasons": "reason"}
        facts = {k: {n: getattr(c, v) for n, c in columns.items()} for k, v in parts.items()}
        print(json.dumps({"rows": count} | facts))
        return
    sampled = f", judged from {len(table):,} of them" * (len(table) < count)
    print(printable(f"{count:,} rows{sampled}\n\n{describe(columns)}"))


def describe(columns: dict[str, Column], most: int | None = None) -> str:
    """Beyond `most` columns, only counts."""
    rows = [(name, column.kind, column.reason) for name, column in columns.items()]
    text = aligned([("Column", "Read as", "Why"), *rows[:most]])
    if most is not None and len(rows) > most:
        kinds, counts = np.unique([kind for _, kind, _ in rows[most:]], return_counts=True)
        rest = ", ".join(f"{count:,} {kind}" for kind, count in zip(kinds, counts, strict=True))
        text += f"\nand more, which `deltaprop inspect` lists: {rest}"
    return text
