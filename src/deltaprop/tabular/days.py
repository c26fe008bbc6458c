"""Which day a text such as 31/01/24 or Jan 31, 2024 means, in each order that it could have."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.calendar import DAY, calendar
from deltaprop.tabular.text import flags, matches, numbers_in

ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}  # and what each has first
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
PATTERN = rf"\d{{8}}|(?:{_FIELD})(?:(?:st|nd|rd|th)?[-/.,' ]+(?:{_FIELD})){{1,2}}"
_FIELDS = r"^(?P<a>\d+|[a-z]{3})[a-z]*\W+(?P<b>\d+|[a-z]{3})[a-z]*\W*(?P<c>\d*)$"

YEAR = 365.25 * DAY
USUAL_FIRST_YEAR = 1930  # of the century that two digits are in, if a column does not show it
EARLIEST_MIDDLE = 1942  # so births in 30 to 60 are in the past, and debts due in 25 to 55 are not


class Field(NamedTuple):
    """One of a date's three parts, for each text. `value` is NaN if the part is unfit."""

    value: Numbers
    digits: Numbers  # 0 for a month's name

    @classmethod
    def of(cls, texts: Any) -> "Field":
        numeric = matches(texts, r"^\d")
        month = np.asarray(pc.index_in(texts, pa.array(MONTHS)).cast(pa.float64())) + 1
        value = np.where(numeric, numbers_in(pc.if_else(numeric, texts, "")), month)
        return cls(value, np.asarray(pc.utf8_length(texts)) * numeric)

    def having(self, *digits: int) -> "Field":
        return self.only(np.logical_or.reduce([self.digits == count for count in digits]))

    def only(self, marked: Numbers) -> "Field":
        return self._replace(value=np.where(marked, self.value, np.nan))


def readings(texts: Any, first_year: int | None) -> dict[str, Numbers]:
    """By order, each text's midnight or NaN. Short years are in the century from `first_year`."""
    spaced = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3")
    parts = [part.fill_null("") for part in pc.extract_regex(spaced, _FIELDS).flatten()]
    a, b, c = map(Field.of, parts)

    def read(year: Field, month: Field, day: Field) -> Numbers:
        return _midnights(year.having(2, 4), month.having(0, 1, 2), day.having(1, 2), first_year)

    # Pairs such as 10-12, 1.2024 and 4000-10 are no dates, but 2024-01 and Jan-24 are months.
    paired = flags(pc.equal(parts[2], "")) & ~matches(texts, r"^\d+[., ]+\d+$")
    first_day = Field(np.ones(len(texts)), np.ones(len(texts))).only(paired)
    short_month = matches(texts, r"^[a-z]+ ?[-']\d\d$")
    certain = np.fmax.reduce(
        [
            read(a.having(4), b, c),
            read(c, a.having(0), b),
            read(c.having(4), b.having(0), a),
            read(a.only(_is_modern(a)), b, first_day),
            read(b.only(_is_modern(b) | short_month), a, first_day),
        ]
    )
    return {
        "dmy": np.fmax(certain, read(c, b, a)),
        "mdy": np.fmax.reduce([certain, read(c, a, b), read(c, b.having(0), a)]),
        "ymd": np.fmax(certain, read(a, b.having(0, 2), c.having(2))),
    }


def first_year_for(seconds: Numbers) -> int:
    """Where the century begins that has these dates in its middle. 9999 and the like are codes."""
    usual = seconds[(seconds > -69 * YEAR) & (seconds < 130 * YEAR)]
    if not len(usual):
        return USUAL_FIRST_YEAR
    ends = np.array([usual.min(), usual.max()]).astype("M8[s]")
    years = ends.astype("M8[Y]").astype(int) + 1970
    return int(np.ceil(years.mean())) - 50


def year_may_be_first(by_order: dict[str, Numbers], texts: Any) -> bool:
    """Nearly any 24-01-31 is a date either way. The wrong way shows in the whole column, as it
    scatters the days of a month over thirty years, and crowds the years into a few days."""
    leading = by_order["ymd"]  # the dates, if their years are
    trailing = np.fmax(by_order["dmy"], by_order["mdy"])
    if np.array_equal(leading, trailing, equal_nan=True):
        return False
    leading = leading[~np.isnan(leading)]
    trailing = trailing[~np.isnan(trailing)]
    if len(leading) < len(trailing) or len(leading) > 2 * len(trailing):
        return len(leading) > len(trailing)
    if matches(texts, "[a-z]").any():  # 24-Mar-15 is all but unknown
        return False
    if _are_monthly(leading) or _are_crowded(trailing):
        return not _are_monthly(by_order["dmy"]) or _are_monthly(leading)
    if matches(texts, r"^\d\d-\d\d-\d\d").any():  # which is as common one way as the other
        return not np.ptp(trailing) < 0.8 * np.ptp(leading)
    return bool(len(leading) >= 10 and np.ptp(leading) < 0.8 * np.ptp(trailing))


def _are_monthly(seconds: Numbers) -> bool:
    """Whether all are the first days of months, or all the last."""
    return any(not calendar(days)["day of the month"].any() for days in (seconds, seconds + DAY))


def _are_crowded(seconds: Numbers) -> bool:
    """Whether they span many months, yet fall on only a few neighbouring days of them."""
    spread = np.ptp(calendar(seconds)["day of the month"])
    return bool(len(seconds) >= 10 and np.ptp(seconds) > 180 * DAY and 0 < spread < 15)


def _is_modern(year: Field) -> Numbers:
    return (year.value >= 1800) & (year.value < 2200)


def _midnights(year: Field, month: Field, day: Field, first_year: int | None) -> Numbers:
    valid = (year.value >= 0) & (month.value >= 1) & (month.value <= 12) & (day.value >= 1)
    valid &= day.value <= 31
    midnights = np.full(len(valid), np.nan)
    if not valid.any():
        return midnights
    years, months, days = (field.value[valid].astype(int) for field in (year, month, day))
    if (short := year.digits[valid] == 2).any():
        start = _first_year_of(years[short]) if first_year is None else first_year
        years[short] = start + (years[short] - start) % 100
    months = (12 * (years - 1970) + months - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (days - 1)
    midnights[valid] = np.where(dates.astype("M8[M]") == months, DAY * dates.astype(int), np.nan)
    return midnights


def _first_year_of(short_years: Numbers) -> int:
    """They are taken to lie together, so the century begins after the longest gap among them."""
    years = np.unique(short_years)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() <= 3:
        return USUAL_FIRST_YEAR
    first, length = years[gaps.argmax()] + gaps.max(), 100 - gaps.max()
    middle = EARLIEST_MIDDLE + (first + length // 2 - EARLIEST_MIDDLE) % 100
    return int(middle - length // 2)
