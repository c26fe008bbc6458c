"""What gets compiled when, and the cache on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import deltaprop as dp

PREDICT = """
import deltaprop as dp
net = dp.Network([1, 1], output="linear")
net.weights[0][:] = 3
print(net.predict([1]).item())
"""
TRAIN = """
import numpy as np, deltaprop as dp
def train(sizes, batch, rate, zeros=0):
    X = (np.random.default_rng(0).random((2 * batch, sizes[0])) > zeros).astype("float32")
    net = dp.Network(sizes, "relu", "softmax")
    net.train(X, np.zeros(len(X), int), dp.Adam(rate), batch, epochs=1)
    net.predict(X)
"""


def run(code, folder):
    environment = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )
    return done.stdout.strip(), "compiling" in done.stderr


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(dp.__file__).parent, folder / "deltaprop", ignore=ignore)


def test_the_cache_is_used_until_any_compiled_source_changes(tmp_path):
    rules = copy_package(tmp_path) / "rules" / "activations.py"
    assert run(PREDICT, tmp_path) == ("3.0", True)
    assert run(PREDICT, tmp_path) == ("3.0", False)
    rules.write_bytes(rules.read_bytes().replace(b"self.beta * z", b"self.beta * z + 1"))
    assert run(PREDICT, tmp_path) == ("4.0", True)


def test_a_damaged_cache_is_rebuilt(tmp_path):
    run(PREDICT, tmp_path)
    for path in (tmp_path / "cache").rglob("dp*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert run(PREDICT, tmp_path) == ("3.0", True)


def test_it_runs_with_nowhere_to_cache(tmp_path):
    (tmp_path / "cache").touch()  # a file in the way stops even root from making the folder
    assert run(PREDICT, tmp_path) == ("3.0", True)


def test_new_shapes_and_settings_need_neither_compiling_nor_numba(tmp_path):
    assert run(TRAIN + "train([2, 3, 2], 4, 0.001)", tmp_path)[1]
    others = """
import sys
for sizes in [5, 4], [16, 70, 50, 26], [784, 300, 10], [9, 1100, 900, 3], [3, 4, 5, 6, 7, 8]:
    for batch in 1, 3, 32, 600:
        for zeros in 0, 0.9:
            train(sizes, batch, 0.002, zeros)
print("numba" in sys.modules)
"""
    assert run(TRAIN + others, tmp_path) == ("False", False)
