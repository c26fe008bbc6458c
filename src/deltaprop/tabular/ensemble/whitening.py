"""Members that learn from decorrelated inputs, which columns that are nearly collinear need."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from deltaprop.cpu import Examples
from deltaprop.graph.model import Model
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.member import Member
from deltaprop.tabular.ensemble.parts import InMemory, Part, train_each

FLOOR = 1e-4  # added to each direction's variance, as a share of their mean


class Whitening(NamedTuple):
    """Of the plain inputs. It is linear, so after training it becomes part of the first layer."""

    mean: Numbers
    matrix: Numbers

    @classmethod
    def learn(cls, plain: Numbers) -> Self:
        mean = plain.mean(axis=0, dtype=float)
        variances, directions = np.linalg.eigh((plain - mean).T @ (plain - mean) / len(plain))
        usual = variances.sum() / max(len(mean), 1) or 1.0
        return cls(mean, directions / np.sqrt(np.abs(variances) + FLOOR * usual))

    def __call__(self, examples: Examples) -> Examples:
        inputs, count = examples.inputs.copy(), len(self.mean)
        inputs[:, :count] = (inputs[:, :count] - self.mean) @ self.matrix
        return examples._replace(inputs=inputs)

    def build_into(self, model: Model) -> None:
        """So that the model takes the inputs as they were."""
        weights = model.weights()[0][: len(self.mean)]
        weights[:] = self.matrix @ weights
        model.biases()[0][:] -= self.mean @ weights

    def take_out_of(self, model: Model) -> None:
        weights = model.weights()[0][: len(self.mean)]
        model.biases()[0][:] += self.mean @ weights
        weights[:] = np.linalg.solve(self.matrix, weights)


class Whitened(InMemory):
    """Each member's whitening is learned without its fold, or its error there would flatter it."""

    def __init__(self, whole: Part, members: Sequence[Member]) -> None:
        inputs, plain = whole.examples.inputs, members[0].best.plain_inputs()
        self.whitenings = [Whitening.learn(inputs[whole.folds != m.fold, :plain]) for m in members]
        self._own = [whole._replace(examples=each(whole.examples)) for each in self.whitenings]
        super().__init__(self._own[0], 0, cut=False)

    def train(self, members: list[Member], turn: int, passes: int, threads: int) -> None:
        train_each(members, self._own, passes, threads)
