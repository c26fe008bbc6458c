"""Settings and labels as JSON. What JSON lacks is an object with one key, which names its type.

Reading builds only the types listed here, so a file cannot make anything run. A pickle can anyway,
so there every value but deltaprop's own stays the object that it is.
"""

import dataclasses
import datetime
import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from deltaprop.documents import VERSION, ModelFileError, Tensors
from deltaprop.rules import activations, losses, optimizers, schedules
from deltaprop.rules.activations import Custom
from deltaprop.rules.rule import Rule

RULES = {
    name: kind
    for module in (activations, losses, optimizers, schedules)
    for name, kind in vars(module).items()
    if isinstance(kind, type)
    and issubclass(kind, Rule)
    and kind not in (Custom, losses.GivenGradient)
}
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "decimal": Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "bytes": bytes.fromhex,
}
PROBES = (-1.7, -0.3, 0.4, 1.1, 6.5)  # a user's activation is recognised by its values here


@dataclasses.dataclass(frozen=True, eq=False)
class Unsaved:
    """Stands for a user's schedule or scorer, which only further training needs."""

    name: str

    def __eq__(self, other: object) -> bool:
        return callable(other) and _name_of(other) == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(f"The function {self.name} was not saved with the model. Give it again.")


PACKED_IN_PICKLES = {type(None), bool, int, float, str, list, tuple, Unsaved, *RULES.values()}


class Packer:
    def __init__(self, for_pickle: bool = False) -> None:
        self.tensors: Tensors = {}
        self.for_pickle = for_pickle

    def pack_each(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.pack(value) for name, value in values.items()}

    def pack(self, value: Any) -> Any:
        if self.for_pickle and type(value) not in PACKED_IN_PICKLES:
            if type(value) is Custom:
                return {"functions": [value.function, value.derivative]}
            return {"object": value}
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            value = value.item()
        match value:
            case None | bool() | int() | str():
                return value
            case float():
                return value if math.isfinite(value) else {"float": str(value)}
            case list() | range():
                return [self.pack(item) for item in value]
            case tuple():
                return {"tuple": self.pack(list(value))}
            case Mapping():
                return {"dict": [self.pack([key, item]) for key, item in value.items()]}
            case np.ndarray() if value.dtype.kind in "biuf":
                self.tensors[name := f"array.{len(self.tensors)}"] = value
                return {"tensor": name}
            case np.ndarray():
                items = value.view(np.int64) if value.dtype.kind in "mM" else value
                return {"array": [value.dtype.str, self.pack(items.tolist())]}
            case np.dtype() | type():
                return np.dtype(value).name
            case np.random.RandomState() if value.get_state(False)["bit_generator"] == "MT19937":
                return {"random_state": self.pack(value.get_state())}
            case Custom():
                return {"custom": [_name_of(value.function), self.pack(_probe(value))]}
            case Rule() if RULES.get(type(value).__name__) is type(value):
                return {"rule": [type(value).__name__, self.pack_each(vars(value))]}
            case datetime.date():
                return {"datetime" if hasattr(value, "hour") else "date": value.isoformat()}
            case datetime.time():
                return {"time": value.isoformat()}
            case Decimal():
                return {"decimal": str(value)}
            case bytes():
                return {"bytes": value.hex()}
            case _ if type(value).__name__ == "Interval":  # the labels that pandas.cut makes
                return {"interval": self.pack([value.left, value.right, value.closed])}
            case _ if type(value).__name__ == "Period":
                return {"period": [value.ordinal, value.freqstr]}
            case _ if callable(value):
                return {"function": _name_of(value)}
        raise TypeError(
            f"The model holds a {type(value).__name__}, which cannot be saved: {value!r}"
        )


@dataclasses.dataclass
class Unpacker:
    tensors: Tensors
    version: int = VERSION
    """The document's format version."""
    customs: Sequence[Custom] = ()
    for_pickle: bool = False
    """A pickle may hold a model in any state, such as one whose weights are not finite."""

    def unpack_each(self, packed: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.unpack(value) for name, value in packed.items()}

    def unpack(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self.unpack(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((kind, content),) = packed.items()
        match kind:
            case "object" if self.for_pickle:
                return content
            case "functions" if self.for_pickle:
                return Custom(*content)
            case "tuple":
                return tuple(self.unpack(content))
            case "dict":
                return dict(self.unpack(content))
            case "tensor":
                return self.tensors[content]
            case "array":  # text takes the width that it needs, not one that the file claims
                dtype, items = np.dtype(content[0]), self.unpack(content[1])
                return np.array(items, dtype if dtype.kind in "mM" else dtype.kind)
            case "random_state":
                random = np.random.RandomState()
                name, words, place, has_normal, normal = self.unpack(content)
                random.set_state((name, words, min(max(place, 0), 624), has_normal, normal))
                return random
            case "custom":
                return self._custom(*self.unpack(content))
            case "rule":
                return RULES[content[0]](**self.unpack_each(content[1]))
            case "interval":
                import pandas as pd

                return pd.Interval(*self.unpack(content))
            case "period":
                import pandas as pd

                return pd.Period(ordinal=content[0], freq=content[1])
            case "function":
                return Unsaved(str(content))
        return FROM_TEXT[kind](content)

    def _custom(self, name: str, values: list[float]) -> Custom:
        for custom in self.customs:
            if np.allclose(_probe(custom), values, rtol=1e-6, atol=1e-12, equal_nan=True):
                return custom
        given = ", and none that was given has its values" if self.customs else ""
        raise ModelFileError(
            f"The model uses your own activation {name!r}. A model file holds no code{given}. "
            "In Python, give it again: dp.load(path, custom=dp.Custom(function, derivative))."
        )


def _name_of(function: Any) -> str:
    if isinstance(function, Unsaved):
        return function.name
    return str(getattr(function, "__name__", type(function).__name__))


def _probe(custom: Custom) -> list[float]:
    def at(function: Callable[[float], float], z: float) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(function(z))
        except (ArithmeticError, TypeError, ValueError):  # such as the root of a negative z
            return math.nan

    return [at(function, z) for function in (custom.function, custom.derivative) for z in PROBES]
