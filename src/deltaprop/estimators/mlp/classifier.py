"""`MLPClassifier`: its parameters, and the way from labels to output units and back."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from deltaprop.cpu import Examples
from deltaprop.estimators.mlp.fitting import BaseMLP
from deltaprop.estimators.mlp.inputs import Data, require_unmasked
from deltaprop.estimators.parameters import keep_parameters
from deltaprop.network import checks
from deltaprop.support.arrays import Numbers
from deltaprop.support.locking import trains


class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    """A drop-in for `sklearn.neural_network.MLPClassifier`, with all of its parameters and these.

    Parameters
    ----------
    activation : str, activation or list, default="relu"
        Also any of deltaprop's activations, or a list with one for each hidden layer.
    solver : {"adam", "sgd", "lbfgs", "rprop"}, default="adam"
        For "rprop", `batch_size="auto"` means all rows.
    dropout : float or list, default=0.0
        The chance that a hidden unit is silenced in training.
    scoring : None, "loss", str or callable, default=None
        What early stopping watches: by default `score`; the validation loss; or any scorer.
    masks : list, default=None
        For each layer, None or booleans shaped like its `coefs_`: which connections are present.
    dtype : {"float32", "float64"}, default=None
        Of the weights. By default it follows X.
    precision : {"float32", "bfloat16"}, default=None
        Either makes the model float32. "bfloat16" also rounds the operands of large products.
    n_jobs : int, default=None
        The most threads to use. By default, the cores that are available.
    class_weight : dict or "balanced", default=None
        Multiplies each row's sample weight by its class's.

    Attributes
    ----------
    network_ : Network
    validation_loss_curve_ : list or None

    Examples
    --------
    >>> mlp = MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
    >>> mlp.predict([[0.9]]).tolist()
    ['yes']
    """

    loss = "log_loss"

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float | Sequence[float] = 0.0,
        scoring: Any = None,
        masks: Sequence[ArrayLike | None] | None = None,
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
        precision: str | None = None,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        keep_parameters(locals())

    @available_if(BaseMLP._is_stochastic)  # type: ignore[untyped-decorator]
    @trains
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Train for one epoch. The first call must list all `classes`."""
        if "classes_" not in vars(self):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            checks.require_unmasked(classes, "classes")
            multilabel = type_of_target(y).startswith("multilabel")
            self._binarizer = LabelBinarizer().fit(y if multilabel else classes)
            self.classes_: Numbers = unique_labels(classes)
        elif classes is not None and not np.array_equal(self.classes_, np.unique(classes)):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"was: {self.classes_!r}"
            )
        return self._fit(Data(X, y, sample_weight), None, incremental=True)

    def predict(self, X: ArrayLike) -> Any:
        mlp = self._pinned()
        outputs = mlp._forward(X)
        if mlp._is_multilabel():
            return mlp._binarizer.inverse_transform(outputs)
        return np.asarray(mlp.classes_).take(_choices(outputs), mode="clip")  # it may have one

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        require_unmasked(Data(X, y, sample_weight))
        return float(super().score(X, y, sample_weight))

    def predict_proba(self, X: ArrayLike) -> Numbers:
        outputs = self._forward(X)
        return np.concatenate((1 - outputs, outputs), axis=1) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: ArrayLike) -> Numbers:
        probabilities = self.predict_proba(X)
        np.log(probabilities, out=probabilities)
        return probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _is_multilabel(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _learn_outputs(self, y: Any, first: bool, incremental: bool) -> None:
        if first and not incremental:
            self._binarizer = LabelBinarizer().fit(y)
            self.classes_ = self._binarizer.classes_
        elif not incremental and set(unique_labels(y)) != set(self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {unique_labels(y)}"
            )
        if first:
            if not hasattr(self, "_binarizer"):  # the user set `classes_`
                self._binarizer = LabelBinarizer().fit(self.classes_)
            kind = self._binarizer.y_type_
            self.n_outputs_: int = 1 if kind == "binary" else len(self.classes_)
            self.out_activation_: str = "softmax" if kind == "multiclass" else "logistic"

    def _targets(self, y: Any) -> Numbers:
        if y.ndim == 2 or self._is_multilabel():
            indicators: Numbers = self._binarizer.transform(y)
            if not np.isin(unique_labels(y), self.classes_).all() or indicators.min() < 0:
                raise ValueError(f"`y` must mark each of the labels {self.classes_} with 0 or 1.")
            return indicators
        classes = self.classes_
        try:
            labels = classes.searchsorted(y)
            known = not np.count_nonzero(classes.take(labels, mode="clip") != y)
        except TypeError:  # labels of another type
            known = False
        if not known:
            raise ValueError(
                "`y` has classes not in `self.classes_`. "
                f"`self.classes_` has {classes}. 'y' has {unique_labels(y)}."
            )
        indices: Numbers = labels.astype(np.int64, copy=False)
        return indices[:, np.newaxis] if self.n_outputs_ == 1 else indices

    def _weigh(self, y: Any, weights: Numbers | None, incremental: bool) -> Numbers | None:
        if self.class_weight is None:
            return weights
        if y.ndim == 2:
            raise ValueError(
                "class_weight does not apply to multi-label targets; use sample_weight."
            )
        if self.class_weight != "balanced":
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            if not (np.isfinite(by_class) & (by_class >= 0)).all():
                raise ValueError(
                    f"class_weight must be finite and at least 0, not {self.class_weight}."
                )
            factors = by_class[self._targets(y).ravel()]
        elif incremental:
            raise ValueError(
                "class_weight='balanced' needs all the data, so partial_fit cannot use it. Give a "
                "dict, such as one from sklearn.utils.compute_class_weight."
            )
        else:
            factors = compute_sample_weight("balanced", y)
        return np.asarray(factors if weights is None else factors * weights, np.float64)

    def _default_score(self, outputs: Numbers, examples: Examples) -> float:
        if len(self.classes_) == 1:
            return 1.0
        if examples.labelled():
            right = _choices(outputs) == examples.targets
        else:
            right = ((outputs > 0.5) == examples.targets).all(axis=1)
        return float(np.average(right, weights=examples.weights))


def _choices(outputs: Numbers) -> Numbers:
    """The index in `classes_` of each row's likeliest class."""
    if outputs.shape[1] == 1:
        return (outputs[:, 0] > 0.5).astype(np.intp)
    indices: Numbers = outputs.argmax(axis=1)
    return indices
