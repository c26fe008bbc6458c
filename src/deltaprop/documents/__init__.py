"""A model as a versioned document and tensors, which both a model file and a pickle hold.

docs/model-files.md gives the format. Each kind of model packs its own part.
"""

from typing import Any

VERSION = 2

type Document = dict[str, Any]
type Tensors = dict[str, Any]  # of arrays


class ModelFileError(ValueError):
    """A file that cannot be opened as a model, and why."""


def require(condition: object, claim: str) -> None:
    if not condition:
        raise ValueError(claim)


def check_version(source: object, version: object) -> int:
    if not isinstance(version, int) or version < 1:
        raise ModelFileError(f"{source} is not one of deltaprop's model files, or is damaged.")
    if version > VERSION:
        raise ModelFileError(
            f"{source} has format version {version}, and this deltaprop reads up to {VERSION}. "
            "Upgrade deltaprop."
        )
    return version
