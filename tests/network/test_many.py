"""`train_many` against `train`, one network at a time."""

import _thread
import copy
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import deltaprop as dp
from deltaprop import cpu
from deltaprop.cpu.runtime.pool import ThreadPool

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 5))
T = (X[:, :3] > 0).astype(float)


@pytest.fixture
def groups(monkeypatch):
    """The number of networks in each group that is trained."""
    sizes, take = [], cpu.Group.take
    monkeypatch.setattr(cpu.Group, "take", lambda *a: sizes.append(len(a[1])) or take(*a))
    return sizes


def networks(count, sizes=(5, 4, 3), **options):
    return [dp.Network(sizes, **{"dtype": "float64"} | options, seed=n) for n in range(count)]


def assert_as_alone(nets, X, T, optimizer, each=(), tolerance=1e-9, **options):
    """`each` names the arguments that have one for each network."""
    twins, arguments = copy.deepcopy(nets), {"X": X, "T": T, "optimizer": optimizer} | options
    for _ in range(2):  # the second call carries on from the first
        histories = dp.train_many(nets, **arguments)
        for n, (net, twin, history) in enumerate(zip(nets, twins, histories, strict=True)):
            alone = twin.train(**{k: v[n] if k in each else v for k, v in arguments.items()})
            assert (history.stopped_by, history.best_epoch) == (alone.stopped_by, alone.best_epoch)
            for name in ("errors", "penalties", "validation_errors"):
                assert_allclose(getattr(history, name), getattr(alone, name), rtol=tolerance)
            for ours, theirs in zip(
                net.weights + net.biases, twin.weights + twin.biases, strict=True
            ):
                assert_allclose(ours, theirs, rtol=0, atol=tolerance)
    return histories


@pytest.mark.parametrize(
    "optimizer", [dp.SGD(), dp.SGD(0.05, 0.9), dp.Adam(0.01), dp.RProp()], ids=str
)
@settings(max_examples=10)
@given(
    sizes=st.lists(st.integers(1, 9), max_size=2),
    count=st.integers(7, 20),
    batch=st.sampled_from([1, 4, 30]),
    labelled=st.booleans(),
    extras=st.booleans(),
)
def test_each_ends_as_it_would_alone(optimizer, sizes, count, batch, labelled, extras):
    output, targets = ("softmax", T.argmax(axis=1)) if labelled else ("sigmoid", T)
    nets = networks(count, (5, *sizes, 3), output=output, density=0.7 if extras else 1)
    options = {"l2": 0.01, "sample_weight": np.arange(30), "shuffle": False} if extras else {}
    assert_as_alone(nets, X, targets, optimizer, batch_size=batch, epochs=2, **options)


@pytest.mark.parametrize("count", [7, 40])
@pytest.mark.parametrize(
    "kind", [dp.SGD(), dp.Adam(decay=0.1, schedule=dp.StepDecay(0.9))], ids=str
)
def test_own_settings_and_data_in_float32(groups, kind, count):
    setting = "momentum" if isinstance(kind, dp.SGD) else "beta1"
    optimizers = [replace(kind, rate=0.002 * (n + 1), **{setting: n / 50}) for n in range(count)]
    Xs, Ts = RANDOM.normal(size=(count, 30, 20)), RANDOM.random((count, 30))
    nets, weights = (
        networks(count, (20, 3, 1), dtype="float32", bias=False),
        RANDOM.random((count, 30)),
    )
    each = "X", "T", "optimizer", "sample_weight"
    options = {"epochs": 2, "batch_size": 2, "sample_weight": weights, "threads": 1}
    assert_as_alone(nets, Xs, Ts, optimizers, each, 1e-4, **options)
    assert max(groups) > 3


@pytest.mark.parametrize(
    "options",
    [
        {"target_error": 0.1},
        {"validation": (X[:9] + 1, T[:9]), "patience": 2},
        {"callback": lambda history: history.errors[-1] < 0.1},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_stops_at_its_own_epoch(groups, options):
    histories = assert_as_alone(networks(9), X, T, dp.SGD(0.1), epochs=40, **options)
    first = dp.train_many(networks(9), X, T, dp.SGD(0.1), epochs=200, **options)
    assert groups and len({len(history.errors) for history in first + histories}) > 3


@pytest.mark.parametrize(
    ("built", "form", "options"),
    [
        ({"sizes": (5, 300, 200, 3)}, np.array, {}),
        ({"activation": dp.Custom(np.sin, np.cos)}, np.array, {}),
        ({}, sparse.csr_array, {}),
        ({}, np.array, {"dropout": 0.2, "clip": 0.1}),
    ],
)
def test_whole_networks_go_to_threads_where_lanes_do_not_serve(groups, built, form, options):
    assert_as_alone(networks(5, **built), form(X), T, dp.SGD(0.01), epochs=2, **options)
    assert not groups


def test_data_of_different_lengths_and_networks_with_different_rules():
    nets = networks(8) + networks(8, activation="tanh")
    lengths = [10, 30] * 8
    Xs, Ts = [X[:n] for n in lengths], [T[:n].tolist() for n in lengths]
    assert_as_alone(nets, Xs, Ts, dp.Adam(), ("X", "T"), epochs=2)
    assert dp.train_many([], X, T) == []


@pytest.mark.parametrize("options", [{}, {"dropout": 0.1}], ids=["in lanes", "on threads"])
def test_one_that_diverges_spoils_no_other(options):
    optimizers = [dp.SGD(100 if n == 3 else 0.01) for n in range(8)]
    nets, calm = (networks(8, activation="linear", output="linear") for _ in range(2))
    with pytest.warns(RuntimeWarning, match=r"1 of 8 networks diverged.*networks\[3\]"):
        histories = dp.train_many(nets, X, T, optimizers, epochs=5, **options)
    dp.train_many(calm, X, T, dp.SGD(0.01), epochs=5, **options)
    assert [n for n, each in enumerate(histories) if each.stopped_by == "divergence"] == [3]
    assert np.isfinite(nets.pop(3).predict(X)).all() and calm.pop(3)
    assert all((a.predict(X) == b.predict(X)).all() for a, b in zip(nets, calm, strict=True))


def test_mistakes_are_refused_before_any_weight_changes():
    nets = networks(3)
    before, bad = [net.predict(X) for net in nets], np.where(X > 1, np.nan, X)
    for arguments, message in [
        (([*nets, dp.Network([5, 2, 3])], X, T), "one shape"),
        ((nets + nets[:1], X, T), "listed twice"),
        ((nets, [X, X, bad], T), r"X for networks\[2\] has NaN"),
        ((nets, [X, X], T), "2 entries, but there are 3 networks"),
        ((nets, X, [T, T, T[:5]]), r"networks\[2\] has 5 rows"),
        ((nets, X, T, [dp.SGD(), dp.SGD(), "sgd"]), "optimizer must be"),
        ((nets, X[:3], T[:3]), "may be shared or have a row for each"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            dp.train_many(*arguments)
    assert all((net.predict(X) == old).all() for net, old in zip(nets, before, strict=True))


@pytest.mark.parametrize("options", [{}, {"clip": 1}], ids=["in lanes", "on threads"])
def test_ctrl_c_leaves_usable_networks(options):
    nets = networks(40)
    dp.train_many(nets, X, T, dp.SGD(), epochs=1, **options)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        dp.train_many(nets, X, T, dp.SGD(), epochs=10**6, **options)
    assert all(np.isfinite(each.errors).all() for each in dp.train_many(nets, X, T, epochs=1))


def test_frames_and_missing_weights_for_each_network():
    nets, Ts = networks(8, (5, 3, 1)), RANDOM.random((8, 30))
    twins, weights = copy.deepcopy(nets), [None, *RANDOM.random((7, 30))]
    dp.train_many(nets, X, pd.DataFrame(Ts), sample_weight=weights, epochs=2)
    assert_as_alone(twins, X, Ts, None, ("T", "sample_weight"), sample_weight=weights, epochs=1)
    assert_allclose(nets[5].predict(X), twins[5].predict(X))
    with pytest.raises(ValueError, match="T has 7 entries, but there are 8 networks"):
        dp.train_many(nets, X, Ts[:7])
    nets[5].weights[0][0] = np.nan
    with pytest.raises(ValueError, match=r"networks\[5\] hold NaN"):
        dp.train_many(nets, X, Ts)


def test_a_callback_may_copy_its_network():
    (net,), copies = networks(1), []
    dp.train_many([net], X, T, epochs=2, callback=lambda _: copies.append(copy.copy(net)))
    assert (copies[1].predict(X) == net.predict(X)).all()


def test_an_interrupted_epoch_in_lanes_is_kept(groups, monkeypatch):
    nets, advance = networks(8), ThreadPool.advance
    before = nets[0].predict(X)

    def interrupted(pool):
        advance(pool)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ThreadPool, "advance", interrupted)
        dp.train_many(nets, X, T, dp.SGD(), threads=1)
    assert groups and (nets[0].predict(X) != before).all()
