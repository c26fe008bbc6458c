"""A network's outputs with a few inputs shuffled, at a cost that does not grow with the others.

Shuffling an input changes the first layer's sums by its own weights alone. So a network with many
inputs finds those sums once, and then runs only from there on.
"""

from itertools import pairwise

import numpy as np

from deltaprop.graph.embedding import WIDTH
from deltaprop.network import Network, building
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.model import inputs_of


def work_for_a_row(network: Network) -> int:
    """In multiply-adds."""
    sizes = network.sizes
    return sum(a * b for a, b in pairwise((sizes[1], *sizes[1:]) if _is_wide(network) else sizes))


def _is_wide(network: Network) -> bool:
    return network.sizes[0] > 2 * network.sizes[1]


class Shuffler:
    def __init__(self, network: Network, inputs: Numbers, order: Numbers) -> None:
        inputs = inputs_of(network, inputs)
        self._network, self._inputs, self._order = network, inputs, order
        self._upper = _from_first_sums(network) if _is_wide(network) else None
        if self._upper:
            units = network.predictor.outputs(inputs, 0)
            assert units is not None
            self._units, self._weights = units, network.weights[0]
            self._sums = units @ self._weights + network.biases[0]

    def outputs(self, positions: list[int]) -> Numbers:
        """With the inputs at `positions` in the shuffled order."""
        positions = [each for each in positions if each < self._inputs.shape[1]]
        if self._upper is None:
            kept = self._inputs[:, positions]
            self._inputs[:, positions] = kept[self._order]
            outputs = self._network.predict(self._inputs)
            self._inputs[:, positions] = kept
            return outputs
        units = [unit for position in positions for unit in self._units_of(position)]
        values = self._units[:, units]
        changes = np.dot(values[self._order] - values, self._weights[units])
        return self._upper.predict(self._sums + changes)

    def _units_of(self, position: int) -> range:
        plain = self._network.model.plain_inputs()
        first = position if position < plain else plain + WIDTH * (position - plain)
        return range(first, first + (1 if position < plain else WIDTH))


def _from_first_sums(network: Network) -> Network:
    _, width, *others = network.sizes
    *hidden, output = network.activations
    sizes = width, width, *others
    upper = Network.from_model(
        building.build_model(sizes, hidden, output, network.loss, True, network.dtype)
    )
    upper.weights = [np.eye(width), *network.weights[1:]]
    upper.biases = [np.zeros(width), *network.biases[1:]]
    return upper
