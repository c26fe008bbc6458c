"""exp, log and their kin from plain arithmetic, because a call to the C library takes one number.

Each works on float32 or float64 symbols, and is good to a few units in the last place.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deltaprop.rules.rule import Real

# ln 2 in two parts. The first is so short that its product with any exponent is exact.
LN2_HIGH, LN2_LOW = 0.693359375, -2.121944400546905827679e-4


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """c₀ + c₁x + c₂x² + …, summed in pairs (Estrin) to keep the chain of dependencies short."""
    terms: list[Real] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _by_precision(x: Real, single: int, double: int) -> int:
    return single if x.dtype == np.float32 else double


def _bits(x: Real) -> Real:
    return x.view(f"i{x.dtype.itemsize}")


def _exp_parts(x: Real) -> tuple[Real, Real, list[float]]:
    """(s, r) with e^x = s·e^r, where s is a power of two: 0 or infinity out of range. And the
    coefficients of e^r."""
    info = np.finfo(x.dtype)
    bias = info.maxexp - 1
    x = np.minimum(np.maximum(x, -bias * math.log(2)), (bias + 1) * math.log(2))
    rounder = 1.5 * 2.0**info.nmant + bias  # adding it leaves the biased exponent in the low bits
    rounded = x * (1 / math.log(2)) + rounder
    n = rounded - rounder
    series = [1 / math.factorial(k) for k in range(_by_precision(x, 8, 14))]
    return (_bits(rounded) << info.nmant).view(x.dtype), x - n * LN2_HIGH - n * LN2_LOW, series


def exp(x: Real) -> Real:
    scale, r, series = _exp_parts(x)
    return scale * _polynomial(r, series)


def expm1(x: Real) -> Real:
    """For x short of overflow."""
    scale, r, series = _exp_parts(x)
    return scale * (r + r * r * _polynomial(r, series[2:])) + (scale - 1)


def tanh(x: Real) -> Real:
    shortfall = expm1(-2 * np.abs(x))
    return np.copysign(shortfall / (shortfall + 2), x)


def log(x: Real) -> Real:
    """For positive, finite x. With x = 2^n·m and m near 1, log m = 2·artanh((m − 1) / (m + 1))."""
    info = np.finfo(x.dtype)
    one, least = (int(_bits(x.dtype.type(number))) for number in (1, math.sqrt(0.5)))
    exponent = ((_bits(x) + (one - least)) >> info.nmant) - (info.maxexp - 1)
    m = (_bits(x) - (exponent << info.nmant)).view(x.dtype)
    s = (m - 1) / (m + 1)
    series = [2 / (2 * k + 1) for k in range(1, _by_precision(x, 5, 11))]
    log_m = 2 * s + s * s * s * _polynomial(s * s, series)
    return exponent.astype(np.int32).astype(x.dtype) * math.log(2) + log_m


def log1p(x: Real) -> Real:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


def ndtr(x: Real) -> Real:
    """The normal distribution function. Its tail is e^(−x²/2) times a smooth function of
    u = 8 / (4 + |x|) − 1, to which a polynomial is fitted."""
    from scipy.special import erfcx

    chebyshev = np.polynomial.chebyshev
    u = chebyshev.chebpts1(1000)
    smooth = erfcx((8 / (u + 1) - 4) / math.sqrt(2)) / (u + 1) / 2
    series = chebyshev.cheb2poly(chebyshev.chebfit(u, smooth, _by_precision(x, 10, 23)))
    shifted = 8 / (4 + np.abs(x))
    tail = np.exp(-0.5 * x * x) * shifted * _polynomial(shifted - 1, series.tolist())
    return np.where(x < 0, tail, 1 - tail)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (exp, expm1, tanh, log, log1p, ndtr)},
    "maximum": lambda a, b: np.where(a < b, b, a),  # these two pass on a NaN in `a`
    "minimum": lambda a, b: np.where(a > b, b, a),
    "square": lambda a: a * a,
    "sign": lambda a: np.where(a > 0, 1.0, np.where(a < 0, -1.0, a)),
}
