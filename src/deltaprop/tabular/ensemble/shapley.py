"""Each column's share of the way from a typical row's answer to a row's own: its Shapley value.

A *coalition* is a set of columns that have the row's cells, while the others have typical ones. The
shares are a fixed weighted sum of some coalitions' answers, so a row's do not depend on any other.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import Predictor
from deltaprop.graph.embedding import WIDTH
from deltaprop.support.arrays import Numbers
from deltaprop.tabular.ensemble.model import TableModel, inputs_of
from deltaprop.tabular.words import listing, quote

MOST_EXACT = 7  # columns, of which every coalition is tried
PAIRS, FEWEST_PAIRS_EACH = 48, 2  # of a coalition and its opposite: in all, and for each column
STEPS = 24  # along the straight way, where gradients are quicker
CELLS_AT_ONCE = 2**20


class Contributions(NamedTuple):
    baselines: Numbers
    shares: Numbers  # [row, column], for the columns that the model uses


def contributions(model: TableModel, inputs: Numbers, outputs: Numbers) -> Contributions:
    """Of encoded rows. `outputs` says which answer is explained for each. They add up exactly."""
    typical, used = model.encoder.typical_inputs(), model.encoder.used()
    positions = {name: position for position, name in enumerate(used)}
    owners = np.array([positions[each.column] for each in model.encoder.inputs])
    baselines = model.answers(typical[np.newaxis])[0, outputs]
    gaps = model.answers(inputs)[np.arange(len(inputs)), outputs] - baselines
    by_gradients = STEPS * (1 + model.outputs()) < FEWEST_PAIRS_EACH * len(used)
    method = _by_gradients if by_gradients else _by_coalitions
    shares = np.empty((len(inputs), len(used)))
    count = CELLS_AT_ONCE // (model.networks[0].sizes[0] * model.outputs() ** by_gradients) + 1
    for some in (slice(first, first + count) for first in range(0, len(inputs), count)):
        shares[some] = method(model, inputs[some], typical, owners, outputs[some])
    sizes = np.abs(shares)  # rounding and sampling leave a little, which goes where the effects are
    sizes /= np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
    return Contributions(baselines, shares + sizes * (gaps - shares.sum(axis=1))[:, np.newaxis])


def contributions_by_name(
    model: TableModel, inputs: Numbers, label: Any = None
) -> dict[str, Numbers]:
    """For every column, and then the baseline. They are of the probability of the class `label`:
    by default the second of two, or else the one that is predicted for each row."""
    labels = [] if model.classes is None else list(map(str, model.classes))
    outputs = np.full(len(inputs), model.outputs() - 1)
    if label is not None and str(label) not in labels:
        known = f"the classes are {listing(labels)}" if labels else "the target is a number"
        raise ValueError(f"There is no class {quote(label)}: {known}.")
    if label is not None:
        outputs[:] = labels.index(str(label))
    elif len(labels) > 2:
        outputs = model.decide(model.answers(inputs))
    baselines, shares = contributions(model, inputs, outputs)
    named = {name: np.zeros(len(inputs)) for name in model.encoder.columns}
    named |= zip(model.encoder.used(), shares.T, strict=True)
    renamed = {f"{name} (column)" if name == "baseline" else name: named[name] for name in named}
    return renamed | {"baseline": baselines}


def _by_coalitions(
    model: TableModel, inputs: Numbers, typical: Numbers, owners: Numbers, outputs: Numbers
) -> Numbers:
    coalitions, weights = _design(int(owners.max()) + 1)
    answers = np.empty((len(coalitions), len(inputs)))
    count = CELLS_AT_ONCE // (len(inputs) * max(inputs.shape[1], model.outputs())) + 1
    for first in range(0, len(coalitions), count):
        own = coalitions[first : first + count][:, np.newaxis, owners]
        found = model.answers(np.where(own, inputs, typical).reshape(-1, len(typical)))
        answers[first : first + count] = found.reshape(len(own), len(inputs), -1)[
            :, np.arange(len(inputs)), outputs
        ]
    return np.asarray((answers - answers[0]).T @ weights)


@lru_cache(4)
def _design(count: int) -> tuple[Numbers, Numbers]:
    """Coalitions, from the empty one to the full one, and their weights in each column's share.

    Shapley values are a weighted least-squares fit to all coalitions. With many columns it is to a
    sample. Opposites come together, which is exact unless three or more columns interact.
    """
    if count <= MOST_EXACT:
        inner = np.arange(1, 2**count - 1)[:, np.newaxis] >> np.arange(count) & 1 > 0
        sizes = inner.sum(axis=1)
        kernel = 1 / (np.array([math.comb(count, n) for n in sizes]) * sizes * (count - sizes))
    else:
        random, pairs = np.random.default_rng(0), max(PAIRS, FEWEST_PAIRS_EACH * count) - count
        sizes = np.arange(2, count - 1)
        masses = 1 / (sizes * (count - sizes))
        drawn = sizes[
            np.searchsorted(np.cumsum(masses), (np.arange(pairs) + 0.5) / pairs * masses.sum())
        ]
        half = random.permuted(np.arange(count) < drawn[:, np.newaxis], axis=1)
        half = np.vstack([np.eye(count, dtype=bool), half])
        inner = np.vstack([half, ~half])
        kernel = np.tile(
            np.repeat([1 / (count * (count - 1)), masses.sum() / pairs / 2], [count, pairs]), 2
        )
    shares = inner.mean(axis=1)
    centred = (inner - shares[:, np.newaxis]) * np.sqrt(kernel)[:, np.newaxis]
    fit = np.linalg.solve(centred.T @ centred + 1, centred.T).T * np.sqrt(kernel)[:, np.newaxis]
    ends = np.zeros((1, count), bool), np.ones((1, count), bool)
    return np.vstack([ends[0], inner, ends[1]]), np.vstack([ends[0], fit, 1 / count - shares @ fit])


def _by_gradients(
    model: TableModel, inputs: Numbers, typical: Numbers, owners: Numbers, outputs: Numbers
) -> Numbers:
    """Integrated gradients, on the straight way between the two rows' first layers."""
    shares, rows = np.zeros((owners.max() + 1, len(inputs))), np.arange(len(inputs))
    for network, weight in zip(model.networks, model.shares(), strict=True):
        units = network.predictor.outputs(
            inputs_of(network, np.vstack([typical, inputs])).copy(), 0
        )
        assert units is not None
        start, way, upper = (
            units[0],
            units[1:] - units[0],
            Predictor(network.model._replace(embedded=())),
        )
        middles = (start + np.float32((step + 0.5) / STEPS) * way for step in range(STEPS))
        slopes = sum(upper.jacobian(each)[rows, outputs] for each in middles)
        plain = network.model.plain_inputs()
        of_units = np.append(
            owners[:plain], np.repeat(owners[plain : network.model.inputs()], WIDTH)
        )
        np.add.at(shares, of_units, (slopes * way).T * (weight / STEPS))
    return shares.T * (model.scale.spread if model.scale else 1)
