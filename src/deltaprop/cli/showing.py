"""`deltaprop explain` and `deltaprop report`."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.cli.opening import Opened
from deltaprop.cli.options import Reading
from deltaprop.cli.plumbing import aligned, printable, say
from deltaprop.engine.layout import Numbers
from deltaprop.files.reading import expand
from deltaprop.reports.pushes import pushes
from deltaprop.reports.scores import figure
from deltaprop.reports.subjects import TableSubject
from deltaprop.reports.trial import Trial
from deltaprop.tables.survey import survey
from deltaprop.tables.table import Table, quote
from deltaprop.tables.text import as_text
from deltaprop.writing import check_writable

MOST_PUSHES, BAR = 12, 20


def report(model: Path, file: Path, output: Path, target: str | None, reading: Reading) -> None:
    from deltaprop.page import write_report

    check_writable(output, [model, *expand(file)])
    opened = Opened(model, file, reading, target)
    table, _, rows = survey(opened.parts(), None)
    truth = opened.truth(table)
    write_report(
        Trial.of(opened.subject, opened.inputs(table), truth),
        output,
        f"of {file.name}",
        rows,
        False,
    )
    say(f"Wrote {output}")


def explain(model: Path, file: Path, number: int, target: str | None, reading: Reading) -> None:
    opened = Opened(model, file, reading, target)
    subject, (part, place) = opened.subject, _find_row(opened, number)
    given = opened.inputs(part)  # all of it, as other rows may show how numbers are spelled
    inputs, row = subject.encode(given)[place : place + 1], part.take(slice(place, place + 1))
    answers, classes = subject.answers(inputs)[0], subject.classes
    best = int(answers.argmax())
    if classes is None:
        lines = [f"The model answers {', '.join(map(figure, answers))}."]
    else:
        lines = [f"The model answers {quote(classes[best])}, with probability {answers[best]:.1%}."]

    truth: Any = (
        subject.cases(opened.inputs(row), opened.truth(row)).truth if opened.has_truth(row) else []
    )
    if len(truth) and (classes is None or truth[0] >= 0):
        right = ", ".join(map(figure, truth[0])) if classes is None else quote(classes[truth[0]])
        lines[0] += f" The right answer is {right}."
    else:
        truth = answers[np.newaxis] if classes is None else np.array([best])
        lines[0] += " The row has no answer that it knows, so its own stands in for the target."
    if isinstance(subject, TableSubject):
        lines += ["", *_pushes(subject, given.take(slice(place, place + 1)), inputs[0], best)]
        count = len(subject.networks)
        units = ", with the target standardised" * (classes is None)
        lines += [
            "",
            f"Inside the first of its {count} networks{units}:"
            if count > 1
            else f"Inside the network{units}:",
        ]
    step = subject.network.explain(
        inputs, subject.targets(np.asarray(truth)), subject.textbook_rate()
    )
    print(
        printable(
            "\n".join([f"Row {number} ({row.where(0)}). {lines[0]}", *lines[1:], "", str(step)])
        )
    )


def _find_row(opened: Opened, number: int) -> tuple[Table, int]:
    if number < 1:
        raise ValueError("Rows count from 1, which is the first below the header.")
    before = 0
    for part in opened.parts():
        if number <= before + len(part):
            return part, number - 1 - before
        before += len(part)
    raise ValueError(f"There is no row {number:,}: the file has {before:,}.")


def _pushes(subject: TableSubject, row: Table, inputs: Numbers, output: int) -> list[str]:
    start, shares = pushes(subject, inputs, output)
    own = dict(zip(subject.names, row.columns, strict=False))
    largest, table = max(map(abs, shares.values())) or 1, []

    def amount(number: float) -> str:
        return figure(number) if subject.classes is None else f"{number:.1%}"

    for name, share in islice(shares.items(), MOST_PUSHES):
        cell = as_text(row.cells(row.find(name) if subject.named else own[name]))[0].as_py()
        bar = ("+" if share > 0 else "-") * round(BAR * abs(share) / largest)
        table.append(
            (
                f"  {name}",
                quote(cell) if cell else "missing",
                "+" * (share >= 0) + amount(share),
                bar,
            )
        )
    if rest := list(shares.values())[MOST_PUSHES:]:
        table.append(
            (f"  {len(rest):,} others", "", "+" * (sum(rest) >= 0) + amount(sum(rest)), "")
        )
    return [f"What pushed it there, from {amount(start)} for a typical row:", aligned(table)]
