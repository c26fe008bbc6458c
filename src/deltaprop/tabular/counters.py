"""Telling a column of whole numbers that only names or counts the rows from one that matters."""

import re

import numpy as np

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.words import words_in

KINDS = ("a row counter", "an identifier")
IDENTIFYING = re.compile(
    r"\b(id|idx|no|nr|key|row\w*|serial|seq|counter|unnamed)\b|\b(number|num)$|^(#|index|record)$"
)
NAMELESS = re.compile(r"[ikn]|x\d+|column \d+|")
TIMELIKE = re.compile(r"\b(t|time\w*|step|tick|cycle|hour|day|date|week|month|year|period|epoch)\b")
FEWEST_ROWS = 20  # with fewer, measurements too may happen to be distinct and close together
MOST_ROWS = 100_000  # that are looked at, in search of a signal


def reason_to_ignore(name: str, values: Numbers, target: Numbers | None) -> str | None:
    """`target` holds floats, or the classes' indices as integers.

    No test can show that a column is useless, so one whose name means anything else is kept.
    """
    words = words_in(name)
    identifying = bool(IDENTIFYING.search(words)) and not TIMELIKE.search(words)
    if not (identifying or NAMELESS.fullmatch(words)) or (values[:1000] % 1 > 0).any():
        return None
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    steps = np.diff(values[order])
    if len(order) < max(0.9 * len(values), 2) or not steps.all():
        return None
    counts = len(values) >= FEWEST_ROWS and np.median(steps) == 1
    if not (counts or identifying):
        return None
    what = KINDS[not counts]
    if target is None:
        return what
    target = target[order]
    some = slice(None, None, len(order) // MOST_ROWS + 1)
    if identifying and _is_sorted(target):
        return f"{what}, which would give away the target that the rows are sorted by"
    positions = np.append(0, np.cumsum(np.clip(steps, 1, 8 if counts else 1), dtype=int))
    if _dependence(positions[some] // some.step, target[some]) > (5 if identifying else 3.5):
        return None
    return f"{what}, on which the target does not depend"


def togetherness(labels: Numbers) -> float:
    """1 if each class is in one run, and about 0 if they are shuffled."""
    counts = np.bincount(labels)
    changes = np.count_nonzero(np.diff(labels))
    fewest = np.count_nonzero(counts) - 1
    by_chance = len(labels) - counts @ counts / len(labels)
    return float((by_chance - changes) / (by_chance - fewest)) if by_chance > fewest else 0.0


def _is_sorted(target: Numbers) -> bool:
    if target.dtype.kind == "i":
        return togetherness(target) > 0.9
    return bool((np.diff(target) >= 0).all() or (np.diff(target) <= 0).all())


def _dependence(positions: Numbers, target: Numbers) -> float:
    """How unlike a shuffled one the target is along these positions, in standard deviations.

    Any trend or cycle shows as a peak in the spectrum, or as a likeness between neighbours.
    """
    if target.dtype.kind == "i":
        series = [(target == label) * 1.0 for label in np.argsort(-np.bincount(target))[:8]]
    else:
        ranks = np.searchsorted(np.sort(target), target)
        series = [ranks * 1.0, np.abs(ranks - len(ranks) / 2)]  # its level, and its spread
    scores, count = [0.0], len(target)
    for numbers in (numbers for numbers in series if numbers.std() > 0):
        standard = np.bincount(positions, (numbers - numbers.mean()) / numbers.std())
        power = np.abs(np.fft.rfft(standard)[1:]) ** 2 / count
        surprise = power - np.log(np.arange(1, len(power) + 1))  # chance has more tries up there
        trend = np.corrcoef(numbers, positions)[0, 1]
        scores += [np.sqrt(1.5 * max(surprise.max(), 0)), abs(trend) * np.sqrt(count)]
        scores += [standard[1:] @ standard[:-1] / np.sqrt(count)]
    return max(scores)
