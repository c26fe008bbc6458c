"""A sparse layer held as a list of its connections, for learning one example at a time."""

import numpy as np

from deltaprop.cpu.layout import layer_of, matrix, padded
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import Numbers


class Connections:
    """Row s of each matrix here holds every unit's s-th connection, so a vector still spans units.

    A unit with fewer connections than the most is padded with absent ones. As in the layer's
    dense matrix, the last row is the biases'.
    """

    def __init__(self, model: Model, state: ParameterBuffer, layer: int) -> None:
        assert model.masks is not None
        fan_in, fan_out = model.sizes[layer : layer + 2]
        mask = layer_of(model.masks, layer)[0]
        width = padded(fan_out, model.dtype)
        present_first = np.argsort(mask[:fan_in] == 0, axis=0, kind="stable")
        self.sources = np.ascontiguousarray(present_first[: model.most_inputs[layer]], np.int32)
        self._indices = np.vstack([self.sources, np.full(width, -1)]), np.arange(width)
        self._dense = [*layer_of(model.parameters, layer), *layer_of(state, layer)]
        self.weights, *self.state = (
            matrix(len(self.sources) + 1, fan_out, model.dtype) for _ in self._dense
        )
        self.mask: Numbers = np.ascontiguousarray(mask[self._indices])
        self.inputs = matrix(len(self.sources), fan_out, model.dtype)  # what each one carried

    def fetch(self) -> None:
        for listed, dense in zip([self.weights, *self.state], self._dense, strict=True):
            listed[:] = dense[self._indices]

    def store(self) -> None:
        for listed, dense in zip([self.weights, *self.state], self._dense, strict=True):
            dense[self._indices] = listed
