"""scikit-learn finds an estimator's parameters in its constructor's signature."""

from inspect import signature
from typing import Any


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments as they are, as scikit-learn requires."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def set_parameters(estimator: Any, stored: dict[str, Any]) -> None:
    """Initialise an empty estimator, with the default for each parameter that is newer than it."""
    ours = next(
        kind for kind in type(estimator).__mro__ if kind.__module__.startswith("deltaprop.")
    )
    known = signature(ours).parameters
    vars(estimator).update({name: stored.get(name, known[name].default) for name in known})
