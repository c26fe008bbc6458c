"""Inside processes that other libraries have set up."""

import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import deltaprop as dp
from deltaprop import cpu
from deltaprop.cpu.runtime import pool

X = np.random.default_rng(0).normal(size=(3000, 200)).astype(np.float32)
PREDICT = """
import numpy as np, deltaprop as dp
net = dp.Network([200, 300, 1], "relu", "linear")
X = np.ones((3000, 200))
assert np.allclose(net.predict(X, threads=2), net.predict(X[0]), atol=1e-5)
"""


def run(code, **variables):
    options = {"env": os.environ | variables, "timeout": 120, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], **options)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("before", ["", PREDICT], ids=["patched first", "patched later"])
def test_with_gevent(before):
    run(f"{before}\nfrom gevent import monkey; monkey.patch_all(){PREDICT}")


def test_when_no_thread_can_be_started():
    run(f"import threading; threading.stack_size(2**50){PREDICT}")


def test_with_numbas_jit_disabled(tmp_path):
    custom = "dp.Network([1, 1, 1], dp.Custom(lambda z: z, lambda z: 1.0)).predict([1])"
    run(PREDICT + custom, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.skipif(cpu.cores() < 2, reason="needs two cores")
def test_threadpool_limits_are_obeyed_and_change_no_bit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # which a Dask cluster sets
    asked, reserve = [], pool.reserve
    monkeypatch.setattr(pool, "reserve", lambda count: asked.append(count) or reserve(count))

    def fit():
        net = dp.Network([200, 300, 1], "relu", "linear")
        net.train(X, X[:, 0], batch_size=500, epochs=1)
        return net.predict(X).tobytes(), bool(asked)

    with threadpool_limits(1):
        limited = fit()
    with threadpool_limits(2):
        assert (limited, fit()) == ((limited[0], False), (limited[0], True))
