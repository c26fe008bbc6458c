"""`deltaprop predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from deltaprop.cli.model_input import ModelInput, split_names
from deltaprop.cli.options import Reading
from deltaprop.io.tables.output import write_parts
from deltaprop.io.tables.paths import expand
from deltaprop.support.writing import check_writable


def predict(
    model: Path, file: Path, output: Path | None, keep: list[str], reading: Reading
) -> None:
    output = None if output == Path("-") else output
    if output is not None:
        check_writable(output, [model, *expand(file)])
    elif sys.__stdout__ is None:
        raise ValueError("Standard output is closed. Give a file with --output.")
    write_parts(_predictions(ModelInput(model, file, reading), keep), output)


def _predictions(opened: ModelInput, keep: list[str]) -> Iterator[dict[str, Any]]:
    fitted = opened.fitted
    count = opened.fitted.outputs()
    labels = pa.array([] if fitted.classes is None else map(str, fitted.classes), pa.string())
    names = ["prediction"] if count == 1 else [f"prediction_{n + 1}" for n in range(count)]
    names += [f"probability_{label}" for label in labels]
    for part in opened.batches():
        kept = [part.find(name) for text in keep for name in split_names(text, part)]
        answers = fitted.answers(fitted.encode(opened.inputs(part)))
        if fitted.classes is None:
            results = list(map(pa.array, answers.T))
        else:
            results = [labels.take(answers.argmax(axis=1)), *map(pa.array, answers.T.astype("f"))]
        own = [f"{name} (kept)" if name in names else name for name in kept]
        yield dict(zip(own + names, [part.columns[name] for name in kept] + results, strict=True))
