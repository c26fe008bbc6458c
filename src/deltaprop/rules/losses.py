"""Losses: one output unit's share of the error E, and its error term δ = −∂E/∂z."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, final

import numpy as np

from deltaprop.rules.activations import Activation, Exponential, Sigmoid, Softmax
from deltaprop.rules.rule import FRACTION, POSITIVE, PROPER_FRACTION, Interval, Real, Rule, resolve

NAMES: dict[str, type["Loss"]] = {}


class Unit(NamedTuple):
    """An output unit after the forward pass. After softmax, z is shifted so that y = e^z."""

    activation: Activation
    z: Real
    y: Real
    slope: Real
    outputs: Real = 1  # how many such units there are


@dataclass(frozen=True)
class Loss(Rule, ABC):
    links: ClassVar[tuple[type[Activation], ...]] = ()
    """The output activations that the formulas already include; none if any will do."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            NAMES[name] = cls

    @abstractmethod
    def error(self, t: Real, unit: Unit) -> Real: ...

    @abstractmethod
    def delta(self, t: Real, unit: Unit) -> Real: ...


@final
@dataclass(frozen=True)
class SquaredError(Loss, name="squared_error"):
    """E = ½ (t − y)²"""

    def error(self, t: Real, unit: Unit) -> Real:
        return 0.5 * np.square(t - unit.y)

    def delta(self, t: Real, unit: Unit) -> Real:
        return unit.slope * (t - unit.y)


@final
@dataclass(frozen=True)
class CrossEntropy(Loss, name="cross_entropy"):
    """E = −t·log y after softmax, and −t·log y − (1 − t)·log(1 − y) after a sigmoid.

    Both are computed from z, so a confident wrong answer gives a large error, not an infinite one.
    With `clip`, E but not δ is as if y stayed that far from 0 and 1, which scikit-learn reports.
    With `smoothing`, that share of each target is first spread evenly over the classes.
    """

    clip: float = 0.0
    smoothing: float = 0.0
    links = (Softmax, Sigmoid)

    def __post_init__(self) -> None:
        self._require(clip=FRACTION, smoothing=FRACTION)

    def _smoothed(self, t: Real, unit: Unit) -> Real:
        if not self.smoothing:
            return t
        classes = 2 if isinstance(unit.activation, Sigmoid) else unit.outputs
        return (1 - self.smoothing) * t + self.smoothing / classes

    def error(self, t: Real, unit: Unit) -> Real:
        t = self._smoothed(t, unit)
        if not isinstance(unit.activation, Sigmoid):
            return -t * (np.maximum(unit.z, np.log(self.clip)) if self.clip else unit.z)
        if self.clip:
            y = np.minimum(np.maximum(unit.y, self.clip), 1 - self.clip)
            return -t * np.log(y) - (1 - t) * np.log(1 - y)
        odds = unit.activation.gamma * unit.z
        return np.maximum(odds, 0) - t * odds + np.log1p(np.exp(-np.abs(odds)))

    def delta(self, t: Real, unit: Unit) -> Real:
        t = self._smoothed(t, unit)
        if not isinstance(unit.activation, Sigmoid):
            return t - unit.y
        return unit.activation.gamma * (t - unit.y)


@final
@dataclass(frozen=True)
class AbsoluteError(Loss, name="absolute_error"):
    """E = |t − y|"""

    def error(self, t: Real, unit: Unit) -> Real:
        return np.abs(t - unit.y)

    def delta(self, t: Real, unit: Unit) -> Real:
        return unit.slope * np.sign(t - unit.y)


@final
@dataclass(frozen=True)
class Huber(Loss, name="huber"):
    """E = ½ (t − y)² while |t − y| ≤ width, and straight beyond."""

    width: float = 1.0

    def __post_init__(self) -> None:
        self._require(width=POSITIVE)

    def error(self, t: Real, unit: Unit) -> Real:
        miss = np.abs(t - unit.y)
        curved = np.minimum(miss, self.width)
        return curved * (miss - 0.5 * curved)

    def delta(self, t: Real, unit: Unit) -> Real:
        return unit.slope * np.minimum(np.maximum(t - unit.y, -self.width), self.width)


@final
@dataclass(frozen=True)
class Quantile(Loss, name="quantile"):
    """E = q·(t − y) where t > y, else (1 − q)·(y − t): least when y is the q-quantile of t."""

    q: float = 0.5

    def __post_init__(self) -> None:
        self._require(q=PROPER_FRACTION)

    def error(self, t: Real, unit: Unit) -> Real:
        return self._tilt(t, unit) * (t - unit.y)

    def delta(self, t: Real, unit: Unit) -> Real:
        return unit.slope * self._tilt(t, unit)

    def _tilt(self, t: Real, unit: Unit) -> Real:
        return np.where(t > unit.y, self.q, self.q - 1)


@final
@dataclass(frozen=True)
class Poisson(Loss, name="poisson"):
    """E = t·log(t / y) − t + y with y = e^z: half the Poisson deviance."""

    links = (Exponential,)

    def error(self, t: Real, unit: Unit) -> Real:
        return t * (np.log(np.where(t > 0, t, 1.0)) - unit.z) - t + unit.y

    def delta(self, t: Real, unit: Unit) -> Real:
        return t - unit.y


@final
@dataclass(frozen=True)
class Tweedie(Loss, name="tweedie"):
    """E = t^(2−p) / ((1−p)(2−p)) − t·y^(1−p) / (1−p) + y^(2−p) / (2−p) with y = e^z.

    Half the Tweedie deviance, for targets whose variance grows as their mean to the `power` p: from
    Poisson's near 1 to the gamma distribution's near 2.
    """

    power: float = 1.5
    links = (Exponential,)

    def __post_init__(self) -> None:
        self._require(power=Interval(1.01, 1.99, "from 1.01 to 1.99"))

    def error(self, t: Real, unit: Unit) -> Real:
        a, b = 1 - self.power, 2 - self.power
        least = np.where(t > 0, np.exp(b * np.log(np.where(t > 0, t, 1.0))), 0.0) / (a * b)
        return least + self._weight(unit) * (unit.y / b - t / a)

    def delta(self, t: Real, unit: Unit) -> Real:
        return self._weight(unit) * (t - unit.y)

    def _weight(self, unit: Unit) -> Real:
        """y^(1−p). Targets of 0 drive z down without end, so below e^−20 it grows no further."""
        return np.exp((1 - self.power) * np.maximum(unit.z, -20.0))


@final
@dataclass(frozen=True)
class GivenGradient(Loss):
    """For `Network.update`, whose "targets" are ∂E/∂y of an E that only the user knows."""

    def error(self, t: Real, unit: Unit) -> Real:
        return 0 * t

    def delta(self, t: Real, unit: Unit) -> Real:
        return -t * unit.slope


def as_loss(choice: object, output: Activation) -> Loss:
    """The loss that a user chose, or the usual one for this output activation."""
    if choice is None:
        return CrossEntropy() if isinstance(output, Softmax) else SquaredError()
    loss: Loss = resolve("loss", choice, NAMES, Loss)
    if loss.links and not isinstance(output, loss.links):
        needed = " or ".join(f'output="{link.__name__.lower()}"' for link in loss.links)
        raise ValueError(f"The {type(loss).__name__} loss needs {needed}, not {output}")
    return loss
