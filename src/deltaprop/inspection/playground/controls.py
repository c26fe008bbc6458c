"""What the page may ask for. Every value of a request is checked here, and bounded."""

from typing import Any, NamedTuple, Self

from deltaprop.rules import activations as rules
from deltaprop.rules.optimizers import SGD
from deltaprop.rules.rule import Interval

MOST_LAYERS, MOST_UNITS, MOST_EXAMPLES, LONGEST_NAME = 3, 16, 2_000, 20


class Choice(NamedTuple):
    """An activation, and its one parameter if it has any."""

    rule: Any
    parameter: str | None = None
    usual: float = 0
    least: float = 0
    most: float = 0


ACTIVATIONS = {
    "sigmoid": Choice(rules.Sigmoid, "gamma", 1, 0.1, 10),
    "tanh": Choice(rules.Tanh),
    "relu": Choice(rules.ReLU),
    "leaky_relu": Choice(rules.LeakyReLU, "leak", 0.1, 0, 0.9),
    "gaussian": Choice(rules.Gaussian, "sigma", 1, 0.1, 10),
    "threshold": Choice(rules.Threshold, "theta", 0, -5, 5),
    "linear": Choice(rules.Linear, "beta", 1, 0.1, 10),
}


def number(name: str, given: Any, least: float, most: float) -> float:
    if type(given) not in (int, float):
        raise ValueError(f"{name} must be a number.")
    return float(Interval(least, most, f"from {least:g} to {most:g}").check(name, given))


def count(name: str, given: Any, least: int, most: int) -> int:
    if type(given) is not int or not least <= given <= most:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return given


def items(name: str, given: Any, least: int, most: int) -> list[Any]:
    if type(given) is not list or not least <= len(given) <= most:
        raise ValueError(f"There must be from {least:,} to {most:,} {name}.")
    return given


def one_of[Value](name: str, given: Any, choices: dict[str, Value]) -> Value:
    if type(given) is not str or given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}.")
    return choices[given]


class Design(NamedTuple):
    """The controls that make a new network."""

    hidden: list[int]
    activation: rules.Activation
    seed: int

    @classmethod
    def parse(cls, request: dict[str, Any]) -> Self:
        layers = items("hidden layers", request.get("layers"), 0, MOST_LAYERS)
        rule, name, _, *bounds = one_of("The activation", request.get("activation"), ACTIVATIONS)
        given = {name: number(name, request.get("parameter"), *bounds)} if name else {}
        hidden = [count("A layer's size", size, 1, MOST_UNITS) for size in layers]
        return cls(hidden, rule(**given), count("The seed", request.get("seed"), 0, 999_999))


class Learning(NamedTuple):
    """The controls that may change while it learns."""

    optimizer: SGD
    batch_size: int

    @classmethod
    def parse(cls, request: dict[str, Any]) -> Self:
        rate = number("The rate", request.get("rate"), 1e-5, 1000)
        optimizer = SGD(rate, number("The momentum", request.get("momentum"), 0, 0.99))
        return cls(optimizer, count("The batch size", request.get("batch"), 1, MOST_EXAMPLES))
