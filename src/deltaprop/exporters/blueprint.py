"""What any of the five kinds of model computes, in the terms that the formats share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deltaprop.graph.model import Model
from deltaprop.network import Network
from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import Numbers, all_finite

if TYPE_CHECKING:
    from deltaprop.tabular.encoder import Encoder
    from deltaprop.tabular.ensemble.regression import Scale
    from deltaprop.tabular.schema import Column

MEANINGS = {  # of a table model's inputs
    "number": "a number; NaN if missing",
    "date": "a date, as seconds since 1970 (in UTC, if it has a zone); NaN if missing",
    "category": "a category in UTF-8, spelled as in training, with no padding; empty if missing",
}


def meaning(column: "Column") -> str:
    from deltaprop.tabular.durations import COUNTED_IN

    unit = getattr(column.format, "unit", None) or ""
    unit = COUNTED_IN.get(unit, unit)
    return MEANINGS[column.kind].replace(";", f", in {unit!a};" if unit else ";")


@dataclass(frozen=True)
class Blueprint:
    kind: str
    models: list[Model]  # their outputs are averaged
    classes: Numbers | None = None  # with two classes and one output, that is the second's chance
    encoder: "Encoder | None" = None
    scale: "Scale | None" = None
    multilabel: bool = False

    @classmethod
    def of(cls, model: Any) -> "Blueprint":
        if isinstance(model, Network):
            return cls("Network", [_exportable(model)])
        from deltaprop.tabular.ensemble.model import TableModel, unwrapped  # these import pandas

        if isinstance(model := unwrapped(model), TableModel):
            models = [_exportable(network) for network in model.networks]
            return cls(model.kind, models, model.classes, model.encoder, model.scale)
        from deltaprop.estimators.mlp.fitted import FittedMLP  # and this scikit-learn

        kind = type(model).__name__
        classes = getattr(model, "classes_", None)
        if not isinstance(model, FittedMLP):
            raise TypeError(f"Only deltaprop's own models can be exported, not a {kind}.")
        models = [_exportable(model.network_)]
        if classes is not None and len(classes) < 2:
            raise ValueError("A classifier that knows only one class is not exported.")
        multilabel = classes is not None and model._is_multilabel()
        return cls(kind, models, None if multilabel else classes, multilabel=multilabel)

    def is_binary(self) -> bool:
        return self.classes is not None and self.models[0].sizes[-1] == 1


def _exportable(network: Network) -> Model:
    model = network.model
    if any(isinstance(activation, Custom) for activation in model.activations):
        raise ValueError(
            "A model with your own (Custom) activation cannot be exported: it is Python."
        )
    if not all_finite(model.parameters.flat):
        raise ValueError("The network's weights hold NaN or infinity, so it is not exported.")
    return model
