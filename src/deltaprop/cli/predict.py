"""`deltaprop predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from deltaprop.cli.model_input import ModelInput, split_names
from deltaprop.cli.options import Extras, Reading
from deltaprop.inspection.fitted import FittedModel, FittedTable
from deltaprop.io.tables.output import write_parts
from deltaprop.io.tables.paths import expand
from deltaprop.support.arrays import Numbers
from deltaprop.support.writing import check_writable
from deltaprop.tabular.ensemble.shapley import contributions_by_name


def predict(model: Path, file: Path, output: Path | None, extras: Extras, reading: Reading) -> None:
    output = None if output == Path("-") else output
    if output is not None:
        check_writable(output, [model, *expand(file)])
    elif sys.__stdout__ is None:
        raise ValueError("Standard output is closed. Give a file with --output.")
    write_parts(
        _predictions(ModelInput(model, file, reading, None, extras.threshold), extras), output
    )


def _predictions(opened: ModelInput, extras: Extras) -> Iterator[dict[str, Any]]:
    fitted = opened.fitted
    count = opened.fitted.outputs()
    labels = pa.array([] if fitted.classes is None else map(str, fitted.classes), pa.string())
    names = ["prediction"] if count == 1 else [f"prediction_{n + 1}" for n in range(count)]
    names += [f"probability_{label}" for label in labels]
    for part in opened.batches():
        kept = [part.find(name) for text in extras.keep or () for name in split_names(text, part)]
        answers = fitted.answers(inputs := fitted.encode(opened.inputs(part)))
        if fitted.classes is None:
            results = list(map(pa.array, answers.T))
        else:
            results = [labels.take(fitted.decide(answers)), *map(pa.array, answers.T.astype("f"))]
        found = dict(zip(names, results, strict=True)) | _grounds(fitted, inputs, extras)
        yield {f"{n} (kept)" if n in found else n: part.columns[n] for n in kept} | found


def _grounds(fitted: FittedModel, inputs: Numbers, extras: Extras) -> dict[str, Any]:
    """The columns of --interval and --explain."""
    columns: dict[str, Numbers] = {}
    if extras.interval is None and not extras.explain:
        return columns
    if not isinstance(fitted, FittedTable):
        raise ValueError("--interval and --explain are for a table model, such as `train` makes.")
    if extras.interval is not None:
        columns["low"], columns["high"] = fitted.model.interval(inputs, extras.interval).T
    if extras.explain:
        *shares, (_, baselines) = contributions_by_name(fitted.model, inputs).items()
        columns |= {f"contribution_{name}": share for name, share in shares} | {
            "baseline": baselines
        }
    return {name: pa.array(values) for name, values in columns.items()}
