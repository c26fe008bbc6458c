"""`deltaprop explain` and `deltaprop report`."""

from itertools import islice
from pathlib import Path

import numpy as np

from deltaprop.cli.opening import Opened
from deltaprop.cli.options import Reading
from deltaprop.cli.plumbing import aligned, say
from deltaprop.io.tables.paths import expand
from deltaprop.reports.pushes import pushes
from deltaprop.reports.scores import figure
from deltaprop.reports.subjects import TableSubject
from deltaprop.reports.trial import Trial, sampled_cases
from deltaprop.support.arrays import Numbers
from deltaprop.support.terminal import printable
from deltaprop.support.writing import check_writable
from deltaprop.tabular.survey import survey
from deltaprop.tabular.table import Table
from deltaprop.tabular.words import quote

MOST_PUSHES, BAR = 12, 20


def report(model: Path, file: Path, output: Path, target: str | None, reading: Reading) -> None:
    from deltaprop.page import write_report

    check_writable(output, [model, *expand(file)])
    opened = Opened(model, file, reading, target)
    table, _, rows = survey(opened.parts(), None)
    truth = opened.truth(table)
    cases = sampled_cases(opened.subject, opened.inputs(table), truth)
    write_report(Trial(opened.subject, cases), output, f"of {file.name}", rows, held_out=False)
    say(f"Wrote {output}")


def explain(model: Path, file: Path, number: int, target: str | None, reading: Reading) -> None:
    opened = Opened(model, file, reading, target)
    subject, rate = opened.subject, None
    part, place = _find_row(opened, number)
    row = part.take(slice(place, place + 1))
    # The whole part is read, as other rows may show how numbers are spelled.
    inputs = subject.encode(opened.inputs(part))[place : place + 1]
    answers = subject.answers(inputs)[0]
    truth, verdict = _judge(opened, row, answers)
    lines = [f"Row {number} ({row.where(0)}). {verdict}", ""]
    if isinstance(subject, TableSubject):
        count = len(subject.networks)
        settings = subject.model.settings
        which = f"the first of its {count} networks" if count > 1 else "the network"
        units = ", with the target standardised" if subject.classes is None else ""
        lines += _pushes(subject, opened.inputs(row), inputs[0], int(answers.argmax()))
        lines += ["", f"Inside {which}{units}:", ""]
        rate = settings.rate if settings.textbook() == "sgd" else None
    step = subject.network.explain(inputs, subject.targets(truth), rate)
    print(printable("\n".join([*lines, str(step)])))


def _judge(opened: Opened, row: Table, answers: Numbers) -> tuple[Numbers, str]:
    """The row's truth, or the model's answer in its place; and both in words."""
    classes, best = opened.subject.classes, answers.argmax()

    def spelled(truth: Numbers) -> str:
        return ", ".join(map(figure, truth[0])) if classes is None else quote(classes[truth[0]])

    own = answers[np.newaxis] if classes is None else np.array([best])
    sure = "" if classes is None else f", with probability {answers[best]:.1%}"
    said = f"The model answers {spelled(own)}{sure}."
    if opened.has_truth(row):
        truth = opened.subject.cases(opened.inputs(row), opened.truth(row)).truth
        if len(truth) and (classes is None or truth[0] >= 0):
            return truth, f"{said} The right answer is {spelled(truth)}."
    return own, f"{said} The row has no answer that it knows, so its own stands in for the target."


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

    def signed(number: float) -> str:
        return "+" * (number >= 0) + amount(number)

    for name, share in islice(shares.items(), MOST_PUSHES):
        cell = row.text(row.find(name) if subject.named else own[name], 0)
        bar = ("+" if share > 0 else "-") * round(BAR * abs(share) / largest)
        table.append((f"  {name}", quote(cell) if cell else "missing", signed(share), bar))
    if rest := list(shares.values())[MOST_PUSHES:]:
        table.append((f"  {len(rest):,} others", "", signed(sum(rest)), ""))
    return [f"What pushed it there, from {amount(start)} for a typical row:", aligned(table)]
