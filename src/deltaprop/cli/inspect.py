"""`deltaprop inspect`, and the table of columns that `train` shows too."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop.cli.application import aligned
from deltaprop.cli.options import Reading, parse_kinds
from deltaprop.cli.target import read_target
from deltaprop.io.tables.paths import expand
from deltaprop.io.tables.reading import survey_files
from deltaprop.support.terminal import printable
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.task import Task
from deltaprop.tabular.schema import Parser, Schema
from deltaprop.tabular.table import Table


def run(
    file: Path, target: str | None, kinds: list[str] | None, as_json: bool, reading: Reading
) -> None:
    settings = Settings(columns=parse_kinds(kinds), **reading.of_cells())
    hints = settings.hints()
    options = replace(reading.of_file(), expected=[target] if target else ())
    table, _, count = survey_files(expand(file), options, target)
    columns = _beside_target(table, target, settings) if target else Parser(table, hints).schema()
    if as_json:
        kinds_found = {name: column.kind for name, column in columns.items()}
        reasons = {name: column.reason for name, column in columns.items()}
        parsed = [name for name, kind in kinds_found.items() if kind in ("number", "date")]
        formats = {name: columns[name].format._asdict() for name in parsed}
        found = {"rows": count, "columns": kinds_found, "reasons": reasons, "formats": formats}
        print(json.dumps(found))
        return
    sampled = f", judged from {len(table):,} of them" * (len(table) < count)
    print(printable(f"{count:,} rows{sampled}\n\n{describe(columns)}"))


def _beside_target(table: Table, target: str, settings: Settings) -> Schema:
    """The columns as `train` reads them: from the rows that have a target, and with it in view."""
    rows, classify, why = read_target(table, target, hints := settings.hints())
    task, name = Task.of(settings, rows, classify), table.find(target)
    kind = Parser(table, hints).kind_of(name) if classify else "number"
    reason = f"the target, for {'classification' if classify else 'regression'}: {why}"
    columns = task.schema | {name: replace(task.target, kind=kind, reason=reason)}
    return {name: columns[name] for name in table.columns}


def describe(columns: Schema, most: int | None = None) -> str:
    """Beyond `most` columns, only counts."""
    rows = [(name, column.kind, column.reason) for name, column in columns.items()]
    text = aligned([("Column", "Read as", "Why"), *rows[:most]])
    if most is not None and len(rows) > most:
        kinds, counts = np.unique([kind for _, kind, _ in rows[most:]], return_counts=True)
        rest = ", ".join(f"{count:,} {kind}" for kind, count in zip(kinds, counts, strict=True))
        text += f"\nand more, which `deltaprop inspect` lists: {rest}"
    return text
