"""Schedules: the factor on the rate in each epoch, counted from 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import final

from deltaprop.rules.rule import FRACTION, NOT_NEGATIVE, PROPER_FRACTION, Rule, whole_number

type Schedule = Callable[[int], float]


@final
@dataclass(frozen=True)
class StepDecay(Rule):
    """Multiply the rate by `factor` after each `every` epochs.

    >>> [StepDecay(0.5, every=2)(epoch) for epoch in range(5)]
    [1.0, 1.0, 0.5, 0.5, 0.25]
    """

    factor: float
    every: int = 1

    def __post_init__(self) -> None:
        self._require(factor=PROPER_FRACTION)
        whole_number("StepDecay's every", self.every)

    def __call__(self, epoch: int) -> float:
        return self.factor ** (epoch // self.every)


@final
@dataclass(frozen=True)
class InverseDecay(Rule):
    """Divide the rate by (epoch + 1) ** power."""

    power: float = 0.5

    def __post_init__(self) -> None:
        self._require(power=NOT_NEGATIVE)

    def __call__(self, epoch: int) -> float:
        return math.pow(epoch + 1, -self.power)


@final
@dataclass(frozen=True)
class CosineDecay(Rule):
    """Rise for `warmup` epochs, then fall along half a cosine to `floor` at epoch `epochs`."""

    epochs: int
    warmup: int = 0
    floor: float = 0.0

    def __post_init__(self) -> None:
        whole_number("CosineDecay's warmup", self.warmup, least=0)
        whole_number("CosineDecay's epochs", self.epochs, least=self.warmup + 1)
        self._require(floor=FRACTION)

    def __call__(self, epoch: int) -> float:
        if epoch < self.warmup:
            return (epoch + 1) / (self.warmup + 1)
        progress = min((epoch - self.warmup) / (self.epochs - self.warmup), 1)
        return self.floor + (1 - self.floor) * (1 + math.cos(math.pi * progress)) / 2
