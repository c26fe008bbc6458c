"""Learned features against NumPy's interpolation, and their descent against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle

import deltaprop as dp
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.graph.embedding import WIDTH, Grid
from deltaprop.network import building

GRIDS = ((Grid(9, 0.5), Grid(4, 2.0)), (Grid(3, 1.5),), (Grid(1, 1.0),))


def make(plain, count, seed):
    random, sizes = np.random.default_rng(seed), [plain + WIDTH * len(GRIDS), 7, 2]
    model = building.build_model(sizes, "tanh", "linear", None, True, "float64", GRIDS)
    for part in model.parameters.parts().values():
        part[:] = random.normal(0, 0.3, part.shape)
    places = random.uniform(-0.2, 1.2, (count, 3)) * [grids[0].cells for grids in GRIDS]
    X = np.hstack([random.normal(size=(count, plain)), places])
    return dp.Network.from_model(model), X, random.normal(size=(count, 2))


def first_layer(table, X):
    points, features = iter(table.reshape(-1, WIDTH)), [X[:, : -len(GRIDS)]]
    for grids, places in zip(GRIDS, X[:, -len(GRIDS) :].T, strict=True):
        features.append(0)
        for cells, gain in grids:
            weights = np.array([next(points) for _ in range(cells + 1)])
            knots = np.linspace(0, grids[0].cells, cells + 1)
            features[-1] += gain * np.transpose([np.interp(places, knots, w) for w in weights.T])
    return np.hstack(features)


@pytest.mark.parametrize("way", [Strategy.EXAMPLES, Strategy.WEIGHTS, Strategy.UNITS])
@settings(max_examples=6)
@given(
    plain=st.sampled_from([0, 1, 5, 37]),
    count=st.sampled_from([1, 3, 50]),
    partitions=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_a_step(force_plan, way, plain, count, partitions, seed):
    force_plan(partitions, [way], rows_each=8)
    net, X, T = make(plain, count, seed)
    oracle, table = Oracle(net), net.model.parameters.parts()["table"][0]
    np.testing.assert_allclose(net.predict(X), oracle.forward(first_layer(table, X)), atol=1e-12)

    def error(weights):
        return oracle.backward(first_layer(weights, X), T)[0]

    nudges = 1e-6 * np.eye(len(table))
    gradient = np.array([error(table + nudge) - error(table - nudge) for nudge in nudges]) / 2e-6
    expected = table - 0.1 * gradient
    oracle.train(first_layer(table, X), T, dp.SGD(0.1), count, 1)
    net.train(X, T, dp.SGD(0.1), count, epochs=1)
    assert gradient.any()
    np.testing.assert_allclose(table, expected, atol=1e-9)
    np.testing.assert_allclose(net.weights[0], oracle.weights[0], atol=1e-12)


def test_a_place_far_off_its_grid_reads_the_nearest_end():
    net, _, _ = make(0, 1, 0)
    assert (net.predict([[1e300, -1e300, 1e18]]) == net.predict([[9, 0, 1]])).all()
