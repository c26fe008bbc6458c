"""scikit-learn finds an estimator's parameters in its constructor's signature."""

from typing import Any


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments as they are, as scikit-learn requires."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)
