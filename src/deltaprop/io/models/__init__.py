"""Model files. docs/model-files.md gives the format.

Each kind of model is imported only when it is met, as pandas and scikit-learn take a long time.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from deltaprop.documents import Document, ModelFileError, require
from deltaprop.documents.pickles import from_document
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.io.models import container
from deltaprop.network.description import describe
from deltaprop.rules.activations import Custom
from deltaprop.support.writing import Location

TABLE_KINDS = "TableClassifier", "TableRegressor"
KINDS = "Network", "MLPClassifier", "MLPRegressor", *TABLE_KINDS


def save(model: Any, path: Location) -> None:
    """Write a `Network` or a fitted estimator to one safetensors file, whole or not at all."""
    packer = Packer()
    container.write(path, describe(model).pack(packer), packer.tensors)


def load(path: Location, custom: Custom | Sequence[Custom] = ()) -> Any:
    """Open a saved model. No code in the file is run, so give any `custom` activations again."""
    with _reading(path, custom) as (document, unpacker):
        return from_document(document, unpacker)


def load_unwrapped(path: Location) -> Any:
    """`load`, but with a `TableModel` in place of a Table estimator."""
    with _reading(path, ()) as (document, unpacker):
        if document["kind"] not in TABLE_KINDS:
            return from_document(document, unpacker)
        from deltaprop.tabular.ensemble.model import TableModel

        return TableModel.unpack(document, unpacker)


@contextmanager
def _reading(path: Location, custom: Any) -> Iterator[tuple[Document, Unpacker]]:
    customs = list(custom) if isinstance(custom, Sequence) else [custom]
    if not all(isinstance(each, Custom) for each in customs):
        raise TypeError("custom must be a dp.Custom(function, derivative), or a list of them")
    with container.reading(path) as (document, tensors, version):
        if document["kind"] == "checkpoint":
            raise ModelFileError(f"{path} is a checkpoint. Finish its run with --resume.")
        require(document["kind"] in KINDS, "it is of no known kind")
        yield document, Unpacker(tensors, version, customs)
