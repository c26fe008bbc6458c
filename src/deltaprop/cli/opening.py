"""A saved model, and a file of rows for it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop import storage
from deltaprop.cli.options import Reading
from deltaprop.io.tables.header import unnamed
from deltaprop.io.tables.options import log
from deltaprop.io.tables.paths import expand
from deltaprop.io.tables.reading import read_files
from deltaprop.reports.subjects import as_subject
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.table import Table


class Opened:
    def __init__(
        self, model: Path, file: Path, reading: Reading, target: str | None = None
    ) -> None:
        self.subject = subject = as_subject(storage.load_unwrapped(model), **reading.of_cells())
        self._file, self._asked = file, target
        self._options = replace(
            reading.of_file(),
            expected=list(subject.places) * subject.named,
            headless=not subject.named,
        )

    def parts(self) -> Iterator[Table]:
        for part in read_files(expand(self._file), self._options):
            if self.subject.named and not part.named:
                raise ValueError(f"{self._file} needs a header, to tell which column is which.")
            if part.named and not self.subject.named:
                log.info("The first line is taken for a header. Columns are matched by position.")
            yield part

    def inputs(self, table: Table) -> Table:
        if self.subject.named:
            return table
        truth = self._truth_names(table)
        return table.only(name for name in table.columns if name not in truth)

    def has_truth(self, table: Table) -> bool:
        try:
            return bool(self._truth_names(table))
        except ValueError:
            if self._asked:
                raise
            return False

    def truth(self, table: Table) -> Numbers:
        if not (names := self._truth_names(table)):
            raise ValueError(
                "The file has no column for the target. If it has, name it with --target."
            )
        columns = [Rows.within(table, name).y for name in names]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _truth_names(self, table: Table) -> list[str]:
        subject, names = self.subject, list(table.columns)
        if self._asked:
            return [table.find(name) for name in split_names(self._asked, table)]
        if subject.named:
            return [table.find(subject.target_name)] if subject.target_name else []
        # Only position is left to go by: where the first file had the target, or else last.
        extra = len(names) - len(subject.names)
        if extra not in (0, subject.outputs()):
            raise ValueError(
                f"The model takes {len(subject.names)} columns by position, but {self._file} has "
                f"{len(names)}."
            )
        by_position = {unnamed(place): name for place, name in enumerate(names)}
        if extra and subject.target_name in by_position:
            return [by_position[subject.target_name]]
        return names[len(subject.names) :]


def split_names(text: str, table: Table) -> list[str]:
    """A name, or several with commas between them."""
    return [text] if text in table.columns else text.split(",")
