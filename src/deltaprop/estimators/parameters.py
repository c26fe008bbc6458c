"""scikit-learn finds an estimator's parameters in its constructor's signature."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments as they are, as scikit-learn requires."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def own_parameters(kind: type) -> Mapping[str, Parameter]:
    """Those of deltaprop's estimator, which `kind` is or derives from."""
    return signature(
        next(k for k in kind.__mro__ if k.__module__.startswith("deltaprop."))
    ).parameters


def set_parameters(estimator: Any, stored: dict[str, Any]) -> None:
    """Initialise an empty estimator, with the default for each parameter that is newer than it."""
    known = own_parameters(type(estimator))
    vars(estimator).update({name: stored.get(name, known[name].default) for name in known})
