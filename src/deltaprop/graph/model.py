"""A network's layers, rules and parameters."""

from typing import NamedTuple

import numpy as np

from deltaprop.graph import embedding
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.rules.activations import Activation
from deltaprop.rules.losses import Loss
from deltaprop.support.arrays import DType, Numbers


class Model(NamedTuple):
    """Layers count from the input, which is layer 0. A layer's weights are those that leave it."""

    sizes: tuple[int, ...]
    dtype: DType
    activations: tuple[Activation, ...]  # one for each layer after the input
    loss: Loss
    bias: bool
    parameters: ParameterBuffer
    masks: ParameterBuffer | None  # integers: all bits set for each bias and present connection
    most_inputs: tuple[int, ...] = ()  # with masks: the most connections into a unit, by layer
    embedded: tuple[embedding.Grids, ...] = ()  # for each of the last inputs

    def weights(self) -> list[Numbers]:
        """For each layer, a live view of shape (fan_in, fan_out)."""
        return [weights[0] for weights in self.parameters.weights()]

    def biases(self) -> list[Numbers]:
        return [biases[0] for biases in self.parameters.biases()]

    def present(self, layer: int) -> Numbers:
        """Which of a layer's connections exist."""
        if self.masks is None:
            return np.broadcast_to(True, self.sizes[layer : layer + 2])
        return np.asarray(self.masks.weights()[layer][0] != 0)

    def plain_inputs(self) -> int:
        """How many inputs are units of the first layer as they stand. Embeddings follow."""
        return self.sizes[0] - embedding.WIDTH * len(self.embedded)

    def inputs(self) -> int:
        return self.plain_inputs() + len(self.embedded)

    def copy(self) -> "Model":
        parameters = self.parameters.like(1)
        parameters.flat[:] = self.parameters.flat
        return self._replace(parameters=parameters)

    def apply_masks(self) -> None:
        """Undo whatever a user has written where there is no connection."""
        if self.masks is not None and self.parameters.exposed:
            bits = self.parameters.flat.view(self.masks.flat.dtype)
            if (bits & ~self.masks.flat).any():  # or else leave alone what a thread may be training
                bits &= self.masks.flat
