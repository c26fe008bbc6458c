"""Derivatives, hidden activations, and steps from a user's own gradients."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracle import Oracle
from scipy import sparse
from test_oracle import HEADS, OPTIMIZERS, assert_close, label, make, plans, seeds, shapes

import deltaprop as dp


@settings(max_examples=30)
@given(shapes, st.sampled_from([0, 1, 3, 70]), plans, seeds)
def test_hidden_activations(force_plan, sizes, count, plan, seed):
    force_plan(*plan)
    net, X, _ = make(sizes, dp.Tanh(), HEADS[3], count, seed)
    (oracle := Oracle(net)).forward(X)
    found = net.hidden_activations(sparse.csr_array(X) if seed % 3 == 0 else X)
    assert [each.shape for each in found] == [(count, size) for size in sizes[1:-1]]
    assert_close(found[: None if count else 0], oracle.outputs[1 : -1 if count else 0])


def test_one_row_no_rows_and_bad_rows():
    net = dp.Network([2, 3, 4])
    assert net.jacobian([1, 2]).shape == (1, 4, 2) and net.jacobian(np.ones((0, 2))).shape == (
        0,
        4,
        2,
    )
    for method in (net.jacobian, net.hidden_activations):
        with pytest.raises(ValueError, match="NaN at row 1, column 0"):
            method([[1, 2], [np.nan, 0]])


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=label)
@settings(max_examples=12)
@given(
    sizes=shapes,
    head=st.sampled_from([HEADS[1], HEADS[3]]),
    count=st.sampled_from([1, 1, 5, 300]),
    form=st.sampled_from([np.array, np.asfortranarray, sparse.csr_array]),
    seed=seeds,
)
def test_the_squared_errors_gradients_give_its_steps(optimizer, sizes, head, count, form, seed):
    net, X, T = make(sizes, dp.Tanh(), head, count, seed, masked=seed % 3 == 0)
    oracle = Oracle(net)
    for step in range(4):
        if step == 2:  # `train` shares the optimizer's state, and a pickle keeps it
            net.train(X, T, optimizer, "full", 1)
            net = pickle.loads(pickle.dumps(net))
        else:
            net.update(form(X), net.predict(X) - T, copy.copy(optimizer))
    oracle.train(X, T, optimizer, count, 4)
    assert_close(net.weights + net.biases, oracle.weights + oracle.biases)


@pytest.mark.parametrize(
    ("X", "gradients", "optimizer", "message"),
    [
        ([[1, np.nan]], [[1]], dp.Adam(), "X has NaN at row 0, column 1"),
        ([[np.inf, 1]], [[0]], dp.Adam(), "X has inf"),
        ([[1, 1]], np.float32([[np.nan]]), dp.Adam(), "gradients has NaN"),
        ([[1, 1]], [[1e300]], dp.Adam(), "too large for float32"),
        ([[1, 1]], [[1, 2]], dp.Adam(), r"shape \(1, 2\), but the outputs have \(1, 1\)"),
        (np.ones((0, 2)), np.ones((0, 1)), dp.Adam(), "no rows"),
        ([[1, 1]], [[1e38]], dp.SGD(1e9), "would leave weights that are not finite"),
        ([[1, 1]], [[1]], "adam", "optimizer must be"),
        ([[1, 1]], [[1]], dp.LevenbergMarquardt(), "use SGD, Adam or RProp"),
    ],
)
def test_a_mistake_changes_nothing(X, gradients, optimizer, message):
    net = dp.Network([2, 3, 1], "relu", "linear")
    net.update([1, 2], [1], dp.Adam())
    twin = copy.deepcopy(net)
    with pytest.raises((ValueError, TypeError), match=message):
        net.update(X, gradients, optimizer)
    for each in (net, twin):
        each.update([1, 2], [1], dp.Adam())
    assert_array_equal(net.model.parameters.flat, twin.model.parameters.flat)
