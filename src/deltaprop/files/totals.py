"""A last row that sums up the others is no example, and would outweigh them all."""

from contextlib import suppress

import numpy as np

from deltaprop.tables.columns import Column, Hints, Interpreter
from deltaprop.tables.table import Table, fold
from deltaprop.tables.text import as_text, texts_of

LABELS = {"total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt", "totale"}
JUDGED_COLUMNS, FEWEST_ROWS = 30, 10


def refuse_totals(table: Table) -> None:
    if len(table) < 3:
        return
    names = list(table.columns)[:JUDGED_COLUMNS]
    labelled = any(_is_label(table, name) for name in names)
    sums = 0 if labelled else sum(_is_sum(table, name) for name in names)
    if labelled or sums >= (1 if len(table) >= FEWEST_ROWS else 2):
        raise ValueError(
            f"The last row, {table.where(len(table) - 1)}, seems to hold totals. Delete it, or "
            f"leave it out with --skip {table.places[-1]}. If it is data, move it up."
        )


def _is_label(table: Table, name: str) -> bool:
    last = as_text(table.take(slice(-1, None)).cells(name))[0].as_py() or ""
    if fold(last).rstrip(":") not in LABELS:
        return False
    texts = texts_of(table.cells(name))
    return bool(texts.counts()[texts.codes[-1]] == 1)


def _is_sum(table: Table, name: str) -> bool:
    with suppress(ValueError):
        for rows in (table.take(slice(-FEWEST_ROWS, None)), table):  # most columns fail at once
            values = Interpreter(rows.only([name]), Hints()).read(name, Column("number", ""))[0]
            last, others = values[-1], np.nan_to_num(values[:-1])
            if not abs(last) > np.abs(others).max():
                return False
        return bool(
            np.count_nonzero(others) > max(len(others) / 2, 2)
            and np.isclose(last, others.sum(), rtol=1e-4)
        )
    return False
