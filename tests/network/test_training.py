"""Stopping, carrying on, repeatability, divergence and interruption."""

import _thread
import copy
import io
import pickle
import sys
import threading
import time

import numpy as np
import pytest

import deltaprop as dp
from deltaprop.cpu.plan.costs import Strategy
from deltaprop.cpu.runtime import tuner
from deltaprop.network import progress


def classifier(**options):
    return dp.Network([8, 30, 3], "tanh", "softmax", **options)


def same_bits(a, b):
    return all(map(np.array_equal, a.weights + a.biases, b.weights + b.biases))


@pytest.mark.parametrize(
    "optimizer",
    [dp.SGD(0.01, 0.9), dp.Adam(schedule=dp.CosineDecay(10, warmup=2)), dp.RProp()],
    ids=str,
)
def test_ten_calls_of_one_epoch_equal_one_call_of_ten(blobs, optimizer):
    whole, pieces, errors = classifier(), classifier(), []
    history = whole.train(*blobs, optimizer, epochs=10, dropout=0.1)
    for _ in range(10):
        errors += pieces.train(*blobs, copy.copy(optimizer), epochs=1, dropout=0.1).errors
        pieces = pickle.loads(pickle.dumps(pieces))
    assert same_bits(whole, pieces)
    assert errors == history.errors


def test_another_optimizer_starts_afresh(blobs):
    used, fresh = classifier(), classifier()
    used.train(*blobs, dp.Adam(0.01), epochs=2)
    fresh.weights, fresh.biases = used.weights, used.biases
    for net in (used, fresh):
        net.train(*blobs, dp.Adam(0.02), epochs=2)
    assert same_bits(used, fresh)


@pytest.mark.parametrize("way", Strategy)
def test_the_same_seed_gives_the_same_bits_however_the_run_is_sliced(
    blobs, force_plan, monkeypatch, way
):
    force_plan(2, [way], 8)
    first, again, other = classifier(seed=1), classifier(seed=1), classifier(seed=2)
    first.train(*blobs, batch_size=100, epochs=2)
    monkeypatch.setattr(tuner, "SLICE_SECONDS", 0)
    for net in (again, other):
        net.train(*blobs, batch_size=100, epochs=2)
    assert same_bits(first, again)
    assert not same_bits(first, other)


def test_shuffles_visit_each_example_once_and_every_order_alike():
    # With one-hot inputs, momentum leaves in each weight a trace of when its example came.
    net, orders = dp.Network([3, 1], output="linear", loss="absolute_error", bias=False), []
    for _ in range(600):
        net.weights[0][:] = 0
        net.train(np.eye(3), np.full(3, 1e6), dp.SGD(1.0, momentum=0.1), epochs=1)
        assert np.round(net.weights[0]).tolist() == [[1], [1], [1]]
        orders.append(tuple(np.argsort(net.weights[0].ravel())))
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 6
    assert counts.min() > 65


def test_early_stopping_restores_the_best_weights(blobs):
    (X, labels), net = blobs, classifier()
    held_out = X[40:], labels[40:]
    history = net.train(
        X[:40], labels[:40], dp.Adam(0.02), epochs=1000, validation=held_out, patience=5
    )
    assert history.stopped_by == "validation"
    assert history.best_epoch == np.argmin(history.validation_errors) == len(history.errors) - 6
    assert net.error(*held_out) == min(history.validation_errors)


def test_a_callback_sees_each_epoch_and_can_stop_the_run(blobs):
    net, seen = classifier(), []

    def callback(history):
        seen.append((len(history.errors), net.error(*blobs)))
        return len(seen) == 3

    assert net.train(*blobs, callback=callback).stopped_by == "callback"
    assert [epoch for epoch, _ in seen] == [1, 2, 3]
    assert seen[0][1] > seen[1][1] > seen[2][1] == net.error(*blobs)


def test_a_network_is_trained_by_one_caller_at_a_time(blobs):
    net = classifier()
    with pytest.raises(RuntimeError, match="already being trained"):
        net.train(*blobs, callback=lambda _: net.train(*blobs))
    assert len(net.train(*blobs, epochs=1).errors) == 1


def test_a_weight_of_two_is_a_repeated_example(blobs):
    X, labels = blobs
    weighted = classifier(dtype="float64")
    repeated = classifier(dtype="float64")
    counts = np.arange(600) % 3
    weighted.train(X, labels, dp.SGD(), "full", 5, sample_weight=counts)
    repeated.train(X.repeat(counts, axis=0), labels.repeat(counts), dp.SGD(), "full", 5)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rate", "batch"), [(50, 1), (3, "full")])
def test_divergence_is_reported_and_leaves_a_network_that_can_learn(blobs, dtype, rate, batch):
    X, T = blobs[0], blobs[0][:, :2]
    net = dp.Network([8, 9, 2], "linear", "linear", dtype=dtype)
    before = net.error(X, T)
    with pytest.raises(dp.DivergenceError, match="Lower the rate"):
        net.train(X, T, dp.SGD(rate), batch)
    assert net.error(X, T) == before
    assert net.train(X, T, dp.SGD(0.01), epochs=5).errors[-1] < 0.01


@pytest.mark.parametrize("batch", [32, "full"])
def test_ctrl_c_leaves_a_usable_network(blobs, force_plan, batch):
    force_plan(2, [Strategy.EXAMPLES], 16)
    net = classifier()
    before = net.train(*blobs, batch_size=batch, epochs=1).errors[0]
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        net.train(*blobs, batch_size=batch, epochs=10**6)
    assert net.train(*blobs, batch_size=batch, epochs=1).errors[0] < before


def test_interrupts_at_any_moment_leave_the_threads_sound(blobs, force_plan):
    force_plan(3, [Strategy.WEIGHTS], 8)
    net, X = classifier(), np.tile(blobs[0], (20, 1))
    expected = net.predict(X)
    for delay in np.random.default_rng(0).uniform(0, 0.003, 200):
        with pytest.raises(KeyboardInterrupt):
            _thread.start_new_thread(
                lambda wait: (time.sleep(wait), _thread.interrupt_main()), (delay,)
            )
            while True:
                net.predict(X.copy())
    assert np.array_equal(net.predict(X), expected)


def test_predicting_meanwhile_does_not_disturb_training(blobs):
    alone, watched = (dp.Network([8, 300, 3], output="softmax", density=0.5) for _ in range(2))
    assert same_bits(alone, watched)
    alone.train(*blobs, epochs=50)
    trainer = threading.Thread(target=lambda: watched.train(*blobs, epochs=50))
    trainer.start()
    while trainer.is_alive():
        watched.predict(blobs[0][:1])
    assert same_bits(alone, watched)


@pytest.mark.parametrize(("rate", "batch"), [(0.3, 1), (3, "full")])
def test_divergence_is_reported_across_calls_of_one_epoch(blobs, rate, batch):
    net = dp.Network([8, 2], output="linear", dtype="float64")
    with pytest.raises(dp.DivergenceError):
        for _ in range(1 if batch == 1 else 20):
            net.train(blobs[0][:100], blobs[0][:100, :2], dp.SGD(rate), batch, epochs=1)


def test_a_large_error_that_falls_is_not_divergence(blobs):
    net = dp.Network([8, 2], output="linear")
    first, *_, last = net.train(blobs[0] * 1e6, blobs[0][:, :2], epochs=3).errors
    assert first > last > 1e9


def test_a_validation_error_that_overflows_is_never_the_best(blobs):
    X, T, net = blobs[0], blobs[0][:, :2], dp.Network([8, 2], output="linear")
    history = net.train(X, T, epochs=20, validation=(X * 1e30, T))
    assert (history.best_epoch, len(history.errors)) == (None, 20)


def test_only_the_ratios_of_sample_weights_count(blobs):
    assert classifier().error(*blobs, np.full(600, 1e308)) == classifier().error(*blobs)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_in_a_terminal(blobs, monkeypatch, terminal):
    net, screen = classifier(), io.StringIO()
    net.train(*blobs, epochs=1)
    screen.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    net.train(*blobs, epochs=3, callback=lambda _: False)
    assert ("Epoch" in screen.getvalue()) if terminal else not screen.getvalue()


def test_the_callers_floating_point_mode_is_restored(blobs):
    classifier().train(*blobs, epochs=1)
    assert np.float32(1e-38) / np.float32(100) > 0
