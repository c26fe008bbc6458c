"""Fitting an MLP estimator so that it ends with scikit-learn's weights."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from operator import is_
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from deltaprop import building, checks, training
from deltaprop.engine.examples import Examples
from deltaprop.engine.layout import Numbers, all_finite
from deltaprop.engine.learner import Learner, Method
from deltaprop.estimators import settings
from deltaprop.estimators.fitted import FittedMLP
from deltaprop.estimators.lbfgs import fit_lbfgs
from deltaprop.estimators.stopping import Progress, Referee
from deltaprop.rules.activations import Sigmoid

NOT_FINITE = (
    "Solver produced non-finite parameter weights. The input data may contain large values and "
    "need to be preprocessed."
)
RECORDS = (
    "loss_curve_",
    "best_loss_",
    "validation_scores_",
    "validation_loss_curve_",
    "best_validation_score_",
)


class BaseMLP(FittedMLP, ABC):
    _checked: tuple[Any, ...] = ()

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments as they are, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _learn_outputs(self, y: Any, first: bool, incremental: bool) -> None:
        """Set `n_outputs_` and `out_activation_` on the first fit; check y against them later."""

    @abstractmethod
    def _targets(self, y: Any) -> Numbers:
        """Labels, or a matrix with a column for each output unit."""

    @abstractmethod
    def _default_score(self, outputs: Numbers, examples: Examples) -> float: ...

    def _loss_divisor(self) -> int:
        """scikit-learn reports some losses as a mean over the outputs, but descends their sum."""
        return 1

    def _weigh(self, y: Any, weights: Numbers | None, incremental: bool) -> Numbers | None:
        return weights

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. `X_val` and `y_val` take the place of a random `validation_fraction`."""
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Give both X_val and y_val, or neither.")
        if X_val is not None and self.solver == "lbfgs":
            raise ValueError("X_val needs a stochastic solver: 'lbfgs' has no epochs to validate.")
        return self._fit(
            X, y, sample_weight, None if X_val is None else (X_val, y_val, sample_weight_val)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError(
                "partial_fit is only available for stochastic optimizers. lbfgs is not stochastic."
            )
        return True

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, validation: Any = None, incremental: bool = False
    ) -> Self:
        parameters = tuple(map(vars(self).get, settings.ALLOWED))
        if not (incremental and self._checked and all(map(is_, parameters, self._checked))):
            settings.check(self)
            self._checked = parameters
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        first = "coefs_" not in vars(self) or not (self.warm_start or incremental)
        X, y = self._validated(X, y, reset=first)
        self._learn_outputs(y, first, incremental)
        weights = self._weigh(y, _sample_weights(sample_weight, X.shape[0]), incremental)
        # Seeding takes longer than learning one row, which needs no random number.
        random = (
            check_random_state(self.random_state)
            if first or not incremental or X.shape[0] > 1
            else None
        )
        if first:
            self._initialise(X, random)
        examples = self._examples(X, y, weights)
        self._expose_views()
        if self.solver == "lbfgs":
            converged = fit_lbfgs(self, self._network._reader, examples, settings.threads(self))
            if not all_finite(self._network._model.parameters.flat):
                raise ValueError(NOT_FINITE)
        else:
            converged = self._descend(examples, y, validation, random, incremental)
        if converged and not incremental:
            self._warn_if_stalled(examples)
        return self

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        plain = not reset and self._is_plain(X) and type(y) in (np.ndarray, list)
        if plain and self._is_plain_target(array := np.asarray(y), len(X)) and all_finite(X):
            return X, array
        options = {"accept_sparse": ["csr", "csc"], "dtype": (np.float64, np.float32)}
        X, y = validate_data(
            self, X, y, multi_output=True, y_numeric=not is_classifier(self), reset=reset, **options
        )
        return X, column_or_1d(y, warn=True) if y.ndim == 2 and y.shape[1] == 1 else y

    @staticmethod
    def _is_plain_target(y: Numbers, count: int) -> bool:
        shaped = y.shape[:1] == (count,) and (y.ndim == 1 or (y.ndim == 2 and y.shape[1] > 1))
        return shaped and (y.dtype.kind in "biuU" or (y.dtype.kind == "f" and all_finite(y)))

    def _examples(self, X: Any, y: Any, weights: Numbers | None) -> Examples:
        model, targets = self.network_._model, self._targets(y)
        inputs = checks.as_inputs(model, X)
        if inputs.dtype.itemsize > model.dtype.itemsize:
            checks.require_finite(inputs, model.dtype, "X")
        if targets.ndim == 2:
            if targets.shape[1] != model.sizes[-1]:
                raise ValueError(
                    f"y has {targets.shape[1]} outputs, but the model has {model.sizes[-1]}."
                )
            targets = np.ascontiguousarray(targets, model.dtype)
        elif model.sizes[-1] != len(self.classes_):
            raise ValueError(
                f"coefs_ has {model.sizes[-1]} outputs for {len(self.classes_)} classes."
            )
        return Examples(inputs, targets, weights)

    def _initialise(self, X: Any, random: Any) -> None:
        """Draw the numbers that scikit-learn draws, in its order."""
        sizes = [X.shape[1], *settings.hidden_sizes(self), self.n_outputs_]
        network = self._new_network(sizes, X.dtype if self.dtype is None else self.dtype)
        choices = list(np.atleast_1d(self.activation)) or ["identity"]
        for layer, (weights, biases) in enumerate(
            zip(network.weights, network.biases, strict=True)
        ):
            logistic = isinstance(
                settings.as_activation(choices[min(layer, len(choices) - 1)]), Sigmoid
            )
            bound = math.sqrt((2 if logistic else 6) / sum(weights.shape))
            weights[:] = random.uniform(-bound, bound, weights.shape)
            biases[:] = random.uniform(-bound, bound, biases.shape)
        self._use(network)
        self._expose_views()
        self.n_layers_, self.n_iter_, self.t_ = len(sizes), 0, 0
        for name in (*RECORDS, "_progress"):
            self.__dict__.pop(name, None)

    def _descend(
        self, examples: Examples, y: Any, validation: Any, random: Any, incremental: bool
    ) -> bool:
        """Train by a stochastic solver, and say whether it stopped for want of improvement."""
        model, order, validate = self._network._model, np.arange(examples.size()), None
        if validation is not None:
            X_val, y_val = self._validated(validation[0], validation[1], reset=False)
            self._learn_outputs(y_val, first=False, incremental=True)
            weights = self._weigh(y_val, _sample_weights(validation[2], X_val.shape[0]), False)
            validate = self._validator(self._examples(X_val, y_val, weights), y_val)
        elif self.early_stopping:
            order, held = self._split(examples, random)
            validate = self._validator(
                Examples(*(part if part is None else part[held] for part in examples)), y[held]
            )
        self._open_records(validating=validate is not None)

        progress = vars(self).get("_progress")
        if not (incremental and progress):
            optimizer = settings.optimizer(self)
            schedule = self.learning_rate if self.solver == "sgd" else "constant"
            progress = self._progress = Progress(
                Learner(model, optimizer), optimizer.rate, schedule
            )
        elif progress.learner.model is not model:  # a user has changed the network's rules or shape
            progress.learner = Learner(model, progress.learner.optimizer)
        dropout = tuple(
            map(float, building.per_layer("dropout", self.dropout, len(model.sizes) - 2))
        )
        method = Method(
            self._batch_size(len(order)),
            seed=int(check_random_state(random or self.random_state).randint(2**31))
            if any(dropout)
            else 0,
            dropout=dropout,
            l2=float(self.alpha),
            threads=settings.threads(self),
            weigh_by_batch=True,
        )
        referee = Referee(self, progress, order, random if self.shuffle else None, validate)
        self.n_iter_, epochs = 0, 1 if incremental else self.max_iter
        try:
            history = training.train(
                progress.learner, Examples(*examples[:3], order), method, epochs, referee
            )
        except training.DivergenceError:
            raise ValueError(NOT_FINITE) from None
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
            return False
        if history.stopped_by == "epochs" and not incremental:
            warnings.warn(
                f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
                "hasn't converged yet.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return history.stopped_by != "epochs"

    def _split(self, examples: Examples, random: Any) -> tuple[Numbers, Numbers]:
        """The rows to train on, and those to validate on."""
        count, binary = examples.size(), is_classifier(self) and self.n_outputs_ == 1
        if math.ceil(self.validation_fraction * count) < 2:
            raise ValueError(
                "The validation set is too small. Increase 'validation_fraction' or the size of "
                "your dataset."
            )
        strata = np.ravel(examples.targets) if binary else None  # type: ignore[arg-type]
        kept, held = train_test_split(
            np.arange(count),
            random_state=random,
            test_size=self.validation_fraction,
            stratify=strata,
        )
        return kept, held

    def _validator(self, examples: Examples, y: Any) -> Callable[[], tuple[float, float]]:
        reader, threads = self._network._reader, settings.threads(self)
        scorer = None if self.scoring in (None, "loss") else get_scorer(self.scoring)
        weighting = {} if examples.weights is None else {"sample_weight": examples.weights}
        nameless = copy.copy(
            self
        )  # shares the network, but expects an array where we were given a frame
        nameless.__dict__.pop("feature_names_in_", None)

        def validate() -> tuple[float, float]:
            loss = reader.error(examples, threads) / self._loss_divisor()
            if not math.isfinite(loss):
                return loss, math.nan
            if scorer is not None:
                return loss, scorer(nameless, examples.inputs, y, **weighting)
            if self.scoring == "loss":
                return loss, -loss
            return loss, self._default_score(
                self._outputs(examples.inputs, len(self.coefs_)), examples
            )

        return validate

    def _open_records(self, validating: bool) -> None:
        """Start the records that this fit will add to; those of earlier fits carry on."""
        records = self.__dict__
        if "loss_curve_" not in records:
            records.update(dict.fromkeys(RECORDS), loss_curve_=[], _stale_epochs=0)
        if validating and records["validation_scores_"] is None:
            records.update(
                validation_scores_=[], validation_loss_curve_=[], best_validation_score_=-np.inf
            )
        if not self.early_stopping and records["best_loss_"] is None:
            records.update(best_loss_=np.inf)

    def _batch_size(self, count: int) -> int:
        if self.batch_size == "auto":
            return count if self.solver == "rprop" else 200
        if self.batch_size > count:
            message = (
                "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped"
            )
            warnings.warn(message, stacklevel=5)
        return int(self.batch_size)

    def _warn_if_stalled(self, examples: Examples) -> None:
        """Paired with the wrong rows, any model's outputs do no better than the best constant. So a
        model that does no better with the right rows is no better than that constant either."""
        reader, threads, count = self._network._reader, settings.threads(self), examples.size()
        random, targets, weights = np.random.default_rng(0), examples.targets, examples.weights
        assert targets is not None
        if (targets == targets[0]).all():
            return
        sample = examples._replace(rows=random.choice(count, min(count, 10_000), replace=False))
        mixed = random.permutation(count)
        mismatched = sample._replace(
            targets=targets[mixed], weights=None if weights is None else weights[mixed]
        )
        if count > 10 and reader.error(sample, threads) > 0.98 * reader.error(mismatched, threads):
            warnings.warn(
                f"Training stopped after {self.n_iter_} iterations with a model that is no better "
                "than a constant prediction. It has probably stalled on a plateau: scale the inputs, "
                "use activation='relu' or 'tanh', or raise learning_rate_init or n_iter_no_change.",
                ConvergenceWarning,
                stacklevel=4,
            )


def _sample_weights(given: Any, count: int) -> Numbers | None:
    if given is None:
        return None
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
