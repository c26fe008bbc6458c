"""Which rows `train` scores its model on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deltaprop.tabular.dates import DateFormat
from deltaprop.tabular.ensemble.settings import Settings
from deltaprop.tabular.ensemble.task import Task
from deltaprop.tabular.schema import Parser
from deltaprop.tabular.splits import FEWEST_ROWS, NO_FOLD, Folds, Splitter
from deltaprop.tabular.table import Table
from deltaprop.tabular.words import quote

MOST_HELD_OUT = 50_000  # rows


class Split(NamedTuple):
    """As `--split` gives it."""

    by: str | None
    column: str = ""

    @classmethod
    def parse(cls, text: str | None) -> "Split":
        by, _, column = (text or "").partition(":")
        if text not in (None, "random") and not (by in ("time", "group") and column):
            raise ValueError(f"--split takes random, time:COLUMN or group:COLUMN, not {text!r}.")
        return cls(by or None, column)

    def without_groups(self, settings: Settings, table: Table) -> Settings:
        """The score is for new groups, whose names tell nothing. So those are no input."""
        kinds = settings.columns or {}
        if self.by != "group" or (name := table.find(self.column)) in map(table.find, kinds):
            return settings
        return replace(settings, columns=kinds | {name: "ignored"})

    def hold_out(self, task: Task, share: float, seed: int) -> tuple[Splitter, Folds]:
        rows, parser = task.rows, Parser(task.rows.table, task.settings.hints())
        share = min(share, MOST_HELD_OUT / len(rows.y))
        splitter = Splitter.usual(rows, task.schema)
        if self.by == "time":
            splitter = Splitter.by_time(parser, rows.table.find(self.column))
        elif self.by == "group":
            splitter = Splitter("group", (rows.table.find(self.column),))
        elif self.by is None and (dated := _by_latest_date(task, parser)):
            holdout = dated.holdout(rows, share, seed)
            if np.mean(holdout.marks != NO_FOLD) <= max(2 * share, 0.5):  # or most share one date
                return dated, holdout
        holdout = splitter.holdout(rows, share, seed)
        wanted = share and len(rows.y) >= FEWEST_ROWS
        if self.column and wanted and (holdout.marks == NO_FOLD).all():
            raise ValueError(f"The column {quote(self.column)} has too few values to split by.")
        return splitter, holdout


def how_chosen(splitter: Splitter) -> str:
    if splitter.by == "random":
        return "at random"
    column = quote(splitter.names[0])
    return f"the latest by {column}" if splitter.by == "time" else f"as whole groups of {column}"


def _by_latest_date(task: Task, parser: Parser) -> Splitter | None:
    """Of several columns of dates, that of the order is later than that of the buyer's birth."""
    dated = [
        Splitter("time", (name,), parser.hints, column)
        for name, column in task.schema.items()
        if isinstance(column.format, DateFormat) and column.format.dated and column.filled > 0.5
    ]
    return max(dated, key=lambda splitter: np.nanmedian(splitter.keys(task.rows)), default=None)
