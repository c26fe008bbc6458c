"""The column to predict: classes, or numbers. A row without one cannot be learned from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltaprop.support.arrays import Numbers
from deltaprop.tabular.categories import SYNONYMS, key
from deltaprop.tabular.hints import Hints
from deltaprop.tabular.rows import Rows
from deltaprop.tabular.schema import ANY_NUMBER, Column, Parser
from deltaprop.tabular.table import as_cells, as_text
from deltaprop.tabular.text import MISSING, blanked
from deltaprop.tabular.words import fold, quote

MOST_CLASSES = 5_000


def find_classes(y: Numbers, hints: Hints) -> Numbers:
    """The labels as they were given, in order."""
    distinct = pd.factorize(y)[1]
    classes = distinct[~declared_missing(distinct, hints)]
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
        return np.asarray(np.sort(classes))
    except TypeError:  # such as 1, 2 and "many"
        return np.array(sorted(classes, key=str), object)


def declared_missing(labels: Numbers, hints: Hints) -> Numbers:
    """Which labels are among the user's markers of a missing value."""
    markers = [marker for marker in hints.missing or () if len(labels)]
    if not markers:
        return np.zeros(len(labels), bool)
    texts = as_text(as_cells(labels))
    return np.asarray(blanked(texts, markers).is_null())


def class_indices(classes: Numbers, y: Numbers, hints: Hints) -> tuple[Numbers, Numbers]:
    """Each row's index among known classes, or −1; and whether it has a label at all.

    A label that is no class as it stands may be one in another case, or a number held as text.
    """
    codes, distinct = pd.factorize(y)
    exact = {label: position for position, label in enumerate(pd.Index(classes, object))}
    alike = {key(str(label)): position for label, position in exact.items()}
    alike = {SYNONYMS.get(own, own): position for own, position in alike.items()} | alike

    def index_of(label: Any) -> int:
        text = str(label).strip()
        return exact.get(label, exact.get(text, alike.get(key(text), -1)))

    labels = pd.Index(distinct, object)
    positions = np.array(list(map(index_of, labels)), np.int64)
    absent = np.array([fold(str(label)) in MISSING for label in labels], bool) & (positions < 0)
    absent |= declared_missing(distinct, hints)
    return np.append(positions, -1)[codes], np.append(~absent, False)[codes]


def read_truth(
    rows: Rows, classes: Numbers | None, hints: Hints, column: Column = ANY_NUMBER
) -> tuple[Numbers, Numbers]:
    """Each row's index among the classes, or without classes its value; and whether it has one."""
    if classes is not None:
        return class_indices(classes, rows.y, hints)
    values = read_values(rows, hints, column)[0]
    return values, ~np.isnan(values)


def read_values(rows: Rows, hints: Hints, column: Column = ANY_NUMBER) -> tuple[Numbers, Column]:
    """A target that is a number, and its column with the format found."""
    name = rows.target_name or "y"
    whole = replace(rows.table, columns=rows.table.columns | {name: rows.y})
    return Parser(whole, hints).read(name, column)


def usable(rows: Rows, classes: Numbers | None, target: Column, hints: Hints) -> tuple[Rows, int]:
    """The rows with a target and a weight, with their truth for `y`; and how many lack a target."""
    truth, labelled = read_truth(rows, classes, hints, target)
    if classes is not None and (unknown := labelled & (truth < 0)).any():
        raise ValueError(f"The model has no class {quote(rows.y[unknown.argmax()])}.")
    kept = labelled if rows.weights is None else labelled & (rows.weights > 0)
    return rows._replace(y=truth).where(kept), len(labelled) - int(np.count_nonzero(labelled))
