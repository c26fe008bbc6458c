"""What a user says about a table's file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaprop.support.arrays import Numbers

log = logging.getLogger(__name__)  # hears what was assumed about a file


@dataclass(frozen=True)
class Options:
    """Lines count from 1."""

    separator: str | None = None
    encoding: str | None = None
    header: int | None = None  # its line, or 0 if there is none
    sheet: str | None = None
    skip: Sequence[range] = ()
    expected: Sequence[str] = ()  # names that are needed; a line with them all is the header
    headless: bool = False  # whether a line that could as well be data is taken for data

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skip)

    def skipped(self, lines: Numbers) -> Numbers:
        marks = [(lines >= some.start) & (lines < some.stop) for some in self.skip]
        return np.asarray(np.logical_or.reduce([lines < 0, *marks]))
