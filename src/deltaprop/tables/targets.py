"""The column to predict: classes, or numbers. A row without a value in it cannot be learned from."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from deltaprop.engine.layout import Numbers
from deltaprop.rules.rule import Real
from deltaprop.tables.columns import Column, Hints, Interpreter
from deltaprop.tables.table import Table, fold

MOST_CLASSES = 5_000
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
    def learn(cls, values: Numbers, weights: Numbers | None) -> "Scale":
        distinct = np.unique(values)
        outer = len(distinct) // 200 + 1 if len(distinct) >= 20 else 0
        low, high = distinct[[outer, -1 - outer]].tolist()
        lowest, highest = low - FARTHEST * (high - low), high + FARTHEST * (high - low)
        unit = high - low or 1.0  # keeps the squares finite
        usual = (np.clip(values, lowest, highest) - low) / unit
        mean = float(np.average(usual, weights=weights))
        spread = float(np.average(np.square(usual - mean), weights=weights)) ** 0.5
        return cls(low + mean * unit, spread * unit, lowest, highest, bool(distinct[0] < 0))

    def standardise(self, values: Numbers) -> Numbers:
        return (np.clip(values, self.lowest, self.highest) - self.mean) / (self.spread or 1)

    def restore(self, standard: Real) -> Real:
        values = self.mean + self.spread * standard
        return values if self.signed else np.maximum(values, 0.0)


def as_vector(y: Any, table: Table) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({type(label) for label in y}) > 1:
        y = pd.Series(y)  # NumPy would make text of NaN
    if isinstance(y, pd.Series) and y.hasnans:  # keeps whole numbers whole
        y = y.astype(object)
    vector = np.asarray(y)
    if vector.ndim != 1:
        vector = column_or_1d(vector, warn=True)
    if len(vector) != len(table):
        raise ValueError(f"X has {len(table):,} rows, but y has {len(vector):,}.")
    return vector


def read_labels(y: Numbers) -> tuple[Numbers, Numbers]:
    """The classes in order, and each row's place among them: −1 if it has no label."""
    codes, distinct = pd.factorize(y)
    texts = [label for label in distinct[: MOST_CLASSES * 2] if isinstance(label, str)]
    absent = {text for text in texts if fold(text) in NO_LABEL}
    # NA is North America among codes such as EU, and otherwise how R writes "not available".
    if not all(text.isupper() and len(text) > 1 for text in set(texts) - absent):
        absent |= {text for text in texts if text.strip() == "NA"}
    kept = np.flatnonzero(~pd.Index(distinct, object).isin(absent))
    classes = (
        np.asarray(pd.Index(distinct[kept]).infer_objects())
        if y.dtype == object
        else distinct[kept]
    )
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise ValueError(
            "Unknown label type: the target is continuous, so it has no classes. Use TableRegressor "
            "in Python, or --task regression on the command line."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}."
        )
    try:
        order = np.argsort(classes)
    except TypeError:  # such as 1, 2 and "many"
        order = np.argsort(classes.astype(str))
    places = np.full(len(distinct) + 1, -1)
    places[kept[order]] = np.arange(len(classes))
    return classes[order], places[codes]


def read_values(y: Numbers, table: Table, hints: Hints) -> Numbers:
    """float64, with NaN for a row without a value."""
    column = Table({"y": y}, table.places, table.place_word)
    return Interpreter(column, hints).read("y", Column("number", ""))[0]


def count_unlabelled(labelled: Numbers) -> int:
    missing = len(labelled) - int(np.count_nonzero(labelled))
    if missing == len(labelled):
        raise ValueError("No row has a value for the target: y holds nothing but NaN or blanks.")
    if missing:
        message = f"{missing:,} of {len(labelled):,} rows have no target, and are left out."
        warnings.warn(message, stacklevel=4)
    return missing
