"""Levenberg–Marquardt against plain NumPy, whose Jacobian comes from finite differences."""

import _thread
import copy
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import test_embedding
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import deltaprop as dp
from deltaprop.network import gauss_newton, levenberg_marquardt

LM = dp.LevenbergMarquardt
X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
Y = np.sin(2 * X[:, 0]) * X[:, 1]


def network(sizes=(2, 10, 1), **options):
    return dp.Network(sizes, "tanh", **{"output": "linear", "dtype": "float64"} | options)


def unknowns(net):
    """Each as an array, a place in it, and whether it is a bias."""
    found = [
        (w, at, False)
        for w, m in zip(net.weights, net.masks, strict=True)
        for at in zip(*np.nonzero(m), strict=True)
    ]
    found += [(b, at, True) for b in net.biases if b.flags.writeable for at in range(len(b))]
    table = net.model.parameters.parts().get("table", np.zeros((1, 0)))[0]
    return found + [(table, at, False) for at in range(len(table))]


def jacobian_by_weights(net, X):
    columns = []
    for array, at, _ in unknowns(net):
        kept, outputs = array[at], []
        for nudge in (1e-6, -1e-6):
            array[at] = kept + nudge
            outputs.append(net.predict(X).ravel())
        array[at] = kept
        columns.append((outputs[0] - outputs[1]) / 2e-6)
    return np.transpose(columns)


def train_plainly(net, X, T, epochs, damping, weights=None, l2=0.0, geodesic=True):
    shares = np.repeat(
        np.ones(len(X)) if weights is None else weights / weights.mean(), T.shape[1]
    ) / len(X)
    places, errors = unknowns(net), []
    penalties = np.array([0 if is_bias else l2 for *_, is_bias in places])

    def measure(w):
        for (array, at, _), number in zip(places, w, strict=True):
            array[at] = number
        residuals = (T - net.predict(X)).ravel()
        return residuals, shares @ residuals**2 / 2, penalties @ w**2 / 2

    w = np.array([array[at] for array, at, _ in places])
    for _ in range(epochs):
        residuals, error, penalty = measure(w)
        errors.append(error)
        J, growth = jacobian_by_weights(net, X), 2
        descent = J.T @ (shares * residuals) - penalties * w
        while True:
            matrix = J.T @ (shares[:, None] * J) + np.diag(penalties + damping)
            change = np.linalg.solve(matrix, descent)
            curvature = 200 * (residuals - measure(w + 0.1 * change)[0] - 0.1 * J @ change)
            bend = -np.linalg.solve(matrix, J.T @ (shares * curvature)) / 2
            trial = w + change + bend * (geodesic and bend @ bend < 0.75**2 * change @ change)
            gain = error + penalty - sum(measure(trial)[1:])
            if gain > 0:
                break
            damping, growth = damping * growth, growth * 2
        ratio = gain / (change @ (damping * change + descent) / 2)
        w, damping = trial, damping * max(1 / 3, 1 - (2 * ratio - 1) ** 3)
    return errors


def assert_steps_plainly(net, X, T, given=None, weights=None, l2=0.0, geodesic=True):
    twin = copy.deepcopy(net)
    given = given or (X, T)
    history = net.train(
        *given, LM(1e-3, geodesic=geodesic), epochs=3, sample_weight=weights, l2=l2, threads=2
    )
    assert_allclose(
        history.errors, train_plainly(twin, X, T, 3, 1e-3, weights, l2, geodesic), rtol=1e-5
    )
    assert_allclose(net.model.parameters.flat, twin.model.parameters.flat, atol=1e-5)


@settings(max_examples=25)
@given(
    sizes=st.lists(st.integers(2, 6), min_size=2, max_size=4),
    output=st.sampled_from(["linear", "sigmoid", "softmax"]),
    extras=st.booleans(),
    bias=st.booleans(),
    seed=st.integers(0, 99),
)
def test_its_steps_are_those_of_plain_numpy(monkeypatch, sizes, output, extras, bias, seed):
    monkeypatch.setattr(gauss_newton, "BLOCK_BYTES", 500)
    monkeypatch.setattr(levenberg_marquardt, "LEAST_SHARE", 1)
    random = np.random.default_rng(seed)
    net = network(
        sizes, output=output, loss="squared_error", bias=bias, density=0.7 if extras else 1
    )
    X, labels = random.normal(size=(47, sizes[0])), random.integers(sizes[-1], size=47)
    T = np.eye(sizes[-1])[labels]
    given = sparse.csr_array(X) if seed % 2 else X, labels if output == "softmax" else T
    options = {"weights": random.uniform(0, 2, 47), "l2": 0.01} if extras else {}
    assert_steps_plainly(net, X, T, given, **options, geodesic=seed % 3 > 0)


def test_embeddings_are_weights_like_any_others():
    assert_steps_plainly(*test_embedding.make(2, 60, 0), l2=0.01)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_four_digits(dtype):
    net = network((2, 20, 1), dtype=dtype)
    errors = net.train(X, Y, LM(), epochs=400).errors
    assert (np.diff(errors) < 0).all()
    assert np.std(net.predict(X)[:, 0] - Y) < 1e-4 * Y.std()


@pytest.mark.parametrize("optimizer", [LM(), LM(bayesian=True)], ids=str)
def test_it_carries_on_exactly(tmp_path, optimizer):
    whole, pieces, errors = network(dtype="float32"), network(dtype="float32"), []
    history = whole.train(X, Y, optimizer, epochs=6)
    for _ in range(6):
        errors += pieces.train(X, Y, optimizer, epochs=1).errors
        dp.save(pickle.loads(pickle.dumps(pieces)), tmp_path / "model")
        pieces = dp.load(tmp_path / "model")
    assert errors == history.errors
    assert_array_equal(whole.predict(X), pieces.predict(X))


def test_it_says_why_it_stopped():
    assert network((2, 1)).train(X, Y, LM()).stopped_by == "minimum"
    assert network().train(X, Y, LM(), target_error=1e-5).converged
    assert network((2, 1)).train(X, X[:, 0], LM(), target_error=1e-20).converged
    assert network().train(X, Y, LM(), callback=lambda _: True).stopped_by == "callback"
    net, noisy = network(), Y + np.random.default_rng(1).normal(0, 0.3, 200)
    history = net.train(X[:30], noisy[:30], LM(), validation=(X[30:], noisy[30:]))
    assert history.stopped_by == "validation"
    assert net.error(X[30:], noisy[30:]) == min(history.validation_errors)


def test_the_evidence_curbs_a_network_that_is_too_large():
    noisy = Y[:60] + np.random.default_rng(1).normal(0, 0.1, 60)
    plain, curbed = network((2, 20, 1)), network((2, 20, 1))
    assert plain.train(X[:60], noisy, LM(), epochs=300).effective_parameters is None
    history = curbed.train(X[:60], noisy, LM(bayesian=True), epochs=1000)
    assert curbed.error(X, Y) < min(0.1**2 / 2, plain.error(X, Y) / 10)

    # At the fixed point, by the formulas of Foresee and Hagan. The output's bias has no prior.
    J, w = jacobian_by_weights(curbed, X[:60]), np.array([a[at] for a, at, _ in unknowns(curbed)])
    prior, gamma = np.append(np.ones(len(w) - 1), 0), history.effective_parameters
    alpha, beta = (gamma - 1) / (prior @ w**2), (60 - gamma) / (120 * history.errors[-1])
    inverse = np.linalg.inv(beta * J.T @ J + alpha * np.diag(prior))
    assert gamma == pytest.approx(len(w) - alpha * inverse.diagonal() @ prior, rel=0.02)
    assert 5 < gamma < 30


@pytest.mark.parametrize("bayesian", [False, True])
@pytest.mark.parametrize(
    ("inputs", "targets"),
    [
        (X * 0, Y),
        (X[:, [0, 0]], Y),
        (X * 1e12, Y),
        (X * 1e-12, Y),
        (X, Y * 1e15),
        (X, Y * 0),
        (X[:1], Y[:1]),
    ],
)
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_a_singular_or_badly_scaled_problem_only_lowers_the_error(
    activation, inputs, targets, bayesian
):
    net = dp.Network([2, 8, 1], activation, "linear")
    before = net.error(inputs, targets)
    net.train(inputs, targets, LM(bayesian=bayesian), epochs=30)
    assert net.error(inputs, targets) < before


def test_sums_that_overflow_leave_the_weights_as_they_were():
    net = dp.Network([2, 8, 1], "relu", "linear", dtype="float64")
    before = net.predict(X)
    with pytest.raises(dp.DivergenceError, match="cale the inputs"):
        net.train(X * 1e200, Y, LM())
    assert_array_equal(net.predict(X), before)


@pytest.mark.parametrize(
    ("built", "options", "message"),
    [
        ({"loss": "huber"}, {}, "this loss is Huber.*Adam"),
        ({"sizes": (2, 900, 900, 1)}, {}, "for 814,501 weights.*smaller network, or Adam"),
        ({}, {"batch_size": 32}, "with a batch_size"),
        ({}, {"dropout": 0.1}, "with dropout"),
        ({}, {"l2": 0.1}, "give no l2"),
    ],
)
def test_what_it_cannot_do_is_refused(built, options, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        network(**built).train(X, Y, LM(bayesian=True), **options)


def test_memory_does_not_grow_with_the_rows():
    net, many = network((2, 30, 1)), (np.tile(X, (500, 1)), np.tile(Y, 500))
    net.train(*many, LM(), epochs=1)
    tracemalloc.start()
    net.train(*many, LM(), epochs=1, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 121 * 100_000 / 5


def test_ctrl_c_keeps_what_was_learned():
    net, many = network((2, 30, 1)), (np.tile(X, (50, 1)), np.tile(Y, 50))
    before = net.train(*many, LM(), epochs=2).errors[-1]
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        net.train(*many, LM(), epochs=10**6)
    assert net.train(*many, LM(), epochs=1).errors[0] < before


def test_many_restarts():
    nets = [network(seed=seed) for seed in range(3)]
    twins = copy.deepcopy(nets)
    assert dp.train_many(nets, X, Y, LM(), epochs=4) == [
        n.train(X, Y, LM(), epochs=4) for n in twins
    ]


@pytest.mark.filterwarnings("ignore:.*Maximum iterations")
def test_an_mlp():
    mlp = dp.MLPRegressor(
        hidden_layer_sizes=20, activation="tanh", solver="lm", alpha=0, random_state=0
    )
    assert mlp.fit(X, Y).score(X, Y) > 1 - 1e-7 and not hasattr(mlp, "partial_fit")
    options = {"alpha": 0.005, "tol": 1e-9, "max_iter": 2000, "hidden_layer_sizes": 3}
    least = mlp.set_params(**options).fit(X, X**2, Y**2).loss_
    descended = mlp.set_params(solver="rprop", warm_start=True, tol=1e-4).fit(X, X**2, Y**2)
    assert descended.loss_curve_[-1] == pytest.approx(least, rel=1e-2)
    with pytest.raises(ValueError, match="is for MLPRegressor"):
        dp.MLPClassifier(solver="lm").fit(X, Y > 0)


def test_the_command(cli):
    frame = pd.DataFrame(np.tile(X, (2, 1)), columns=["a", "b"]).assign(
        kind=np.repeat(["p", "q"], 200)
    )
    frame = frame.assign(y=np.tile(Y, 2) + (frame.kind == "p"))
    frame.to_csv("t.csv", index=False)
    train = "train", "t.csv", "-o", "model", "--optimizer", "lm", "--layers", 12
    cli(*train, "-t", "y")
    assert dp.load("model").score(frame, frame.y) > 1 - 1e-5
    cli(*train, "-t", "kind", fails="For classes, use 'adam'")
