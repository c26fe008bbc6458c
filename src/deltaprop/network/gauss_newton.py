"""JᵀJ and Jᵀr, summed block by block.

J has a row for each example and output, and a column for each weight. An entry is
∂y/∂w_kj = δ_j · y_k, with the δs of that output's backward pass. r holds the residuals t − y.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from deltaprop.cpu import Derivatives, Examples, Predictor
from deltaprop.graph import embedding
from deltaprop.graph.model import Model
from deltaprop.graph.parameters import ParameterBuffer
from deltaprop.support.arrays import Numbers, round_up

BLOCK_BYTES = 2**21  # of J


class Unknowns(NamedTuple):
    """The parameters that are present: each layer's weights and biases, and then any embeddings."""

    positions: Numbers  # in the model's flat buffer
    is_bias: Numbers
    of_outputs: Numbers  # whether it is an output unit's bias

    @classmethod
    def of(cls, model: Model) -> "Unknowns":
        numbered = ParameterBuffer(
            model.sizes, np.dtype(f"i{model.dtype.itemsize}"), 1, model.parameters.embedded
        )
        numbered.flat[:] = np.arange(numbered.flat.size)
        weights = [each[0][model.present(n)] for n, each in enumerate(numbered.weights())]
        biases = [each[0, : None if model.bias else 0] for each in numbered.biases()]
        layers = chain.from_iterable(zip(weights, biases, strict=True))
        positions = np.concatenate([*layers, numbered.embeddings[0, : numbered.embedded]])
        is_bias = np.isin(positions, np.concatenate(biases))
        return cls(positions, is_bias, np.isin(positions, biases[-1]))


def in_order(model: Model, gradient: Derivatives) -> Numbers:
    """As `Unknowns` lists them."""
    parts = []
    for layer, (weights, biases) in enumerate(zip(gradient.weights, gradient.biases, strict=True)):
        parts += [weights[model.present(layer)], biases[: None if model.bias else 0]]
    return np.concatenate([*parts, gradient.embeddings])


def count_unknowns(model: Model) -> int:
    weights = sum(int(model.present(n).sum()) for n in range(len(model.activations)))
    return weights + sum(model.sizes[1:]) * model.bias + model.parameters.embedded


class NormalEquations:
    """For a float64 model. Each of `shares` sums some of the blocks, and may run on a thread."""

    def __init__(self, predictor: Predictor, examples: Examples, shares: int) -> None:
        self._predictor, self._examples = predictor, examples
        self._model = model = predictor.model
        size, count = count_unknowns(model) + 1, examples.size()  # r is a last column of J
        most = max(BLOCK_BYTES // 8 // size, min(size // 2, 1024))  # enough to repay adding it
        most = min(most, BLOCK_BYTES // (model.sizes[-1] * sum(model.sizes)) + 1)
        self._rows = -(-count // round_up(-(-count // most), shares))
        self._blocks = np.empty((shares, size * self._rows))
        self._sums, self._products = np.empty((2, shares, size, size))
        self.scratch = self._products[0].reshape(-1)  # which is free between calls

    def sums(self, each: Callable[..., Iterable[None]], check: Callable[[], None]) -> Numbers:
        """[J r]ᵀ[J r], as a mean over the examples by their weights. `each` is a `map`, and
        `check` may raise between blocks."""
        list(each(partial(self._sum, check), range(len(self._sums))))
        total: Numbers = self._sums[0]
        for other in self._sums[1:]:
            total += other
        return total

    def _sum(self, check: Callable[[], None], share: int) -> None:
        examples, total = self._examples, self._sums[share]
        total[:], scale = 0, 1 / (examples.size() * examples.mean_weight())
        for first in range(share * self._rows, examples.size(), len(self._sums) * self._rows):
            check()
            inputs, targets, weights, _ = examples.subset(slice(first, first + self._rows))
            inputs = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
            assert targets is not None
            units, each_deltas = self._predictor.sensitivities(inputs, 1)
            roots = np.sqrt(scale if weights is None else scale * weights)
            block = self._blocks[share, : len(total) * len(inputs)].reshape(len(total), -1)
            with np.errstate(over="ignore", invalid="ignore"):  # the caller looks at the sums
                for output, deltas in enumerate(each_deltas):
                    self._fill(block, inputs, units, [each * roots for each in deltas])
                    wanted = targets == output if examples.labelled() else targets[:, output]
                    block[-1] = (wanted - units[-1][output]) * roots
                    total += np.matmul(block, block.T, out=self._products[share])

    def _fill(
        self, block: Numbers, inputs: Numbers, units: list[Numbers], deltas: list[Numbers]
    ) -> None:
        model, row = self._model, 0
        for layer, (below, above) in enumerate(zip(units, deltas[1:], strict=False)):
            if model.masks:
                sources, sinks = np.nonzero(model.present(layer))
                count = len(sources)
                np.multiply(below[sources], above[sinks], out=block[row : row + count])
            else:
                count = len(below) * len(above)
                products = block[row : row + count].reshape(len(below), len(above), -1)
                np.multiply(below[:, np.newaxis], above, out=products)
            row += count
            if model.bias:
                block[row : (row := row + len(above))] = above
        if model.embedded:
            plain = model.plain_inputs()
            _fill_embeddings(block[row:-1], model, inputs[:, plain:].T, deltas[0][plain:])


def _fill_embeddings(block: Numbers, model: Model, keys: Numbers, deltas: Numbers) -> None:
    """∂y/∂w = δ · (the weight's share in the embedding)"""
    grids, examples = embedding.directory(model.embedded, model.dtype), np.arange(block.shape[1])
    points = block.reshape(-1, embedding.WIDTH, len(examples))
    points[:] = 0
    by_input = deltas.reshape(len(keys), embedding.WIDTH, -1)
    for owner, offset, cells, stretch, gain in zip(grids.owners(), *grids[1:], strict=False):
        cell, *shares = embedding.interpolate(keys[owner], stretch, cells, gain)
        for point, share in enumerate(shares, offset // embedding.WIDTH):
            points[point + cell.astype(int), :, examples] = (share * by_input[owner]).T
