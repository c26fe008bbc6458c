"""Telling a column of whole numbers that only names or counts the rows from one that matters."""

import re

import numpy as np

from deltaprop.engine.layout import Numbers

IDENTIFYING = re.compile(r"\b(id|idx|index|no|nr|key|row|rownames?|serial|unnamed)\b|\bnumber$|^#$")
TIMELIKE = re.compile(
    r"\b(t|time|timestamp|step|tick|hour|day|date|week|month|year|period|epoch)\b"
)
FEWEST_ROWS = 20  # with fewer, measurements too may happen to be distinct and close together
MOST_ROWS = 100_000  # that are looked at, in search of a signal


def reason_to_ignore(name: str, values: Numbers, target: Numbers | None) -> str | None:
    """`target` holds floats, or the classes' places as integers."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name).lower().strip()
    start, identifying = values[:1000], bool(IDENTIFYING.search(words))
    if TIMELIKE.search(words) or (start % 1 != 0).any() or len(np.unique(start)) < len(start):
        return None
    order = np.argsort(values)
    steps = np.diff(values[order])
    counts = len(values) >= FEWEST_ROWS and np.median(steps) == 1
    if not (steps > 0).all() or not (counts or identifying):
        return None
    what = "a row counter" if counts else "an identifier"
    if target is None:
        return what
    target = target[order]
    if identifying and _is_sorted(target):
        return f"{what}, which would give away the target that the rows are sorted by"
    places = (
        np.append(0, np.cumsum(np.minimum(steps, 8), dtype=int))
        if counts
        else np.arange(len(values))
    )
    some = slice(None, None, len(target) // MOST_ROWS + 1)
    if _dependence(places[some] // some.step, target[some]) > (5 if identifying else 3.5):
        return None
    return f"{what}, on which the target does not depend"


def _is_sorted(target: Numbers) -> bool:
    steps = np.diff(target)
    if target.dtype.kind == "i":
        return bool(np.count_nonzero(steps) < len(np.unique(target)))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _dependence(places: Numbers, target: Numbers) -> float:
    """How unlike a shuffled one the target is along these places, roughly in standard deviations.

    Any trend or cycle shows as a peak in the spectrum, or as a likeness between neighbours.
    """
    if target.dtype.kind == "i":
        series = [(target == label) * 1.0 for label in np.argsort(-np.bincount(target))[:8]]
    else:
        series = [np.searchsorted(np.sort(target), target) * 1.0]
    scores, count = [0.0], len(target)
    for numbers in (numbers for numbers in series if numbers.std() > 0):
        standard = np.bincount(places, (numbers - numbers.mean()) / numbers.std())
        power = np.abs(np.fft.rfft(standard)[1:]) ** 2 / count
        surprise = power - np.log(np.arange(1, len(power) + 1))  # chance has more tries up there
        trend = np.corrcoef(numbers, places)[0, 1]
        scores += [np.sqrt(1.5 * max(surprise.max(), 0)), abs(trend) * np.sqrt(count)]
        scores += [standard[1:] @ standard[:-1] / np.sqrt(count)]
    return max(scores)
