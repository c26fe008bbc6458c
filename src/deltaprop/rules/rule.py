"""What all rules share: they are immutable, comparable bundles of checked numbers."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

type Real = Any
"""A float, an array of floats, or the engine's symbol for a vector of them."""


class Interval(NamedTuple):
    """The values that a setting may take, and how to say so."""

    low: float
    high: float
    words: str

    def check(self, name: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {value!r}")
        if not self.low <= float(value) <= self.high:
            raise ValueError(f"{name} must be {self.words}, not {value}")
        return float(value)


_TINY = math.ulp(0)
_HUGE = math.nextafter(math.inf, 0)
_ALMOST_ONE = math.nextafter(1, 0)
FINITE = Interval(-_HUGE, _HUGE, "finite")
POSITIVE = Interval(_TINY, _HUGE, "positive and finite")
NOT_NEGATIVE = Interval(0, _HUGE, "finite and at least 0")
ABOVE_ONE = Interval(math.nextafter(1, 2), _HUGE, "finite and above 1")
FRACTION = Interval(0, _ALMOST_ONE, "at least 0 and below 1")
PROPER_FRACTION = Interval(_TINY, _ALMOST_ONE, "above 0 and below 1")


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


@dataclass(frozen=True)
class Rule:
    """A formula with its settings.

    One compiled kernel serves every value of a float setting but zero, which gets a kernel of its
    own. A formula may therefore drop a term with `if self.setting`.
    """

    def _require(self, **intervals: Interval) -> None:
        for name, interval in intervals.items():
            value = interval.check(f"{type(self).__name__}'s {name}", getattr(self, name))
            object.__setattr__(self, name, value)


def resolve(kind: str, choice: object, names: dict[str, Any], base: type | tuple[type, ...]) -> Any:
    """Turn a user's choice, a name or a rule, into a rule."""
    if isinstance(choice, base):
        return choice
    if isinstance(choice, str) and choice in names:
        return names[choice]()
    raise ValueError(f"Unknown {kind} {choice!r}. Give an object or one of: {', '.join(names)}")
