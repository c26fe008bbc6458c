"""Rows to learn from: a table, with a target and perhaps a weight for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from deltaprop.network import checks
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.frames import as_table
from deltaprop.tabular.table import Table, some_rows

MOST_CLASSES = 5_000
PART_CELLS = 2**19
SAMPLED_CELLS, FEWEST_SAMPLED = 2**21, 5_000  # from which the columns of a large table are learned


class Rows(NamedTuple):
    table: Table
    y: Numbers
    weights: Numbers | None = None
    target_name: str | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None) -> "Rows":
        table = as_table(X)
        name = getattr(y, "name", None)
        weights = None
        vector = _as_vector(y)
        if len(vector) != len(table):
            raise ValueError(f"X has {len(table):,} rows, but y has {len(vector):,}.")
        if sample_weight is not None:
            checks.as_weights(sample_weight, len(table))
            weights = np.asarray(sample_weight, np.float64)
        return cls(table, vector, weights, None if name is None else str(name))

    @classmethod
    def within(cls, table: Table, target_name: str) -> "Rows":
        """The target is one of the table's columns."""
        name = table.find(target_name)
        return cls(table.without(name), _as_vector(table.columns[name]), None, name)

    def take(self, rows: Numbers | slice) -> "Rows":
        return Rows(self.table.take(rows), self.y[rows], self.weights_of(rows), self.target_name)

    def weights_of(self, rows: Numbers | slice) -> Numbers | None:
        return None if self.weights is None else self.weights[rows]

    def parts(self) -> Iterator["Rows"]:
        count = max(PART_CELLS // len(self.table.columns), 1024)
        return (self.take(slice(first, first + count)) for first in range(0, len(self.y), count))

    def sample(self) -> "Rows":
        some = some_rows(len(self.y), sample_size(self.table))
        return self.take(np.union1d(some, first_of_each(self.y)))


def sample_size(table: Table) -> int:
    return max(SAMPLED_CELLS // len(table.columns), FEWEST_SAMPLED)


def first_of_each(y: Numbers) -> Numbers:
    """A row for each label, or none if there are too many for classes."""
    if len(pd.unique(y[: 4 * MOST_CLASSES])) > MOST_CLASSES:
        return np.zeros(0, np.int64)
    return np.flatnonzero(~pd.Index(y).duplicated())[: 2 * MOST_CLASSES]


def _as_vector(y: Any) -> Numbers:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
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
