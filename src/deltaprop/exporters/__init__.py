"""A model in a form that runs without deltaprop. docs/export.md describes both."""

import copy
from pathlib import Path
from typing import Any

from deltaprop.network.description import Description, describe
from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import all_finite
from deltaprop.support.writing import Location, atomically


def export(model: Any, path: Location, prefix: str | None = None) -> None:
    """Write ONNX, or one C header, as the suffix is .onnx or .h.

    `prefix` begins every name in a header. By default it is made from the file's name.
    """
    suffix = Path(path).suffix.lower()
    description = describe(copy.deepcopy(model))  # which no other thread can train
    _require_exportable(description)
    if suffix == ".onnx" and prefix is not None:
        raise ValueError("A prefix is for a C header only.")
    if suffix == ".onnx":
        from deltaprop.exporters.onnx_graph import as_onnx

        content = as_onnx(description)
    elif suffix == ".h":
        from deltaprop.exporters.c_header import as_header, prefix_for

        content = as_header(description, prefix_for(Path(path)) if prefix is None else prefix)
    else:
        raise ValueError(f"The name {path} must end in .onnx or .h, to choose the format.")
    with atomically(path) as file:
        file.write(content)


def _require_exportable(description: Description) -> None:
    if description.classes is not None and len(description.classes) < 2:
        raise ValueError("A classifier that knows only one class is not exported.")
    for model in (network.model for network in description.networks):
        if model.embedded and description.table is None:
            raise ValueError("This network is one member of a table model. Export the whole model.")
        if any(isinstance(activation, Custom) for activation in model.activations):
            raise ValueError(
                "A model with your own (Custom) activation cannot be exported: it is Python."
            )
        if not all_finite(model.parameters.flat):
            raise ValueError("The network's weights hold NaN or infinity, so it is not exported.")
