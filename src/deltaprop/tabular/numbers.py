"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, (12), 12-, $12 and 12 kg."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import durations
from deltaprop.tabular.hints import Hints, option
from deltaprop.tabular.table import Cells, as_text
from deltaprop.tabular.text import (
    MISSING,
    SAMPLE,
    CellError,
    Texts,
    choose,
    matches,
    parsed,
    respelled,
    sample_of,
    spread_out,
    texts_of,
)
from deltaprop.tabular.words import quote

CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr|rs\.?"
PARTS = (
    rf"(?i)^\(?[-+−]? ?(?P<currency>{CURRENCY}|) ?[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*[\d.])?)(?P<exponent>e[-+]?\d+|)"
    r" ?(?P<unit>[^\d\s.,()+−-][^\d\s()]{0,11}[23]?|)\)?-?$"
)
NEGATIVE = r"\(.*\)$|^[^\d]*[-−]|-$"
DIGITS = {  # by the decimal mark
    ".": r"^(\d*|[1-9]\d{0,2}([,'’ ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$",
    ",": r"^(\d*|[1-9]\d{0,2}([.'’ ]\d{3})+)(,\d+)?$",
}
NO_THOUSANDS = r"^-?(0[{0}]\d+|\d+[{0}](\d\d?|\d{{4,}}))(e.*)?$"  # so the mark is a decimal one
MEASURED = r"^\PL*$|\p{Sc}|\d( \pL|[kKMBmg]$|\pL\p{Ll}|\p{Ll}\pL|M\pL)"  # unlike 12a and 2013PASS
FEW_LEVELS = 16  # values that all recur, such as 1 week and 3 months, are categories
CASE_COUNTS = re.compile(r"M\w{0,2}|[kKGT]B")  # MW is not mW, nor kB kb
PLAINLY_MISSING = sorted({form(word) for word in MISSING for form in (str, str.upper, str.title)})
WHICH_MARK = f"could have a decimal mark or a thousands separator. Say which: {option('decimal')}"
FRACTION = (
    "could be a fraction, as a spreadsheet keeps it, but the model learned from percentages. Write "
    "it with %, or save the sheet as CSV"
)


class NumberFormat(NamedTuple):
    """Each field is None until it is known."""

    decimal: str | None = None  # stays None if nothing in the column depends on it
    unit: str | None = None  # "" for none, or a duration's format
    any_case: bool = False  # whether the unit is the same in any case
    largest: float | None = None  # of the training rows' magnitudes, to tell another scale by
    median: float | None = None  # likewise, of those that are not 0

    def facts(self) -> list[str]:
        unit = [f"in {quote(self.unit)}"] if self.unit else []
        return ["with a decimal comma"] * (self.decimal == ",") + unit


class Quantities(NamedTuple):
    """Each text's value with either decimal mark, or NaN; and its unit."""

    by_mark: dict[str, Numbers]
    units: Texts

    @classmethod
    def of(cls, texts: Texts, any_case: bool = False) -> "Quantities":
        plain = respelled(texts.distinct, {"(?i)^true$": "1", "(?i)^false$": "0"})
        parts = pc.extract_regex(plain, PARTS).flatten()
        currency, digits, exponent, suffix = (part.cast(pa.string()) for part in parts)
        units = texts_of(pc.binary_join_element_wise(currency, suffix, ""))
        symbols = [_symbol(unit, any_case) for unit in units.distinct.to_pylist()]
        signs = np.where(matches(plain, NEGATIVE), -1.0, 1.0)
        by_mark = {}
        for mark, pattern in DIGITS.items():
            bare = pc.replace_substring_regex(digits, rf"[^\d{mark}]", "")
            number = pc.binary_join_element_wise(pc.replace_substring(bare, ",", "."), exponent, "")
            by_mark[mark] = signs * _cast(pc.if_else(matches(digits, pattern), number, None))
        return cls(by_mark, texts_of(pa.array(symbols, pa.string()).take(units.codes)))

    def readable(self) -> Numbers:
        return np.asarray(~np.isnan(np.fmax(*self.by_mark.values())))

    def commonest_unit(self, texts: Texts) -> str:
        votes = np.bincount(self.units.codes, texts.counts() * self.readable(), 1)
        return str(self.units.distinct[votes.argmax()]) if votes.any() else ""

    def in_units(self, *units: str) -> "Quantities":
        """Zero is in any."""
        wanted = np.isin(np.asarray(self.units.distinct), units)[self.units.codes]
        by_mark = {m: np.where(wanted | (v == 0), v, np.nan) for m, v in self.by_mark.items()}
        return self._replace(by_mark=by_mark)

    def evident_marks(self) -> set[str]:
        """The decimal marks that some text needs."""
        point, comma = (np.isnan(values[self.readable()]).any() for values in self.by_mark.values())
        return {mark for mark, needed in ((".", comma), (",", point)) if needed}


def _symbol(unit: str, any_case: bool) -> str:
    if CASE_COUNTS.fullmatch(unit) and not any_case:
        return unit
    return re.sub("^([a-z]{3,})s$", r"\1", unit.lower())


def fitting(texts: Texts) -> Numbers:
    """In the commonest unit. But 5 kg beside 700 g are both numbers, so that one is refused."""
    found = Quantities.of(texts)
    varied = len(texts.distinct) > min(FEW_LEVELS, len(texts.codes) / 2)
    measured = varied and matches(texts.distinct, MEASURED)[texts.present()].all()
    if measured and len(found.units.distinct) <= 6:
        return found.readable()
    return found.in_units(found.commonest_unit(texts)).readable()


def are_plain(cells: Cells) -> bool:
    """Whether these are bare numbers: all, or so many that any other is a stray."""
    with suppress(pa.ArrowInvalid):
        varied = len(np.unique(_cast(spread_out(cells)))) > SAMPLE / 4
        return varied or len(_cast(as_text(cells))) > 0
    return False


def read(
    cells: Cells, known: NumberFormat, hints: Hints, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, NumberFormat]:
    """Give float64s, NaN where one is missing, and the format with what it left open found: from
    the cells, and then from the `usual_mark` of the table's other columns."""
    mark, unit = hints.decimal or known.decimal, known.unit
    if isinstance(cells, np.ndarray):
        values = np.ascontiguousarray(cells, np.float64)
    elif pa.types.is_boolean(cells.type):
        values = _cast(cells)
    elif pa.types.is_duration(cells.type):
        values, unit = durations.read_native(cells, unit)
    elif durations.are_in(cells := as_text(cells), unit):
        values, unit = durations.read(texts_of(cells).tidied(), unit, hints.durations)
    else:
        values, mark, unit = _read_cells(cells, known._replace(decimal=mark), usual_mark)
    if (infinite := np.isinf(values)).any():
        raise CellError(int(infinite.argmax()), "is infinite. Correct it, or leave it empty")
    if known.largest is None:
        largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
        known = known._replace(largest=float(largest), median=_median_magnitude(values))
    elif unit == "%" and _may_be_fractions(cells, values, known.largest):
        raise CellError(int((np.abs(values) > 0).argmax()), FRACTION)
    return values, known._replace(decimal=mark, unit=unit or "")


def _may_be_fractions(cells: Cells, values: Numbers, largest: float) -> bool:
    """Whether bare numbers, a hundred times as large, would be near the percentages learned."""
    near = 0 < 100 * _median_magnitude(values) <= 5 * largest
    return near and not matches(as_text(cells), "%").any()


def _median_magnitude(values: Numbers) -> float:
    some = np.abs(values[:: len(values) // (8 * SAMPLE) + 1])
    return float(np.sort(some[some > 0])[(some > 0).sum() // 2]) if (some > 0).any() else 0.0


def _read_cells(
    cells: Any, known: NumberFormat, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, str | None, str | None]:
    """Most columns need no more than Arrow's own parser, once the decimal mark is known."""
    evident = (mark for mark in ".," if matches(cells[:SAMPLE], NO_THOUSANDS.format(mark)).any())
    with suppress(pa.ArrowInvalid):
        mark = known.decimal or next(evident, None)
        if mark or not pc.any(pc.match_substring(cells, ".")).as_py():
            return _read_plain(cells, mark or "."), mark, known.unit
    if len(cells) > SAMPLE and not known.unit:
        with suppress(CellError, pa.ArrowInvalid):
            _, mark, unit = _read_texts(sample_of(cells), known, usual_mark)
            if mark and not unit:
                grouped = pc.match_substring_regex(cells, DIGITS[mark].replace("^", "^-?"))
                bare = pc.replace_substring(cells, "," if mark == "." else ".", "")
                return _read_plain(pc.if_else(grouped, bare, cells), mark), mark, unit
    return _read_texts(texts_of(cells).tidied(), known, usual_mark)


def _read_plain(cells: Any, mark: str) -> Numbers:
    if mark == ",":  # a point must then fail
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return _cast(cells)
    cells = pc.ascii_trim_whitespace(cells)
    return _cast(pc.if_else(pc.is_in(cells, pa.array(PLAINLY_MISSING)), None, cells))


def _read_texts(
    texts: Texts, known: NumberFormat, usual_mark: Callable[[], str | None]
) -> tuple[Numbers, str | None, str]:
    found = Quantities.of(texts, known.any_case)
    if (unit := known.unit) is None:  # beside 5k, a bare 500 would be on another scale
        found = found.in_units(unit := found.commonest_unit(texts))
    else:
        found = found.in_units(unit, "")
    point, comma = found.by_mark.values()
    counts, pointed, given = texts.counts(), matches(texts.distinct, r"\d\.\d"), known.decimal
    if counts[pointed].sum() > 20 * counts[np.isnan(point) & ~np.isnan(comma) & ~pointed].sum() > 0:
        given = given or "."  # a stray 1,5 must not turn every 1.234 into thousands
    values, mark = choose(
        texts, found.by_mark, given, WHICH_MARK, lambda: usual_mark() or _likely_mark(texts, found)
    )
    problem = "is not a number like the others in its column"
    if known.unit is not None and np.isnan(values).all():
        sort = f"in {quote(unit)}" if unit else "without a unit"
        problem = f"is not a number {sort}, like those that the model learned from"
    texts.require(values, problem)
    return values[texts.codes], mark or known.decimal, unit


def _likely_mark(texts: Texts, found: Quantities) -> str | None:
    """Of a column in which each mark has three digits after it. If all cells have a point, those
    are decimals. Commas are not if 2,100 is beside 567, which would else be written 567,000."""
    bare = matches(texts.distinct, r"^[^.,]*[1-9][^.,]*$")[found.readable()].any()
    if matches(texts.distinct, r"\d\.\d").any():
        return None if bare else "."
    return "." if bare and matches(texts.distinct, r",\d\d0\b").any() else None


def _cast(texts: Any) -> Numbers:
    return np.asarray(parsed(texts, pa.float64()).to_numpy(zero_copy_only=False))
