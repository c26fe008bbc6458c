"""Each contender's way to do a workload.

A module's `enter(workload, X, T)` gives an `Entry`, or None if the contender cannot do that work.
"""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

MODULES = {
    "deltaprop": "network",
    "deltaprop MLP": "estimator",
    "scikit-learn": "scikit_learn",
    "PyTorch": "pytorch",
    "JAX": "jax_scan",
    "JAX, inlined": "jax_inlined",
    "FANN": "fann",
}
PEERS = [name for name in MODULES if "deltaprop" not in name]


class Entry(NamedTuple):
    train: Callable[[], object]
    examples: int  # that one call of `train` learns from
    errors: list[float]  # `train` appends to it


def load(name):
    """A contender's module, or None if it is not installed."""
    try:
        return import_module(f"{__name__}.{MODULES[name]}")
    except (ImportError, OSError):
        return None


def shortened(workload, X, T, steps=400):
    """For a peer that runs Python at each step: fewer steps, of the same kind, take long enough."""
    rows = min(workload.rows, steps * workload.batch)
    return X[:rows], T[:rows], min(workload.epochs, max(steps * workload.batch // rows, 1))
