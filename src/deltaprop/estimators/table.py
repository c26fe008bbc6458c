"""`TableClassifier` and `TableRegressor`: a raw table in, and nothing to tune."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_class_weight

from deltaprop.engine.layout import Numbers
from deltaprop.estimators.tabular import BaseTable
from deltaprop.tables import targets
from deltaprop.tables.table import Table, as_table, listing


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
        self._keep(locals())

    def predict_proba(self, X: Any) -> Numbers:
        probabilities = self._outputs(X)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> Any:
        places = self._outputs(X).argmax(axis=1)
        return self.classes_[places]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on the rows that have a target."""
        classes, places = targets.read_labels(targets.as_vector(y, table := as_table(X)))
        guesses, known = self._outputs(table).argmax(axis=1), places >= 0
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        truth = self._places_of(classes)[places[known]]
        return float(accuracy_score(truth, guesses[known], sample_weight=weights))

    def _places_of(self, labels: Numbers) -> Numbers:
        """In `classes_`, or −1."""
        known = {label: place for place, label in enumerate(self.classes_.tolist())}
        return np.array([known.get(label, -1) for label in labels.tolist()], np.int64)

    def _read_target(self, y: Numbers, table: Table, learning: bool) -> tuple[Numbers, Numbers]:
        classes, places = targets.read_labels(y)
        if learning:
            self.classes_ = classes
        elif (unknown := self._places_of(classes) < 0).any():
            raise ValueError(f"The model has no class {listing(classes[unknown])}.")
        return np.append(self._places_of(classes), -1)[places], places >= 0

    def _learn_target(self, target: Numbers, weights: Numbers | None) -> None:
        if len(self.classes_) < 2:
            raise ValueError(f"The target has only one class, {listing(self.classes_)}.")

    def _weigh(self, target: Numbers, weights: Numbers | None) -> Numbers | None:
        if self.class_weight is None:
            return weights
        totals = np.bincount(target, weights, len(self.classes_))
        if self.class_weight == "balanced":
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        else:
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_
            )
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(
                f"class_weight must be finite and at least 0, not {self.class_weight}."
            )
        return np.asarray(factors[target] * (1 if weights is None else weights), np.float64)

    def _output_units(self) -> int:
        return len(self.classes_)

    def _for_engine(self, target: Numbers) -> Numbers:
        return target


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
        self._keep(locals())

    def predict(self, X: Any) -> Numbers:
        standard = self._outputs(X)[:, 0]
        return np.asarray(self.scale_.restore(standard))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², on the rows that have a target."""
        table = as_table(X)
        values, known = self._read_target(targets.as_vector(y, table), table, learning=False)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(values[known], self.predict(table)[known], sample_weight=weights))

    def _read_target(self, y: Numbers, table: Table, learning: bool) -> tuple[Numbers, Numbers]:
        values = targets.read_values(y, table, self._hints())
        return values, ~np.isnan(values)

    def _learn_target(self, target: Numbers, weights: Numbers | None) -> None:
        self.scale_ = scale = targets.Scale.learn(target, weights)
        if far := np.count_nonzero((target < scale.lowest) | (target > scale.highest)):
            warnings.warn(
                f"{far:,} of the targets lie so far from the rest that they would drown them. They "
                f"are taken to be within {scale.lowest:g} and {scale.highest:g}.",
                stacklevel=4,
            )

    def _output_units(self) -> int:
        return 1

    def _for_engine(self, target: Numbers) -> Numbers:
        return self.scale_.standardise(target).astype(np.float32)[:, np.newaxis]
