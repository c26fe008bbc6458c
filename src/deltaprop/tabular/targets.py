"""The column to predict: classes, or numbers. A row without one cannot be learned from."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltaprop.rules.rule import Real
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.categories import SYNONYMS, key
from deltaprop.tabular.rows import MOST_CLASSES, Rows
from deltaprop.tabular.schema import ANY_NUMBER, Column, Hints, Interpreter
from deltaprop.tabular.text import MISSING
from deltaprop.tabular.words import fold

FARTHEST = 5  # times the span of all but the outermost values; beyond, one row could drown the rest
NO_LABEL = ("", "?", "n/a", "#n/a", "<na>", "nan", "null")  # "None" is often a class


class Scale(NamedTuple):
    """Between a numeric target's own units and those that the networks learn in."""

    mean: float
    spread: float
    lowest: float
    highest: float
    signed: bool

    @classmethod
    def learn(cls, values: Numbers, weights: Numbers | None, sound: Any = ()) -> "Scale":
        """The `sound` values are known to be no mistakes."""
        ordered, distinct = np.sort(values), np.unique(values)
        # Neither a value that many rows have, nor one of few values, is an outlier.
        trimmed = len(distinct) >= 20
        inner = [_without_outermost(some) if trimmed else some for some in (ordered, distinct)]
        low = float(min(*(some[0] for some in inner), *sound))
        high = float(max(*(some[-1] for some in inner), *sound))
        lowest = low - FARTHEST * (high - low)
        highest = high + FARTHEST * (high - low)
        unit = high - low or 1.0  # keeps the squares finite
        usual = (np.clip(values, lowest, highest) - low) / unit
        mean = float(np.average(usual, weights=weights))
        spread = float(np.average(np.square(usual - mean), weights=weights)) ** 0.5
        return cls(low + mean * unit, spread * unit, lowest, highest, bool(distinct[0] < 0))

    def standardise(self, values: Numbers) -> Numbers:
        usual: Numbers = np.clip(values, self.lowest, self.highest)
        return (usual - self.mean) / (self.spread or 1)

    def restore(self, standard: Real) -> Real:
        values = self.mean + self.spread * standard
        return values if self.signed else np.maximum(values, 0.0)


def _without_outermost(ordered: Numbers) -> Numbers:
    outer = len(ordered) // 200 + 1
    return ordered[outer:-outer]


def find_classes(y: Numbers) -> Numbers:
    """The labels as they were given, in order."""
    distinct = pd.factorize(y)[1]
    kept = np.setdiff1d(np.arange(len(distinct)), absent_among(distinct))
    classes = distinct[kept]
    if y.dtype == object:
        classes = np.asarray(pd.Index(classes).infer_objects())
    continuous = classes.dtype.kind == "f" and not all(map(float.is_integer, classes.astype(float)))
    if continuous:
        raise ValueError(
            "Unknown label type: the target is continuous, so it has no classes. Use "
            "TableRegressor in Python, or --task regression on the command line."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}."
        )
    try:
        return np.sort(classes)
    except TypeError:  # such as 1, 2 and "many"
        return np.array(sorted(classes, key=str), object)


def absent_among(labels: Numbers) -> list[int]:
    """Which of these distinct labels say that there is none."""
    if labels.dtype.kind not in "OU":
        return []
    texts = {n: label.strip() for n, label in enumerate(labels) if isinstance(label, str)}
    absent = {n for n, text in texts.items() if text.lower() in NO_LABEL}
    others = [text for text in texts.values() if text.lower() not in MISSING]
    if others and all(text.lstrip("-").replace(".", "", 1).isdecimal() for text in others):
        absent |= {n for n, text in texts.items() if text.lower() in MISSING}
    if len(others) > 1 and all(text.isalpha() for text in others):  # but - is a class beside +
        absent |= {n for n, text in texts.items() if text == "-"}
    # NA is North America among codes such as EU, and otherwise how R writes "not available".
    if not all(text.isupper() and len(text) > 1 and text not in ("YES", "TRUE") for text in others):
        absent |= {n for n, text in texts.items() if text == "NA"}
    return sorted(absent)


def places_among(classes: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Each row's place among known classes, or −1; and whether it has a label at all.

    A label that is no class as it stands may be one in another case, or a number held as text.
    """
    codes, distinct = pd.factorize(y)
    exact = {label: place for place, label in enumerate(pd.Index(classes, object))}
    alike = {key(str(label)): place for label, place in exact.items()}
    alike = {SYNONYMS.get(own, own): place for own, place in alike.items()} | alike
    labels = [*pd.Index(distinct, object), ""]
    places = np.array([exact.get(label, alike.get(key(str(label)), -1)) for label in labels])
    absent = np.array([fold(str(label)) in MISSING for label in labels])
    return places[codes], ((places >= 0) | ~absent)[codes]


def read_truth(
    rows: Rows, classes: Numbers | None, hints: Hints, spelling: Column = ANY_NUMBER
) -> tuple[Numbers, Numbers]:
    """Each row's place among the classes, or without classes its value; and whether it has one."""
    if classes is not None:
        return places_among(classes, rows.y)
    values = read_values(rows, hints, spelling)[0]
    return values, ~np.isnan(values)


def read_values(rows: Rows, hints: Hints, spelling: Column = ANY_NUMBER) -> tuple[Numbers, Column]:
    """A target that is a number, and how it was spelled."""
    name = rows.target_name or "y"
    whole = replace(rows.table, columns=rows.table.columns | {name: rows.y})
    return Interpreter(whole, hints).read(name, spelling)
