"""Model files. docs/model-files.md gives the format.

Each kind of model is imported only when it is met, as pandas and scikit-learn take a long time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deltaprop.documents import Document, ModelFileError, require
from deltaprop.documents.pickles import from_document
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.estimators.describing import describe_any
from deltaprop.io.models import container
from deltaprop.io.models.fann import is_fann, read_fann
from deltaprop.rules.activations import Custom
from deltaprop.support.writing import Location

TABLE_KINDS = "TableClassifier", "TableRegressor"
KINDS = "Network", "MLPClassifier", "MLPRegressor", "Pipeline", *TABLE_KINDS


def save(model: Any, path: Location) -> None:
    """Write a `Network`, or a fitted estimator or pipeline, to one file, whole or not at all."""
    packer = Packer()
    container.write(path, describe_any(model).pack(packer), packer.tensors)


def load(path: Location, custom: Custom | Sequence[Custom] = ()) -> Any:
    """Open a saved model, or a FANN network. No code in the file is run, so give any `custom`
    activations again."""
    return _load(Path(path), custom, from_document)


def load_unwrapped(path: Location) -> Any:
    """`load`, but with a `TableModel` in place of a Table estimator."""
    return _load(Path(path), (), _table_model)


def _table_model(document: Document, unpacker: Unpacker) -> Any:
    from deltaprop.tabular.ensemble.model import TableModel

    return TableModel.unpack(document, unpacker)


def _load(path: Path, custom: Any, table: Callable[[Document, Unpacker], Any]) -> Any:
    if is_fann(path):
        return read_fann(path)
    with _reading(path, custom) as (document, unpacker):
        if document["kind"] == "Pipeline":
            from deltaprop.estimators.pipelines import unpack_pipeline

            return unpack_pipeline(document, unpacker)
        return (table if document["kind"] in TABLE_KINDS else from_document)(document, unpacker)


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
