"""Activations: a unit's output y = f(z), each beside its slope f′(z)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import NDArray

from deltaprop.rules.rule import FINITE, FRACTION, POSITIVE, Interval, Real, Rule, resolve

NAMES: dict[str, type["Activation"]] = {}


@dataclass(frozen=True)
class Activation(Rule, ABC):
    reach: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The bounds of f. Targets outside them are refused."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            NAMES[name] = cls

    @abstractmethod
    def value(self, z: Real) -> Real: ...

    @abstractmethod
    def slope(self, z: Real, y: Real) -> Real: ...

    def start(self) -> tuple[float, float]:
        """The mean and spread of z at which a new unit learns well."""
        return 0.0, 1.0


def logistic(z: Real) -> Real:
    return 1 / (1 + np.exp(-z))


@final
@dataclass(frozen=True)
class Linear(Activation, name="linear"):
    """f(z) = β·z"""

    beta: float = 1.0

    def __post_init__(self) -> None:
        self._require(beta=FINITE)
        if not self.beta:
            raise ValueError("Linear's beta must not be 0: the unit could never learn")

    def value(self, z: Real) -> Real:
        return self.beta * z

    def slope(self, z: Real, y: Real) -> Real:
        return self.beta

    def start(self) -> tuple[float, float]:
        return 0.0, 1 / abs(self.beta)


@final
@dataclass(frozen=True)
class Threshold(Activation, name="threshold"):
    """f(z) = 1 where z ≥ θ, else 0.

    The true slope is zero or undefined, so the backward pass uses 1 / (1 + |z − θ|)² in its place.
    That peaks at the step and never quite vanishes, so a unit far on the wrong side still learns.
    """

    theta: float = 0.0
    reach = (0.0, 1.0)

    def __post_init__(self) -> None:
        self._require(theta=FINITE)

    def value(self, z: Real) -> Real:
        return np.where(z >= self.theta, 1.0, 0.0)

    def slope(self, z: Real, y: Real) -> Real:
        return 1 / np.square(1 + np.abs(z - self.theta))

    def start(self) -> tuple[float, float]:
        return self.theta, 1.0


@final
@dataclass(frozen=True)
class Sigmoid(Activation, name="sigmoid"):
    """f(z) = 1 / (1 + e^(−γz))

    >>> float(Sigmoid(gamma=2).slope(z=0.0, y=0.5))
    0.5
    """

    gamma: float = 1.0
    reach = (0.0, 1.0)

    def __post_init__(self) -> None:
        self._require(gamma=POSITIVE)

    def value(self, z: Real) -> Real:
        return logistic(self.gamma * z)

    def slope(self, z: Real, y: Real) -> Real:
        return self.gamma * y * (1 - y)

    def start(self) -> tuple[float, float]:
        return 0.0, 1 / self.gamma


@final
@dataclass(frozen=True)
class Gaussian(Activation, name="gaussian"):
    """f(z) = exp(−(z − μ)² / σ²)"""

    mu: float = 0.0
    sigma: float = 1.0
    reach = (0.0, 1.0)

    def __post_init__(self) -> None:
        self._require(mu=FINITE, sigma=POSITIVE)

    def value(self, z: Real) -> Real:
        return np.exp(-np.square(z - self.mu) * (1 / np.square(self.sigma)))

    def slope(self, z: Real, y: Real) -> Real:
        return -2 / np.square(self.sigma) * (z - self.mu) * y

    def start(self) -> tuple[float, float]:
        return self.mu, self.sigma


@final
@dataclass(frozen=True)
class Tanh(Activation, name="tanh"):
    """f(z) = tanh z"""

    reach = (-1.0, 1.0)

    def value(self, z: Real) -> Real:
        return np.tanh(z)

    def slope(self, z: Real, y: Real) -> Real:
        return 1 - y * y


@dataclass(frozen=True)
class Rectifier(Activation):
    """An activation that silences about half of its units, so its weights start larger."""

    def start(self) -> tuple[float, float]:
        return 0.0, math.sqrt(2)


@final
@dataclass(frozen=True)
class ReLU(Rectifier, name="relu"):
    """f(z) = max(z, 0)"""

    reach = (0.0, math.inf)

    def value(self, z: Real) -> Real:
        return np.maximum(z, 0)

    def slope(self, z: Real, y: Real) -> Real:
        return np.where(z > 0, 1.0, 0.0)


@final
@dataclass(frozen=True)
class LeakyReLU(Rectifier, name="leaky_relu"):
    """f(z) = z where z > 0, else leak·z"""

    leak: float = 0.01

    def __post_init__(self) -> None:
        self._require(leak=FRACTION)

    def value(self, z: Real) -> Real:
        return np.maximum(z, self.leak * z)

    def slope(self, z: Real, y: Real) -> Real:
        return np.where(z > 0, 1.0, self.leak)


@final
@dataclass(frozen=True)
class GELU(Rectifier, name="gelu"):
    """f(z) = z·Φ(z), with the exact normal distribution function Φ."""

    reach = (-0.17, math.inf)

    def value(self, z: Real) -> Real:
        return z * self._distribution(z)

    def slope(self, z: Real, y: Real) -> Real:
        return self._distribution(z) + z * np.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))

    @staticmethod
    def _distribution(z: Real) -> Real:
        from scipy.special import ndtr  # slow to import, and not needed once compiled

        return ndtr(z)


@final
@dataclass(frozen=True)
class SELU(Activation, name="selu"):
    """f(z) = λ·z where z > 0, else λ·α·(e^z − 1); λ and α keep mean 0 and variance 1."""

    LAMBDA: ClassVar = 1.0507009873554805
    LAMBDA_ALPHA: ClassVar = LAMBDA * 1.6732632423543772
    reach = (-LAMBDA_ALPHA, math.inf)

    def value(self, z: Real) -> Real:
        return np.where(z > 0, self.LAMBDA * z, self.LAMBDA_ALPHA * np.expm1(np.minimum(z, 0)))

    def slope(self, z: Real, y: Real) -> Real:
        return np.where(z > 0, self.LAMBDA, y + self.LAMBDA_ALPHA)


@final
@dataclass(frozen=True)
class SiLU(Rectifier, name="silu"):
    """f(z) = z / (1 + e^(−z))"""

    reach = (-0.2785, math.inf)

    def value(self, z: Real) -> Real:
        return z * logistic(z)

    def slope(self, z: Real, y: Real) -> Real:
        return y + logistic(z) * (1 - y)


@final
@dataclass(frozen=True)
class Exponential(Activation, name="exponential"):
    """f(z) = e^z: the output for counts, with the Poisson loss."""

    reach = (0.0, math.inf)

    def value(self, z: Real) -> Real:
        return np.exp(z)

    def slope(self, z: Real, y: Real) -> Real:
        return y

    def start(self) -> tuple[float, float]:
        return 0.0, 0.25


@dataclass(frozen=True)
class Bounded(Activation):
    """One of FANN's, which rises from `low`, 0 or −1, to 1."""

    low: float = 0.0
    reach = (-1.0, 1.0)

    def __post_init__(self) -> None:
        self._require(low=Interval(-1, 0, "from -1 to 0"))

    def stretched(self, symmetric: Real) -> Real:
        """From between −1 and 1 to between `low` and 1."""
        return (1 + self.low) / 2 + (1 - self.low) / 2 * symmetric


@final
@dataclass(frozen=True)
class Ramp(Bounded, name="ramp"):
    """f(z) = z, clipped to between low and 1"""

    def value(self, z: Real) -> Real:
        return np.minimum(np.maximum(z, self.low), 1)

    def slope(self, z: Real, y: Real) -> Real:
        return np.where(z > self.low, np.where(z < 1, 1.0, 0.0), 0.0)

    def start(self) -> tuple[float, float]:
        return (1 + self.low) / 2, (1 - self.low) / 3


@final
@dataclass(frozen=True)
class Elliott(Bounded, name="elliott"):
    """f(z) = z / (1 + |z|), stretched"""

    def value(self, z: Real) -> Real:
        return self.stretched(z / (1 + np.abs(z)))

    def slope(self, z: Real, y: Real) -> Real:
        return (1 - self.low) / 2 / np.square(1 + np.abs(z))


@final
@dataclass(frozen=True)
class Stepwise(Bounded, name="stepwise"):
    """f(z) = tanh z, stretched: straight between the heights 0.5, 0.9 and 0.99, then 1."""

    ENDS: ClassVar = (math.atanh(0.5), math.atanh(0.9), math.atanh(0.99))
    SLOPES: ClassVar = (0.5 / ENDS[0], 0.4 / (ENDS[1] - ENDS[0]), 0.09 / (ENDS[2] - ENDS[1]))

    def value(self, z: Real) -> Real:
        size, (a, b, end), (steep, middling, gentle) = np.abs(z), self.ENDS, self.SLOPES
        outer = np.minimum(0.5 + middling * (size - a), 0.9 + gentle * (size - b))
        height = np.where(size < end, np.minimum(steep * size, outer), 1.0)
        return self.stretched(np.where(z < 0, -height, height))

    def slope(self, z: Real, y: Real) -> Real:
        size, (a, b, end), (steep, middling, gentle) = np.abs(z), self.ENDS, self.SLOPES
        outer = np.where(size < b, middling, np.where(size < end, gentle, 0.0))
        return (1 - self.low) / 2 * np.where(size < a, steep, outer)


@final
@dataclass(frozen=True)
class Softmax(Activation, name="softmax"):
    """y_j = e^(z_j) / Σ_i e^(z_i), for the output layer only.

    `value` and `slope` are those of one unit before the division, which the engine makes.
    """

    reach = (0.0, 1.0)

    def value(self, z: Real) -> Real:
        return np.exp(z)

    def slope(self, z: Real, y: Real) -> Real:
        return y


@final
@dataclass(frozen=True)
class Custom(Activation):
    """Your own f(z) and f′(z): two functions of one float, which Numba compiles.

    >>> softsign = Custom(lambda z: z / (1 + abs(z)), lambda z: 1 / (1 + abs(z)) ** 2)
    >>> softsign.value(1.0)
    0.5
    """

    function: Callable[[float], float]
    derivative: Callable[[float], float]

    def value(self, z: Real) -> Real:
        return self.function(z)

    def slope(self, z: Real, y: Real) -> Real:
        return self.derivative(z)


def slopes(rule: Activation, sums: NDArray[Any], outputs: NDArray[Any]) -> NDArray[Any]:
    """f′ for each of an array of sums, in NumPy."""
    with np.errstate(all="ignore"):
        each = np.vectorize(rule.slope, [float]) if isinstance(rule, Custom) else rule.slope
        return np.broadcast_to(each(sums, outputs), sums.shape)


def as_activation(choice: object) -> Activation:
    activation: Activation = resolve("activation", choice, NAMES, Activation)
    return activation
