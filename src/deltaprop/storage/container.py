"""The file itself: safetensors, with one JSON document and a checksum over it and the tensors."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from deltaprop.engine.layout import Numbers
from deltaprop.writing import Location, atomically

VERSION = 1
LARGEST_DOCUMENT = 80_000_000  # bytes; safetensors reads no header over 100 MB

Document: TypeAlias = dict[str, Any]
Tensors: TypeAlias = dict[str, Numbers]


class ModelFileError(ValueError):
    """A file that cannot be opened as a model, and why."""


def write(location: Location, document: Document, tensors: Tensors) -> None:
    # safetensors takes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    if len(json.dumps(text)) > LARGEST_DOCUMENT:
        raise ValueError("The model has too many categories to be saved. Ignore some columns.")
    metadata = {"format_version": str(VERSION), "deltaprop": text, "sha256": _digest(text, tensors)}
    with atomically(location) as file:
        file.write(save(tensors, metadata))


@contextmanager
def reading(location: Location) -> Iterator[tuple[Document, Tensors]]:
    """Whatever the block finds amiss in them is reported as a fault of the file."""
    path = Path(location)
    path.open("rb").close()  # for Python's own errors, which name the file
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    except (SafetensorError, TypeError, OSError) as error:
        raise ModelFileError(
            f"{path} is not a model file, or is cut short or damaged: {error}"
        ) from None
    if metadata.get("sha256") != _digest(metadata["deltaprop"], tensors):
        raise ModelFileError(f"{path} is damaged: its checksum does not match its contents.")
    try:
        yield json.loads(metadata["deltaprop"]), tensors
    except ModelFileError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(f"{path} is inconsistent: {error!r}") from None


def require(condition: object, claim: str) -> None:
    if not condition:
        raise ValueError(claim)


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    version = metadata.get("format_version", "")
    if "deltaprop" not in metadata or not version.isdecimal() or not int(version):
        raise ModelFileError(f"{path} is not one of deltaprop's model files, or is damaged.")
    if int(version) > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, and this deltaprop reads up to {VERSION}. "
            "Upgrade deltaprop."
        )


def _digest(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.data)
    return digest.hexdigest()
