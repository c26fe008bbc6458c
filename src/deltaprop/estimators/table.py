"""`TableClassifier` and `TableRegressor`: a raw table in, and nothing to tune."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from deltaprop.engine.layout import Numbers
from deltaprop.estimators.settings import keep_parameters
from deltaprop.estimators.tabular import BaseTable
from deltaprop.tables import targets
from deltaprop.tables.rows import Rows
from deltaprop.tables.table import listing, quote


class TableClassifier(ClassifierMixin, BaseTable):  # type: ignore[misc]
    """An ensemble of networks that takes a pandas, polars or Arrow frame, or an array, as it is.

    Parameters
    ----------
    effort : float, default=1.0
        Trades time for accuracy: the longest that a fit can take is about proportional to it.
    columns : dict, default=None
        Overrides what columns mean: by name, "number", "category", "date" or "ignored".
    decimal : {".", ","}, default=None
        The decimal mark of numbers held as text, for when the cells leave it open.
    day_first : bool, default=None
        Likewise, whether 01/02/2024 is in February.
    hidden_layer_sizes, activation, rate, batch_size, epochs : default=None, or "relu"
        Each replaces the recipe's choice. `epochs` is the most that are run.
    optimizer : {"sgd", "adam", "rprop"}, default=None
        Replaces the recipe by the textbook algorithm: one network, trained on all rows.
    momentum : float, default=None
        For "sgd".
    target_error : float, default=None
        Stop once the training error is below this, and not before.
    warm_start : bool, default=False
        Carry on from the fitted weights, with the columns and classes that they were made for.
    n_jobs : int, default=None
        The most threads to use. By default, the cores that are available.
    random_state : int or RandomState, default=None
    verbose : bool, default=False
        Show a progress bar on long fits, in a terminal or notebook.
    class_weight : dict or "balanced", default=None

    Attributes
    ----------
    columns_ : dict
        By name, each column's `kind`, and the `reason` for it.
    networks_ : list of Network
    curves_ : Curves
        The training and validation error after each round.
    n_unlabelled_ : int
        How many rows had no target, and were left out.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"height": ["1,85", "0,92", "?", "1,71"], "shoe": [44, 24, 26, 39]})
    >>> model = TableClassifier(random_state=0).fit(frame, ["adult", "child", "child", "adult"])
    >>> model.columns_["height"].reason
    'every cell is a number, with a decimal comma, but for 1 missing'
    >>> model.predict(pd.DataFrame({"shoe": [43], "height": [1.8]})).tolist()
    ['adult']
    """

    classes_: Numbers

    def __init__(
        self,
        effort: float = 1.0,
        *,
        columns: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        hidden_layer_sizes: Sequence[int] | None = None,
        activation: Any = "relu",
        optimizer: str | None = None,
        rate: float | None = None,
        momentum: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        target_error: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        keep_parameters(locals())

    def predict_proba(self, X: Any) -> Numbers:
        return self._predict(X)

    def predict(self, X: Any) -> Any:
        places = self._predict(X).argmax(axis=1)
        return self.classes_[places]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on the rows that have a target."""
        rows = Rows.of(X, y, sample_weight)
        truth, known = targets.places_among(self.classes_, rows.y)
        right = self._predict(rows.table).argmax(axis=1) == truth
        return float(np.average(right[known], weights=rows.weights_of(known)))

    def _learn_classes(self, y: Numbers) -> None:
        self.classes_ = targets.find_classes(y)

    def _read_target(self, rows: Rows) -> tuple[Numbers, Numbers]:
        places, labelled = targets.places_among(self.classes_, rows.y)
        if (unknown := labelled & (places < 0)).any():
            raise ValueError(f"The model has no class {quote(rows.y[unknown.argmax()])}.")
        return places, labelled

    def _learn_target(self, target: Numbers, weights: Numbers | None, fresh: bool) -> None:
        classes, choice = self.classes_, self.class_weight
        if len(classes) < 2:
            raise ValueError(f"The target has only one class, {quote(classes[0])}.")
        totals = np.bincount(target, weights, len(classes))
        if choice == "balanced":
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        elif isinstance(choice, dict | None):
            factors = np.array([(choice or {}).get(label, 1) for label in classes.tolist()], float)
            named, known = set(choice or ()), set(classes.tolist())
            if named - known and known - named:  # with only the first, a fold may lack a class
                raise ValueError(
                    f"class_weight has {listing(named - known)}, but the classes are "
                    f"{listing(classes)}."
                )
        else:
            raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {choice!r}.")
        if not ((np.isfinite(factors) & (factors >= 0)).all() and factors @ totals):
            raise ValueError(
                f"class_weight must be finite, at least 0 and not all 0, not {choice}."
            )
        self._class_factors = None if choice is None else factors

    def _output_units(self) -> int:
        return len(self.classes_)

    def _interpret(self, outputs: Numbers) -> Numbers:
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))

    def _for_engine(
        self, target: Numbers, weights: Numbers | None
    ) -> tuple[Numbers, Numbers | None]:
        if self._class_factors is not None:
            weights = self._class_factors[target] * (1.0 if weights is None else weights)
        return target, weights


class TableRegressor(RegressorMixin, BaseTable):  # type: ignore[misc]
    """`TableClassifier`'s counterpart for a target that is a number, with the same parameters but
    for `class_weight`. It predicts the mean, and nothing negative if no target was."""

    def __init__(
        self,
        effort: float = 1.0,
        *,
        columns: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        hidden_layer_sizes: Sequence[int] | None = None,
        activation: Any = "relu",
        optimizer: str | None = None,
        rate: float | None = None,
        momentum: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        target_error: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        keep_parameters(locals())

    def predict(self, X: Any) -> Numbers:
        return self._predict(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², on the rows that have a target."""
        rows = Rows.of(X, y, sample_weight)
        values, known = self._read_target(rows)
        guesses = self.predict(rows.table)[known]
        return float(r2_score(values[known], guesses, sample_weight=rows.weights_of(known)))

    def _read_target(self, rows: Rows) -> tuple[Numbers, Numbers]:
        values = targets.read_values(rows.y, rows.target_name or "y", rows.table, self._hints())
        return values, ~np.isnan(values)

    def _learn_target(self, target: Numbers, weights: Numbers | None, fresh: bool) -> None:
        if fresh:
            self.scale_ = targets.Scale.learn(target, weights)
        lowest, highest = self.scale_.lowest, self.scale_.highest
        if far := np.count_nonzero((target < lowest) | (target > highest)):
            warnings.warn(
                f"{far:,} of the targets lie so far from the rest that they would drown them. They "
                f"are taken to be between {lowest:g} and {highest:g}.",
                stacklevel=4,
            )

    def _output_units(self) -> int:
        return 1

    def _interpret(self, outputs: Numbers) -> Numbers:
        return np.asarray(self.scale_.restore(outputs))

    def _for_engine(
        self, target: Numbers, weights: Numbers | None
    ) -> tuple[Numbers, Numbers | None]:
        return self.scale_.standardise(target).astype(np.float32)[:, np.newaxis], weights
