"""Products in bfloat16, against an oracle that rounds alike."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle, to_bfloat16
from test_oracle import HEADS, make, plans, seeds, shapes

import deltaprop as dp
from deltaprop.cpu import host
from deltaprop.cpu.plan import packing, strategy

FORMS = ["software", *filter(None, [host.bfloat16])]


def distance(ours, theirs):
    return np.sqrt(sum(np.sum(np.square(a - b)) for a, b in zip(ours, theirs, strict=True)))


@pytest.fixture(params=FORMS)
def rounding_every_layer(request, monkeypatch):
    monkeypatch.setattr(host, "bfloat16", request.param)
    monkeypatch.setattr(strategy, "FEWEST_ROUNDED_UNITS", 1)
    monkeypatch.setattr(strategy, "FEWEST_ROUNDED_EXAMPLES", 2)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 4096)


@settings(max_examples=30)
@given(shapes, st.integers(2, 70), st.sampled_from([2, 7, 32, 70]), plans, seeds)
def test_training(rounding_every_layer, force_plan, sizes, count, batch, plan, seed):
    """An operand now and then rounds the other way, so the oracle is near, and not equal."""
    force_plan(*plan[:3])
    net, X, T = make(sizes, dp.Tanh(), HEADS[0], min(count, 2 * batch), seed, "float32")
    alike, exact = Oracle(net, rounded=range(len(sizes))), Oracle(net)
    net.train(X, T, dp.SGD(0.1), batch, 1, shuffle=False, precision="bfloat16")
    for oracle in (alike, exact):
        oracle.train(X, T, dp.SGD(0.1), batch, 1)
    ours = net.weights + net.biases
    assert (
        distance(ours, alike.weights + alike.biases)
        < distance(ours, exact.weights + exact.biases) / 3
    )


def test_operands_round_to_nearest_and_sums_do_not(rounding_every_layer):
    X = np.float32(1 + np.array([[1, 2, 3, 4, 6, 10, -1]]).T / 2**9) * np.ones(3, np.float32)
    net = dp.Network([3, 1], output="linear")
    net.weights[0][:], net.biases[0][:] = [[0], [0], [1 + 2**-10]], 2**-20
    expected = 1 + np.array([0, 0, 4, 4, 8, 8, 0]) / 2**9
    assert (to_bfloat16(X[:, 0]) == expected).all()
    assert (net.predict(X, precision="bfloat16")[:, 0] == expected + 2**-20).all()
    assert (net.predict(X)[:, 0] != expected + 2**-20).all()


@pytest.mark.parametrize("form", [*FORMS, None])
def test_only_large_layers_round_and_only_where_the_cpu_can(monkeypatch, form):
    monkeypatch.setattr(host, "bfloat16", form)
    net, X, _ = make([8, 100, 90, 4], dp.Tanh(), HEADS[0], 80, 1, "float32")
    assert net.bfloat16_layers(80) == [False, bool(form), False]
    assert not any(net.bfloat16_layers(4))
    alike, found = (
        Oracle(net, rounded=[1] if form else []).forward(X),
        net.predict(X, precision="bfloat16"),
    )
    assert np.median(np.abs(found - alike)) < 1e-6 and found.dtype == np.float32
    assert (found == net.predict(X)).all() == (form is None)


@pytest.mark.filterwarnings("ignore:.*Maximum iterations")
def test_an_mlp(rounding_every_layer, blobs, tmp_path):
    exact, rounded = (
        dp.MLPClassifier(max_iter=30, random_state=0, precision=precision).fit(*blobs)
        for precision in ("float32", "bfloat16")
    )
    assert rounded.coefs_[0].dtype == np.float32
    assert 0 < abs(rounded.loss_ - exact.loss_) < 1e-3
    dp.save(rounded, tmp_path / "model")
    answers = dp.load(tmp_path / "model").predict_proba(blobs[0])
    assert (answers == rounded.predict_proba(blobs[0])).all()
    assert (answers != rounded.set_params(precision="float32").predict_proba(blobs[0])).any()


def test_a_precision_that_does_not_fit_is_refused(xor):
    for dtype, precision in ("float64", "bfloat16"), ("float32", "float16"), ("float32", "float64"):
        with pytest.raises(ValueError, match="network's precision is"):
            dp.Network([2, 1], dtype=dtype).train(*xor, precision=precision)
    with pytest.raises(ValueError, match="needs dtype to be float32"):
        dp.MLPRegressor(dtype="float64", precision="bfloat16").fit(xor[0], xor[1][:, 0])
