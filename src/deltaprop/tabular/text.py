"""What the parsers of numbers, dates and categories share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.table import Cells, as_text

SURELY_MISSING = ("", "?", "n/a", "#n/a", "<na>", "nan", "null")
_DASHES_AND_DOTS = ("-", "--", "–", "—", ".", "..", "...", "…")
MISSING = (*SURELY_MISSING, *_DASHES_AND_DOTS, "na", "nat", "none", "missing")
SAMPLE = 256  # cells, from which a column's format is first judged


class CellError(ValueError):
    """A cell that cannot be read. Whoever catches it knows the column, and what to call the row."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


class Texts(NamedTuple):
    """A column as its distinct texts, so that each is read once. They are in order of first use."""

    distinct: Any  # an Arrow array
    codes: Numbers  # each row's position in it

    def counts(self) -> Numbers:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def first_row(self, marked: Numbers) -> int:
        """The first row that holds one of the marked texts."""
        return int(marked[self.codes].argmax())

    def refuse(self, marked: Numbers, problem: str) -> None:
        if marked.any():
            raise CellError(self.first_row(marked), problem)

    def require(self, values: Numbers, problem: str) -> None:
        """Refuse the first text that has no value and does not stand for a missing one."""
        if not (finite := np.isfinite(values)).all():
            self.refuse(~finite & self.present(), problem)

    def tidied(self) -> "Texts":
        """With single spaces between words, and none around them."""
        plain = pc.utf8_normalize(self.distinct, "NFKC")
        spaced = respelled(plain, {r"[\s\x00]{2,}|[\t-\r\x00]": " "})
        return Texts(pc.utf8_trim(spaced, " "), self.codes)

    def present(self) -> Numbers:
        """Which tidied texts do not stand for a missing value."""
        return ~flags(pc.is_in(pc.utf8_lower(self.distinct), pa.array(MISSING)))


def blanked(cells: Cells, markers: Sequence[object]) -> Cells:
    """With nothing in the cells that hold a marker, or the same number as one."""
    if not len(markers):
        return cells
    words = np.array([str(marker).strip() for marker in markers], object)
    amounts = pd.to_numeric(words, errors="coerce")
    if isinstance(cells, np.ndarray):
        marked = np.isin(cells, amounts)
        return np.where(marked, np.nan, cells) if marked.any() else cells
    texts = texts_of(cells)
    found = np.asarray(pc.utf8_trim_whitespace(texts.distinct))
    marked = np.isin(found, words)
    if not np.isnan(amounts).all():
        marked |= np.isin(pd.to_numeric(found, errors="coerce"), amounts)
    return cells.take(pa.array(np.arange(len(cells)), mask=marked[texts.codes]))


def texts_of(cells: Cells) -> Texts:
    texts = as_text(cells)
    encoded = pc.dictionary_encode(texts.fill_null("") if texts.null_count else texts)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return Texts(encoded.dictionary, encoded.indices.to_numpy())


def spread_out(cells: Cells, count: int = SAMPLE) -> Any:
    """About so many cells as text, in runs from all over a column."""
    if len(cells) <= count:
        return as_text(cells)
    firsts = np.linspace(0, len(cells) - count // 8, 8, dtype=int)
    runs = [as_text(cells[first : first + count // 8]) for first in firsts]
    return pa.concat_arrays([chunk for run in runs for chunk in getattr(run, "chunks", [run])])


def sample_of(cells: Cells) -> Texts:
    return texts_of(spread_out(cells)).tidied()


def parsed(texts: Any, kind: Any) -> Any:
    """By Arrow's own parser. It goes on to the last cell before it fails, so a few go first."""
    if len(texts) > SAMPLE:
        texts[:SAMPLE].cast(kind)
    return texts.cast(kind)


def flags(booleans: Any) -> Numbers:
    return np.asarray(booleans.fill_null(False) if booleans.null_count else booleans)


def matches(texts: Any, pattern: str) -> Numbers:
    return flags(pc.match_substring_regex(texts, pattern))


def respelled(texts: Any, replacements: dict[str, str]) -> Any:
    if matches(texts, "|".join(replacements)).any():
        for pattern, replacement in replacements.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def numbers_in(texts: Any) -> Numbers:
    """The numbers that a pattern has captured: 0 for an empty part, and NaN without a match."""
    plain = pc.ascii_lpad(pc.replace_substring(texts, ",", "."), 1, "0")
    return np.asarray(plain.cast(pa.float64()))


def choose[Way](
    texts: Texts,
    readings: dict[Way, Numbers],
    given: Way | None,
    doubt: str,
    likely: Callable[[], Way | None] = lambda: None,
) -> tuple[Numbers, Way | None]:
    """Choose among ways to read a column, each of which gives NaN for what it cannot read.

    Where any text could be read in two ways with different results, a `given` way holds. Otherwise
    the way that reads most rows wins, then the `likely` one. Returns each text's value and the way,
    which is None if it makes no difference.
    """

    def differing(ways: Iterable[Way]) -> Numbers:
        values = [readings[way] for way in ways]
        return np.asarray(np.fmin.reduce(values) < np.fmax.reduce(values))

    if given is not None and differing(readings).any():
        return readings[given], given
    counts = texts.counts()
    read = {way: counts[~np.isnan(values)].sum() for way, values in readings.items()}
    best = [way for way in readings if read[way] == max(read.values())]
    if not differing(best).any():
        return readings[best[0]], None if len(best) == len(readings) else best[0]
    if (way := likely()) is None:
        raise CellError(texts.first_row(differing(best)), doubt)
    return readings[way], way
