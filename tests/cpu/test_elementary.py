"""The engine's own exp, log and their kin, against SciPy and the C library."""

import ctypes

import numpy as np
import pytest
from scipy import special

from deltaprop.cpu.codegen import vectors
from deltaprop.cpu.codegen.kernel import kernel


@kernel
def apply(frame, function, numbers):
    for lanes in vectors(numbers):
        numbers[lanes] = function(numbers[lanes])


def compiled(function, numbers):
    result = numbers.copy()
    call = apply(function, result)
    words = np.array(call.words)
    ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(call.address)(words.ctypes.data, 0)
    return result


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "low", "high", "ulps"),
    [
        (np.exp, -86, 88, 2),
        (np.expm1, -30, 1, 3),
        (np.tanh, -20, 20, 4),
        (np.log, 0, 1e30, 4),
        (np.log, 0.5, 2, 4),
        (np.log1p, 0, 1, 4),
        (special.ndtr, -2, 8, 16),
    ],
)
def test_accuracy(dtype, function, low, high, ulps):
    random = np.random.default_rng(0)
    shrink = np.where(random.random(2**14) < 0.5, 1, 10 ** random.uniform(-20, 0, 2**14))
    numbers = (random.uniform(low, high, 2**14) * (shrink if low <= 0 else 1)).astype(dtype)
    exact = function(numbers.astype(float))
    assert (
        np.max(abs(compiled(function, numbers) - exact) / abs(np.spacing(exact.astype(dtype))))
        <= ulps
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "below", "above"), [(np.exp, 0, np.inf), (np.tanh, -1, 1), (special.ndtr, 0, 1)]
)
def test_extremes(dtype, function, below, above):
    numbers = np.resize(np.array([-np.inf, -1e4, np.nan, 1e4, np.inf], dtype), 16)
    np.testing.assert_array_equal(
        compiled(function, numbers)[:5], [below, below, np.nan, above, above]
    )
