"""Feed-forward neural networks, trained by textbook backpropagation and compiled for the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deltaprop.documents import first_modules
from deltaprop.support import fingerprint as fingerprint  # taken before any other module is loaded

if TYPE_CHECKING:
    from deltaprop.estimators.conversion import convert
    from deltaprop.estimators.mlp import MLPClassifier, MLPRegressor
    from deltaprop.estimators.table import TableClassifier, TableRegressor
    from deltaprop.exporters import export
    from deltaprop.io.models import load, save
    from deltaprop.network import Network, train_many
    from deltaprop.network.callbacks import DivergenceError
    from deltaprop.network.gradients import check_gradients
    from deltaprop.network.history import History
    from deltaprop.network.steps import Step
    from deltaprop.rules.activations import (
        GELU,
        SELU,
        Custom,
        Elliott,
        Exponential,
        Gaussian,
        LeakyReLU,
        Linear,
        Ramp,
        ReLU,
        Sigmoid,
        SiLU,
        Softmax,
        Stepwise,
        Tanh,
        Threshold,
    )
    from deltaprop.rules.losses import (
        AbsoluteError,
        CrossEntropy,
        Huber,
        Poisson,
        Quantile,
        SquaredError,
        Tweedie,
    )
    from deltaprop.rules.optimizers import SGD, Adam, LevenbergMarquardt, RProp
    from deltaprop.rules.schedules import CosineDecay, InverseDecay, StepDecay

__all__ = [
    "GELU",
    "SELU",
    "SGD",
    "AbsoluteError",
    "Adam",
    "CosineDecay",
    "CrossEntropy",
    "Custom",
    "DivergenceError",
    "Elliott",
    "Exponential",
    "Gaussian",
    "History",
    "Huber",
    "InverseDecay",
    "LeakyReLU",
    "LevenbergMarquardt",
    "Linear",
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "Poisson",
    "Quantile",
    "RProp",
    "Ramp",
    "ReLU",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "SquaredError",
    "Step",
    "StepDecay",
    "Stepwise",
    "TableClassifier",
    "TableRegressor",
    "Tanh",
    "Threshold",
    "Tweedie",
    "check_gradients",
    "convert",
    "export",
    "load",
    "save",
    "train_many",
]

# Searched in order when a name is first used, so the slow imports come last.
_HOMES = (
    "rules.activations",
    "rules.losses",
    "rules.optimizers",
    "rules.schedules",
    "network",
    "network.history",
    "network.callbacks",
    "network.steps",
    "network.gradients",
    "io.models",
    "exporters",
    "estimators.mlp",
    "estimators.table",
    "estimators.conversion",
)

first_modules.install()


def __getattr__(name: str) -> Any:
    if name in ("cluster", "figures"):
        return import_module(f"{__name__}.{name}")
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{home}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
