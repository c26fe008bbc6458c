"""A network's weights, masks and predictions, as users handle them."""

import copy
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import deltaprop as dp
from deltaprop.cpu import examples
from deltaprop.cpu.plan.costs import Strategy


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        read_only,
        sparse.coo_array,
        sparse.lil_matrix,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X[::-1].copy()[::-1],
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: np.hstack([X, X * np.nan])[:, :11],
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_result(form):
    X = np.random.default_rng(0).integers(4, size=(30, 11)).astype(float)
    plain, other = dp.Network([11, 5, 1]), dp.Network([11, 5, 1])
    plain.train(X, X[:, 0] > 1, epochs=2)
    other.train(form(X), X[:, 0] > 1, epochs=2)
    assert_array_equal(other.predict(form(X)), plain.predict(X))


@pytest.mark.parametrize("way", Strategy)
def test_a_large_array_in_column_order_is_read_where_it_lies(monkeypatch, force_plan, way):
    monkeypatch.setattr(examples, "LARGEST_COPY", 0)
    force_plan(2, [way], 16)
    X = np.random.default_rng(0).normal(size=(8000, 43))
    plain, other = dp.Network([43, 5, 1]), dp.Network([43, 5, 1])
    plain.train(X, X[:, 0] > 1, epochs=1)
    other.train(np.asfortranarray(X), X[:, 0] > 1, epochs=1)
    assert_array_equal(other.predict(np.asfortranarray(X)), plain.predict(X))


def test_a_row_gets_the_same_answer_alone_as_in_a_crowd():
    net = dp.Network([40, 300, 7], "relu", "softmax")
    X = np.random.default_rng(0).normal(size=(3001, 40))
    together = net.predict(X)
    for count in (0, 1, 2, 3, 65, 700):
        assert_array_equal(net.predict(X[:count]), together[:count])
    assert_array_equal(net.predict(X[0]), together[:1])


def test_threads_can_predict_from_one_network_at_once():
    net, X = dp.Network([40, 300, 7]), np.random.default_rng(0).normal(size=(2000, 40))
    expected = net.predict(X)
    parts = [slice(start, start + n) for start in range(100) for n in (1, 50, 1900)]
    with ThreadPoolExecutor(4) as pool:
        for part, result in zip(
            parts, pool.map(lambda part: net.predict(X[part]), parts), strict=True
        ):
            assert_array_equal(result, expected[part])


def test_every_way_of_assigning_weights_reaches_the_network():
    net = dp.Network([1, 1], output="linear")
    net.weights[0][:] = 2
    assert net.predict([1]) == 2
    net.weights[0] = [[3]]
    net.biases[0] += 1
    assert net.predict([1]) == 4
    net.weights = [np.array([[5]])]
    assert net.predict([1]) == 6
    with pytest.raises(ValueError, match=r"shapes \[\(1, 1\)\], not \[\(2,\)\]"):
        net.weights[0] = [1, 2]


def test_a_copy_is_independent(xor):
    net = dp.Network([2, 3, 1], density=0.5)
    twin, weights, before = copy.deepcopy(net), copy.deepcopy(net.weights), net.predict(xor[0])
    net.train(*xor)
    assert_array_equal(twin.predict(xor[0]), before)
    assert_array_equal(twin.weights[0], weights[0])
    assert_array_equal(twin.masks[0], net.masks[0])


@pytest.mark.parametrize("junk", [7, np.nan])
def test_an_absent_connection_carries_nothing_even_if_written_to(junk):
    net = dp.Network([2, 1], output="linear", masks=[[[True], [False]]])
    (weights,) = net.weights
    weights[:] = [[1], [junk]]
    assert net.predict([1, 1]) == 1
    weights[1] = junk
    net.train([[1, 1]], [[3]], dp.Adam(decay=0.1), l2=0.1)
    assert weights[1] == 0


def test_a_density_is_met_and_leaves_no_unit_without_input():
    first, second = dp.Network([784, 100, 10], density=[0.1, 0.001]).masks
    assert first.mean() == 0.1
    assert (second.sum(axis=0) == 1).all()


def test_without_biases_they_stay_zero(xor):
    net = dp.Network([2, 3, 1], dp.Gaussian(mu=1), bias=False)
    net.train(*xor)
    assert not np.concatenate(net.biases).any()
    with pytest.raises(ValueError, match="read-only"):
        net.biases[0][:] = 1


def test_explain_changes_nothing(xor):
    plain, explained = dp.Network([2, 3, 1]), dp.Network([2, 3, 1])
    for _ in range(2):
        explained.explain([0, 1], 1)
        assert plain.train(*xor).errors == explained.train(*xor).errors


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_well_laid_out_input_is_not_copied(dtype):
    X, labels = read_only(np.ones((40_000, 100), dtype)), np.zeros(40_000, int)
    net = dp.Network([100, 8, 2], output="softmax")
    for _ in range(2):  # the first time may compile
        tracemalloc.start()
        net.train(X, labels, epochs=1)
        net.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_a_custom_activation_may_branch_and_use_numpy(xor):
    for activation in (
        dp.Custom(np.sin, np.cos),
        dp.Custom(lambda z: z if z > 0 else np.expm1(z), lambda z: 1 if z > 0 else np.exp(z)),
    ):
        net = dp.Network([2, 8, 1], activation)
        assert net.train(*xor, dp.Adam(0.05), epochs=2000, target_error=1e-3).converged
