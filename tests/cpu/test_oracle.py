"""The engine against the NumPy oracle and finite differences."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle
from scipy import sparse

import deltaprop as dp
from deltaprop.cpu import host
from deltaprop.cpu.plan import packing, strategy
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.runtime import pool
from deltaprop.rules import activations, losses

SOFTPLUS = dp.Custom(lambda z: math.log1p(math.exp(z)), lambda z: 1 / (1 + math.exp(-z)))
HIDDEN = [
    dp.Ramp(-1),
    dp.Elliott(),
    dp.Stepwise(),
    dp.Linear(0.7), dp.Threshold(0.1), dp.Sigmoid(1.5), dp.Gaussian(0.2, 1.3), dp.Tanh(), dp.ReLU(),
    dp.LeakyReLU(0.1), dp.GELU(), dp.SELU(), dp.SiLU(), dp.Exponential(), SOFTPLUS,
]  # fmt: skip
HEADS = [
    (dp.Softmax(), dp.CrossEntropy()), (dp.Softmax(), dp.SquaredError()),
    (dp.Sigmoid(0.8), dp.CrossEntropy()), (dp.Sigmoid(), dp.SquaredError()),
    (dp.Linear(), dp.AbsoluteError()), (dp.Tanh(), dp.Huber(0.3)), (dp.Linear(2), dp.Quantile(0.8)),
    (dp.Exponential(), dp.Poisson()), (dp.Exponential(), dp.Tweedie(1.3)),
    (SOFTPLUS, dp.SquaredError()),
    (dp.Softmax(), dp.CrossEntropy(smoothing=0.2)), (dp.Sigmoid(), dp.CrossEntropy(smoothing=0.1)),
]  # fmt: skip
OPTIMIZERS = [
    dp.SGD(0.02), dp.SGD(0.01, 0.9), dp.SGD(0.01, 0.8, nesterov=True, schedule=dp.StepDecay(0.5)),
    dp.Adam(0.003, epsilon=1e-4), dp.Adam(0.003, 0.8, 0.95, 1e-4, decay=0.3), dp.RProp(0.003),
]  # fmt: skip
TOLERANCE = {"float32": 2e-5, "float64": 1e-10}

widths = st.one_of(st.integers(2, 19), st.integers(20, 150))
shapes = st.lists(widths, min_size=2, max_size=4)
plans = st.tuples(
    st.integers(1, 4),
    st.one_of(st.tuples(*[st.sampled_from(Strategy)] * 3), st.just([Strategy.EXAMPLES])),
    st.sampled_from([3, 16, 64]),
    st.integers(0, 3),
)
seeds = st.integers(0, 2**32)


def label(case):
    return str(case).replace(str(SOFTPLUS), "softplus")


def make(sizes, hidden, head, count, seed, dtype="float64", bias=True, masked=False):
    random = np.random.default_rng(seed)
    net = dp.Network(
        sizes, hidden, *head, bias, dtype=dtype, seed=seed, density=0.6 if masked else 1
    )
    if bias:
        net.biases = [random.normal(0, 0.2, size) for size in sizes[1:]]
    X = random.normal(size=(count, sizes[0])).astype(dtype)
    if head == HEADS[0] and seed % 2:
        return net, X, random.integers(sizes[-1], size=count)
    return net, X, random.dirichlet(np.ones(sizes[-1]), count).astype(dtype)


def assert_close(ours, theirs, dtype="float64"):
    for a, b in zip(ours, theirs, strict=True):
        scale = max(np.max(np.abs(b)), 1)
        np.testing.assert_allclose(a, b, rtol=0, atol=TOLERANCE[dtype] * scale)


def assert_trains_alike(net, X, T, optimizer, batch, bias=True, given=None, **options):
    oracle, dtype = Oracle(net, bias), net.dtype.name
    given = X if given is None else given
    history = net.train(given, T, optimizer, batch, epochs=2, shuffle=False, **options)
    errors = oracle.train(X, T, optimizer, batch, 2, **options)
    assert_close([history.errors], [errors], dtype)
    assert_close(net.weights + net.biases, oracle.weights + oracle.biases, dtype)
    in_use = sum(map(np.count_nonzero, net.weights + net.biases))
    assert np.count_nonzero(net.model.parameters.flat) == in_use, "the padding has changed"
    assert_close([net.predict(given)], [oracle.forward(X)], dtype)
    assert_close([net.error(given, T)], [oracle.backward(X, T)[0]], dtype)


def test_every_rule_is_tested():
    assert {type(rule) for rule in HIDDEN} | {dp.Softmax} > set(activations.NAMES.values())
    assert {type(loss) for _, loss in HEADS} == set(losses.NAMES.values())


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    ("hidden", "head"),
    [(h, HEADS[3]) for h in HIDDEN] + [(dp.Tanh(), head) for head in HEADS],
    ids=label,
)
@settings(max_examples=5)
@given(sizes=shapes, seed=seeds, masked=st.booleans())
def test_explain(dtype, hidden, head, sizes, seed, masked):
    net, X, T = make(sizes, hidden, head, 1, seed, dtype, masked=masked)
    oracle, step = Oracle(net), net.explain(X[0], T[0])
    error, gradients = oracle.backward(X, T)
    assert_close([step.error], [error], dtype)
    assert_close(step.sums, [z[0] for z in oracle.sums], dtype)
    assert_close(step.activations, [y[0] for y in oracle.outputs[1:]], dtype)
    assert_close(step.deltas, [delta[0] for delta in oracle.deltas], dtype)
    assert_close(step.gradients, gradients[: len(net.weights)], dtype)


@pytest.mark.parametrize(
    ("hidden", "head"),
    [(h, HEADS[0]) for h in HIDDEN if not isinstance(h, dp.Threshold)]
    + [(dp.Tanh(), h) for h in HEADS],
    ids=label,
)
def test_finite_differences(hidden, head):
    net, X, T = make([3, 5, 4, 3], hidden, head, 1, seed=4)
    for weights, gradient in zip(net.weights, net.explain(X[0], T[0]).gradients, strict=True):
        assert gradient.any()
        for place in np.ndindex(weights.shape):
            weights[place] += 1e-6
            above = net.error(X, T)
            weights[place] -= 2e-6
            below = net.error(X, T)
            weights[place] += 1e-6
            assert (above - below) / 2e-6 == pytest.approx(gradient[place], rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=label)
@settings(max_examples=40)
@given(
    sizes=shapes,
    hidden=st.sampled_from([h for h in HIDDEN if h != dp.Exponential()]),
    head=st.sampled_from(HEADS),
    count=st.integers(1, 70),
    batch=st.one_of(st.just(1), st.integers(2, 9), st.integers(10, 80)),
    plan=plans,
    extras=st.booleans(),
    bias=st.booleans(),
    seed=seeds,
)
def test_training(
    force_plan, optimizer, sizes, hidden, head, count, batch, plan, extras, bias, seed
):
    force_plan(*plan)
    if head[0] == dp.Exponential():  # which runs away at a rate that suits the others
        optimizer = replace(optimizer, rate=optimizer.rate / 20)
    net, X, T = make(sizes, hidden, head, min(count, 6 * batch), seed, bias=bias, masked=extras)
    options = {"clip": 0.5} if seed % 3 == 0 else {}
    if extras:
        options |= {"l2": 0.05, "sample_weight": np.random.default_rng(seed).uniform(0, 3, len(X))}
    assert_trains_alike(net, X, T, optimizer, batch, bias, **options)
    assert not any(w[~mask].any() for w, mask in zip(net.weights, net.masks, strict=True))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("vectors", [(16, 16), (16, 32), (32, 16), (64, 32)], ids=label)
@settings(max_examples=25)
@given(
    sizes=shapes,
    count=st.integers(1, 70),
    batch=st.sampled_from([1, 3, 7, 32, 70]),
    plan=plans,
    seed=seeds,
)
def test_each_vector_width(
    monkeypatch, force_plan, dtype, vectors, sizes, count, batch, plan, seed
):
    monkeypatch.setattr(host, "vectors", host.Vectors(*vectors))
    monkeypatch.setattr(packing, "BLOCK_BYTES", 4096)  # so that small layers are cut and packed
    monkeypatch.setattr(packing, "NEAR_BYTES", 1024)
    force_plan(*plan)
    net, X, T = make(sizes, dp.Tanh(), HEADS[0], min(count, 6 * batch), 2 * seed + 1, dtype)
    assert_trains_alike(net, X, T, dp.SGD(0.01, 0.9), batch)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_array])
@settings(max_examples=20)
@given(
    sizes=st.tuples(st.integers(64, 200), st.integers(64, 150), widths),
    count=st.integers(1, 50),
    batch=st.sampled_from([1, 4, 17, 50]),
    density=st.sampled_from([0, 0.02, 0.2]),
    plan=plans,
    seed=seeds,
)
def test_inputs_that_are_mostly_zero(force_plan, form, sizes, count, batch, density, plan, seed):
    force_plan(*plan)
    net, X, T = make(sizes, dp.Tanh(), HEADS[0], count, seed)
    X = np.where(np.random.default_rng(seed).random(X.shape) < density, X, 0)
    assert_trains_alike(net, X, T, dp.SGD(0.01, 0.9), batch, given=form(X))


@pytest.mark.parametrize(
    ("sizes", "batch"), [([300, 530, 270, 11], 130), ([1100, 700, 3], 2), ([20, 60, 5], 1500)]
)
def test_large_layers_as_really_planned(sizes, batch):
    net, X, T = make(sizes, dp.Tanh(), HEADS[0], 2 * batch + 1, seed=1, dtype="float32")
    assert_trains_alike(net, X, T, dp.SGD(0.01, 0.9), batch)


@pytest.mark.parametrize("hidden", [dp.Sigmoid(), SOFTPLUS], ids=["built in", "custom"])
def test_dropout_is_backpropagation_through_the_surviving_units(hidden):
    net, X, T = make([5, 2000, 3], hidden, HEADS[0], 1, seed=1)
    oracle = Oracle(net)
    net.train(X, T, dp.SGD(0.1), epochs=1, dropout=0.3)
    survived = net.biases[0] != oracle.biases[0]
    assert survived.mean() == pytest.approx(0.7, abs=0.04)
    oracle.step(dp.SGD(0.1), 0.1, oracle.backward(X, T, dropout=[survived / 0.7])[1])
    assert_close(net.weights + net.biases, oracle.weights + oracle.biases)


@settings(max_examples=10)
@given(plan=plans)
def test_shuffles_and_dropout_do_not_depend_on_the_plan(force_plan, plan):
    results = []
    for each in ((1, [Strategy.EXAMPLES], 64), plan):
        force_plan(*each)
        net, X, T = make([9, 110, 70, 4], dp.Tanh(), HEADS[0], 50, seed=1)
        net.train(X, T, dp.SGD(0.01, 0.9), 16, epochs=3, dropout=[0.2, 0.5])
        results.append(net.weights)
    assert_close(*results)


@pytest.mark.parametrize("head", [HEADS[0], HEADS[3]], ids=label)
@settings(max_examples=15)
@given(sizes=shapes, count=st.integers(1, 40), plan=plans, seed=seeds)
def test_the_jacobian(force_plan, head, sizes, count, plan, seed):
    force_plan(*plan)
    net, X, _ = make(sizes, dp.Tanh(), head, count, seed)
    direction = np.random.default_rng(seed).normal(size=sizes[0])
    measured = (net.predict(X + 1e-6 * direction) - net.predict(X - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(net.predictor.jacobian(X) @ direction, measured, atol=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"l2": 0.01, "dropout": 0.1, "precision": "bfloat16"}], ids=str
)
def test_claimed_partitions_give_the_same_bits_whoever_runs_them(monkeypatch, options):
    """Three threads that are planned for, of which one, two or all three turn up."""
    monkeypatch.setattr(strategy, "LEAST_CLAIMED", 0)
    results, reserve = [], pool.reserve
    for workers in (0, 1, 2, 2):
        monkeypatch.setattr(pool, "reserve", lambda _, workers=workers: reserve(workers))
        net, X, T = make([70, 400, 390, 3], dp.Tanh(), HEADS[0], 330, 1, "float32")
        history = net.train(X, T, dp.Adam(), 100, epochs=4, threads=3, **options)
        assert net._trainer._program.work.plan.partitions == 6
        results.append((history, net.model.parameters.flat.tobytes()))
    assert results == results[:1] * 4
