"""Saying so when rows to predict are unlike the training rows."""

import logging

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.support.warning import warn
from deltaprop.tabular.categories import UNKNOWN
from deltaprop.tabular.numbers import NumberFormat
from deltaprop.tabular.schema import Column
from deltaprop.tabular.table import Table
from deltaprop.tabular.text import matches, texts_of
from deltaprop.tabular.words import quote

log = logging.getLogger(__name__)

TELLING_ROWS = 20  # so many strange ones are no chance
JUDGED_ROWS = 4_000  # of a column of numbers


def check(table: Table, name: str, values: Numbers, column: Column) -> None:
    """`values` are a column's numbers or dates, or its categories' codes."""
    if column.kind == "category":
        _check_categories(table, name, values, column)
        return
    some = values[:: len(values) // JUDGED_ROWS + 1]
    sizes = np.abs(some[~np.isnan(some)])
    _check_filled(name, len(some), len(sizes), column)
    if not isinstance(learned := column.format, NumberFormat):
        return
    numbers = f"numbers in {quote(name)} are"
    question = "Are they in the same unit?"
    if np.count_nonzero(sizes > largest_usual(learned)) > len(sizes) / 2:
        usual = f"the largest that the model learned from, {learned.largest:g}"
        warn(f"Most {numbers} over ten times {usual}. {question}")
    if np.count_nonzero(sizes) >= TELLING_ROWS and sizes.max() < (learned.median or 0) / 10:
        usual = f"the median that the model learned from, {learned.median:g}"
        warn(f"All {numbers} under a tenth of {usual}. {question}")


def largest_usual(learned: NumberFormat) -> float:
    return 10 * learned.largest if learned.largest else np.inf


def _check_categories(table: Table, name: str, codes: Numbers, column: Column) -> None:
    unseen = codes == UNKNOWN
    if len(codes) >= TELLING_ROWS and codes.min() == codes.max():
        filled = matches(texts_of(table.cells(name)).distinct, r"\S").sum()
        _check_filled(name, len(codes), filled, column)
        unseen &= filled > 0
    if not unseen.any():
        return
    row = int(unseen.argmax())
    found = f"{quote(name)}, such as {quote(table.text(name, row))} ({table.where(row)})"
    if len(codes) >= TELLING_ROWS and unseen.mean() > 0.95:
        few = "none" if unseen.all() else "hardly any"
        warn(f"The model knows {few} of the categories in {found}.")
    else:
        log.info(f"The model does not know some categories in {found}.", extra={"once": name})


def _check_filled(name: str, rows: int, filled: int, column: Column) -> None:
    if rows >= TELLING_ROWS and not filled and column.filled > 0.5:
        warn(
            f"The column {quote(name)} is empty, but {column.filled:.0%} of the rows that the "
            "model learned from had a value in it."
        )
