"""A model in a form that runs without deltaprop. docs/export.md describes both."""

import copy
from pathlib import Path
from typing import Any

from deltaprop.exporters.blueprint import Blueprint
from deltaprop.support.writing import Location, atomically


def export(model: Any, path: Location, prefix: str | None = None) -> None:
    """Write ONNX, or one C header, as the suffix is .onnx or .h.

    `prefix` begins every name in a header. By default it is made from the file's name.
    """
    suffix = Path(path).suffix.lower()
    blueprint = Blueprint.of(copy.deepcopy(model))  # which no other thread can train
    if blueprint.models[0].embedded and blueprint.encoder is None:
        raise ValueError("This network is one member of a table model. Export the whole model.")
    if suffix == ".onnx" and prefix is not None:
        raise ValueError("A prefix is for a C header only.")
    if suffix == ".onnx":
        from deltaprop.exporters.onnx_graph import as_onnx

        content = as_onnx(blueprint)
    elif suffix == ".h":
        from deltaprop.exporters.c_header import as_header, prefix_for

        content = as_header(blueprint, prefix_for(Path(path)) if prefix is None else prefix)
    else:
        raise ValueError(f"The name {path} must end in .onnx or .h, to choose the format.")
    with atomically(path) as file:
        file.write(content)
