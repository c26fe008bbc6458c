"""From a data frame or an array to a table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deltaprop.support.arrays import Numbers, has_mask
from deltaprop.tabular.table import THREADED_ROWS, Table, by_name, check_width, unmasked


def as_table(X: Any) -> Table:
    """A pandas, polars or Arrow frame, or anything that NumPy takes for a matrix."""
    if isinstance(X, Table):
        return X
    row_ids: Any
    if type(X) is dict and X and not any(map(pd.api.types.is_list_like, X.values())):
        X = [X]  # one row
    records = isinstance(X, list) and X and isinstance(X[0], dict)
    if records or type(X) is dict or (isinstance(X, np.ndarray) and X.dtype.names):
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame):
        if set(X.columns) == set(range(X.shape[1])) and not X.columns.is_monotonic_increasing:
            X = X.sort_index(axis=1)  # an array's columns, in another order
        names, row_ids = list(X.columns), X.index
        check_width(len(names))
        few_alike = len(X) < THREADED_ROWS and set(X.dtypes) in ({np.dtype("f")}, {np.dtype("d")})
        arrays = list(X.to_numpy().T) if few_alike else [column.array for _, column in X.items()]
    elif hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        frame = pa.table(X)
        names = frame.column_names
        arrays = frame.columns
        row_ids = pd.RangeIndex(len(frame))
    else:
        matrix = _as_matrix(X)
        check_width(matrix.shape[1])
        names = list(range(matrix.shape[1]))
        arrays = list(matrix.T)
        row_ids = pd.RangeIndex(len(matrix))
    if not names:
        raise ValueError(
            f"X has 0 feature(s) (shape=({len(row_ids)}, 0)) while a minimum of 1 is required."
        )
    named = names != list(range(len(names)))
    texts = [str(name) if named else f"x{name}" for name in names]
    return Table(by_name(texts, arrays), row_ids, named=named)


def _as_matrix(X: Any) -> Numbers:
    if hasattr(X, "tocsr"):
        raise TypeError("X is a sparse matrix. Use MLPClassifier or MLPRegressor, or X.toarray().")
    if has_mask(X):
        X = unmasked(np.ma.asarray(X))
    matrix = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a data frame or a 2D array, but has shape {matrix.shape}. Reshape your "
            "data: X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row."
        )
    return matrix
