"""Backpropagation against finite differences, for people who write their own activation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.cpu import Predictor
from deltaprop.network import building, checks
from deltaprop.network.network import Network, require_network
from deltaprop.support.arrays import Numbers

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
    given = require_network(net).model
    predictor, random = Predictor(building.in_float64(given)), np.random.default_rng(0)
    examples = checks.check_examples(predictor, X, T)
    examples = examples._replace(rows=random.permutation(examples.size())[:MOST_ROWS])
    error, by_weight, by_bias, *_ = predictor.derivatives(examples, 1)
    if not np.isfinite(error):
        raise ValueError(f"The error is {error}, so it has no gradient. Scale the inputs down.")

    def slope(array: Numbers, at: tuple[int, ...], nudge: float) -> float:
        before = array[at]
        array[at] += nudge
        after = predictor.error(examples, 1)
        array[at] = before
        return (after - error) / nudge

    def compare(
        name: str, array: Numbers, gradients: Numbers, exists: Numbers
    ) -> Iterator[GradientCheck]:
        scale = np.abs(gradients).max() + 1e-4 * max(abs(error), 1e-4)
        for index in random.permutation(np.argwhere(exists))[:MOST_CHECKED].tolist():
            low, high = sorted(slope(array, tuple(index), nudge) for nudge in (-NUDGE, NUDGE))
            ours, measured = float(gradients[tuple(index)]), (low + high) / 2
            if high - low > TOLERANCE * scale:  # at a kink, any slope between the sides' will do
                measured = min(max(ours, low), high)
            difference = np.nan_to_num(abs(ours - measured) / scale, nan=np.inf)
            yield GradientCheck(float(difference), f"{name}{index}", ours, measured)

    weights, biases = predictor.model.weights(), predictor.model.biases()
    found = [GradientCheck(0.0, "", 0.0, 0.0)]
    for n in reversed(range(len(weights))):
        has_bias = np.full(len(biases[n]), given.bias)
        found += compare(f"weights[{n}]", weights[n], by_weight[n], given.present(n))
        found += compare(f"biases[{n}]", biases[n], by_bias[n], has_bias)
        if not all(found):
            break
    return max(found, key=lambda check: check.difference)
