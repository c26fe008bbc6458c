"""FANN (Debian's libfann2), which steps after every example and does not shuffle."""

import ctypes
import tempfile
from ctypes import c_char_p, c_float, c_int, c_uint, c_void_p

import numpy as np

from benchmarks.peers import Entry

fann = ctypes.CDLL("libfloatfann.so.2")
INCREMENTAL, LINEAR_ERROR, SIGMOID = 0, 0, 3


def call(name, result, *arguments):
    function = getattr(fann, f"fann_{name}")
    function.restype = result
    return function(*arguments)


def enter(work, X, T):
    if (work.batch, work.hidden, work.output) != (1, "sigmoid", "sigmoid"):
        return None
    sizes = (c_uint * len(work.sizes))(*work.sizes)
    net = c_void_p(call("create_sparse_array", c_void_p, c_float(work.density), len(sizes), sizes))
    call(
        "randomize_weights",
        None,
        net,
        c_float(-(work.sizes[0] ** -0.5)),
        c_float(work.sizes[0] ** -0.5),
    )
    for setting, value in {
        "training_algorithm": c_int(INCREMENTAL),
        "train_error_function": c_int(LINEAR_ERROR),
        "activation_function_hidden": c_int(SIGMOID),
        "activation_function_output": c_int(SIGMOID),
        "activation_steepness_hidden": c_float(0.5),  # FANN's sigmoid is 1 / (1 + e^(−2·s·z))
        "activation_steepness_output": c_float(0.5),
        "learning_rate": c_float(work.rate),
        "learning_momentum": c_float(work.momentum),
    }.items():
        call(f"set_{setting}", None, net, value)
    with tempfile.NamedTemporaryFile() as file:
        header = f"{len(X)} {X.shape[1]} {T.shape[1]}"
        np.savetxt(file.name, np.hstack([X, T]), "%.9g", header=header, comments="")
        data = c_void_p(call("read_train_from_file", c_void_p, c_char_p(file.name.encode())))
    errors = [call("test_data", c_float, net, data)]

    def train():
        call("train_on_data", None, net, data, work.epochs, 0, c_float(-1))
        errors.append(call("get_MSE", c_float, net))

    return Entry(train, work.rows * work.epochs, errors)
