"""Conformal intervals for a number, from the misses on rows that were held back.

Two small networks learn how large a row's miss tends to be. A miss over that size is a *score*,
and an interval reaches between two quantiles of the scores of rows with a similar prediction.
"""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.documents import Document, require
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.network import Network
from deltaprop.rules.optimizers import Adam
from deltaprop.rules.rule import PROPER_FRACTION
from deltaprop.support.arrays import Numbers

FEWEST_IN_A_BAND, MOST_BANDS = 250, 5
MOST_SCORES = 1000  # that are kept for a band
FEWEST_ROWS = 200  # that the sizes are learned from; with fewer, all are alike
UNITS, EPOCHS, QUANTILES, LARGEST_SIZE = 32, 40, 33, 20
FLOOR = 0.05  # added to each size, which is about 1 on average


class Intervals(NamedTuple):
    networks: list[Network]
    predicted: Numbers  # quantiles of the predictions, among which a row's rank is an input
    edges: Numbers  # the predictions between the bands
    scores: Numbers  # [band, rank], in the target's units

    @classmethod
    def learn(cls, plain: Numbers, predictions: Numbers, misses: Numbers) -> "Intervals":
        """From held-back rows' plain inputs. Each is scored by a network that has not seen it."""
        predicted = np.quantile(predictions, np.linspace(0, 1, QUANTILES))
        inputs, sizes = _inputs(plain, predictions, predicted), np.ones(len(misses))
        wanted = np.abs(misses) / (np.abs(misses).mean() or 1)
        wanted = np.minimum(wanted, LARGEST_SIZE)[:, np.newaxis]
        networks, first = [], np.arange(len(misses)) % 2 == 0
        for own in (first, ~first) if len(misses) >= FEWEST_ROWS else ():
            networks.append(_size_network(inputs[own], wanted[own]))
            sizes[~own] = _sizes(networks[-1], inputs[~own])[:, 0]
        count = min(len(misses) // FEWEST_IN_A_BAND or 1, MOST_BANDS)
        edges = np.quantile(predictions, np.arange(1, count) / count)
        bands = np.searchsorted(edges, predictions)
        if np.bincount(bands, minlength=count).min() < FEWEST_IN_A_BAND / 2:  # many are equal
            edges, bands = edges[:0], 0 * bands
        ranks = _ranks(min(int(np.bincount(bands).min()), MOST_SCORES))
        scores = misses / (sizes + FLOOR)
        each = [
            np.quantile(scores[bands == n], ranks, method="weibull") for n in range(len(edges) + 1)
        ]
        return cls(networks, predicted, edges, np.array(each))

    def around(self, predictions: Numbers, inputs: Numbers, coverage: float) -> Numbers:
        """[row, 2]: the low and the high end."""
        tail, ranks = (
            (1 - PROPER_FRACTION.check("coverage", coverage)) / 2,
            _ranks(self.scores.shape[1]),
        )
        if tail < ranks[0] * (1 - 1e-9):
            raise ValueError(
                f"This model held back too few rows for a coverage of {coverage:g}. The most that "
                f"it can give is {np.floor(1000 * (1 - 2 * ranks[0])) / 1000:g}."
            )
        ends = np.array([np.interp([tail, 1 - tail], ranks, each) for each in self.scores])
        ends = np.clip(ends, [-np.inf, 0], [0, np.inf])  # so that it holds the prediction
        sizes: Any = 1.0
        if self.networks:
            inputs = _inputs(
                inputs[:, : self.networks[0].sizes[0] - 1], predictions, self.predicted
            )
            sizes = np.mean([_sizes(network, inputs) for network in self.networks], axis=0)
        return np.asarray(
            predictions[:, np.newaxis]
            + (sizes + FLOOR) * ends[np.searchsorted(self.edges, predictions)]
        )

    def pack(self, packer: Packer) -> Document:
        networks = [each.pack(packer, f"miss.{n}.") for n, each in enumerate(self.networks)]
        return {"networks": networks} | packer.pack_each(
            {n: getattr(self, n) for n in self._fields[1:]}
        )

    @classmethod
    def unpack(cls, document: Document, unpacker: Unpacker) -> "Intervals":
        networks = [
            Network.unpack(each, unpacker, f"miss.{n}.")
            for n, each in enumerate(document["networks"])
        ]
        predicted, edges, scores = (unpacker.unpack(document[name]) for name in cls._fields[1:])
        fits = predicted.shape == (QUANTILES,) and (edges.ndim, scores.ndim) == (1, 2)
        fits = fits and len(scores) == len(edges) + 1 and scores.size
        require(fits and np.isfinite(scores).all(), "the intervals are incomplete")
        return cls(networks, predicted, edges, scores)


def _inputs(plain: Numbers, predictions: Numbers, predicted: Numbers) -> Numbers:
    ranks = np.interp(predictions, predicted, np.linspace(-3, 3, QUANTILES))
    return np.column_stack([plain, ranks]).astype(np.float32)


def _sizes(network: Network, inputs: Numbers) -> Numbers:
    return np.minimum(network.predict(inputs), LARGEST_SIZE)


def _size_network(inputs: Numbers, sizes: Numbers) -> Network:
    """It starts as a constant, and stops when a part of its rows gains no more."""
    network = Network([inputs.shape[1], UNITS, 1], "relu", "exponential", "poisson")
    network.weights[1][:] = 0
    optimizer = Adam(0.005 * min(100 / inputs.shape[1], 1))  # it moves all weights at once
    cut = len(inputs) // 4
    checked = inputs[:cut], sizes[:cut]
    options = {"validation": checked, "patience": 3, "progress": False}
    network.train(inputs[cut:], sizes[cut:], optimizer, 64, EPOCHS, threads=1, **options)  # type: ignore[arg-type]
    return Network.from_model(network.model)


def _ranks(count: int) -> Numbers:
    """A new score is expected to be below each of so many sorted ones with these chances."""
    return np.arange(1, count + 1) / (count + 1)
