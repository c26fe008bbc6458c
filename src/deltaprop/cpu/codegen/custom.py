"""Compiling a user's own activation. It is plain Python, with `if` and `math`, so Numba does it."""

from functools import cache
from typing import Any

from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import DType


@cache
def compile_custom(activation: Custom, dtype: DType) -> Any:
    """A C function that applies the activation to one example's units."""
    import numba  # slow to import, and nothing else needs it

    def jitted(given: Any) -> Any:
        if not hasattr(given, "__code__"):  # such as np.sin, which Numba knows
            return given
        return numba.njit(error_model="numpy")(getattr(given, "py_func", given))

    def apply(sums: Any, outputs: Any, slopes: Any, count: int, with_slopes: int) -> None:
        for j in range(count if with_slopes else 0):
            slopes[j] = derivative(sums[j])
        for j in range(count):
            outputs[j] = function(sums[j])

    reals = numba.types.CPointer(numba.from_dtype(dtype))
    signature = numba.void(reals, reals, reals, numba.int64, numba.int64)
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0  # this cannot run uncompiled
    try:
        function, derivative = jitted(activation.function), jitted(activation.derivative)
        return numba.cfunc(signature, error_model="numpy")(apply)
    except numba.core.errors.NumbaError as error:
        raise TypeError(
            "A custom activation and its derivative must each take one float, return one float, "
            "and use only what Numba can compile, such as arithmetic, `if`, math and NumPy."
        ) from error
    finally:
        numba.config.DISABLE_JIT = disabled
