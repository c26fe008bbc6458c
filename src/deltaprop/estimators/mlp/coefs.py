"""Keeping `coefs_` and `intercepts_` in step with the network behind them.

Users treat them as plain lists of plain arrays: they save them, write into them, and put others in
their place. The network's own are padded, so users get copies. While anyone holds those, each use
of the estimator first carries changes across; once nobody does, that cost is gone again.
"""

import sys
from typing import Any

import numpy as np

from deltaprop.network import Network
from deltaprop.support.arrays import Numbers

NAMES = "coefs_", "intercepts_"


class Coefs:
    def __init__(self, network: Network | None = None) -> None:
        self.network = network
        self.lent: dict[str, Any] = {}
        self._as_lent: list[Numbers] = []  # to tell whether they have been changed since

    def lend(self) -> dict[str, Any]:
        """The lists, brought up to date unless a user has changed them."""
        if self.network is None or (self.lent and self.edited()):
            return self.lent
        lent = self.lent or {name: [None] * len(self.network.weights) for name in NAMES}
        self._as_lent = []
        for name, views in zip(NAMES, (self.network.weights, self.network.biases), strict=True):
            arrays = lent[name] = lent[name] if isinstance(lent[name], list) else list(lent[name])
            for layer, view in enumerate(views):
                if _can_hold(arrays[layer], view):
                    arrays[layer][...] = view
                elif not np.array_equal(arrays[layer], view):
                    arrays[layer] = view.copy()
                self._as_lent.append(np.array(arrays[layer]))
        self.lent = lent
        return lent

    def arrays(self) -> list[Any]:
        return [array for arrays in self.lent.values() for array in arrays]

    def edited(self) -> bool:
        now, then = self.arrays(), self._as_lent
        return len(now) != len(then) or not all(map(np.array_equal, now, then))

    def take_edits(self, network: Network) -> None:
        """Make `network` the one in use, with the weights that the user gave."""
        layers = zip(self.lent["intercepts_"], network.sizes[1:], strict=True)
        network.weights = self.lent["coefs_"]
        network.biases = [np.broadcast_to(np.ravel(biases), size) for biases, size in layers]
        self.network = network
        self._as_lent = [np.array(array) for array in self.arrays()]

    def reclaim(self) -> None:
        """Stop keeping the lists in step if no user can reach them."""
        if _holders(self.lent) <= _UNHELD:
            self.lent, self._as_lent = {}, []


def _can_hold(array: Any, view: Numbers) -> bool:
    alike = isinstance(array, np.ndarray) and (array.shape, array.dtype) == (view.shape, view.dtype)
    return alike and array.flags.writeable


def _holders(lent: dict[str, Any]) -> float:
    """The most references to any of the lists or arrays. A view's memory may have any number."""
    things = [*lent.values(), *(array for arrays in lent.values() for array in arrays)]
    if any(getattr(thing, "base", None) is not None for thing in things):
        return float("inf")
    return max(map(sys.getrefcount, things), default=0)


_UNHELD = _holders({"": [np.zeros(1)]})
