"""`deltaprop evaluate` and `deltaprop predict`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from deltaprop.cli.opening import Opened, split_names
from deltaprop.cli.options import Reading
from deltaprop.cli.plumbing import say
from deltaprop.io.tables.output import write_parts
from deltaprop.io.tables.paths import expand
from deltaprop.reports.scores import Scorer
from deltaprop.support.terminal import printable
from deltaprop.support.writing import check_writable
from deltaprop.tabular.table import Table

ANSWERS_AT_ONCE = 2**21


def evaluate(model: Path, file: Path, target: str | None, as_json: bool, reading: Reading) -> None:
    opened = Opened(model, file, reading, target)
    scorer = Scorer(opened.subject)
    for part in _parts(opened):
        truth = opened.truth(part)
        scorer.add(opened.subject.cases(opened.inputs(part), truth))
    score = scorer.score()
    if score.unlabelled:
        say(f"Left out {score.unlabelled:,} row(s) with no target.")
    if score.unknown:
        say(
            f"{score.unknown:,} row(s) are of a class that the model never saw, and count as wrong."
        )
    print(json.dumps(score.figures()) if as_json else printable(score.sentence(f"of {file}")))


def predict(
    model: Path, file: Path, output: Path | None, keep: list[str], reading: Reading
) -> None:
    output = None if output == Path("-") else output
    if output is not None:
        check_writable(output, [model, *expand(file)])
    elif sys.__stdout__ is None:
        raise ValueError("Standard output is closed. Give a file with --output.")
    write_parts(_predictions(Opened(model, file, reading), keep), output)


def _parts(opened: Opened) -> Iterator[Table]:
    """Few enough rows at a time that many classes take little memory."""
    rows = ANSWERS_AT_ONCE // opened.subject.output_units
    for whole in opened.parts():
        yield from whole.parts(rows * len(whole.columns))


def _predictions(opened: Opened, keep: list[str]) -> Iterator[dict[str, Any]]:
    subject = opened.subject
    count = opened.subject.outputs()
    labels = pa.array([] if subject.classes is None else map(str, subject.classes), pa.string())
    names = ["prediction"] if count == 1 else [f"prediction_{n + 1}" for n in range(count)]
    names += [f"probability_{label}" for label in labels]
    for part in _parts(opened):
        kept = [part.find(name) for text in keep for name in split_names(text, part)]
        answers = subject.answers(subject.encode(opened.inputs(part)))
        if subject.classes is None:
            results = list(map(pa.array, answers.T))
        else:
            results = [labels.take(answers.argmax(axis=1)), *map(pa.array, answers.T.astype("f"))]
        own = [f"{name} (kept)" if name in names else name for name in kept]
        yield dict(zip(own + names, [part.columns[name] for name in kept] + results, strict=True))
