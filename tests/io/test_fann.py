"""FANN's files, both ways, against libfann itself."""

import ctypes
import re
from contextlib import suppress
from ctypes import POINTER, c_float, c_uint, c_void_p
from ctypes.util import find_library

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import deltaprop as dp
from deltaprop.documents import ModelFileError
from deltaprop.rules.fann import FUNCTIONS

X = np.random.default_rng(0).normal(0, 2, (30, 5)).astype("f")


class Fann:
    """One of its networks. `net.name(…)` calls `fann_name`."""

    def __init__(self, maker, *arguments):
        if not (name := find_library("floatfann")):
            pytest.skip("needs libfann")
        self.library = ctypes.CDLL(name)
        self.pointer = c_void_p(self.call(maker, *arguments))
        assert self.pointer

    def call(self, name, *arguments):
        function = getattr(self.library, f"fann_{name}")
        function.restype = c_void_p
        return function(*(c_float(a) if type(a) is float else a for a in arguments))

    def __getattr__(self, name):
        return lambda *arguments: self.call(name, self.pointer, *arguments)

    def predict(self, rows, scaled=False):
        outputs = []
        for row in rows.copy():
            if scaled:
                self.scale_input(row.ctypes)
            found = ctypes.cast(self.run(row.ctypes), POINTER(c_float))
            if scaled:
                self.descale_output(found)
            outputs.append(found[:3])
        return outputs


def made_by_fann(path, function=4, rate=1.0):
    net = Fann("create_sparse_array", rate, 4, (c_uint * 4)(5, 7, 4, 3))
    net.randomize_weights(-1.0, 1.0)
    net.set_activation_function_hidden(function)
    net.set_activation_function_output(function)
    net.set_activation_steepness_hidden(0.8)
    net.set_activation_steepness(0.3, 1, 2)
    net.save(bytes(path))
    return net


@pytest.mark.parametrize("rate", [1.0, 0.6])
@pytest.mark.parametrize("function", [n for n, each in enumerate(FUNCTIONS) if each.rule])
def test_reading_and_writing_again(tmp_path, function, rate):
    expected = made_by_fann(tmp_path / "a.net", function, rate).predict(X)
    net = dp.load(tmp_path / "a.net")
    assert_allclose(net.predict(X), expected, atol=2e-5)
    assert all(mask.all() for mask in net.masks[:3]) == (rate == 1)
    dp.export(net, tmp_path / "b.net")
    assert_allclose(
        Fann("create_from_file", bytes(tmp_path / "b.net")).predict(X), expected, atol=2e-5
    )


@pytest.mark.parametrize(
    "hidden", [dp.Sigmoid(3), dp.Gaussian(0.5, 2), dp.Threshold(0.3), dp.Linear(-2)]
)
def test_writing(tmp_path, hidden):
    net = dp.Network([5, 6, 3], hidden, "linear", density=[0.5, 1])
    net.weights[1] *= 1000  # FANN would clip such sums at its usual steepness
    dp.export(net, tmp_path / "a.net")
    found = Fann("create_from_file", bytes(tmp_path / "a.net")).predict(X)
    assert_allclose(found, net.predict(X), atol=0.01)
    with pytest.raises(ValueError, match="FANN has no activation Softmax"):
        dp.export(dp.Network([5, 3], output="softmax"), tmp_path / "a.net")


def test_stored_scaling_is_built_in(tmp_path):
    net, rows = made_by_fann(tmp_path / "a.net", rate=0.6), X * 50 + 300
    np.savetxt(tmp_path / "data", np.hstack([rows, rows[:, :3]]), header="30 5 3", comments="")
    data = c_void_p(net.call("read_train_from_file", bytes(tmp_path / "data")))
    net.set_scaling_params(data, -1.0, 2.0, 0.1, 0.9)
    net.save(bytes(tmp_path / "a.net"))
    assert_allclose(dp.load(tmp_path / "a.net").predict(rows), net.predict(rows, True), rtol=1e-5)


def test_older_headers_and_other_line_ends(tmp_path):
    expected = made_by_fann(path := tmp_path / "a.net").predict(X)
    text = re.sub(r"(cascade_min|scale_included|network_type).*\n", "", path.read_text("utf-8"))
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert_allclose(dp.load(path).predict(X), expected, atol=2e-5)


def test_what_cannot_be_matched_is_refused_by_name(tmp_path):
    path = tmp_path / "a.net"
    for make, message in (
        (lambda: Fann("create_shortcut", 3, 2, 2, 1).save(bytes(path)), "shortcut network"),
        (lambda: made_by_fann(path).save_to_fixed(bytes(path)), "fixed point"),
        (lambda: made_by_fann(path, 14), "FANN_SIN_SYMMETRIC"),
        (lambda: path.write_text("FANN_FLO_2.1\nlayer_sizes=90000 90000"), "over 50,000,000"),
    ):
        make()
        with pytest.raises(ModelFileError, match=message):
            dp.load(path)


@settings(max_examples=200)
@given(st.floats(0.6, 1), st.integers(0, 40), st.text("()=, -.0123456789e\nna", max_size=6))
def test_a_damaged_file_is_refused_or_works(tmp_path, place, length, text):
    dp.export(dp.Network([5, 2, 3], density=0.6), path := tmp_path / "a.net")
    whole = path.read_text("utf-8")
    start = int(place * len(whole))
    path.write_text(whole[:start] + text + whole[start + length :], "utf-8")
    with suppress(ModelFileError):
        assert dp.load(path).predict(X).shape == (30, 3)
    path.write_text(whole[: min(start, len(whole) - 2)], "utf-8")
    with pytest.raises(ModelFileError):
        dp.load(path)
