"""A model's pickle holds the document of its model file, so it is independent of the code's layout.

Stored pickles name `deltaprop.documents.pickles.new_model`. Never move or rename it.
"""

import copy
import sys
from typing import Any, Self

from deltaprop.documents import VERSION, Document, check_version, first_pickles
from deltaprop.documents.values import Packer, Unpacker
from deltaprop.support.locking import Lockable

DOCUMENT = "deltaprop_document"  # its key in a pickle's state, beside users' own attributes


def new_model(kind: str | type) -> Any:
    """An empty model to be filled, by its public name or as a user's subclass."""
    return object.__new__(
        getattr(sys.modules["deltaprop"], kind) if isinstance(kind, str) else kind
    )


def from_document(document: Document, unpacker: Unpacker) -> Any:
    model = new_model(document["kind"])
    model._unpack(document, unpacker)
    return model


class Storable(Lockable):
    """A model that can be saved, pickled and copied."""

    def _document(self, packer: Packer) -> Document:
        return self._lock.copy(lambda: self._pack(packer))

    def _pack(self, packer: Packer) -> Document:
        raise NotImplementedError

    def _unpack(self, document: Document, unpacker: Unpacker) -> None:
        raise NotImplementedError

    def _other_attributes(self, document: Document) -> dict[str, Any]:
        """Those that the document does not stand for, such as a subclass's."""
        raise NotImplementedError

    def __reduce__(self) -> Any:
        kind = type(self)
        ours = kind.__module__.startswith("deltaprop.")
        return new_model, (kind.__name__ if ours else kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock.mutex:
            packer = Packer(for_pickle=True)
            document = self._document(packer)
            others = self._other_attributes(document)
        others.pop("_lock", None)
        return {DOCUMENT: (VERSION, document, packer.tensors)} | others

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict) and DOCUMENT in state:
            others = dict(state)
            version, document, tensors = others.pop(DOCUMENT)
        else:
            version, (document, tensors, others) = 1, first_pickles.migrate(state)
        version = check_version("The pickle", version)
        self._unpack(document, Unpacker(tensors, version, for_pickle=True))
        for name, value in others.items():
            setattr(self, name, value)

    def __copy__(self) -> Self:
        """Two models cannot share their weights."""
        return copy.deepcopy(self)
