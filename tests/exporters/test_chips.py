"""Headers on a simulated ATmega328P, in floating point and in integers."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from test_export import HIDDEN, run_c

import deltaprop as dp
from benchmarks.chips import braces, on_the_chip
from deltaprop.exporters.quantisation import LARGEST_SUM, quantise

needs_avr = pytest.mark.skipif(not shutil.which("simavr"), reason="needs avr-gcc and simavr")
SAMPLE = np.random.default_rng(0).normal(size=(300, 37)).astype("f")


@needs_avr
@pytest.mark.parametrize("activation", HIDDEN, ids=str)
def test_every_activation_runs_on_the_chip(tmp_path, activation, capsys):
    net = dp.Network([37, 20, 3], activation, "linear", density=[1, 0.5])  # over its 2 KB of RAM
    dp.export(net, tmp_path / "model.h")
    data = f"float input[] = {braces(SAMPLE[0])}, output[3];"
    flash, _, outputs = on_the_chip(tmp_path, data, "model_predict(input, output)")
    assert_allclose(outputs, net.predict(SAMPLE[0])[0], atol=2e-4)
    said = re.search(r"about (\S+) bytes of flash", capsys.readouterr().out)[1]
    assert 0.6 < flash / int(said.replace(",", "")) < 1.05
    assert said in (tmp_path / "model.h").read_text("utf-8")


@needs_avr
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_integer_call_is_exact_and_links_no_floating_point(tmp_path, activation):
    net = dp.Network([37, 16, 5, 4], activation, "softmax")
    dp.export(net, tmp_path / "model.h", precision="int8", sample=SAMPLE)
    quantised = quantise(net.model, SAMPLE)
    integers = quantised.inputs.quantise(SAMPLE[:1])
    data = f"uint8_t input[] = {braces(integers.astype(int))}; int16_t output[4];"
    outputs = on_the_chip(tmp_path, data, "model_predict_int8(input, output)")[2]
    for layer in quantised.layers:
        integers = layer(integers)
    assert outputs.round().tolist() == integers[0].tolist()
    subprocess.run(
        ["avr-gcc", "-mmcu=atmega328p", "-Os", "-DBARE", "main.c"], cwd=tmp_path, check=True
    )
    assert b"sf3" not in subprocess.check_output(["avr-nm", tmp_path / "a.out"])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
@pytest.mark.parametrize(
    "activation",
    [each for each in HIDDEN if each.reach != (0, np.inf) and not isinstance(each, dp.Threshold)]
    + [dp.ReLU()],
    ids=str,
)
def test_int8_is_near_the_float_model(tmp_path, activation):
    net = dp.Network([37, 20, 3], activation, "linear")
    X = np.vstack([SAMPLE, np.full((1, 37), 1e30, "f")])  # which is clipped
    run_c(
        net,
        tmp_path,
        list(zip(X)),
        outputs := np.zeros((301, 3), "f"),
        precision="int8",
        sample=SAMPLE,
    )
    assert_allclose(outputs, quantise(net.model, SAMPLE).outputs(X), atol=0.02)
    assert (
        np.std(outputs[:-1] - net.predict(SAMPLE)) < 0.05 * net.predict(SAMPLE).std(axis=0).mean()
    )


@settings(max_examples=40)
@given(st.integers(1, 3000), *[st.integers(-12, 12)] * 3, st.sampled_from(["relu", "sigmoid"]))
def test_sums_cannot_overflow(width, weights, biases, inputs, activation):
    net = dp.Network([width, 3, 2], activation, "linear", dtype="float64")
    net.weights[0] *= 10.0**weights
    net.biases[0] += 10.0**biases
    with np.errstate(over="ignore"):
        layers = quantise(
            net.model, np.random.default_rng(0).random((9, width)) * 10.0**inputs
        ).layers
    for layer in layers:
        assert (np.abs(layer.biases) + 255 * 255 * len(layer.weights) < LARGEST_SUM).all()
        assert layer.weights.min() >= -127


def test_what_int8_refuses(tmp_path):
    net, path = dp.Network([37, 8, 2], "tanh", "linear"), tmp_path / "m.h"
    outlier = np.vstack([SAMPLE, np.full((1, 37), 1e4)])
    for sample, message in (
        (None, "go together"),
        (SAMPLE[:1], "rows that differ"),
        (SAMPLE[:, :5], "37 inputs"),
        (SAMPLE * np.nan, "NaN"),
        (outlier, "too far off"),
    ):
        with pytest.raises(ValueError, match=message):
            dp.export(net, path, precision="int8", sample=sample)
    assert not path.exists()


@needs_avr
@pytest.mark.parametrize("limit", [13_000, 28_000])
def test_a_table_model_within_max_bytes(cli, customers, tmp_path, limit):
    (frame := customers[["income", "age", "city", "plan"]]).to_csv("all.csv", index=False)
    assert (
        "Accuracy" in cli("train", "all.csv", "-t", "plan", "-o", "m", "--max-bytes", limit).stdout
    )
    row = {"income": 16_000, "age": 30, "city": "Zürich"}
    data = 'double numbers[] = {16000, 30}, output[2]; const char *texts[] = {"Zürich"};'
    for more, tolerance in (((), 2e-4), (("--precision", "int8", "--sample", "all.csv"), 0.03)):
        assert "bytes of flash" in cli("export", "m", "-o", "model.h", *more).stdout
        flash, _, outputs = on_the_chip(tmp_path, data, "model_predict(numbers, texts, output)")
        assert flash < limit or more
        assert_allclose(outputs, dp.load("m").predict_proba(row)[0], atol=tolerance)
    with pytest.raises(ValueError, match="max_bytes is 2,000, but this table needs"):
        dp.TableClassifier(max_bytes=2000).fit(frame[["age", "city"]], frame.plan)
