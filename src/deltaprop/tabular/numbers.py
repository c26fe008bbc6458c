"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, (12), 12-, $12 and 12 kg."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import durations
from deltaprop.tabular.table import Cells
from deltaprop.tabular.text import (
    MISSING,
    SAMPLE,
    CellError,
    Texts,
    as_text,
    choose,
    flags,
    for_each_row,
    matches,
    parsed,
    sample_of,
    texts_of,
)
from deltaprop.tabular.words import quote

CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr|rs\.?"
PARTS = (
    rf"^\(?[-+−]? ?(?P<currency>{CURRENCY}|) ?[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*[\d.])?)(?P<exponent>e[-+]?\d+|)"
    r" ?(?P<unit>[^\d\s.,()+−-][^\d\s()]{0,11}[23]?|)\)?-?$"
)
NEGATIVE = r"\(.*\)$|^[^\d]*[-−]|-$"
DIGITS = {  # by the decimal mark
    ".": r"^(\d*|[1-9]\d{0,2}([,'’ ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$",
    ",": r"^(\d*|[1-9]\d{0,2}([.'’ ]\d{3})+)(,\d+)?$",
}
NO_THOUSANDS = r"^-?(0[{0}]\d+|\d+[{0}](\d\d?|\d{{4,}}))(e.*)?$"  # so the mark is a decimal one
PLAINLY_MISSING = sorted({form(word) for word in MISSING for form in (str, str.upper, str.title)})
DOUBT = (
    "could have a decimal mark or a thousands separator. Give the decimal mark: decimal=',' or "
    "decimal='.' in Python, --decimal on the command line"
)
FRACTION = (
    "could be a fraction, as a spreadsheet keeps it, but the model learned from percentages. Write "
    "it with %, or save the sheet as CSV"
)


class Spelling(NamedTuple):
    decimal: str | None = None  # None if nothing in the column depends on it
    unit: str | None = None
    largest: float | None = None  # in training, to tell later numbers that are on another scale


class Readings(NamedTuple):
    by_mark: dict[str, Numbers]
    unit: str

    def readable(self) -> Numbers:
        either: Numbers = ~np.isnan(np.fmax(*self.by_mark.values()))
        return either

    def evident_marks(self) -> set[str]:
        """The decimal marks that some text needs."""
        readable = self.readable()
        point, comma = self.by_mark.values()
        others = {".": comma, ",": point}
        return {mark for mark, other in others.items() if np.isnan(other[readable]).any()}


def readings(texts: Texts, unit: str | None = None) -> Readings:
    """Each text's value with either decimal mark. The unit is the commonest, if none is given."""
    truths = pc.replace_substring_regex(texts.distinct, "^true$", "1")
    parts = pc.extract_regex(pc.replace_substring_regex(truths, "^false$", "0"), PARTS)
    currency, digits, exponent, suffix = (part.cast(pa.string()) for part in parts.flatten())
    singular = pc.replace_substring_regex(suffix, "^([a-z]{3,})s$", r"\1")
    units = texts_of(pc.binary_join_element_wise(currency, singular, ""))
    allowed = ["", unit]
    if unit is None:
        votes = np.bincount(units.codes, texts.counts() * flags(parts.is_valid()), 1)
        unit = units.distinct[votes.argmax()].as_py() if votes.any() else ""
        allowed = [unit]  # beside 5k, a bare 500 would be on another scale
    fitting = flags(pc.is_in(units.distinct, pa.array(allowed)))[units.codes]
    fitting |= matches(texts.distinct, "^0([.,]0*)?$")
    signs = np.where(matches(texts.distinct, NEGATIVE), -1.0, 1.0)
    by_mark = {}
    for mark, pattern in DIGITS.items():
        bare = pc.replace_substring_regex(digits, rf"[^\d{mark}]", "")
        plain = pc.binary_join_element_wise(pc.replace_substring(bare, ",", "."), exponent, "")
        by_mark[mark] = signs * _cast(pc.if_else(fitting & matches(digits, pattern), plain, None))
    return Readings(by_mark, unit)


def are_plain(cells: Cells) -> bool:
    """Whether these cells are bare numbers: all of them, or so many that any other is a stray."""
    with suppress(pa.ArrowInvalid):
        varied = len(np.unique(_cast(as_text(cells[:SAMPLE])))) > SAMPLE / 4
        return varied or len(_cast(as_text(cells))) > 0
    return False


def read_numbers(
    cells: Cells, spelling: Spelling, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, Spelling]:
    """Give float64s, NaN where one is missing, and how they were spelled.

    What `spelling` leaves open is found from the cells, and then from the `usual_mark` of the
    table's other columns.
    """
    if isinstance(cells, np.ndarray):
        values = np.ascontiguousarray(cells, np.float64)
    elif pa.types.is_boolean(cells.type):
        values = _cast(cells)
    elif durations.is_native(cells):
        values, unit = durations.read_native(cells, spelling.unit)
        spelling = spelling._replace(unit=unit)
    elif _are_durations(cells := as_text(cells), spelling.unit):
        values, unit = durations.read_texts(texts_of(cells).tidied(), spelling.unit)
        spelling = spelling._replace(unit=unit)
    else:
        values, spelling = _read_text(cells, spelling, usual_mark)
    top = float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))
    largest = top if spelling.largest is None else spelling.largest
    if top == np.inf:
        raise CellError(
            int(np.isinf(values).argmax()), "is infinite. Correct it, or leave it empty"
        )
    if spelling.unit == "%" and 0 < top <= largest / 50 and not matches(as_text(cells), "%").any():
        raise CellError(int(np.nanargmax(np.abs(values))), FRACTION)
    return values, spelling._replace(unit=spelling.unit or "", largest=largest)


def _are_durations(cells: Any, unit: str | None) -> bool:
    """A model that learned from durations takes plain numbers too, as they stand."""
    if unit is not None:
        return unit in durations.UNITS and bool(matches(cells, "(?i):|day").any())
    for sample in (cells[:SAMPLE], cells):  # the first may all be missing
        if numeric := matches(sample, r"\d").sum():
            clocks = matches(sample, r"\d:\d").sum()
            sure = matches(sample, rf"{durations.SPLIT_SECOND}|\d day.*\d:\d").any()
            return bool(sure or 2 * clocks > numeric)
    return False


def _read_text(
    cells: Any, spelling: Spelling, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, Spelling]:
    """Most columns need no more than Arrow's own parser, once the decimal mark is known."""
    evident = (mark for mark in ".," if matches(cells[:SAMPLE], NO_THOUSANDS.format(mark)).any())
    with suppress(pa.ArrowInvalid):
        if mark := spelling.decimal or next(evident, None):
            return _read_plain(cells, mark), spelling._replace(decimal=mark)
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return _read_plain(cells, "."), spelling
    if len(cells) > SAMPLE and not spelling.unit:
        with suppress(CellError, pa.ArrowInvalid):
            found = _read_texts(sample_of(cells), spelling, usual_mark)[1]
            if found.decimal and not found.unit:
                return _read_plain(_ungrouped(cells, found.decimal), found.decimal), found
    return _read_texts(texts_of(cells).tidied(), spelling, usual_mark)


def _ungrouped(cells: Any, mark: str) -> Any:
    separator = "," if mark == "." else "."
    grouped = pc.match_substring_regex(cells, DIGITS[mark].replace("^", "^-?"))
    return pc.if_else(grouped, pc.replace_substring(cells, separator, ""), cells)


def _read_plain(cells: Any, mark: str) -> Numbers:
    if mark == ",":  # a point must then fail
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return _cast(cells)
    cells = pc.ascii_trim_whitespace(cells)
    return _cast(pc.if_else(pc.is_in(cells, pa.array(PLAINLY_MISSING)), None, cells))


def _read_texts(
    texts: Texts, spelling: Spelling, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, Spelling]:
    found = readings(texts, spelling.unit)
    point, comma = found.by_mark.values()
    counts = texts.counts()
    given = spelling.decimal
    pointed = matches(texts.distinct, r"\.")
    if counts[pointed].sum() > 20 * counts[np.isnan(point) & ~np.isnan(comma) & ~pointed].sum() > 0:
        given = given or "."  # a stray 1,5 must not turn every 1.234 into thousands

    def likely() -> str | None:
        """A point is a decimal one unless there is reason to doubt that, and a comma is a decimal
        one only if it is so in other columns."""
        return usual_mark() or ("." if pointed.any() != _groups_thousands(texts) else None)

    values, mark = choose(texts, found.by_mark, given, DOUBT, likely)
    problem = "is not a number like the others in its column"
    if spelling.unit is not None and np.isnan(values).all():
        sort = f"in {quote(spelling.unit)}" if spelling.unit else "without a unit"
        problem = f"is not a number {sort}, like those that the model learned from"
    spelling = spelling._replace(decimal=mark or spelling.decimal, unit=found.unit)
    return for_each_row(texts, values, problem), spelling


def _groups_thousands(texts: Texts) -> bool:
    """Whoever writes 2.100 for 2.1 writes 567.000, and not 567."""
    bare = texts.counts()[matches(texts.distinct, r"^[^.,]*\d\d[^.,]*$")].sum()
    return bool(20 * bare > len(texts.codes) and matches(texts.distinct, r"[.,]\d\d0\b").any())


def _cast(texts: Any) -> Numbers:
    return np.asarray(parsed(texts, pa.float64()).to_numpy(zero_copy_only=False))
