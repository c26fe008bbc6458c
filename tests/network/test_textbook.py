"""The classic algorithm and its classic results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import deltaprop as dp


def test_the_worked_step():
    """Matt Mazur's 2-2-2 example."""
    net = dp.Network([2, 2, 2], dtype="float64")
    net.weights = [[0.15, 0.25], [0.20, 0.30]], [[0.40, 0.50], [0.45, 0.55]]
    net.biases = [0.35, 0.35], [0.60, 0.60]
    x, t, exactly = [0.05, 0.10], [0.01, 0.99], {"rtol": 0, "atol": 1e-9}

    step = net.explain(x, t)
    assert_allclose(
        step.activations, [[0.593269992, 0.596884378], [0.751365070, 0.772928465]], **exactly
    )
    assert_allclose(step.error, 0.298371109, **exactly)

    history = net.train([x], [t], dp.SGD(rate=0.5), batch_size=1, epochs=1)
    assert_allclose(history.errors, [0.298371109], **exactly)
    assert_allclose(
        net.weights[0], [[0.149780716, 0.249751144], [0.199561432, 0.299502287]], **exactly
    )
    assert_allclose(
        net.weights[1], [[0.358916480, 0.511301270], [0.408666186, 0.561370121]], **exactly
    )
    assert_allclose(net.error([x], [t]), 0.280471447, **exactly)


@pytest.mark.parametrize("seed", range(10))
def test_a_run_that_converges_has_weights_that_meet_the_target(xor, seed):
    net = dp.Network([2, 4, 1], seed=seed)
    history = net.train(*xor, dp.SGD(0.5, 0.9), epochs=10_000, target_error=1e-3)
    assert history.converged
    assert len(history.errors) < 2000
    assert np.mean((net.predict(xor[0]) - xor[1]) ** 2) / 2 < 1e-3


def test_an_error_that_is_low_only_while_the_weights_move_is_not_convergence():
    # Each step learns its example perfectly, so only the first of each run of equal targets errs.
    X, T = np.ones((200, 1)), np.repeat([[0.0], [1.0]], 100, axis=0)
    net = dp.Network([1, 1], output="linear", bias=False)
    history = net.train(X, T, dp.SGD(1.0), epochs=5, target_error=0.01, shuffle=False)
    assert max(history.errors) < 0.01
    assert not history.converged
    assert len(history.errors) == 5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("sizes", "answers"), [([2, 1], [0, 0, 0, 1]), ([2, 6, 1], [0, 1, 1, 0])])
def test_threshold_units_learn_and_and_xor(xor, sizes, answers, seed):
    net = dp.Network(sizes, "threshold", "threshold", seed=seed)
    assert net.train(xor[0], answers, dp.SGD(0.1), epochs=5000, target_error=1e-9).converged
    assert net.predict(xor[0]).ravel().tolist() == answers


def test_a_threshold_unit_fires_at_its_threshold():
    net = dp.Network([1, 1], output=dp.Threshold(theta=0.5), bias=False)
    net.weights[0][:] = 1
    assert net.predict([[0.49], [0.5]]).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_cross_entropy_is_exact_for_huge_sums(output):
    net = dp.Network([1, 2], output=output, loss="cross_entropy")
    net.weights[0][:] = 1e4, -1e4
    step = net.explain([1], [0, 1])
    assert step.error == 2e4
    assert step.deltas[0].tolist() == [-1, 1]


@pytest.mark.parametrize("activation", ["linear", "relu", "selu", dp.Linear(5)])
def test_first_weights_keep_the_signal_alive_through_many_layers(activation):
    net = dp.Network([200] * 12, activation, "linear", density=0.5)
    assert 0.3 < net.predict(np.random.default_rng(0).normal(size=(50, 200))).std() < 3


def test_the_quantile_loss_finds_the_quantile():
    T = np.random.default_rng(0).exponential(size=2000)
    net = dp.Network([1, 1], output="linear", loss=dp.Quantile(0.9))
    net.train(np.zeros((2000, 1)), T, dp.RProp(), epochs=100)
    assert net.predict([0]).item() == pytest.approx(np.quantile(T, 0.9), abs=0.02)


def test_many_sigmoid_outputs_do_not_collapse_to_zero():
    pixels, labels = load_digits(return_X_y=True)
    net = dp.Network([64, 300, 10])
    net.train(pixels / 16, np.eye(10)[labels], dp.SGD(0.2, momentum=0.9), 32, epochs=20)
    assert np.mean(net.predict(pixels / 16).argmax(axis=1) == labels) > 0.95
