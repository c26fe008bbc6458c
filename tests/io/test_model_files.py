"""Model files."""

import datetime
import json
import math
import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from saved_models import FOLDER, KINDS, X, answers, make, train_on

import deltaprop as dp
from deltaprop.documents import VERSION, ModelFileError
from deltaprop.io.models import container


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def through(path, model, **options):
    dp.save(model, path)
    return dp.load(path, **options)


def sample(kind):
    return FOLDER / f"version-{VERSION}" / f"{kind}.safetensors"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_predicts_and_trains_on_identically(path, kind):
    model = make(kind)
    loaded, before = through(path, model), answers(model)
    assert repr(loaded) == repr(model)
    assert answers(loaded).tobytes() == before.tobytes()
    assert (
        answers(train_on(loaded)).tobytes()
        == answers(train_on(model)).tobytes()
        != before.tobytes()
    )


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*/*.safetensors")), ids=lambda file: file.stem)
def test_the_files_of_every_format_version_open(file):
    expected = json.loads(file.with_name("answers.json").read_text())[file.stem]
    np.testing.assert_allclose(answers(model := dp.load(file)), expected, rtol=1e-5)
    assert np.isfinite(answers(train_on(model))).all()


@pytest.mark.parametrize(
    "y",
    [
        [True, False] * 10,
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)] * 10,
        pd.to_datetime(["2024-01-01", "2024-01-02"] * 10),
        pd.cut(X[:, 0], 2),
        pd.PeriodIndex(["2024Q1", "2024Q2"] * 10, freq="Q"),
    ],
    ids=type,
)
def test_labels_keep_their_type(path, y):
    model = dp.TableClassifier(0.01, epochs=1, random_state=np.random.RandomState(0)).fit(X, y)
    assert repr(through(path, model).classes_) == repr(model.classes_)


@pytest.mark.filterwarnings("ignore")
def test_an_mlp_with_every_extra(path):
    masks = [np.eye(3, 4) > 0, None]
    options = {"scoring": lambda *_: 0, "early_stopping": True, "validation_fraction": 0.3}
    mlp = dp.MLPClassifier(4, dp.LeakyReLU(0.2), masks=masks, dtype=np.float32, **options)
    mlp.fit(frame := pd.DataFrame(X).add_prefix("x"), X > 0.1)
    loaded = through(path, mlp)
    assert (loaded.predict(frame) == mlp.predict(frame)).all()
    assert loaded.validation_scores_ == mlp.validation_scores_
    with pytest.raises(ValueError, match="<lambda> was not saved"):
        loaded.fit(frame, X > 0.1)


@pytest.mark.parametrize(
    "optimizer", [dp.SGD(), dp.SGD(momentum=0.9), dp.Adam(), dp.RProp()], ids=str
)
def test_each_optimizer_carries_on_with_masks(path, optimizer):
    net = dp.Network([3, 4, 3], output="linear", density=0.5)
    net.train(X, X, optimizer, epochs=2)
    loaded = through(path, net)
    assert loaded.train(X, X, optimizer, epochs=2) == net.train(X, X, optimizer, epochs=2)


def test_a_users_functions_are_given_again(path):
    def wave(z):
        return math.sin(z)

    own, optimizer = dp.Custom(wave, lambda z: math.cos(z)), dp.Adam(schedule=lambda n: 1 / (n + 1))
    net = dp.Network([3, 4, 3], own, "linear")
    net.train(X, X, optimizer, epochs=2)
    loaded = through(path, net, custom=own)
    assert loaded.train(X, X, optimizer, epochs=2) == net.train(X, X, optimizer, epochs=2)
    for wrong in ((), dp.Custom(lambda z: z, lambda z: 1.0)):
        with pytest.raises(ModelFileError, match="your own activation 'wave'"):
            dp.load(path, wrong)


def test_a_failed_write_leaves_the_earlier_file(path, monkeypatch):
    dp.save(make("Network"), path)
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        dp.save(make("MLPRegressor"), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_other_files_are_named_for_what_they_are(path):
    for metadata, message in [
        (None, "not one of deltaprop's"),
        ({"deltaprop": '{"format_version": 3}'}, "format version 3.*Upgrade"),
    ]:
        save_file({"w": X}, path, metadata)
        with pytest.raises(ModelFileError, match=message):
            dp.load(path)


@settings(max_examples=200)
@given(st.sampled_from(KINDS), st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_a_changed_byte_is_refused(path, kind, place, flip):
    data = bytearray(sample(kind).read_bytes())
    position = int(place * len(data))
    data[position] ^= flip
    path.write_bytes(data if flip else data[:position])
    with suppress(ModelFileError):  # a blank may become another, or 1e-05 become 1E-05
        dp.save(dp.load(path), path)
        assert flip and path.read_bytes() == sample(kind).read_bytes()


JUNK = [None, -1, 0, 3, 10**12, 0.5, "x", [], [1], [[5, 1.0]], {}, True, {"float": "nan"}]


@settings(max_examples=500)
@given(st.sampled_from(KINDS), st.randoms(use_true_random=False), st.sampled_from(JUNK))
def test_a_forged_file_is_refused_or_works(path, kind, random, junk):
    with container.reading(sample(kind)) as (document, tensors, _):
        pass
    parent, key = {"": document}, ""
    while (
        isinstance(parent[key], dict | list) and parent[key] and (not key or random.random() < 0.9)
    ):
        parent = parent[key]
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    parent[key] = junk
    container.write(path, document, tensors)
    with suppress(ModelFileError):
        assert np.isfinite(answers(dp.load(path))).all()
