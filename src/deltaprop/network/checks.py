"""Users' data is checked here, before compiled code sees it."""

from typing import Any, NoReturn

import numpy as np

from deltaprop.cpu import Examples, Predictor
from deltaprop.graph.model import Model
from deltaprop.rules.activations import Softmax, Threshold
from deltaprop.rules.optimizers import Optimizer
from deltaprop.rules.rule import whole_number
from deltaprop.support.arrays import DType, Numbers, has_mask

LARGE = 2**18  # numbers; from here on the engine's threads scan them sooner than NumPy
PRECISIONS = (np.dtype(np.float32), np.dtype(np.float64))


def check_examples(
    predictor: Predictor,
    X: Any,
    T: Any,
    weights: Any = None,
    threads: int | None = None,
    suffix: str = "",
) -> Examples:
    """`suffix` tells validation data from training data in messages."""
    model = predictor.model
    inputs = as_inputs(model, X, "X" + suffix)
    if not inputs.shape[0]:
        raise ValueError(f"X{suffix} has no rows")
    dense = isinstance(inputs, np.ndarray)
    if dense and not (inputs.size >= LARGE and predictor.finite(inputs, threads)):
        require_finite(inputs, model.dtype, "X" + suffix)
    targets = _as_targets(model, T, inputs.shape[0], "T" + suffix)
    return Examples(inputs, targets, None if weights is None else as_weights(weights, len(targets)))


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be one such as SGD(...) or Adam(...), not {optimizer!r}")


def check_threads(threads: int | None) -> int | None:
    return None if threads is None else whole_number("threads", threads)


def wants_bfloat16(precision: object, dtype: DType) -> bool:
    choices = ("float32", "bfloat16") if dtype.itemsize == 4 else ("float64",)
    if precision is not None and precision not in choices:
        words = " or ".join(map(repr, choices))
        raise ValueError(f"A {dtype} network's precision is {words}, not {precision!r}")
    return precision == "bfloat16"


def as_pair(validation: Any) -> tuple[Any, Any]:
    if not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise TypeError("validation must be a pair (X, T)")
    return validation[0], validation[1]


def as_inputs(model: Model, X: Any, name: str = "X") -> Any:
    """Rows that the engine can read, copied only if they must be. Dense ones may hold NaN."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype is model.dtype
    if plain and X.shape[1] == model.sizes[0] and X.flags.carray and not model.embedded:
        return X  # what follows would agree, but takes longer than a small network
    width = model.inputs()
    if model.embedded and hasattr(X, "toarray"):
        X = X.toarray()
    dense = type(X) is np.ndarray or not hasattr(X, "tocsr")
    inputs = as_numbers(X, model.dtype, name) if dense else X
    if dense and inputs.shape == (width,):
        inputs = inputs[np.newaxis]
    if inputs.ndim != 2 or inputs.shape[1] != width:
        raise ValueError(
            f"{name} has shape {inputs.shape}, but the network has {width} inputs, "
            f"so it needs shape (examples, {width})"
        )
    if not dense:
        return _as_csr(inputs, model.dtype, name)
    return inputs if inputs.flags.aligned and len(inputs) > 1 else np.array(inputs, order="C")


def as_gradients(model: Model, given: Any, count: int) -> Numbers:
    """One for each example and output. They may hold NaN."""
    shape = count, model.sizes[-1]
    plain = type(given) is np.ndarray and given.dtype is model.dtype and given.flags.carray
    if not count:
        raise ValueError("X has no rows")
    if plain and given.shape == shape:
        return given  # type: ignore[no-any-return]
    gradients = as_numbers(given, model.dtype, "gradients")
    if gradients.shape != shape and not (1 in shape and gradients.shape == (max(shape),)):
        raise ValueError(f"gradients has shape {gradients.shape}, but the outputs have {shape}")
    if gradients.itemsize > model.dtype.itemsize:
        require_finite(gradients.reshape(shape), model.dtype, "gradients")
    return np.array(gradients.reshape(shape), model.dtype, order="C")


def as_numbers(values: Any, dtype: DType, name: str) -> Numbers:
    """An array of float32 or float64."""
    if type(values) is np.ndarray and values.dtype in PRECISIONS:
        return values
    try:
        if has_mask(values):
            values = np.ma.asarray(values, float).filled(np.nan)
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"it holds {array.dtype}")
        if array.dtype in PRECISIONS:
            return array
        return array.astype(dtype if array.dtype.kind in "biu" else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None


def require_unmasked(values: Any, name: str) -> None:
    if has_mask(values) and (mask := np.ma.getmaskarray(np.ma.asarray(values))).any():
        row = np.argwhere(np.atleast_1d(mask))[0, 0]
        raise ValueError(f"{name} is masked at row {row}, which must be filled in or removed")


def _require_sound(X: Any, name: str) -> None:
    """Check a CSR or CSC matrix's indices. SciPy's own check takes far longer on one row."""
    lines, length = X.shape if X.format == "csr" else X.shape[::-1]
    starts = X.indptr
    stored = min(len(X.indices), len(X.data))
    whole = len(starts) == lines + 1 and 0 == starts[0] <= starts[-1] <= stored
    used = X.indices[: starts[-1]]
    in_range = not used.size or 0 <= used.min() <= used.max() < length
    if not (whole and in_range) or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{name} is a damaged sparse matrix: its indices are out of range")


def _as_csr(X: Any, dtype: DType, name: str) -> Any:
    if X.format == "csc":  # converting it trusts the indices
        _require_sound(X, name)
    X = X.tocsr()
    _require_sound(X, name)
    parts = as_numbers(X.data, dtype, name), X.indices, X.indptr
    usable = parts[0] is X.data and X.indices.dtype == X.indptr.dtype in (np.int32, np.int64)
    if not (usable and all(part.flags.c_contiguous for part in parts)):
        X = type(X)(tuple(map(np.ascontiguousarray, parts)), shape=X.shape)
    require_finite(X, dtype, name)
    return X


def require_finite(values: Any, dtype: DType, name: str) -> None:
    """Refuse NaN, infinity, and what would become infinite in `dtype`."""
    numbers = values if isinstance(values, np.ndarray) else values.data[np.newaxis, : values.nnz]
    largest = float(np.finfo(dtype).max)
    if np.sqrt(float(np.einsum("ij,ij->", numbers, numbers))) <= largest:
        return  # the usual case, in one pass and no memory
    height = max(LARGE // numbers.shape[1], 1)
    for top in range(0, len(numbers), height):
        wrong = ~(np.abs(numbers[top : top + height]) <= np.float64(largest))
        if not wrong.any():
            continue
        row, column = np.argwhere(wrong)[0] + (top, 0)
        value = numbers[row, column]
        if not isinstance(values, np.ndarray):
            row, column = values.indptr.searchsorted(column, "right") - 1, values.indices[column]
        found = f"{name} has {'NaN' if np.isnan(value) else value} at row {row}, column {column}"
        if np.isfinite(value):
            raise ValueError(f"{found}, which is too large for {dtype}")
        raise ValueError(f"{found}, which must be filled in or removed")


def as_weights(sample_weight: Any, count: int) -> Numbers:
    weights = as_numbers(sample_weight, PRECISIONS[1], "sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {count} examples")
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        raise ValueError(
            f"sample_weight must be finite and at least 0, but row {row} has {weights[row]}"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every example")
    # Only ratios count, and this way their sums stay finite.
    return np.asarray(weights, np.float64) / float(weights.max())


def _as_targets(model: Model, T: Any, count: int, name: str) -> Numbers:
    require_unmasked(T, name)
    outputs, activation = model.sizes[-1], model.activations[-1]
    whole = isinstance(T, np.ndarray) and T.ndim == 1 and T.dtype.kind in "iu"
    labelled = isinstance(activation, Softmax)
    targets = T if whole and labelled else as_numbers(T, model.dtype, name)
    if targets.ndim and len(targets) != count:
        raise ValueError(f"{name} has {len(targets)} rows, but there are {count} examples")
    if labelled and targets.shape[1:] in ((), (1,)) and targets.ndim:
        return _as_labels(targets.ravel(), outputs, name)
    if targets.ndim == 1 and outputs == 1:
        targets = targets[:, np.newaxis]
    if targets.shape != (count, outputs):
        hint = ". Integer labels need output='softmax'" if targets.ndim == 1 else ""
        raise ValueError(
            f"{name} has shape {targets.shape}, but the network has {outputs} outputs, "
            f"so it needs shape ({count}, {outputs}){hint}"
        )
    require_finite(targets, model.dtype, name)
    _require_reachable(targets, model, name)
    return np.ascontiguousarray(targets, model.dtype)


def _as_labels(labels: Numbers, classes: int, name: str) -> Numbers:
    if labels.dtype.kind == "f" or labels.min() < 0 or labels.max() >= classes:
        for row in np.flatnonzero(~np.isin(labels, np.arange(classes)))[:1]:
            raise ValueError(
                f"{name} has label {labels[row]:g} at row {row}, but {classes} outputs take "
                f"whole-number labels in the range 0 to {classes - 1}"
            )
    return np.ascontiguousarray(labels, np.int64)


def _require_reachable(targets: Numbers, model: Model, name: str) -> None:
    activation = model.activations[-1]
    low, high = activation.reach

    def refuse(wrong: Numbers, outputs: str) -> NoReturn:
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"{name} has target {targets[row, column]:g} at row {row}, column {column}, which a "
            f"{type(activation).__name__} output can never reach: it gives {outputs}. "
            "Rescale the targets, or use output='linear'."
        )

    if isinstance(activation, Threshold) and not np.isin(targets, (0, 1)).all():
        refuse(~np.isin(targets, (0, 1)), "only 0 or 1")
    if (low > -np.inf and targets.min() < low) or (high < np.inf and targets.max() > high):
        refuse((targets < low) | (targets > high), f"values from {low:g} to {high:g}")
    if isinstance(activation, Softmax):
        totals = np.einsum("ij->i", targets)
        for row in np.flatnonzero(np.abs(totals - 1) > 1e-3)[:1]:
            raise ValueError(
                f"Row {row} of {name} sums to {totals[row]:g}, which a Softmax output can never "
                "reach: it sums to 1. For independent yes/no outputs, use output='sigmoid'."
            )
