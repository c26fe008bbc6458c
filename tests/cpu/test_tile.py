"""The micro-kernel alone, through the product that does least around it."""

import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deltaprop.cpu import host
from deltaprop.cpu.codegen.context import ContextFields
from deltaprop.cpu.kernels import products
from deltaprop.cpu.kernels.tile import TALL_TILES, WIDEST_ROW
from deltaprop.cpu.layout import matrix


def multiply(left, right, start, panels):
    """Also checks that nothing is written beside the result."""
    rows, width = len(left), right.shape[1]
    around = np.full((rows + 2, width + 32), np.nan, left.dtype)
    cut = right.reshape(len(right), panels, -1).swapaxes(0, 1)
    call = products.linear(range(rows), left, cut, start, around[1:-1, 16:-16])
    words, context = np.array(call.words, np.int64), ContextFields(count=rows)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(call.address)(
        words.ctypes.data, ctypes.addressof(context)
    )
    assert np.isfinite(around).sum() == rows * width
    return around[1:-1, 16:-16]


@pytest.mark.parametrize("dtype", [np.dtype("float32"), np.dtype("float64")], ids=str)
@settings(max_examples=60)
@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, WIDEST_ROW), st.integers(1, 3))
def test_every_tile_gives_the_same_bits_and_the_right_sums(dtype, rows, depth, vectors, panels):
    random, width = np.random.default_rng(rows), panels * vectors * host.lanes(dtype)
    left = random.normal(size=(rows, depth)).astype(dtype)
    right, start = matrix(depth, width, dtype), matrix(rows, width, dtype)
    right[:], start[:] = random.normal(size=right.shape), random.normal(size=start.shape)
    result = multiply(left, right, start, panels)
    exact = start + left.astype(float) @ right.astype(float)
    np.testing.assert_allclose(result, exact, rtol=0, atol=100 * np.finfo(dtype).eps)
    assert (result == multiply(left, right, start, panels * vectors)).all()


def test_each_tile_fits_its_registers_and_can_finish_any_edge():
    for registers, tiles in TALL_TILES.items():
        for width, heights in tiles.items():
            assert (max(heights) + 1) * width + 1 <= registers and heights[-1] == 1
