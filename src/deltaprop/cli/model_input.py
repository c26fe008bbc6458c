"""A saved model, and a file of rows for it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltaprop.cli.options import Reading, parse_threshold
from deltaprop.inspection.fitted import as_fitted
from deltaprop.io import models
from deltaprop.io.tables.header import unnamed
from deltaprop.io.tables.options import log
from deltaprop.io.tables.paths import expand
from deltaprop.io.tables.reading import read_files
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.table import Table

ANSWERS_AT_ONCE = 2**21


class ModelInput:
    def __init__(
        self,
        model: Path,
        file: Path,
        reading: Reading,
        target: str | None = None,
        threshold: str | None = None,
    ) -> None:
        changes = reading.of_cells() | (
            {"threshold": parse_threshold(threshold)} if threshold else {}
        )
        self.fitted = fitted = as_fitted(models.load_unwrapped(model), **changes)
        self._file, self._asked = file, target
        self._options = replace(
            reading.of_file(),
            expected=list(fitted.inputs_by_column) * fitted.named,
            headless=not fitted.named,
        )

    def parts(self) -> Iterator[Table]:
        for part in read_files(expand(self._file), self._options):
            if self.fitted.named and not part.named:
                raise ValueError(f"{self._file} needs a header, to tell which column is which.")
            if part.named and not self.fitted.named:
                log.info("The first line is taken for a header. Columns are matched by position.")
            yield part

    def batches(self) -> Iterator[Table]:
        """Few enough rows at a time that many classes take little memory."""
        for part in self.parts():
            yield from part.parts(ANSWERS_AT_ONCE // self.fitted.output_units * len(part.columns))

    def inputs(self, table: Table) -> Table:
        if self.fitted.named:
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
        fitted, names = self.fitted, list(table.columns)
        if self._asked:
            return [table.find(name) for name in split_names(self._asked, table)]
        if fitted.named:
            return [table.find(fitted.target_name)] if fitted.target_name else []
        # Only position is left to go by: where the first file had the target, or else last.
        extra = len(names) - len(fitted.names)
        if extra not in (0, fitted.outputs()):
            raise ValueError(
                f"The model takes {len(fitted.names)} columns by position, but {self._file} has "
                f"{len(names)}."
            )
        by_position = {unnamed(position): name for position, name in enumerate(names)}
        if extra and fitted.target_name in by_position:
            return [by_position[fitted.target_name]]
        return names[len(fitted.names) :]


def split_names(text: str, table: Table) -> list[str]:
    """A name, or several with commas between them."""
    return [text] if text in table.columns else text.split(",")
