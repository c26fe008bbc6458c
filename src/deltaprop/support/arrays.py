"""Arrays: their aliases, their alignment, and whether there is memory for them."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Numbers = NDArray[Any]
type DType = np.dtype[Any]

CACHE_LINE = 64  # bytes, and the widest vector
GAP = 1024  # bytes between what two threads write: any nearer, and one prefetches the other's

ARRAY_HEADER = object.__basicsize__  # NumPy's C struct, fixed by its ABI, begins here
_pointer_at = ctypes.c_ssize_t.from_address


def address(array: Numbers) -> int:
    """`array.ctypes.data`, but ten times sooner: read as compiled extensions read it."""
    return _pointer_at(id(array) + ARRAY_HEADER).value


def all_finite(array: Numbers) -> bool:
    return 0 not in np.isfinite(array).tobytes()  # quicker than .all()


def has_mask(values: Any) -> bool:
    """Whether it is a masked array, or a list with one among its rows."""
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else (type(values),)
    return any(issubclass(kind, np.ndarray) and hasattr(kind, "mask") for kind in kinds)


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def whole_lines(width: int, dtype: DType) -> int:
    return round_up(width, CACHE_LINE // dtype.itemsize)


def row_stride(width: int, dtype: DType) -> int:
    """The distance between rows. Long rows take an odd number of cache lines, so that a walk down a
    column uses every set of the cache."""
    line = CACHE_LINE // dtype.itemsize
    lines = round_up(width, line) // line
    return (lines if lines < 6 else lines | 1) * line


def zeros(size: int, dtype: DType) -> Numbers:
    """Zeros that begin a cache line, with a gap behind them."""
    require_memory(size * dtype.itemsize, "This network")
    spacious = np.zeros(size + (CACHE_LINE + GAP) // dtype.itemsize, dtype)
    start = -address(spacious) % CACHE_LINE // dtype.itemsize
    return spacious[start : start + size]


def require_memory(size: int, purpose: str, advice: str = "Use fewer or narrower layers.") -> None:
    """Refuse now what the system would otherwise grant, and later kill the process for using."""
    if size < 2**26:
        return
    import psutil

    free = psutil.virtual_memory().available
    quota = Path("/sys/fs/cgroup/memory.max")
    if quota.exists() and (limit := quota.read_text().strip()).isdecimal():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    if size > free:
        raise MemoryError(
            f"{purpose} would take {size / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is "
            f"free. {advice}"
        )
