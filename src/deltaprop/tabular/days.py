"""The day that a text such as 31/01/24 or Jan 31, 2024 means."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.text import matches, numbers_in, respelled

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
PATTERN = rf"\d{{8}}|(?:{_FIELD})(?:(?:st|nd|rd|th)?[-/.,' ]+(?:{_FIELD})){{1,2}}"

# Each date is brought to three fields with spaces between, and must then fit one of the formats.
_YEAR = r"((?:1[89]|2[01])\d\d)"  # so 4000-10 is no month
THREE_FIELDS = {
    r"^(\d{4})(\d\d)(\d\d)$": r"\1 \2 \3",
    rf"^{_YEAR}(?:[-/]|\W+([a-z]+)$)(\d*)$": r"\1 \2\3 1",
    rf"^(?:(\d\d?)[-/]|([a-z]+)\W+){_YEAR}$": r"\3 \1\2 1",
    r"^([a-z]+) ?[-'](\d\d)$": r"\1 1 \2",
    r"(\d)(?:st|nd|rd|th)|([a-z]{3})[a-z]+": r"\1\2",
    r"\W+": " ",
}
IN_ANY_ORDER = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %y")
BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d %b %y"),
    "ymd": ("%y %m %d", "%y %b %d"),
}
FIELDS = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"\d\d?", "%b": "[a-z]{3}"}

EARLIEST_MIDDLE = 1942  # so births in 30 to 60 are in the past, and debts due in 25 to 55 are not
YEARS_BEFORE, YEARS_AFTER = 30, 15  # the training rows', in which a short year is beyond doubt


def by_order(texts: Any, order: str | None) -> dict[str, Numbers]:
    """Each text's day or NaT, in each order that the column could have."""
    fields = respelled(texts, THREE_FIELDS)
    year_first = order == "ymd" if order else _year_may_be_first(fields)
    certain = _parse(fields, IN_ANY_ORDER)
    orders = [each for each in BY_ORDER if year_first or each != "ymd"]
    return {each: np.fmax(certain, _parse(fields, BY_ORDER[each])) for each in orders}


def _parse(fields: Any, formats: tuple[str, ...]) -> Numbers:
    days = np.full(len(fields), "NaT", "M8[D]")
    for form in formats:
        shape = re.sub("%.", lambda field: FIELDS[field[0]], form)
        if (fits := matches(fields, f"^{shape}$")).any():
            texts = np.asarray(fields.filter(pa.array(fits)))
            days[fits] = pd.to_datetime(texts, format=form, errors="coerce").to_numpy()
    return days


def _year_may_be_first(fields: Any) -> bool:
    """Nearly any 24/01/31 is a date either way. Days show themselves by reaching a month's end."""
    parts = pc.extract_regex(fields, r"^(?P<first>\d\d) \d\d (?P<last>\d\d)$").drop_null()
    first, last = map(numbers_in, parts.flatten())
    may_be_day = first <= 31
    are_days = first[may_be_day].max(initial=0) >= 30 > last[may_be_day].max(initial=0)
    return len(parts) > 0 and not are_days


def years_of(days: Numbers) -> Numbers:
    return np.asarray(days.astype("M8[Y]").astype(int) + 1970)


def placed(days: Numbers, first: int, last: int) -> Numbers:
    """Days moved by whole centuries to between two years; NaT unless just one century fits."""
    years = first + (years_of(days) - first) % 100
    months = days.astype("M8[M]")
    moved = months + 12 * (years - years_of(days)) + (days - months)
    return np.where((years <= last) & (years + 100 > last), moved, np.datetime64("NaT", "D"))


def likely_years(days: Numbers) -> tuple[int, int] | None:
    """Years of two digits lie together, so they begin after their one long gap, if there is one."""
    years = np.unique(years_of(days) % 100)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() <= 2 * np.sort(gaps)[:-1].max(initial=0) + 1:
        return None
    first, length = years[gaps.argmax()] + gaps.max(), 100 - gaps.max()
    middle = EARLIEST_MIDDLE + (first + length // 2 - EARLIEST_MIDDLE) % 100
    return int(middle - length // 2), int(middle - length // 2 + length)


def nearby_years(seconds: Numbers) -> tuple[int, int] | None:
    """Those that two digits may stand for in later rows. 1900 and 9999 are codes, not years."""
    usual = seconds[(seconds > -2.17e9) & (seconds < 4.1e9)]
    if not len(usual):
        return None
    first, last = years_of(np.array([usual.min(), usual.max()]).astype("M8[s]")).tolist()
    room = min(max(99 - (last - first), 0) / (YEARS_BEFORE + YEARS_AFTER), 1)
    return first - int(room * YEARS_BEFORE), last + int(room * YEARS_AFTER)
