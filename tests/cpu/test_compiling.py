"""What gets compiled when, and the cache on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


def versions(folder):
    return sorted((folder / "cache" / "deltaprop").iterdir())


def test_an_upgrade_under_a_running_process_stores_nothing_stale(tmp_path):
    rules = copy_package(tmp_path) / "rules" / "activations.py"
    upgrade = f"""
import pathlib, deltaprop as dp
dp.Linear
rules = pathlib.Path({str(rules)!r})
rules.write_bytes(rules.read_bytes().replace(b"self.beta * z", b"self.beta * z + 1"))
"""
    assert run(upgrade + PREDICT, tmp_path) == ("3.0", True)
    assert run(PREDICT, tmp_path) == ("4.0", True)


def test_a_package_in_a_zip_is_keyed_by_its_source(tmp_path):
    rules = copy_package(tmp_path / "source") / "rules" / "activations.py"
    from_zip = f"import sys; sys.path.insert(0, {str(tmp_path / 'app.zip')!r})" + PREDICT
    for expected in ("3.0", "4.0"):
        shutil.make_archive(tmp_path / "app", "zip", tmp_path / "source")
        assert run(from_zip, tmp_path) == (expected, True)
        rules.write_bytes(rules.read_bytes().replace(b"self.beta * z", b"self.beta * z + 1"))
    assert run(from_zip, tmp_path) == ("4.0", False)


def test_a_users_own_rule_is_never_stale(tmp_path):
    own = """
import deltaprop as dp
for shift in 1, 2:
    class Shifted(dp.ReLU):
        def value(self, z):
            return 0 * z + shift
    print(dp.Network([1, 1], output=Shifted()).predict([1]).item(), end=" ")
"""
    assert run(own, tmp_path)[0] == "1.0 2.0"


def test_each_python_has_its_own_folder_and_old_ones_are_pruned(tmp_path):
    root = tmp_path / "cache" / "deltaprop"
    for name in ("0" * 16, "notes"):
        (root / name).mkdir(parents=True)
        os.utime(root / name, (0, 0))
    run(PREDICT, tmp_path)
    other = "import sys, deltaprop.network; sys.implementation.cache_tag = 'cpython-399'"
    assert run(other + PREDICT, tmp_path) == ("3.0", True)
    assert len(versions(tmp_path)) == 3 and not (root / ("0" * 16)).exists()
    (tmp_path / "usual").touch()
    modes = {path.stat().st_mode for path in root.rglob("dp*")}
    assert modes == {(tmp_path / "usual").stat().st_mode}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's users and limits")
def test_no_home_and_a_full_disk_cost_only_a_compile(tmp_path):
    homeless = """
import os, pwd
for name in "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR":
    os.environ.pop(name, None)
pwd.getpwuid = {}.__getitem__
"""
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(homeless + PREDICT, tmp_path) == run(full + PREDICT, tmp_path) == ("3.0", True)
    assert not [path for folder in versions(tmp_path) for path in folder.iterdir()]
