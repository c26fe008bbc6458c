"""Checking an MLP estimator's training data, with scikit-learn's errors."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from deltaprop.network import checks
from deltaprop.support.arrays import Numbers, all_finite, has_mask


class Data(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any


def require_unmasked(given: Data) -> None:
    """scikit-learn's checks drop a mask, and would let through whatever lies under it."""
    for name, values in given._asdict().items():
        checks.require_unmasked(values, name)


def validated(mlp: Any, given: Data, reset: bool) -> Data:
    X, y, weights = given
    plain = not reset and mlp._is_plain(X) and type(y) in (np.ndarray, list) and all_finite(X)
    if (
        plain
        and not (type(y) is list and has_mask(y))
        and _is_plain_target(array := np.asarray(y), len(X))
    ):
        y = array
    else:
        require_unmasked(given)
        X, y = validate_data(
            mlp,
            X,
            y,
            reset=reset,
            accept_sparse=["csr", "csc"],
            dtype=(np.float64, np.float32),
            multi_output=True,
            y_numeric=not is_classifier(mlp),
        )
        y = column_or_1d(y, warn=True) if y.ndim == 2 and y.shape[1] == 1 else y
    return Data(X, y, None if weights is None else _sample_weights(weights, X.shape[0]))


def _is_plain_target(y: Numbers, count: int) -> bool:
    shaped = y.shape[:1] == (count,) and (y.ndim == 1 or (y.ndim == 2 and y.shape[1] > 1))
    return shaped and (y.dtype.kind in "biuU" or (y.dtype.kind == "f" and all_finite(y)))


def _sample_weights(given: Any, count: int) -> Numbers:
    checks.require_unmasked(given, "sample_weight")
    given = np.full(count, given) if np.isscalar(given) else given
    weights: Numbers = check_array(
        given, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got {weights.ndim}D array.")
    if len(weights) != count:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(count,)}!")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights
