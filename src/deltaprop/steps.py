"""One example's way through a network and back, with every number that it meets."""

import copy
import html
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from deltaprop import diagram
from deltaprop.engine.examples import Examples
from deltaprop.engine.kernels.units import Units
from deltaprop.engine.layout import Model, Numbers
from deltaprop.engine.reader import Reader
from deltaprop.narration import narrate
from deltaprop.terminal import encodable


@dataclass(frozen=True, repr=False)
class Step:
    """Lists begin at the layer after the input. Printed, it walks through all of this."""

    inputs: Numbers
    targets: Numbers
    error: float
    sums: list[Numbers]
    activations: list[Numbers]
    deltas: list[Numbers]
    """δ = −∂E/∂(sum)"""
    gradients: list[Numbers]
    """∂E/∂w, shaped like the weights"""
    rate: float
    _model: Model = field(compare=False)  # as it was

    def by_layer(self, what: Literal["activation", "delta"]) -> list[Numbers]:
        """From the input on, whose δ is given as 0."""
        if what not in ("activation", "delta"):
            raise ValueError(f"Choose 'activation' or 'delta', not {what!r}")
        if what == "delta":
            return [0 * self.inputs, *self.deltas]
        return [self.inputs, *self.activations]

    def __repr__(self) -> str:
        return encodable(narrate(self))

    def _repr_html_(self) -> str:
        picture = diagram.draw(self._model, self.by_layer("delta")).as_svg()
        return f"{picture}<pre>{html.escape(narrate(self))}</pre>"


def take_step(reader: Reader, example: Examples, rate: float) -> Step:
    trace: list[Units] = []
    error, gradients, _ = reader.derivatives(example, 1, trace)
    sums, activations, deltas = map(list, zip(*trace, strict=True))
    dense = isinstance(example.inputs, np.ndarray)
    inputs = reader.outputs(example.inputs if dense else example.inputs.toarray(), 0)
    assert inputs is not None and example.targets is not None
    model, given = reader.model, example.targets[0]
    targets = np.arange(model.sizes[-1]) == given if example.labelled() else given
    as_it_was = model._replace(parameters=copy.deepcopy(model.parameters))
    numbers = error, sums, activations, deltas, gradients
    return Step(inputs[0], targets.astype(model.dtype), *numbers, rate, as_it_was)
