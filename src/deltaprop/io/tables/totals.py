"""A row that sums up the others is no example, and would outweigh them all."""

from contextlib import suppress

import numpy as np

from deltaprop.tabular.hints import Hints
from deltaprop.tabular.schema import ANY_NUMBER, Parser
from deltaprop.tabular.table import Table
from deltaprop.tabular.text import texts_of
from deltaprop.tabular.words import fold

LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale"}
LESS_SURE = {"average", "mean"}  # which may also be a grade
JUDGED_COLUMNS, FEWEST_ROWS, NOTES = 30, 10, 3


def refuse_totals(table: Table) -> None:
    """Look at the last rows, below which there may be notes, and at the first."""
    count = len(table)
    table = table.only(list(table.columns)[:JUDGED_COLUMNS])
    for row in (*range(count - 1, max(count - 1 - NOTES, 0), -1), 0) if count > 2 else ():
        cells = table.take(slice(row, row + 1))
        texts = {name: fold(cells.text(name, 0)) for name in table.columns}
        filled = [name for name, text in texts.items() if text]
        has_gap = len(filled) < len(texts)
        label = texts[filled[0]].rstrip(":") if filled else ""
        named = label in LABELS or (label in LESS_SURE and has_gap)
        may_add_up = row == count - 1 and (has_gap or count >= FEWEST_ROWS)
        numeric = [name for name in filled if any(map(str.isdecimal, texts[name]))]
        labelled = named and _is_alone(table, filled[0], row)
        if labelled or (may_add_up and any(_is_sum(table, name) for name in numeric)):
            raise ValueError(
                f"The table's {table.where(row)} seems to hold totals. Delete it, or leave it out "
                f"with --skip {table.row_ids[row]}. If it is data, move it among the others."
            )


def _is_alone(table: Table, name: str, row: int) -> bool:
    texts = texts_of(table.cells(name))
    return bool(texts.counts()[texts.codes[row]] == 1)


def _is_sum(table: Table, name: str) -> bool:
    with suppress(ValueError):
        for rows in (table.take(slice(-500, None)), table):  # most columns fail at once
            values = Parser(rows.only([name]), Hints()).read(name, ANY_NUMBER)[0]
            last, others = values[-1], np.nan_to_num(values[:-1])
            if not abs(last) > np.abs(others).max():
                return False
        busy = np.count_nonzero(others) > max(len(others) / 2, 2)
        return bool(busy and np.isclose(last, others.sum(), rtol=1e-4))
    return False
