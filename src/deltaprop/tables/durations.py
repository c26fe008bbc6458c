"""Lengths of time as people write them: 32:04:34, 49:59 and 1 day, 0:46:42. They are numbers."""

import numpy as np
import pyarrow.compute as pc

from deltaprop.engine.layout import Numbers
from deltaprop.tables.sides import DAY
from deltaprop.tables.text import Texts, flags, for_each_row, matches, numbers_in

PARTS = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?"
    r"(?P<sign>-?)(?P<a>\d{1,4}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?(?P<fraction>[.,]\d+)?$"
)
NO_TIME_OF_DAY = r"day|^-|^(2[5-9]|[3-9]\d|\d{3,}):|^\d+:\d\d[.,]"
MINUTES = r"^-?((2[5-9]|[3-5]\d):\d\d|\d+:\d\d[.,]\d+)$"
UNITS = ("h:mm", "m:ss")  # what two parts mean


def readable(texts: Texts) -> Numbers:
    """None are, if all could be times of day."""
    fits = matches(texts.distinct, PARTS)
    return fits & (fits & matches(texts.distinct, NO_TIME_OF_DAY)).any()


def read_durations(texts: Texts, unit: str | None) -> tuple[Numbers, str]:
    """Give seconds, NaN where one is missing, and the unit."""
    if unit not in UNITS:
        unit = "m:ss" if matches(texts.distinct, MINUTES).any() else "h:mm"
    parts = pc.extract_regex(texts.distinct, PARTS)
    days, sign, a, b, c, fraction = parts.flatten()
    scale = np.where(flags(pc.equal(c, "")) & (unit == "m:ss"), 1, 60)
    clock = scale * (60 * numbers_in(a) + numbers_in(b)) + numbers_in(c) + numbers_in(fraction)
    seconds = DAY * numbers_in(days) + np.where(flags(pc.equal(sign, "-")), -clock, clock)
    assert unit is not None
    return for_each_row(texts, seconds, "is not a duration like the others in its column"), unit
