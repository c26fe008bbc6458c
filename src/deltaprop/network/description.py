"""How storage, export and inspection see a fitted model of any kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from deltaprop.documents import Document
from deltaprop.documents.values import Packer
from deltaprop.support.arrays import Numbers


@dataclass(frozen=True)
class Description:
    kind: str
    pack: Callable[[Packer], Document]
    networks: Sequence[Any]  # each a Network; their outputs are averaged
    classes: Numbers | None = None  # with two classes and one output, that is the second's chance
    multilabel: bool = False
    feature_names: Sequence[str] | None = None
    record: Any = None  # of its training, if it keeps one: what `learning_curves` takes
    table: Any = None  # a table model's TableModel, which encodes inputs and scales the target

    def is_binary(self) -> bool:
        return self.classes is not None and self.networks[0].sizes[-1] == 1


@runtime_checkable
class Fitted(Protocol):
    def __describe__(self) -> Description:
        """Raises NotFittedError if it is not."""


def describe(model: object) -> Description:
    if not isinstance(model, Fitted):
        raise TypeError(
            f"This needs one of deltaprop's own models, not a {type(model).__name__}. "
            "dp.convert takes other libraries' MLPs. To save a search, use joblib.dump."
        )
    return model.__describe__()
