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


def run(code, folder, **environment):
    environment = os.environ | {"PYTHONPATH": str(folder), **environment}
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


def test_it_runs_with_nowhere_to_cache(tmp_path):
    # Files in the way stop even root from making the folders.
    for folder in [path.parent for path in copy_package(tmp_path).rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(tmp_path / "deltaprop" / "__pycache__")
    assert (
        run(PREDICT, tmp_path, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked)[0]
        == "3.0"
    )
