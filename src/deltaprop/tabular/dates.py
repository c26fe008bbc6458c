"""Dates and times as people write them, as seconds since 1970: in UTC, if they have a zone."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import days
from deltaprop.tabular.calendar import DAY
from deltaprop.tabular.categories import FEW_CATEGORIES
from deltaprop.tabular.table import Cells
from deltaprop.tabular.text import (
    CellError,
    Texts,
    as_text,
    choose,
    flags,
    for_each_row,
    matches,
    numbers_in,
    parsed,
    texts_of,
)

ZONES = {  # hours east of UTC. Any other name is passed over
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "akst": -9, "akdt": -8},
    **{"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4},
}
PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{days.PATTERN}|)[t, ]*"
    r"(?:(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?"
    rf"(?P<half>[ap]m|) ?(?P<zone>{'|'.join(ZONES)}|[a-z]{{1,2}}[sde]t|)"
    r"(?:(?P<zone_hour>[-+]\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
RESPELLINGS = {
    r"^(\d\d?)/?([a-z]{3})/?(\d+):?": r"\1 \2 \3 ",  # 01JAN2020, and 31/Jan/2024:13:05:00
    r"^(\d+)年(\d+)月(\d+)日": r"\1 \2 \3",
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^([a-z]{3} [a-z]{3} \d\d?) (\d+:.*) (\d{4})$": r"\1 \3 \2",  # Wed Jan 31 13:05:00 2024
    r"([ap])\. ?m\.": r"\1m",
    r"^(\d{4})m(\d\d?)$": r"\1-\2",
    r"^(\d{4})[-/ ]?(q[1-4])$": r"\2 \1",
    **{rf"^q{n + 1}[-/' ]*(\d\d|\d{{4}})$": rf"{days.MONTHS[3 * n]}-\1" for n in range(4)},
}
VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d$"  # 1.2.10 may be one, or a day in February
SERIAL, SERIAL_OF_1970 = r"^[2-5]\d{4}(\.\d+)?$", 25_569  # how spreadsheets count 1954 to 2064
DOUBT = (
    "could have its day, month and year in more than one order. Give it: date_order='dmy', 'mdy' "
    "or 'ymd' in Python, --date-order on the command line"
)
OTHER_ZONE = {  # by whether the model's are zoned
    True: "has no time zone, but the model learned from times with one. Add it, as in 12:00+01:00",
    False: "has a time zone, but the model learned from times without. Give it on their clock",
}
OTHER_SORT = {
    True: "is only a time of day, but the model learned from dates",
    False: "is not a time of day, which the model learned from",
}


class Spelling(NamedTuple):
    """Each is None until it is known, and if the column leaves it open."""

    date_order: str | None = None
    first_year: int | None = None  # of the century that a year of two digits is in
    dated: bool | None = None  # or else all are times of day
    zoned: bool | None = None  # None for UTC, which goes with either


class Readings(NamedTuple):
    by_order: dict[str, Numbers]
    dated: Numbers
    offsets: Numbers  # from UTC; NaN without a zone


def is_native(cells: Cells) -> bool:
    if isinstance(cells, np.ndarray):
        return False
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def readable(texts: Texts) -> Numbers:
    """Texts that look like versions count only among very many, of which nearly all are dates."""
    fits: Numbers = ~np.isnan(np.fmax.reduce(list(_readings(texts, None).by_order.values())))
    sure = fits.sum() > max(FEW_CATEGORIES, 0.95 * texts.present().sum())
    return fits if sure else fits & ~matches(texts.distinct, VERSION)


def are_serials(name: str, cells: Cells) -> bool:
    """Whether these numbers are dates that have lost their format in a spreadsheet."""
    words = " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+", name)).lower()
    if not re.search(r"(?<!\bto )\bdate\b", words):
        return False
    texts = texts_of(cells).tidied()
    return bool(matches(texts.distinct, SERIAL)[texts.present()].all())


def read_dates(cells: Cells, known: Spelling) -> tuple[Numbers, Spelling]:
    """Give seconds, NaN where a date is missing, and how they were spelled."""
    if not is_native(cells):
        with suppress(pa.ArrowInvalid):  # ISO 8601 needs no more than Arrow's own parser
            cells = parsed(as_text(cells), pa.timestamp("us"))
    if is_native(cells):
        times = cells.to_numpy(zero_copy_only=False).astype("M8[us]")
        values = (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        order, dated, offsets = known.date_order, np.True_, _offset_of(cells.type)
    else:
        values, order, dated, offsets = _read_texts(texts_of(cells).tidied(), known)
    present = ~np.isnan(values)
    bare, shifted = present & np.isnan(offsets), present & (np.abs(offsets) > 0)
    return values, Spelling(
        order,
        known.first_year or days.first_year_for(values),
        _all_alike(known.dated, present & dated, present & ~dated, OTHER_SORT),
        _all_alike(known.zoned, shifted, bare, OTHER_ZONE),
    )


def _all_alike(
    known: bool | None, yes: Numbers, no: Numbers, problems: dict[bool, str]
) -> bool | None:
    """Which of two sorts the rows are, if not both. A row of another than the known is refused."""
    if known is None:
        return None if yes.any() == no.any() else bool(yes.any())
    if (strays := no if known else yes).any():
        raise CellError(int(strays.argmax()), problems[known])
    return known


def _offset_of(kind: Any) -> float:
    """All that matters of a native column's is whether it is absent, zero or neither."""
    zone = getattr(kind, "tz", None)
    return np.nan if zone is None else float(not re.search(r"UTC$|GMT$|^\+00:00", zone))


def _read_texts(texts: Texts, known: Spelling) -> tuple[Numbers, str | None, Any, Any]:
    by_order, dated, offsets = _readings(texts, known.first_year)
    given = known.date_order
    if not (given == "ymd" if given else days.year_may_be_first(by_order, texts.distinct)):
        del by_order["ymd"]
    values, order = choose(texts, by_order, given, DOUBT)
    problem = "is not a date like the others in its column"
    if order:
        problem = f"is not a date with the {days.ORDERS[order]} first, like the others"
    by_row = for_each_row(texts, values, problem)
    return by_row, order or given, dated[texts.codes], offsets[texts.codes]


def _readings(texts: Texts, first_year: int | None) -> Readings:
    spaced = texts.distinct
    if matches(spaced, "|".join(RESPELLINGS)).any():
        for pattern, replacement in RESPELLINGS.items():
            spaced = pc.replace_substring_regex(spaced, pattern, replacement)
    date, hour, minute, second, half, *zone = pc.extract_regex(spaced, PARTS).flatten()
    only_time = flags(pc.equal(date, "")) & flags(pc.not_equal(hour, ""))
    hours, halves = numbers_in(hour), np.asarray(half)
    offsets = _offsets(*zone)
    is_range = flags(pc.equal(second, "")) & flags(pc.starts_with(zone[1], "-"))  # 08:00-12:00
    is_sound = np.where(only_time, ~is_range, hours <= 24)
    hours = np.where(is_sound, hours, np.nan)
    hours = np.where(halves == "", hours, hours % 12 + 12 * (halves == "pm"))
    clock = 3600 * hours + 60 * numbers_in(minute) + numbers_in(second) - np.nan_to_num(offsets)
    serials = numbers_in(pc.if_else(matches(spaced, SERIAL), spaced, None))
    counted = np.round((serials - SERIAL_OF_1970) * DAY)
    dates = texts_of(date)
    by_order = {
        order: np.fmax(np.where(only_time, 0, midnights[dates.codes]) + clock, counted)
        for order, midnights in days.readings(dates.distinct, first_year).items()
    }
    return Readings(by_order, ~only_time, offsets)


def _offsets(name: Any, hour: Any, minute: Any) -> Numbers:
    named = np.array([*ZONES.values(), np.nan])[pc.index_in(name, pa.array(ZONES)).fill_null(-1)]
    hours = numbers_in(hour)
    numbered = hours + np.copysign(numbers_in(minute) / 60, hours)
    return 3600 * np.where(flags(pc.not_equal(hour, "")), numbered, named)
