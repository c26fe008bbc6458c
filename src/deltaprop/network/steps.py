"""One example's way through a network and back, with every number that it meets."""

import html
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deltaprop.cpu import Examples, Predictor, Trainer
from deltaprop.graph import passes
from deltaprop.network import diagram
from deltaprop.network.callbacks import scheduled_rates
from deltaprop.network.narration import StepNumbers, narrate
from deltaprop.support.arrays import Numbers
from deltaprop.support.terminal import allow_symbols


@dataclass(frozen=True, repr=False)
class Step(StepNumbers):
    """Lists begin at the layer after the input. Printed, it walks through all of this."""

    def by_layer(self, what: Literal["activation", "delta"]) -> list[Numbers]:
        """From the input on, whose δ is given as 0."""
        if what not in ("activation", "delta"):
            raise ValueError(f"Choose 'activation' or 'delta', not {what!r}")
        if what == "delta":
            return [0 * self.inputs, *self.deltas]
        return [self.inputs, *self.activations]

    def __repr__(self) -> str:
        allow_symbols()
        return narrate(self)

    def _repr_html_(self) -> str:
        picture = diagram.draw(self.model, self.by_layer("delta")).as_svg()
        return f"{picture}<pre>{html.escape(narrate(self))}</pre>"


def take_step(predictor: Predictor, example: Examples, trainer: Trainer) -> Step:
    """The trainer is only read."""
    model = predictor.model
    error, gradients, bias_gradients, _, units = predictor.derivatives(example, 1)
    sums, activations, deltas = (
        [units[buffer(layer)] for layer in range(1, len(model.sizes))]
        for buffer in (passes.sums, passes.outputs, passes.deltas)
    )
    dense = isinstance(example.inputs, np.ndarray)
    inputs = units[passes.outputs(0)] if dense else example.inputs.toarray()[0].astype(model.dtype)
    assert example.targets is not None
    given = example.targets[0]
    targets = np.arange(model.sizes[-1]) == given if example.labelled() else given
    optimizer, rate = trainer.optimizer, float(scheduled_rates(trainer, 1)[0])
    constants = optimizer.constants(rate, trainer.steps + 1)
    changes, bias_changes, states = [], [], []
    for n, (weights, biases) in enumerate(
        zip(trainer.state.weights(), trainer.state.biases(), strict=True)
    ):
        states.append(np.concatenate([weights, biases[:, np.newaxis]], axis=1))
        descent = -np.vstack([gradients[n], bias_gradients[n]])
        change = optimizer.change(descent, tuple(states[-1]), constants)[0]
        shrinking = (optimizer.shrinkage(rate) or 0) * model.weights()[n]
        changes.append((change[:-1] - shrinking) * model.present(n))
        bias_changes.append(change[-1] * model.bias)
    numbers = error, sums, activations, deltas, gradients, changes, bias_changes
    return Step(
        inputs, targets.astype(model.dtype), *numbers, rate, optimizer, states, model.copy()
    )
