"""Models of scikit-learn and PyTorch as this package's own. PyTorch is never imported."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.utils.validation import check_is_fitted

from deltaprop.estimators.mlp import MLPClassifier, MLPRegressor
from deltaprop.estimators.mlp.document import ATTRIBUTES
from deltaprop.network import Network
from deltaprop.network.assembly import Dense, assemble
from deltaprop.rules import activations as rules

COUNTERPARTS = {
    neural_network.MLPClassifier: MLPClassifier,
    neural_network.MLPRegressor: MLPRegressor,
}
ACTIVATIONS: dict[str, Callable[[Any], rules.Activation | bool]] = {
    "ReLU": lambda _: rules.ReLU(),
    "Sigmoid": lambda _: rules.Sigmoid(),
    "Tanh": lambda _: rules.Tanh(),
    "SiLU": lambda _: rules.SiLU(),
    "SELU": lambda _: rules.SELU(),
    "Softsign": lambda _: rules.Elliott(low=-1),
    "LeakyReLU": lambda module: rules.LeakyReLU(module.negative_slope),
    "GELU": lambda module: module.approximate == "none" and rules.GELU(),
    "Softmax": lambda module: module.dim in (None, 1, -1) and rules.Softmax(),
    "Hardtanh": lambda module: (module.min_val, module.max_val) == (-1, 1) and rules.Ramp(low=-1),
}
WITHOUT_EFFECT = "Identity", "Dropout", "Flatten"  # on rows of numbers, in prediction


def convert(model: Any) -> Any:
    """A copy that predicts the same, and can be trained further with a new optimizer state.

    A fitted MLP of scikit-learn gives an `MLPClassifier` or `MLPRegressor`, also at the end of a
    pipeline. A `torch.nn.Sequential` of linear layers and activations gives a `Network`.
    """
    if _torch_name(model) == "Sequential":
        return _from_torch(model)
    if hasattr(model, "named_steps"):
        pipeline = copy.deepcopy(model)
        pipeline.steps[-1] = model.steps[-1][0], convert(model[-1])
        return pipeline
    if (mlp := as_own_mlp(model)) is None:
        raise TypeError(
            "convert takes scikit-learn's MLPClassifier or MLPRegressor, or a torch.nn.Sequential, "
            f"not a {type(model).__name__}."
        )
    return copy.deepcopy(mlp)


def as_own_mlp(model: Any) -> Any:
    """None if it is nobody's MLP."""
    if type(model) not in COUNTERPARTS:
        return model if isinstance(model, MLPClassifier | MLPRegressor) else None
    check_is_fitted(model)
    theirs, mlp = copy.deepcopy(model), COUNTERPARTS[type(model)](**model.get_params())
    for name in {*ATTRIBUTES, "coefs_", "intercepts_"} & vars(theirs).keys():
        setattr(mlp, name, getattr(theirs, name))
    mlp._stale_epochs = 0
    if hasattr(theirs, "_label_binarizer"):
        mlp._binarizer = theirs._label_binarizer
    return mlp


def _torch_name(module: Any) -> str | None:
    """None for a user's subclass, which may compute anything."""
    kind = type(module)
    return kind.__name__ if kind.__module__.startswith("torch.nn.modules.") else None


def _modules(module: Any) -> Iterator[Any]:
    if _torch_name(module) == "Sequential":
        for child in module:
            yield from _modules(child)
    elif _torch_name(module) not in WITHOUT_EFFECT:
        yield module


def _from_torch(sequence: Any) -> Network:
    layers: list[Dense] = []
    dtype = "float32"
    for module in _modules(sequence):
        name = _torch_name(module) or ""
        if name == "Linear":
            weights = module.weight.detach().cpu().double().numpy().T
            biases = np.zeros(weights.shape[1]) if module.bias is None else module.bias.tolist()
            layers.append(Dense(weights, np.asarray(biases), rules.Linear()))
            dtype = "float64" if module.weight.element_size() == 8 else dtype
            continue
        if not isinstance(
            rule := name in ACTIVATIONS and ACTIVATIONS[name](module), rules.Activation
        ):
            raise ValueError(f"deltaprop has no layer like {module}.")
        if not layers or layers[-1].activation != rules.Linear():
            raise ValueError(f"The activation {module} does not follow a Linear layer.")
        layers[-1] = layers[-1]._replace(activation=rule)
    if not layers:
        raise ValueError("The Sequential has no Linear layer.")
    return assemble(layers, dtype)
