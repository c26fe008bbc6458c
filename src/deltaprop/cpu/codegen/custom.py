"""Compiling a user's own activation. It is plain Python, with `if` and `math`, so Numba does it."""

from functools import cache
from typing import Any

from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import DType


@cache
def compile_custom(activation: Custom, dtype: DType) -> Any:
    """A C function that applies the activation to one example's units."""
    import numba  # slow to import, and nothing else needs it once the cache is warm

    from deltaprop.cpu.codegen.intrinsics import OPTIONS, jit_enabled, pointer

    real = dtype.type

    def jitted(given: Any) -> Any:
        if not hasattr(given, "__code__"):  # such as np.sin, which Numba knows
            return given
        with jit_enabled():
            return numba.njit(**OPTIONS)(getattr(given, "py_func", given))

    function, derivative = jitted(activation.function), jitted(activation.derivative)

    def apply(sums: int, outputs: int, slopes: int, count: int) -> None:
        if slopes:
            for j in range(count):
                pointer(slopes, real)[j] = derivative(pointer(sums, real)[j])
        for j in range(count):
            pointer(outputs, real)[j] = function(pointer(sums, real)[j])

    try:
        with jit_enabled():
            return numba.cfunc(numba.void(*[numba.int64] * 4), **OPTIONS)(apply)
    except numba.core.errors.NumbaError as error:
        raise TypeError(
            "A custom activation and its derivative must each take one float, return one float, "
            "and use only what Numba can compile, such as arithmetic, `if`, math and NumPy."
        ) from error
