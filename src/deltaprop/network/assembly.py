"""A network from weights that were found elsewhere."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deltaprop.network.network import Network
from deltaprop.rules.activations import Activation
from deltaprop.rules.losses import Loss
from deltaprop.support.arrays import Numbers


class Dense(NamedTuple):
    weights: Numbers
    biases: Numbers
    activation: Activation
    present: Numbers | None = None

    def after(self, factors: Any, shifts: Any) -> "Dense":
        """The layer that does with x what this one does with factors × x + shifts."""
        ones = np.ones(len(self.weights))
        weights = (factors * ones)[:, np.newaxis] * self.weights
        return self._replace(weights=weights, biases=self.biases + (shifts * ones) @ self.weights)


def assemble(layers: Sequence[Dense], dtype: Any, loss: Loss | None = None) -> Network:
    weights, biases, (*hidden, output), masks = zip(*layers, strict=True)
    kept = [None if mask is None or mask.all() else mask for mask in masks]
    network = Network([len(weights[0]), *map(len, biases)], hidden, output, loss, True, kept, dtype)
    network.weights, network.biases = weights, biases
    return network
