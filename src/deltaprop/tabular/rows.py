"""Rows to learn from: a table, with a target and perhaps a weight for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from deltaprop.network import checks
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.table import Table, unmasked
from deltaprop.tabular.words import quote

PART_CELLS = 2**19


class Rows(NamedTuple):
    table: Table
    y: Numbers
    weights: Numbers | None = None
    target_name: str | None = None
    groups: Numbers | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "Rows":
        table = as_table(X)
        name = getattr(y, "name", None)
        weights = None
        vector = as_vector(y)
        if len(vector) != len(table):
            raise ValueError(f"X has {len(table):,} rows, but y has {len(vector):,}.")
        if sample_weight is not None:
            if np.ma.is_masked(sample_weight):  # missing, and so refused as NaN is
                sample_weight = unmasked(sample_weight.astype(float))
            checks.as_weights(sample_weight, len(table))
            weights = np.asarray(sample_weight, np.float64)
        if groups is not None and len(groups := as_vector(groups)) != len(table):
            raise ValueError(f"X has {len(table):,} rows, but groups has {len(groups):,}.")
        return cls(table, vector, weights, None if name is None else str(name), groups)

    @classmethod
    def within(cls, table: Table, target_name: str) -> "Rows":
        """The target is one of the table's columns."""
        name = table.find(target_name)
        if len(table.columns) == 1:
            raise ValueError(
                f"The table has no column to learn from, but only the target, {quote(name)}. If it "
                "should have more, give the file's --separator."
            )
        return cls(table.without(name), as_vector(table.columns[name]), None, name)

    def take(self, rows: Numbers | slice) -> "Rows":
        weights, groups = self.weights_of(rows), None if self.groups is None else self.groups[rows]
        return Rows(self.table.take(rows), self.y[rows], weights, self.target_name, groups)

    def where(self, kept: Numbers) -> "Rows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def weights_of(self, rows: Numbers | slice) -> Numbers | None:
        return None if self.weights is None else self.weights[rows]

    def parts(self) -> Iterator["Rows"]:
        count = max(PART_CELLS // len(self.table.columns), 1024)
        return (self.take(slice(first, first + count)) for first in range(0, len(self.y), count))


def as_vector(y: Any) -> Numbers:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, np.ma.MaskedArray):
        y = unmasked(y)
    if isinstance(y, list | tuple):
        y = [None if label is np.ma.masked else label for label in y]
    if hasattr(y, "to_arrow") and hasattr(y, "null_count") and y.shape[1:] == ():  # of polars
        y = y.to_arrow()
    if isinstance(y, pa.Array | pa.ChunkedArray):
        y = y.to_pandas(integer_object_nulls=True)
    if isinstance(y, list | tuple) and len({type(label) for label in y}) > 1:
        y = pd.Series(y, dtype=object)  # NumPy would make text of NaN
    if isinstance(y, pd.Series) and y.hasnans and y.dtype.kind != "f":  # keeps whole numbers whole
        y = y.astype(object)
    vector = np.asarray(y)
    if vector.ndim == 1:
        return vector
    from sklearn.utils import column_or_1d

    return np.asarray(column_or_1d(vector, warn=True))
