"""`MLPRegressor`: its parameters, and its targets."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from deltaprop.cpu import Examples
from deltaprop.estimators.mlp.fitting import BaseMLP
from deltaprop.estimators.mlp.inputs import Data, require_unmasked
from deltaprop.estimators.parameters import keep_parameters
from deltaprop.support.arrays import Numbers
from deltaprop.support.locking import trains


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A drop-in for `sklearn.neural_network.MLPRegressor`, with all of its parameters, those that
    `MLPClassifier` adds (but for `class_weight`), and these.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "absolute_error", "huber", "quantile"}
    solver : also "lm"
        Levenberg–Marquardt, for small networks and high precision. `tol` is a share of the loss.
    quantile : float, default=0.5
        The quantile to predict, with `loss="quantile"`.
    huber_delta : float, default=1.0
        The miss at which the Huber loss turns from squared to straight.
    """

    def __init__(
        self,
        loss: str = "squared_error",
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
        quantile: float = 0.5,
        huber_delta: float = 1.0,
    ) -> None:
        keep_parameters(locals())

    @available_if(BaseMLP._is_stochastic)  # type: ignore[untyped-decorator]
    @trains
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch."""
        return self._fit(Data(X, y, sample_weight), None, incremental=True)

    def predict(self, X: ArrayLike) -> Numbers:
        outputs = self._forward(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²."""
        require_unmasked(Data(X, y, sample_weight))
        return float(super().score(X, y, sample_weight))

    def _learn_outputs(self, y: Any, first: bool, incremental: bool) -> None:
        if first:
            self.n_outputs_: int = 1 if y.ndim == 1 else y.shape[1]
            self.out_activation_ = "exp" if self.loss == "poisson" else "identity"

    def _targets(self, y: Any) -> Numbers:
        targets: Numbers = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        if self.loss == "poisson" and targets.min() < 0:
            raise ValueError(
                f"loss='poisson' needs targets of at least 0, but y has {targets.min()}."
            )
        return targets.reshape(len(targets), -1)

    def _default_score(self, outputs: Numbers, examples: Examples) -> float:
        return float(r2_score(examples.targets, outputs, sample_weight=examples.weights))

    def _loss_divisor(self) -> int:
        return 1 if self.loss == "poisson" else self.n_outputs_
