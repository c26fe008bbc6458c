"""The MLP estimators' parameters: what each may be, and what it means to the engine."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from deltaprop.network.building import per_layer
from deltaprop.rules import activations, losses
from deltaprop.rules.optimizers import SGD, Adam, LevenbergMarquardt, Optimizer, RProp

ALIASES = {"identity": "linear", "logistic": "sigmoid", "exp": "exponential"}
HIDDEN_NAMES = sorted({*activations.NAMES, "identity", "logistic"} - {"softmax"})


class InvalidParameterError(ValueError, TypeError):
    """Like scikit-learn's private class of this name, it is both kinds of error."""


class Allowed(NamedTuple):
    words: str
    test: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words} or {other.words}", lambda x: self.test(x) or other.test(x))


def _among(*names: str) -> Allowed:
    words = f"a str among {{{', '.join(map(repr, names))}}}"
    return Allowed(words, lambda x: isinstance(x, str) and x in names)


def _kind(words: str, *kinds: Any) -> Allowed:
    return Allowed(words, lambda x: isinstance(x, kinds))


def _number(kind: Any, interval: str, test: Callable[[Any], bool]) -> Allowed:
    words = f"{'an int' if kind is Integral else 'a float'} in the range {interval}"
    return Allowed(words, lambda x: isinstance(x, kind) and test(x))


def _or_list(one: Allowed) -> Allowed:
    def test(given: Any) -> bool:
        return isinstance(given, list | tuple) and all(map(one.test, given))

    return one | Allowed("a list of them", test)


NONE = _kind("None", type(None))
FLAG = _kind("a bool", bool, np.bool_)
COUNT = _number(Integral, "[1, inf)", lambda x: x >= 1)
POSITIVE = _number(Real, "(0.0, inf)", lambda x: 0 < x < math.inf)
NOT_NEGATIVE = _number(Real, "[0.0, inf)", lambda x: 0 <= x < math.inf)
FRACTION = _number(Real, "[0.0, 1.0)", lambda x: 0 <= x < 1)

ALLOWED = {
    "hidden_layer_sizes": COUNT
    | Allowed("an array-like", lambda x: np.iterable(x) and not np.isscalar(x)),
    "activation": _or_list(_among(*HIDDEN_NAMES) | _kind("an activation", activations.Activation)),
    "solver": _among("lbfgs", "sgd", "adam", "rprop", "lm"),
    "alpha": NOT_NEGATIVE,
    "batch_size": _among("auto") | COUNT,
    "learning_rate": _among("constant", "invscaling", "adaptive"),
    "learning_rate_init": POSITIVE,
    "power_t": NOT_NEGATIVE,
    "max_iter": COUNT,
    "shuffle": FLAG,
    "random_state": _number(Integral, "[0, 4294967295]", lambda x: 0 <= x < 2**32)
    | _kind("a RandomState", np.random.RandomState)
    | NONE,
    "tol": NOT_NEGATIVE,
    "verbose": _number(Integral, "[0, inf)", lambda x: x >= 0) | FLAG,
    "warm_start": FLAG,
    "momentum": _number(Real, "[0.0, 1.0]", lambda x: 0 <= x <= 1),
    "nesterovs_momentum": FLAG,
    "early_stopping": FLAG,
    "validation_fraction": FRACTION,
    "beta_1": FRACTION,
    "beta_2": FRACTION,
    "epsilon": POSITIVE,
    "n_iter_no_change": COUNT | Allowed("inf", lambda x: isinstance(x, float) and x == math.inf),
    "max_fun": COUNT,
    "dropout": _or_list(FRACTION),
    "scoring": _kind("a str", str) | Allowed("a callable", callable) | NONE,
    "masks": _kind("a list", list, tuple) | NONE,
    "dtype": _among("float32", "float64") | _kind("a NumPy type", type, np.dtype) | NONE,
    "precision": _among("float32", "bfloat16") | NONE,
    "n_jobs": Allowed("an int other than 0", lambda x: isinstance(x, Integral) and x != 0) | NONE,
    "class_weight": _among("balanced") | _kind("a dict", dict) | NONE,
    "loss": _among("squared_error", "poisson", "absolute_error", "huber", "quantile"),
    "quantile": _number(Real, "(0.0, 1.0)", lambda x: 0 < x < 1),
    "huber_delta": POSITIVE,
}


def check(estimator: Any) -> None:
    for name, value in vars(estimator).items():
        if name in ALLOWED and not ALLOWED[name].test(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{ALLOWED[name].words}. Got {value!r} instead."
            )
    if np.any(np.array(hidden_sizes(estimator)) <= 0):
        raise ValueError(f"hidden_layer_sizes must be > 0, got {hidden_sizes(estimator)}.")
    if (
        estimator.precision
        and estimator.dtype is not None
        and np.dtype(estimator.dtype) != np.float32
    ):
        raise ValueError(f"precision={estimator.precision!r} needs dtype to be float32 or None.")
    if estimator.solver == "lbfgs" and np.any(estimator.dropout):
        raise ValueError("dropout needs a stochastic solver: 'lbfgs' cannot follow a noisy loss.")
    if estimator.solver == "lm" and estimator.loss != "squared_error":
        raise ValueError(
            "solver='lm' is for MLPRegressor with loss='squared_error'. Use 'lbfgs' or 'adam'."
        )


def dtype(estimator: Any, usual: Any) -> np.dtype[Any]:
    chosen = np.float32 if estimator.precision else estimator.dtype
    return np.dtype(usual if chosen is None else chosen)


def hidden_sizes(estimator: Any) -> list[int]:
    sizes = estimator.hidden_layer_sizes
    return list(sizes) if np.iterable(sizes) else [sizes]


def as_activation(choice: Any) -> activations.Activation:
    return activations.as_activation(ALIASES.get(choice, choice))


def hidden_activations(estimator: Any, count: int) -> list[activations.Activation]:
    return [
        as_activation(choice) for choice in per_layer("activation", estimator.activation, count)
    ]


def loss(estimator: Any, dtype: np.dtype[Any]) -> losses.Loss:
    if estimator.loss == "log_loss":  # a clipped loss would mislead L-BFGS's line search
        return losses.CrossEntropy(0 if estimator.solver == "lbfgs" else float(np.finfo(dtype).eps))
    if estimator.loss == "huber":
        return losses.Huber(estimator.huber_delta)
    if estimator.loss == "quantile":
        return losses.Quantile(estimator.quantile)
    return losses.NAMES[estimator.loss]()


def optimizer(estimator: Any) -> Optimizer:
    rate = float(estimator.learning_rate_init)
    if estimator.solver == "sgd":  # scikit-learn allows a momentum of 1
        momentum = min(float(estimator.momentum), math.nextafter(1, 0))
        return SGD(rate, momentum, estimator.nesterovs_momentum)
    if estimator.solver == "adam":
        betas = float(estimator.beta_1), float(estimator.beta_2)
        return Adam(rate, *betas, float(estimator.epsilon), raw_epsilon=True)
    return LevenbergMarquardt() if estimator.solver == "lm" else RProp(rate)
