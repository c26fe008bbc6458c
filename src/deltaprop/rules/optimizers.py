"""Optimizers: how one weight changes, given its descent −∂E/∂w = δ·y."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NoReturn, final

import numpy as np

from deltaprop.rules.rule import (
    ABOVE_ONE,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    PROPER_FRACTION,
    Real,
    Rule,
)
from deltaprop.rules.schedules import Schedule

type Reals = tuple[Real, ...]


@dataclass(frozen=True)
class Optimizer(Rule, ABC):
    rate: float
    schedule: Schedule | None = field(default=None, kw_only=True, metadata={"compiled": False})

    customary_batch: ClassVar[int | Literal["full"]]

    def __post_init__(self) -> None:
        self._require(rate=POSITIVE)
        if self.schedule is not None and not callable(self.schedule):
            raise TypeError(f"schedule must be a function of the epoch, not {self.schedule!r}")

    @property
    @abstractmethod
    def state_size(self) -> int:
        """How many numbers it remembers for each weight. They start at zero."""

    def constants(self, rate: Real, step: Real) -> Reals:
        """What all weights share in this step, the first being step 1."""
        return (rate,)

    @final
    def has_own_constants(self) -> bool:
        return type(self).constants is not Optimizer.constants

    def shrinkage(self, rate: Real) -> Real | None:
        """The share of itself that each weight, but no bias, loses in a step."""
        return None

    @abstractmethod
    def change(self, descent: Real, state: Reals, constants: Reals) -> tuple[Real, Reals]:
        """Δw, and what to remember."""


@final
@dataclass(frozen=True)
class SGD(Optimizer):
    """The textbook rule: Δw(n) = rate·δ·y + momentum·Δw(n − 1).

    With `nesterov`, the weight moves by the change that the rule would make next.

    >>> SGD(rate=0.5, momentum=0.5).change(descent=2.0, state=(1.0,), constants=(0.5,))
    (1.5, (1.5,))
    """

    rate: float = 0.1
    momentum: float = 0.0
    nesterov: bool = False

    customary_batch = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(momentum=FRACTION)
        object.__setattr__(self, "nesterov", bool(self.nesterov))

    @property
    def state_size(self) -> int:
        return 1 if self.momentum else 0

    def change(self, descent: Real, state: Reals, constants: Reals) -> tuple[Real, Reals]:
        (rate,) = constants
        if not self.momentum:
            return rate * descent, ()
        (previous,) = state
        change = rate * descent + self.momentum * previous
        return (rate * descent + self.momentum * change if self.nesterov else change), (change,)


@final
@dataclass(frozen=True)
class Adam(Optimizer):
    """Δw = rate·m̂ / (√v̂ + ε) − rate·decay·w (Kingma and Ba; decay after Loshchilov and Hutter).

    m and v are running means of the descent and its square; m̂ and v̂ correct them for starting at
    zero. With `raw_epsilon`, ε is added to √v before that correction, as scikit-learn does.
    """

    rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    decay: float = 0.0
    raw_epsilon: bool = False

    customary_batch = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(beta1=FRACTION, beta2=FRACTION, epsilon=POSITIVE, decay=NOT_NEGATIVE)
        object.__setattr__(self, "raw_epsilon", bool(self.raw_epsilon))

    @property
    def state_size(self) -> int:
        return 2

    def constants(self, rate: Real, step: Real) -> Reals:
        correction = np.sqrt(1 - self.beta2**step)
        epsilon = self.epsilon if self.raw_epsilon else self.epsilon * correction
        # An ε that float32 rounds to zero would make 0 / 0 of every weight at rest.
        return rate * correction / (1 - self.beta1**step), np.maximum(epsilon, 1e-37)

    def shrinkage(self, rate: Real) -> Real | None:
        return rate * self.decay if self.decay else None

    def change(self, descent: Real, state: Reals, constants: Reals) -> tuple[Real, Reals]:
        m, v = state
        rate, epsilon = constants
        m = self.beta1 * m + (1 - self.beta1) * descent
        v = self.beta2 * v + (1 - self.beta2) * descent * descent
        return rate * (m / (np.sqrt(v) + epsilon)), (m, v)


@final
@dataclass(frozen=True)
class RProp(Optimizer):
    """Each weight takes a step of its own size, downhill, whatever the slope's size (iRprop⁻).

    That size starts at `rate` and grows while the descent keeps its sign. When the sign flips, the
    size shrinks and the weight rests for one step. It is meant for full batches.
    """

    rate: float = 0.01
    grow: float = 1.2
    shrink: float = 0.5
    smallest: float = 1e-6
    largest: float = 50.0

    customary_batch = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(grow=ABOVE_ONE, shrink=PROPER_FRACTION, smallest=POSITIVE, largest=POSITIVE)
        if self.smallest > self.largest:
            raise ValueError("RProp's smallest step must not exceed its largest")
        if self.schedule is not None:
            raise ValueError("RProp takes no schedule: it adapts its own step sizes")

    @property
    def state_size(self) -> int:
        return 2

    def change(self, descent: Real, state: Reals, constants: Reals) -> tuple[Real, Reals]:
        previous, size = state
        (rate,) = constants
        agreement = np.sign(descent) * previous
        factor = np.where(agreement > 0, self.grow, np.where(agreement < 0, self.shrink, 1.0))
        size = np.where(size > 0, size, rate) * factor
        size = np.minimum(np.maximum(size, self.smallest), self.largest)
        direction = np.where(agreement < 0, 0.0, np.sign(descent))
        return direction * size, (direction, size)


@final
@dataclass(frozen=True)
class LevenbergMarquardt(Optimizer):
    """Δw = (JᵀJ + μ)⁻¹ · Jᵀ(t − y), where J = ∂y/∂w: for the squared error, and small networks.

    The damping μ starts at `damping`. It grows until a step lowers the error, and then follows how
    well that fall was foreseen (Nielsen). With `bayesian`, MacKay's evidence sets an L2 penalty.
    With `geodesic`, a second term bends the step along a curved valley (Transtrum and Sethna).
    """

    damping: float = 0.01
    bayesian: bool = False
    geodesic: bool = True
    rate: float = field(default=1.0, init=False, repr=False)
    schedule: None = field(default=None, init=False, repr=False)

    customary_batch = "full"

    def __post_init__(self) -> None:
        self._require(damping=POSITIVE)
        object.__setattr__(self, "bayesian", bool(self.bayesian))
        object.__setattr__(self, "geodesic", bool(self.geodesic))

    @property
    def state_size(self) -> int:
        return 0

    def change(self, descent: Real, state: Reals, constants: Reals) -> NoReturn:
        raise ValueError(
            "Levenberg–Marquardt changes all weights together, by all examples. For a step by one "
            "gradient, use SGD, Adam or RProp."
        )

    def eased(self, damping: float, gain_ratio: float) -> float:
        """The next damping, after a step that gained this share of what was expected."""
        return max(damping * max(1 / 3, 1 - (2 * min(gain_ratio, 1) - 1) ** 3), 1e-300)

    def penalty(self, l2: float, gamma: float, spare: float, error: float, squares: float) -> float:
        """The next l2 = α / (β·N), where α = γ / Σw² and β = `spare` / Σ(t − y)².

        γ counts the penalised weights that the data determine, and `spare` the targets beyond all
        such parameters. It at most doubles: the first weights' large error is not yet noise.
        """
        wanted = 2 * error * gamma / (spare * squares) if min(spare, squares) > 0 else math.inf
        return min(wanted, 2 * l2)
