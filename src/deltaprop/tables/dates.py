"""Dates and times as people write them, as seconds since 1970: in UTC, if they have a zone."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.engine.layout import Numbers
from deltaprop.rules.rule import Real
from deltaprop.tables.table import Cells
from deltaprop.tables.text import Texts, as_text, choose, for_each_row, matches, sample_of, texts_of

DAY = 86_400
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>\d{{8}}|(?:{_FIELD})"
    rf"(?:(?:st|nd|rd|th)?[-/., ]+(?:{_FIELD})){{1,2}}|)[t, ]*"
    r"(?:(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?"
    r"(?P<half>[ap]m|) ?(?:z|utc|gmt|[a-z]{1,2}[sde]t)?"
    r"(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
# Pairs such as 10-12 and 1.5, and versions such as 1.2.10, fit those parts but are no dates.
NO_DATES = r"^(\d{1,3}[-/]\d{1,3}|\d+[., ]+\d+|\d\.\d+\.\d{1,3}|\d+\.\d\.\d{1,3})$"
RESPELLINGS = {
    r"^(\d\d?)([a-z]{3})(\d+):?": r"\1 \2 \3 ",  # 01JAN2020
    r"^(\d+)年(\d+)月(\d+)日": r"\1 \2 \3",
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^([a-z]{3} [a-z]{3} \d\d?) (\d+:.*) (\d{4})$": r"\1 \3 \2",  # Wed Jan 31 13:05:00 2024
    r"^(q[1-4])[-/ ]?(\d{4})$": r"\2\1",
    **{rf"^(\d{{4}})[-/ ]?q{n + 1}$": rf"\1 {MONTHS[3 * n]}" for n in range(4)},
}
SERIAL, SERIAL_OF_1970 = r"^[2-5]\d{4}(\.\d+)?$", 25_569  # how spreadsheets count 1954 to 2064
CERTAIN = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
MONTHS_ONLY = ("%Y %m", "%m %Y", "%b %Y", "%Y %b")
BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}
DOUBT = (
    "could have its day, month and year in more than one order. Give it: date_order='dmy', 'mdy' "
    "or 'ymd' in Python, --date-order on the command line"
)
NO_ZONE = "has no time zone, but the model learned from times with one. Add it, as in 12:00+01:00"
EXTRA_ZONE = "has a time zone, but the model learned from times without. Give it on their clock"
OFFSET = r":\d\d\S* ?([ap]m ?)?(utc|gmt)?[-+]\d\d(:?\d\d)?$"
UTC = r"(\d ?z|utc|gmt|[-+]00:?00|\+00)$"


def is_native(cells: Cells) -> bool:
    if isinstance(cells, np.ndarray):
        return False
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def readings(texts: Texts) -> dict[str, Numbers]:
    """Each text's value in each order, or NaN."""
    spaced = texts.distinct
    for pattern, replacement in RESPELLINGS.items():
        spaced = pc.replace_substring_regex(spaced, pattern, replacement)
    parts = pc.extract_regex(spaced, PARTS)
    date, hour, minute, second, half, zone, zone_minute = parts.flatten()
    hours, halves = _number(hour), np.asarray(half)
    hours = np.where(halves == "", hours, hours % 12 + 12 * (halves == "pm"))
    offset = 60 * _number(zone) + np.copysign(_number(zone_minute), _number(zone))
    clock = 60 * (60 * hours + _number(minute) - offset) + _number(second)

    days = texts_of(pc.if_else(pc.match_substring_regex(date, NO_DATES), None, date))
    fields = pc.replace_substring_regex(days.distinct, r"(\d)(?:st|nd|rd|th)", r"\1")
    fields = pc.replace_substring_regex(fields, "([a-z]{3})[a-z]*", r"\1")
    plain = pc.replace_substring_regex(fields, "[-/., ]+", " ").to_pylist()
    certain = _days(plain, CERTAIN + MONTHS_ONLY)
    serials = np.asarray(pc.if_else(matches(spaced, SERIAL), spaced, None).cast(pa.float64()))
    counted = np.round((serials - SERIAL_OF_1970) * DAY)
    only_time = (np.asarray(date) == "") & (np.asarray(hour) != "")
    lasting = only_time & (np.asarray(second) != "")  # a duration, such as 32:04:34
    clock[(hours > 24) & ~lasting] = np.nan
    found = {}
    for order, formats in BY_ORDER.items():
        midnights = np.where(only_time, 0, np.fmax(certain, _days(plain, formats))[days.codes])
        found[order] = np.fmax(midnights + clock, counted)
    return found


def are_serials(name: str, cells: Cells) -> bool:
    """Whether these numbers are dates that have lost their format in a spreadsheet."""
    if not re.search(r"(^|[^a-z])date($|[^a-z])", name.lower()):
        return False
    texts = texts_of(cells).tidied()
    return bool(matches(texts.distinct, SERIAL)[texts.present()].all())


def read_dates(cells: Cells, order: str | None) -> tuple[Numbers, str | None]:
    """Give seconds, NaN where a date is missing, and the order of their parts if that matters."""
    if is_native(cells):
        return _seconds(cells.to_numpy(zero_copy_only=False)), order
    with suppress(pa.ArrowInvalid):  # ISO 8601 needs no more than Arrow's own parser
        return read_dates(as_text(cells).cast(pa.timestamp("us")), order)
    texts = texts_of(cells).tidied()
    by_order = readings(texts)
    if not (order == "ymd" or (order is None and _year_may_be_first(by_order, texts))):
        del by_order["ymd"]
    values, found = choose(texts, by_order, order, None, DOUBT)
    problem = "is not a date like the others in its column"
    if found:
        problem = f"is not a date with the {FIRST[found]} first, like the others"
    return for_each_row(texts, values, problem), found or order


def _year_may_be_first(by_order: dict[str, Numbers], texts: Texts) -> bool:
    """Nearly any 24-01-31 is a date either way, and 2031 is the usual meaning only by custom. A
    wrong reading shows in the whole column: it scatters the days of a month over thirty years."""
    first = by_order["ymd"]
    last = np.fmax(by_order["dmy"], by_order["mdy"])
    counts = texts.counts()
    read_first, read_last = (counts[~np.isnan(values)].sum() for values in (first, last))
    if read_first < read_last or np.array_equal(first, last, equal_nan=True):
        return False
    if read_first > 2 * read_last:
        return True
    first = first[~np.isnan(first)]
    last = last[~np.isnan(last)]
    closer = 2 * np.ptp(first) < np.ptp(last) and first.max() <= last.max()
    monthly = any(not calendar(days)["day of the month"].any() for days in (first, first + DAY))
    return bool(closer or monthly)


def are_zoned(cells: Cells) -> bool | None:
    """True for times with an offset from UTC, and False for those with no zone. None for UTC
    itself, a mixture or no times at all, which go with either."""
    if is_native(cells):
        zone = getattr(cells.type, "tz", None)
        return None if zone in ("UTC", "+00:00") or cells.null_count == len(cells) else bool(zone)
    texts = sample_of(cells)
    in_utc, offset = (matches(texts.distinct, p)[texts.present()] for p in (UTC, OFFSET))
    has_offsets = (offset & ~in_utc).any()
    has_bare = (~offset & ~in_utc).any()
    return None if has_offsets == has_bare else bool(has_offsets)


def calendar(seconds: Real) -> dict[str, Real]:
    """The sides of a date that a target may depend on, in arithmetic that exports can follow.

    Years begin in March here, so that the leap day comes last, and repeat every 400.
    """

    def whole(number: Real, divisor: int) -> Real:
        return np.floor((number + 0.5) / divisor)

    days = np.floor(seconds / DAY)
    of_era = days + 719_468 - 146_097 * whole(days + 719_468, 146_097)
    year = whole(of_era - whole(of_era, 1460) + whole(of_era, 36_524) - whole(of_era, 146_096), 365)
    of_year = of_era - (365 * year + whole(year, 4) - whole(year, 100))
    month = whole(5 * of_year + 2, 153)
    return {
        "time": seconds,
        "day of the year": of_year,
        "day of the month": of_year - whole(153 * month + 2, 5),
        "day of the week": days + 3 - 7 * whole(days + 3, 7),
        "time of day": seconds - days * DAY,
    }


def side_of(seconds: Real, side: str) -> Real:
    return calendar(seconds)[side]


def _number(field: Any) -> Numbers:
    plain = pc.if_else(pc.equal(field, ""), "0", pc.replace_substring(field, ",", "."))
    return np.asarray(plain.cast(pa.float64()))


def _days(texts: list[str], formats: tuple[str, ...]) -> Numbers:
    attempts = [pd.to_datetime(texts, format=form, errors="coerce").to_numpy() for form in formats]
    seconds: Numbers = np.fmax.reduce([_seconds(dates) for dates in attempts])
    return seconds


def _seconds(dates: Numbers) -> Numbers:
    return np.asarray((dates.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
