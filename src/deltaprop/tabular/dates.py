"""Dates and times as people write them, as seconds since 1970: in UTC, if they have a zone."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular import days
from deltaprop.tabular.categories import FEW_CATEGORIES
from deltaprop.tabular.date_features import DAY
from deltaprop.tabular.hints import Hints, option
from deltaprop.tabular.table import Cells, as_text
from deltaprop.tabular.text import (
    CellError,
    Texts,
    choose,
    flags,
    matches,
    numbers_in,
    parsed,
    respelled,
    texts_of,
)

ZONES = {  # hours east of UTC. A name with several meanings, such as CST or IST, must be given
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "akst": -9, "akdt": -8},
    **{"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5, "est": -5, "edt": -4},
}
PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{days.PATTERN}|)[t, ]*"
    r"(?:(?P<hour>2[0-4]|[01]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?"
    r"(?P<half>[ap]m|) ?(?P<zone>z|utc|msk|[a-z]{2,3}t|)"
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
NO_TIME_OF_DAY = r"^\d+:\d\d ?-|^24:[0:]*[1-9]"  # 08:00-12:00, and 24:30
VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d$"  # 1.2.10 may be one, or a day in February
SERIAL, SERIAL_OF_1970 = r"^[2-5]\d{4}(\.\d+)?$", 25_569  # how spreadsheets count 1954 to 2064

FIRST_FIELDS = {"dmy": "day", "mdy": "month", "ymd": "year"}
WHICH_ORDER = (
    f"could have its day, month and year in more than one order: give {option('date_order')}"
)
WHICH_CENTURY = f"could be in more than one century: give {option('first_year', 1930)}"
WHICH_ZONE = (
    "has a zone that is unknown, or has several meanings. Give its hours east of UTC: "
    f"{option('zones', {'IST': 5.5})}, as in --zones IST=5.5"
)
OTHER_ZONE = {  # by whether the model's are zoned
    True: "has no time zone, but the model learned from times with one. Add it, as in 12:00+01:00",
    False: "has a time zone, but the model learned from times without. Give it on their clock",
}
OTHER_SORT = {  # by whether the model's are dated
    True: "is only a time of day, but the model learned from dates",
    False: "is not a time of day, which the model learned from. If the column holds durations, "
    f"train with {option('durations')}",
}


class DateFormat(NamedTuple):
    """Each field is None until it is known, and if the column leaves it open."""

    order: str | None = None
    years: tuple[int, int] | None = None  # the first and last that two digits may stand for
    zones: dict[str, float | None] | None = None  # beyond ZONES. A time in None stands as it is
    dated: bool | None = None  # or else all are times of day
    zoned: bool | None = None  # None for UTC, which goes with either

    def given(self, hints: Hints) -> "DateFormat":
        first = hints.first_year
        zones = {name.lower(): float(hours) for name, hours in (hints.zones or {}).items()}
        return self._replace(
            order=hints.date_order or self.order,
            years=(int(first), int(first) + 99) if first else self.years,
            zones=(self.zones or {}) | zones or None,
        )

    def facts(self) -> list[str]:
        order = [f"{FIRST_FIELDS[self.order]} first"] if self.order else []
        return order + ["a time of day"] * (self.dated is False) + ["zoned"] * bool(self.zoned)


class _Stamps(NamedTuple):
    """Each text's parts."""

    days: dict[str, Numbers]  # since 1970, by order; NaN if the text is no date in that order
    short_year: Numbers
    dated: Numbers
    clock: Numbers  # in seconds
    zone: Texts
    offset: Numbers  # in hours; NaN unless it is in digits

    @classmethod
    def of(cls, texts: Texts, order: str | None) -> "_Stamps":
        plain = respelled(pc.utf8_lower(texts.distinct), RESPELLINGS)
        parts = pc.extract_regex(plain, PARTS).flatten()
        date, hour, minute, second, half, zone, zone_hour, zone_minute = parts
        dates, hours = texts_of(date), numbers_in(hour)
        hours = np.where(_is(half, ""), hours, hours % 12 + 12 * _is(half, "pm"))
        clock = np.nan_to_num(3600 * hours + 60 * numbers_in(minute) + numbers_in(second))
        offset = np.where(_is(zone_hour, ""), np.nan, numbers_in(zone_hour))
        offset += np.copysign(numbers_in(zone_minute) / 60, offset)

        if (only_time := _is(date, "") & ~_is(hour, "")).any():
            only_time &= ~matches(plain, NO_TIME_OF_DAY)
        serial = numbers_in(pc.if_else(matches(plain, SERIAL), plain, None)) - SERIAL_OF_1970
        without_date = np.where(only_time, 0, serial)
        found = {
            each: np.fmax(_counted(read)[dates.codes], without_date)
            for each, read in days.by_order(dates.distinct, order).items()
        }
        short = matches(dates.distinct, r"\d") & ~matches(dates.distinct, r"\d{4}")
        return cls(found, short[dates.codes], ~only_time, clock, texts_of(zone), offset)


def is_native(cells: Cells) -> bool:
    if isinstance(cells, np.ndarray):
        return False
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def fitting(texts: Texts) -> Numbers:
    """Texts that look like versions count only among very many, of which nearly all are dates."""
    fits: Numbers = ~np.isnan(np.fmax.reduce(list(_Stamps.of(texts, None).days.values())))
    sure = fits.sum() > max(FEW_CATEGORIES, 0.95 * texts.present().sum())
    return fits if sure else fits & ~matches(texts.distinct, VERSION)


def read(cells: Cells, known: DateFormat) -> tuple[Numbers, DateFormat]:
    """Give seconds, NaN where a date is missing, and the format with what it left open found."""
    if not is_native(cells):
        with suppress(pa.ArrowInvalid):  # ISO 8601 needs no more than Arrow's own parser
            cells = parsed(as_text(cells), pa.timestamp("us"))
    if is_native(cells):
        times = cells.to_numpy(zero_copy_only=False).astype("M8[us]")
        values = (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        order, dated, offsets = known.order, np.True_, _offset_of(cells.type)
    else:
        values, order, dated, offsets = _read_texts(texts_of(cells).tidied(), known)
    present = ~np.isnan(values)
    bare, shifted = present & np.isnan(offsets), present & (np.abs(offsets) > 0)
    return values, known._replace(
        order=order or known.order,
        years=known.years or days.nearby_years(values),
        dated=_all_alike(known.dated, present & dated, present & ~dated, OTHER_SORT),
        zoned=_all_alike(known.zoned, shifted, bare, OTHER_ZONE),
    )


def _read_texts(texts: Texts, known: DateFormat) -> tuple[Numbers, str | None, Any, Any]:
    stamps = _Stamps.of(texts, known.order)
    found, order = choose(texts, stamps.days, known.order, WHICH_ORDER)
    problem = "is not a date like the others in its column"
    if order:
        problem = f"is not a date with the {FIRST_FIELDS[order]} first, like the others"
    texts.require(found, OTHER_SORT[False] if known.dated is False else problem)

    if (short := stamps.short_year).any():
        pivoted = found[short].astype("M8[D]")
        years = known.years or days.likely_years(pivoted)
        found[short] = _counted(days.placed(pivoted, *years)) if years else np.nan
        texts.require(found, WHICH_CENTURY)

    zones, names = {"": None, **ZONES, **(known.zones or {})}, stamps.zone.distinct.to_pylist()
    named = np.array([zones.get(name, np.inf) for name in names], float)[stamps.zone.codes]
    offsets = np.where(np.isnan(stamps.offset), named, stamps.offset)
    texts.refuse(np.isinf(offsets), WHICH_ZONE)
    values = np.round(found * DAY) + stamps.clock - 3600 * np.nan_to_num(offsets)
    return values[texts.codes], order, stamps.dated[texts.codes], offsets[texts.codes]


def _is(texts: Any, text: str) -> Numbers:
    return flags(pc.equal(texts, text))


def _counted(dates: Numbers) -> Numbers:
    return np.asarray((dates - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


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
