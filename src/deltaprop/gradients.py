"""Backpropagation against finite differences, for people who write their own activation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deltaprop import building, checks, diagram
from deltaprop.engine.reader import Reader
from deltaprop.network import Network, require_network

NUDGE, TOLERANCE = 1e-6, 1e-4
MOST_ROWS, MOST_CHECKED = 64, 100  # examples; and weights, or biases, of each layer


@dataclass(frozen=True)
class GradientCheck:
    """True if they agree."""

    difference: float
    """The largest, as a share of the largest gradient in its layer."""
    where: str
    backpropagated: float
    measured: float

    def __bool__(self) -> bool:
        return self.difference < TOLERANCE

    def __float__(self) -> float:
        return self.difference

    def __str__(self) -> str:
        if self:
            return f"Backpropagation agrees with finite differences, to {self.difference:.1e}."
        return (
            f"Backpropagation does not agree with finite differences. For {self.where} it gives "
            f"{self.backpropagated:.6g}, and they give {self.measured:.6g}. Look first at the "
            "derivative of that layer's activation."
        )


def check_gradients(net: Network, X: ArrayLike, T: ArrayLike) -> GradientCheck:
    """Nudge weights and biases one at a time, in a float64 copy of the network.

    A wrong derivative spoils the gradients of all layers below it, so the highest that disagrees
    is the one reported. `Threshold` always does, as its slope is a stand-in.
    """
    given, (*hidden, output) = require_network(net)._model, net.activations
    model = building.build_model(
        net.sizes, hidden, output, net.loss, given.bias, "float64", given.embedded
    )
    given.cut_absent_connections()
    for name, part in model.parameters.parts().items():
        part[:] = given.parameters.parts()[name]
    reader, random = Reader(model), np.random.default_rng(0)
    examples = checks.check_examples(reader, X, T)
    examples = examples._replace(rows=random.permutation(examples.size())[:MOST_ROWS])
    error, *gradients = reader.derivatives(examples, 1)

    if not np.isfinite(error):
        raise ValueError(f"The error is {error}, so it has no gradient. Scale the inputs down.")

    def slope(array: np.ndarray, place: tuple[int, ...], nudge: float) -> float:
        before, array[place] = array[place], array[place] + nudge
        after, array[place] = reader.error(examples, 1), before
        return (after - error) / nudge

    worst = GradientCheck(0.0, "", 0.0, 0.0)
    for layer in reversed(range(len(net.activations))):
        groups = [("weights", model.parameters.weights(), diagram.present(given, layer))]
        groups += [
            ("biases", model.parameters.biases(), np.ones(net.sizes[layer + 1]))
        ] * given.bias
        for (name, arrays, exists), found in zip(groups, gradients, strict=False):
            scale = np.abs(found[layer]).max() + 1e-4 * max(abs(error), 1e-4)
            for place in map(
                tuple, random.permutation(np.argwhere(exists))[:MOST_CHECKED].tolist()
            ):
                low, high = sorted(slope(arrays[layer][0], place, h) for h in (-NUDGE, NUDGE))
                ours, measured = float(found[layer][place]), (low + high) / 2
                if (
                    high - low > TOLERANCE * scale
                ):  # at a kink, any slope between the sides' will do
                    measured = min(max(ours, low), high)
                difference = np.nan_to_num(abs(ours - measured) / scale, nan=np.inf)
                if difference > worst.difference:
                    where = f"{name}[{layer}]{list(place)}"
                    worst = GradientCheck(float(difference), where, ours, measured)
        if not worst:
            break
    return worst
