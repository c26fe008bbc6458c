"""Fitting an MLP estimator so that it ends with scikit-learn's weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from operator import is_, itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from deltaprop.cpu import Examples, Trainer, TrainingJob, TrainingOptions
from deltaprop.estimators.mlp import settings
from deltaprop.estimators.mlp.callback import RECORDS, EpochRules, Solver
from deltaprop.estimators.mlp.coefs import Coefs
from deltaprop.estimators.mlp.failure import has_grown, no_better_than_constant
from deltaprop.estimators.mlp.fitted import FittedMLP
from deltaprop.estimators.mlp.inputs import Data, validated
from deltaprop.estimators.mlp.lbfgs import fit_lbfgs
from deltaprop.estimators.mlp.validation import Validator, hold_out, require_enough
from deltaprop.estimators.parameters import own_parameters
from deltaprop.graph.model import Model
from deltaprop.network import building, checks
from deltaprop.network.callbacks import DivergenceError, Snapshot
from deltaprop.network.training import NetworkRun
from deltaprop.rules.activations import Sigmoid
from deltaprop.support.arrays import Numbers, all_finite
from deltaprop.support.locking import refits
from deltaprop.support.warning import warn

NOT_FINITE = (
    "Solver produced non-finite parameter weights. The input data may contain large values and "
    "need to be preprocessed."
)
DIVERGED = (
    "Training diverged, and left no usable weights. Scale the inputs and targets, or lower "
    "learning_rate_init."
)
BLOWN_UP = 1e4  # times the error of the first weights
STALLED = (
    "Training stopped with a model that is no better than a constant prediction. It has probably "
    "stalled on a plateau: scale the inputs, use activation='relu' or 'tanh', or raise "
    "learning_rate_init or n_iter_no_change."
)


class BaseMLP(FittedMLP, ABC):
    _checked: tuple[Any, ...] = ()  # the parameters at the last fit
    _solver: Solver | None = None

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

    @refits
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
        validation = None if X_val is None else Data(X_val, y_val, sample_weight_val)
        records = {name: self.__dict__.get(name) for name in RECORDS}  # which a failure must spare
        self.__dict__.update(
            {name: [*each] for name, each in records.items() if type(each) is list}
        )
        return self._fit(Data(X, y, sample_weight), validation, incremental=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _is_stochastic(self) -> bool:
        if self.solver in ("lbfgs", "lm"):
            raise AttributeError(
                "partial_fit is only available for stochastic optimizers. "
                f"{self.solver} is not stochastic."
            )
        return True

    def _fit(self, given: Data, validation: Data | None, incremental: bool) -> Self:
        parameters = _parameters_of(type(self))(self.__dict__)
        unchanged = incremental and self._checked and all(map(is_, parameters, self._checked))
        if not unchanged:
            settings.check(self)
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        first = self._coefs is None or not (self.warm_start or incremental)
        data = validated(self, given, reset=first)
        self._learn_outputs(data.y, first, incremental)
        # Seeding takes longer than learning one row, which needs no random number.
        one_row = incremental and not first and data.X.shape[0] == 1
        random = None if one_row else check_random_state(self.random_state)
        if first:
            self._initialise(data.X, random)
        elif not unchanged:
            with self._lock.mutex:
                self._rebuild(training=True)
        self._checked = parameters
        network = self.network_
        model, threads = network.model, self._threads()
        examples = self._examples(model, data, incremental)
        if self.solver == "lbfgs":
            self._coefs = Coefs(network)  # scikit-learn's leaves earlier `coefs_` as they were
            converged = network.train_by(lambda: fit_lbfgs(self, network, examples, threads))
            if not all_finite(model.parameters.flat):
                raise DivergenceError(f"{NOT_FINITE} {DIVERGED}")
        else:
            order, validator = np.arange(data.X.shape[0]), None
            if validation is not None:
                validator = self._validator(model, validation)
            elif self.early_stopping:
                order, validator = hold_out(self, examples, data, given.X, random)
            if first or not unchanged:
                self._open_records(validated=validator is not None)
            solver = self._resume(model, incremental)
            rules = EpochRules(self, solver, order, random, validator)
            ordered = Examples(
                examples.inputs, examples.targets, examples.weights, order
            ).laid_out()
            converged = network.train_by(partial(self._train, ordered, rules, incremental))
        settled = converged and not incremental
        if settled and no_better_than_constant(network.predictor, examples, threads):
            warn(STALLED, ConvergenceWarning)
        if self._coefs and self._coefs.lent:
            with self._lock.mutex:
                self._coefs.lend()
        return self

    def _initialise(self, X: Any, random: Any) -> None:
        """Draw the numbers that scikit-learn draws, in its order."""
        sizes = [X.shape[1], *settings.hidden_sizes(self), self.n_outputs_]
        dtype = settings.dtype(self, X.dtype)
        network = self._new_network(sizes, dtype, settings.loss(self, dtype))
        choices = list(np.atleast_1d(self.activation)) or ["identity"]
        layers = zip(network.weights, network.biases, strict=True)
        for layer, (weights, biases) in enumerate(layers):
            activation = settings.as_activation(choices[min(layer, len(choices) - 1)])
            bound = math.sqrt((2 if isinstance(activation, Sigmoid) else 6) / sum(weights.shape))
            weights[:] = random.uniform(-bound, bound, weights.shape)
            biases[:] = random.uniform(-bound, bound, biases.shape)
        self._coefs, self._solver = Coefs(network), None
        self.n_layers_ = len(sizes)
        self.n_iter_ = 0
        self.t_ = 0
        for name in (*RECORDS, "_scored_by"):
            self.__dict__.pop(name, None)

    def _examples(self, model: Model, data: Data, incremental: bool) -> Examples:
        inputs = checks.as_inputs(model, data.X)
        targets = self._targets(data.y)
        if inputs.dtype.itemsize > model.dtype.itemsize:
            checks.require_finite(inputs, model.dtype, "X")
        outputs = targets.shape[1] if targets.ndim == 2 else len(self.classes_)
        if outputs != model.sizes[-1]:
            raise ValueError(f"y needs {outputs} outputs, but the model has {model.sizes[-1]}.")
        if targets.ndim == 2:
            targets = np.ascontiguousarray(targets, model.dtype)
        return Examples(inputs, targets, self._weigh(data.y, data.sample_weight, incremental))

    def _validator(self, model: Model, given: Data) -> Validator:
        data = validated(self, given, reset=False)
        require_enough(data.X.shape[0])
        return Validator(self, self._examples(model, data, False), data._replace(X=given.X))

    def _open_records(self, validated: bool) -> None:
        """Start those that this fit will add to, unless an earlier one has."""
        if not hasattr(self, "loss_curve_"):
            self.__dict__.update(dict.fromkeys(RECORDS), loss_curve_=[], _stale_epochs=0)
        if validated and getattr(self, "_scored_by", False) != self.scoring:
            self.__dict__.update(validation_scores_=[], validation_loss_curve_=[], _stale_epochs=0)
            self.__dict__.update(best_validation_score_=-np.inf, _scored_by=self.scoring)
        if not self.early_stopping and self.best_loss_ is None:
            self.__dict__.update(best_loss_=np.inf)

    def _resume(self, model: Model, incremental: bool) -> Solver:
        """Each `fit` starts a new optimizer, and `partial_fit` carries on with the last."""
        if not (incremental and self._solver):
            optimizer = settings.optimizer(self)
            schedule = self.learning_rate if self.solver == "sgd" else "constant"
            self._solver = Solver(Trainer(model, optimizer), optimizer.rate, schedule)
        elif self._solver.trainer.model is not model:
            self._solver.trainer.move_to(model)
        return self._solver

    def _train(self, examples: Examples, rules: EpochRules, incremental: bool) -> bool:
        """Train by a stochastic solver, and say whether it stopped for want of improvement."""
        trainer = rules.solver.trainer
        epochs = 1 if incremental else self.max_iter
        options = self._options(len(rules.order), len(trainer.model.sizes) - 2, rules.random)
        self.n_iter_ = 0
        run = NetworkRun(TrainingJob(trainer, examples, options), epochs, [rules], runaway=math.inf)
        start = run.guard.sound if incremental else Snapshot(trainer.model)
        try:
            history = run.train(rates=rules.rates)
        except DivergenceError:
            if rules.best is None or has_grown(start, examples, 1):
                raise DivergenceError(f"{NOT_FINITE} {DIVERGED}") from None
            self.validation_scores_.append(math.nan)
            self.validation_loss_curve_.append(math.nan)
            message = "Training diverged, so the best weights until then are kept. Scale the data."
            warn(message, ConvergenceWarning)
            return False
        except KeyboardInterrupt:
            warn("Training interrupted by user.")
            return False
        # Measuring would take longer than a `partial_fit` of one row, so that needs a sign first.
        jumped = self.loss_ > BLOWN_UP and self.loss_ > BLOWN_UP * sum(self.loss_curve_[-2:-1])
        suspect = jumped or not incremental
        if suspect and has_grown(start, examples, BLOWN_UP, least=1):
            start.restore()
            trainer.reset()
            raise DivergenceError(DIVERGED)
        if history.stopped_by == "epochs" and not incremental:
            warn(
                f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
                "hasn't converged yet.",
                ConvergenceWarning,
            )
        return history.stopped_by != "epochs"

    def _options(self, count: int, hidden_layers: int, random: Any) -> TrainingOptions:
        batch = self.batch_size
        if batch == "auto":
            batch = count if self.solver in ("rprop", "lm") else 200
        elif batch > count:
            message = "Got `batch_size` less than 1 or larger than sample size."
            warn(f"{message} It is going to be clipped")
        dropout: tuple[float, ...] = ()
        seed = 0
        if self.dropout:
            dropout = tuple(map(float, building.per_layer("dropout", self.dropout, hidden_layers)))
            seed = int((random or check_random_state(self.random_state)).randint(2**31))
        return TrainingOptions(
            int(batch),
            seed=seed,
            dropout=dropout,
            l2=float(self.alpha),
            threads=self.n_jobs and self._threads(),
            bfloat16=self.precision == "bfloat16",
            weigh_by_batch=True,
        )


@cache
def _parameters_of(kind: Any) -> Callable[[dict[str, Any]], tuple[Any, ...]]:
    return itemgetter(*own_parameters(kind))
