"""What this machine offers: vector registers and cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from llvmlite import binding


class Vectors(NamedTuple):
    size: int  # in bytes
    registers: int


def _detect() -> Vectors:
    if "+avx512f" in FEATURES.split(","):
        return Vectors(64, 32)
    if "+avx" in FEATURES.split(","):
        return Vectors(32, 16)
    return Vectors(16, 16 if IS_X86 else 32)


CPU = binding.get_host_cpu_name()
FEATURES = binding.get_host_cpu_features().flatten()
IS_X86 = binding.get_process_triple().startswith("x86")
HAS_FMA = not IS_X86 or "+fma" in FEATURES.split(",")
vectors = _detect()
bfloat16: Literal["hardware", "software", None] = (  # only tests choose the slow "software"
    "hardware" if "+avx512bf16" in FEATURES.split(",") else None
)


_chosen: ContextVar[Vectors] = ContextVar("vectors")


def vectors_in_use() -> Vectors:
    return _chosen.get(vectors)


@contextmanager
def using(chosen: Vectors) -> Iterator[None]:
    """Plan and trace for other vectors than the widest."""
    token = _chosen.set(chosen)
    try:
        yield
    finally:
        _chosen.reset(token)


def lanes(dtype: np.dtype[Any]) -> int:
    """How many numbers of this type fill a vector."""
    return _chosen.get(vectors).size // dtype.itemsize


@cache
def _physical_cores() -> int:
    from joblib import cpu_count  # slow to import, and small jobs never ask

    return int(cpu_count(only_physical_cores=True))


def cores() -> int:
    """The cores that affinity, a container's quota and joblib (by OMP_NUM_THREADS) leave us."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(_physical_cores(), max(int(limit), 1)) if limit.isdecimal() else _physical_cores()


@cache
def _blas() -> Any:
    """threadpoolctl's controller of the BLAS libraries."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def default_threads() -> int:
    """As many as may run now. threadpoolctl cannot see ours, so they follow its limit on BLAS."""
    return min([cores(), *(library.num_threads or cores() for library in _blas().lib_controllers)])


def threads_for(n_jobs: int | None) -> int | None:
    """By scikit-learn's convention: −1 is all cores, and −2 all but one."""
    if n_jobs is None:
        return None
    return max(int(n_jobs if n_jobs > 0 else cores() + 1 + n_jobs), 1)
