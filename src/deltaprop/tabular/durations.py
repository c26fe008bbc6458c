"""Lengths of time as people write them: 32:04:34, 49:59 and 1 day, 0:46:42. They are numbers."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.calendar import DAY
from deltaprop.tabular.table import seconds_of
from deltaprop.tabular.text import CellError, Texts, flags, for_each_row, matches, numbers_in

PARTS = (
    r"^(?:(?P<days>-?\d+) days?,? ?\+?)?(?P<sign>-?)"
    r"(?:(?P<a>\d{1,4}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?|(?P<bare>[0-5]?\d))?"
    r"(?P<fraction>[.,]\d+)?$"
)
NO_TIME_OF_DAY = r"day.*:|^-.*:|^(2[5-9]|[3-9]\d|\d{3,}):"
SPLIT_SECOND = r"^-?\d+:\d\d[.,]\d"
HOUR = 3600

# A column's unit says what its cells of two parts mean.
MINUTES, HOURS = "m:ss", "h:mm"
PAIRS = "a:bb"  # it has no other cells to tell by, so it counts in their last part
SECONDS = "h:mm:ss"  # it has none of them
UNITS = (MINUTES, HOURS, PAIRS, SECONDS)
COUNTED_IN = dict.fromkeys(UNITS, "seconds") | {PAIRS: "60 * a + bb, for a:bb"}
PROBLEMS = {
    PAIRS: "cannot be compared with the durations of two parts, such as 12:30, that the model "
    "learned from. Write it like those",
    SECONDS: "could be in hours or in minutes. Write it in three parts, such as 0:12:30",
}
OTHER_UNIT = "is a duration, but the model learned from other numbers"


class Readings(NamedTuple):
    """Each text is of one of three sorts, and NaN in the others."""

    whole: Numbers  # in seconds
    pairs: Numbers  # in their last part
    bare: Numbers  # such as 58.7

    def unit(self, texts: Texts) -> str:
        """The longest pairs are taken to be about as long as the other durations."""
        if matches(texts.distinct, SPLIT_SECOND).any():
            return MINUTES
        if np.isnan(self.pairs).all():
            return SECONDS
        whole = self.whole[np.abs(self.whole) > 0]
        if not len(whole):
            return PAIRS
        near = np.nanmax(self.pairs) * 60**0.5 > np.median(whole)
        return MINUTES if near and whole.min() >= HOUR else HOURS

    def values(self, unit: str) -> Numbers:
        """NaN for a text that has no place among these. Zero is zero in any unit."""
        factors = {
            MINUTES: (1, 1, 1),
            HOURS: (1, 60, np.nan),
            PAIRS: (np.nan, 1, np.nan),
            SECONDS: (1, np.nan, np.nan),
        }
        scaled = [sort * factor for sort, factor in zip(self, factors[unit], strict=True)]
        return np.where(np.fmax.reduce(self) == 0, 0.0, np.fmax.reduce(scaled))


def is_native(cells: Any) -> bool:
    return not isinstance(cells, np.ndarray) and bool(pa.types.is_duration(cells.type))


def readable(texts: Texts) -> Numbers:
    """None are, if all could be times of day."""
    found = _readings(texts)
    unit = found.unit(texts)
    fits: Numbers = ~np.isnan(found.values(unit))
    return fits & (unit == MINUTES or (fits & matches(texts.distinct, NO_TIME_OF_DAY)).any())


def read_native(cells: Any, unit: str | None) -> tuple[Numbers, str]:
    """A frame's own durations. pandas saves whole days as 3 days, which is a number with a unit."""
    seconds = seconds_of(cells)
    if unit == "day":
        return seconds / DAY, unit
    if unit not in (None, MINUTES, HOURS, SECONDS) and (present := ~np.isnan(seconds)).any():
        raise CellError(int(present.argmax()), PROBLEMS.get(str(unit), OTHER_UNIT))
    return seconds, SECONDS if unit is None else unit


def read_texts(texts: Texts, unit: str | None) -> tuple[Numbers, str]:
    """Give each row's value, NaN where one is missing, and the unit."""
    found = _readings(texts)
    unit = unit or found.unit(texts)
    values = found.values(unit)
    if (unfit := np.isnan(values) & ~np.isnan(np.fmax(found.whole, found.pairs))).any():
        raise CellError(texts.first_row(unfit), PROBLEMS[unit])
    return for_each_row(texts, values, "is not a duration like the others in its column"), unit


def _readings(texts: Texts) -> Readings:
    parts = pc.extract_regex(texts.distinct, PARTS).flatten()
    has_days, negative, has_a, _, has_c, has_bare, _ = (flags(pc.not_equal(p, "")) for p in parts)
    days, a, b, c, bare, fraction = map(numbers_in, (parts[0], *parts[2:]))
    is_whole = (has_c | has_days) & ~has_bare
    clock = np.where(is_whole, HOUR * a + 60 * b + c, 60 * a + b + bare) + fraction
    values = DAY * days + np.where(negative, -clock, clock)
    sorts = is_whole, has_a & ~is_whole, has_bare & ~has_days
    return Readings(*(np.where(sort, values, np.nan) for sort in sorts))
