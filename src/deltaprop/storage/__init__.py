"""Model files. docs/model-files.md gives the format."""

from collections.abc import Sequence
from typing import Any

from deltaprop.network import Network
from deltaprop.rules.activations import Custom
from deltaprop.storage import container
from deltaprop.storage.networks import pack_network, unpack_network
from deltaprop.storage.values import Packer, Unpacker
from deltaprop.writing import Location


def save(model: Any, path: Location) -> None:
    """Write a `Network` or a fitted estimator to one safetensors file, whole or not at all."""
    packer = Packer()
    if isinstance(model, Network):
        document = {"kind": "Network", "network": pack_network(model, packer)}
    else:
        from deltaprop.storage.estimators import pack_estimator  # scikit-learn is slow to import

        document = pack_estimator(model, packer)
    container.write(path, document, packer.tensors)


def load(path: Location, custom: Custom | Sequence[Custom] = ()) -> Any:
    """Open a saved model. No code in the file is run, so give any `custom` activations again."""
    customs = list(custom) if isinstance(custom, Sequence) else [custom]
    if not all(isinstance(each, Custom) for each in customs):
        raise TypeError("custom must be a dp.Custom(function, derivative), or a list of them")
    with container.reading(path) as (document, tensors):
        unpacker = Unpacker(tensors, customs)
        if document["kind"] == "Network":
            return unpack_network(document["network"], unpacker)
        if document["kind"] == "checkpoint":
            raise container.ModelFileError(f"{path} is a checkpoint. Finish its run with --resume.")
        from deltaprop.storage.estimators import unpack_estimator

        return unpack_estimator(document, unpacker)
