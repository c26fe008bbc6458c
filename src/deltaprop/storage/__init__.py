"""Model files. docs/model-files.md gives the format.

Each kind of model is imported only when it is met, as pandas and scikit-learn take a long time.
"""

from collections.abc import Sequence
from typing import Any

from deltaprop.network import Network
from deltaprop.rules.activations import Custom
from deltaprop.storage import container
from deltaprop.storage.networks import pack_network, unpack_network
from deltaprop.storage.values import Packer, Unpacker
from deltaprop.writing import Location

TABLE_KINDS = ("TableClassifier", "TableRegressor")


def save(model: Any, path: Location) -> None:
    """Write a `Network` or a fitted estimator to one safetensors file, whole or not at all."""
    packer = Packer()
    container.write(path, _pack(model, packer), packer.tensors)


def load(path: Location, custom: Custom | Sequence[Custom] = ()) -> Any:
    """Open a saved model. No code in the file is run, so give any `custom` activations again."""
    model = load_unwrapped(path, custom)
    if getattr(model, "kind", None) not in TABLE_KINDS:
        return model
    from deltaprop.estimators.table import as_estimator

    return as_estimator(model)


def load_unwrapped(path: Location, custom: Custom | Sequence[Custom] = ()) -> Any:
    """`load`, but with a `TableModel` in place of a Table estimator."""
    customs = list(custom) if isinstance(custom, Sequence) else [custom]
    if not all(isinstance(each, Custom) for each in customs):
        raise TypeError("custom must be a dp.Custom(function, derivative), or a list of them")
    with container.reading(path) as (document, tensors):
        unpacker = Unpacker(tensors, customs)
        if document["kind"] == "checkpoint":
            raise container.ModelFileError(f"{path} is a checkpoint. Finish its run with --resume.")
        if document["kind"] == "Network":
            return unpack_network(document["network"], unpacker)
        if document["kind"] in TABLE_KINDS:
            from deltaprop.storage.tables import unpack_table_model

            return unpack_table_model(document, unpacker)
        from deltaprop.storage.mlps import unpack_mlp

        return unpack_mlp(document, unpacker)


def _pack(model: Any, packer: Packer) -> container.Document:
    if isinstance(model, Network):
        return {"kind": "Network", "network": pack_network(model, packer)}
    from deltaprop.ensemble.model import TableModel, unwrapped

    if isinstance(model := unwrapped(model), TableModel):
        from deltaprop.storage.tables import pack_table_model

        return pack_table_model(model, packer)
    from deltaprop.storage.mlps import pack_mlp

    return pack_mlp(model, packer)
