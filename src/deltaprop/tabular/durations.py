"""Lengths of time as people write them: 32:04:34, 49:59 and 1 day, 0:46:42. They are numbers."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.date_features import DAY
from deltaprop.tabular.hints import option
from deltaprop.tabular.table import seconds_of
from deltaprop.tabular.text import SAMPLE, CellError, Texts, matches, numbers_in

PARTS = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? ?\+?)?(?P<sign>-?)"
    r"(?:(?P<a>\d{1,4}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?|(?P<bare>[0-5]?\d))?"
    r"(?P<fraction>[.,]\d+)?$"
)
TWO_PARTS, THREE_PARTS = r"^-?\d+:\d\d([.,]\d+)?$", r"(?i)\d:\d\d:\d|day"
SPLIT_SECOND = r"^-?\d+:\d\d[.,]\d"
NO_TIME_OF_DAY = rf"(?i)day.*:|^-.*:|^24:[0:]*[1-9]|^(2[5-9]|[3-9]\d|\d{{3,}}):|{SPLIT_SECOND}"

PAIRS = "a:bb"  # a column with only cells of two parts counts in their last part, whatever that is
SECONDS = "h:mm:ss"  # a column with none of them
FACTORS = {  # by format: for a cell of three parts, of two, and of one such as 58.7
    "m:ss": (1, 1, 1),
    "h:mm": (1, 60, np.nan),
    PAIRS: (np.nan, 1, np.nan),
    SECONDS: (1, np.nan, np.nan),
}
COUNTED_IN = dict.fromkeys(FACTORS, "seconds") | {PAIRS: "60 * a + bb, for a:bb"}
WHICH_UNIT = f"could be in hours or in minutes. Say which: {option('durations')}"
NOT_A_PAIR = (
    "cannot be compared with the durations of two parts, such as 12:30, that the model learned "
    "from. Write it like those"
)


def fitting(texts: Texts, declared: bool) -> Numbers:
    """None do if all are times of day in one form, unless the user has `declared` durations."""
    fits = ~np.isnan(np.fmax.reduce(_by_parts(texts)))

    def has(pattern: str) -> bool:
        return bool(matches(texts.distinct, pattern)[fits].any())

    mixed = has(TWO_PARTS) and has(THREE_PARTS)
    return np.asarray(fits & (mixed or has(NO_TIME_OF_DAY) or (declared and has(":"))))


def are_in(cells: Any, unit: str | None) -> bool:
    """Whether to read a column of numbers so. A model of durations takes plain numbers too."""
    if unit is not None:
        return unit in FACTORS and bool(matches(cells, "(?i):|day").any())
    for sample in (cells[:SAMPLE], cells):  # the first may all be missing
        if numeric := matches(sample, r"\d").sum():
            sure = matches(sample, rf"{SPLIT_SECOND}|\d day.*\d:\d").any()
            return bool(sure or 2 * matches(sample, r"\d:\d").sum() > numeric)
    return False


def read_native(cells: Any, unit: str | None) -> tuple[Numbers, str]:
    """A frame's own durations. pandas saves whole days as 3 days, which is a number with a unit."""
    seconds = seconds_of(cells)
    if unit == "day":
        return seconds / DAY, unit
    if unit not in (None, "m:ss", "h:mm", SECONDS) and (present := ~np.isnan(seconds)).any():
        other = "is a duration, but the model learned from other numbers"
        raise CellError(int(present.argmax()), NOT_A_PAIR if unit == PAIRS else other)
    return seconds, SECONDS if unit is None else unit


def read(texts: Texts, unit: str | None, given: str | None) -> tuple[Numbers, str]:
    """Give each row's value, NaN where one is missing, and the format."""
    three, two, _ = by_parts = _by_parts(texts)
    if unit is None and matches(texts.distinct, SPLIT_SECOND).any():
        unit = "m:ss"
    if unit in (None, SECONDS) and given:
        unit = given
    if unit is None:
        unit = SECONDS if np.isnan(two).all() or (np.abs(three) > 0).any() else PAIRS
    values = np.fmax.reduce(by_parts * np.array(FACTORS[unit])[:, np.newaxis])
    values[np.fmax.reduce(by_parts) == 0] = 0  # in any unit
    texts.refuse(np.isnan(values) & ~np.isnan(two), WHICH_UNIT)
    texts.refuse(np.isnan(values) & ~np.isnan(three), NOT_A_PAIR)
    texts.require(values, "is not a duration like the others in its column")
    return values[texts.codes], unit


def _by_parts(texts: Texts) -> Numbers:
    """Each text's value in one of three rows, as in FACTORS, and NaN in the others."""
    parts = pc.extract_regex(texts.distinct, PARTS).flatten()
    has_days, negative, has_a, _, has_c, has_bare, _ = (matches(part, ".") for part in parts)
    days, a, b, c, bare, fraction = map(numbers_in, (parts[0], *parts[2:]))
    is_whole = (has_c | has_days) & ~has_bare
    clock = np.where(is_whole, 3600 * a + 60 * b + c, 60 * a + b + bare) + fraction
    values = DAY * days + np.where(negative, -clock, clock)
    return np.where([is_whole, has_a & ~is_whole, has_bare & ~has_days], values, np.nan)
