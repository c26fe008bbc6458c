"""The file itself: safetensors, with one JSON document and a checksum over it and the tensors."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from deltaprop.documents import VERSION, Document, ModelFileError, Tensors, check_version
from deltaprop.support.writing import Content, Location, atomically

LARGEST_DOCUMENT = 80_000_000  # bytes; safetensors reads no header over 100 MB
MISFITS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def write(location: Location, document: Document, tensors: Tensors) -> None:
    # safetensors takes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    whole = {"format_version": VERSION, "sha256": _digest(document, tensors), "model": document}
    metadata = {"deltaprop": _as_json(whole)}  # one entry, as the order of several would vary
    if len(json.dumps(metadata)) > LARGEST_DOCUMENT:
        raise ValueError("The model has too many categories to be saved. Ignore some columns.")
    content: Content = "checkpoint" if document["kind"] == "checkpoint" else "model"
    with atomically(location, content) as file:
        file.write(save(tensors, metadata))


@contextmanager
def reading(location: Location) -> Iterator[tuple[Document, Tensors, int]]:
    """Also the format version. What the block finds amiss is reported as a fault of the file."""
    path = Path(location)
    path.open("rb").close()  # for Python's own errors, which name the file
    try:
        with safe_open(path, "numpy") as file:
            whole = json.loads((file.metadata() or {}).get("deltaprop", "{}"))
            version = check_version(path, whole.get("format_version"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
        sound = whole.get("sha256") == _digest(whole.get("model"), tensors)
    except ModelFileError:
        raise
    except (SafetensorError, OSError, *MISFITS) as error:
        raise ModelFileError(
            f"{path} is not a model file, or is cut short or damaged: {error}"
        ) from None
    if not sound:
        raise ModelFileError(f"{path} is damaged: its checksum does not match its contents.")
    try:
        yield whole["model"], tensors, version
    except ModelFileError:
        raise
    except MISFITS as error:
        raise ModelFileError(f"{path} is inconsistent: {error!r}") from None


def _as_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


def _digest(document: Document, tensors: Tensors) -> str:
    digest = hashlib.sha256(_as_json(document).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(_as_json([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.data)
    return digest.hexdigest()
