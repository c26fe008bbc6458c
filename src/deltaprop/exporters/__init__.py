"""A model in a form that runs without deltaprop. docs/export.md describes each."""

import copy
from pathlib import Path
from typing import Any, Literal

from deltaprop.estimators.describing import describe_any
from deltaprop.network.description import Description
from deltaprop.rules.activations import Custom
from deltaprop.support.arrays import all_finite
from deltaprop.support.writing import Location, atomically


def export(
    model: Any,
    path: Location,
    prefix: str | None = None,
    *,
    precision: Literal["int8"] | None = None,
    sample: Any = None,
) -> None:
    """Write ONNX, one C header or a FANN network, as the suffix is .onnx, .h or .net.

    The other options are for a header. `prefix` begins every name in it, and by default is made
    from the file's name. With `precision="int8"` it computes in integers, whose ranges are those of
    a `sample` of inputs. The memory that a header needs is printed.
    """
    suffix, said = Path(path).suffix.lower(), []
    description = describe_any(copy.deepcopy(model))  # which no other thread can train
    _require_exportable(description)
    if suffix != ".h" and (prefix, precision) != (None, None):
        raise ValueError("A prefix is for a C header only, and so is a precision.")
    if precision not in (None, "int8"):
        raise ValueError(f"precision must be 'int8' or None, not {precision!r}.")
    if (precision is None) != (sample is None):
        raise ValueError("The precision 'int8' and a sample of inputs go together: give both.")
    if suffix == ".onnx":
        from deltaprop.exporters.onnx_graph import as_onnx

        content = as_onnx(description)
    elif suffix == ".net":
        from deltaprop.exporters.fann import as_fann

        content = as_fann(description)
    elif suffix == ".h":
        from deltaprop.exporters.agreement import quantise_on
        from deltaprop.exporters.c_header import as_header, prefix_for

        quantised, agreement = quantise_on(description, sample) if precision else ([], "")
        prefix = prefix_for(Path(path)) if prefix is None else prefix
        content, needs = as_header(description, prefix, quantised)
        said = [needs, agreement]
    else:
        raise ValueError(f"The name {path} must end in .onnx, .h or .net, to choose the format.")
    with atomically(path) as file:
        file.write(content)
    for sentence in filter(None, said):
        print(sentence)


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
