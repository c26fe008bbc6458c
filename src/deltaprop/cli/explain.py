"""`deltaprop explain`."""

from itertools import islice
from pathlib import Path

import numpy as np

from deltaprop.cli.application import aligned
from deltaprop.cli.model_input import ModelInput
from deltaprop.cli.options import Reading
from deltaprop.inspection.fitted import FittedTable
from deltaprop.inspection.metrics import figure
from deltaprop.support.arrays import Numbers
from deltaprop.support.terminal import printable
from deltaprop.tabular.ensemble.model import inputs_of
from deltaprop.tabular.ensemble.shapley import contributions
from deltaprop.tabular.table import Table
from deltaprop.tabular.words import quote

MOST_SHOWN, BAR = 12, 20


def explain(model: Path, file: Path, number: int, target: str | None, reading: Reading) -> None:
    opened = ModelInput(model, file, reading, target)
    fitted, rate = opened.fitted, None
    part, position = _find_row(opened, number)
    row = part.take(slice(position, position + 1))
    # The whole part is read, as other rows may show how numbers are spelled.
    inputs = fitted.encode(opened.inputs(part))[position : position + 1]
    answers = fitted.answers(inputs)[0]
    best = int(fitted.decide(answers[np.newaxis])[0])
    truth, verdict = _judge(opened, row, answers, best)
    lines = [f"Row {number} ({row.where(0)}). {verdict}", ""]
    if isinstance(fitted, FittedTable):
        count = len(fitted.networks)
        settings = fitted.model.settings
        which = f"the first of its {count} networks" if count > 1 else "the network"
        units = ", with the target standardised" if fitted.classes is None else ""
        lines += _contributions(fitted, opened.inputs(row), inputs, best)
        lines += ["", f"Inside {which}{units}:", ""]
        rate = settings.rate if settings.textbook() == "sgd" else None
    step = fitted.network.explain(inputs_of(fitted.network, inputs), fitted.targets(truth), rate)
    print(printable("\n".join([*lines, str(step)])))


def _judge(opened: ModelInput, row: Table, answers: Numbers, best: int) -> tuple[Numbers, str]:
    """The row's truth, or the model's answer in its place; and both in words."""
    classes = opened.fitted.classes

    def spelled(truth: Numbers) -> str:
        return ", ".join(map(figure, truth[0])) if classes is None else quote(classes[truth[0]])

    own = answers[np.newaxis] if classes is None else np.array([best])
    sure = "" if classes is None else f", with probability {answers[best]:.1%}"
    said = f"The model answers {spelled(own)}{sure}."
    if opened.has_truth(row):
        truth = opened.fitted.cases(opened.inputs(row), opened.truth(row)).truth
        if len(truth) and (classes is None or truth[0] >= 0):
            return truth, f"{said} The right answer is {spelled(truth)}."
    return own, f"{said} The row has no answer that it knows, so its own stands in for the target."


def _find_row(opened: ModelInput, number: int) -> tuple[Table, int]:
    if number < 1:
        raise ValueError("Rows count from 1, which is the first below the header.")
    before = 0
    for part in opened.parts():
        if number <= before + len(part):
            return part, number - 1 - before
        before += len(part)
    raise ValueError(f"There is no row {number:,}: the file has {before:,}.")


def _contributions(fitted: FittedTable, row: Table, inputs: Numbers, output: int) -> list[str]:
    (start,), (found,) = contributions(fitted.model, inputs, np.array([output]))
    pairs = zip(fitted.model.encoder.used(), found.tolist(), strict=True)
    shares = dict(sorted(pairs, key=lambda pair: -abs(pair[1])))
    own = dict(zip(fitted.names, row.columns, strict=False))
    largest, lines = max(map(abs, shares.values())) or 1, []

    def amount(number: float) -> str:
        return figure(number) if fitted.classes is None else f"{number:.1%}"

    def signed(number: float) -> str:
        return "+" * (number >= 0) + amount(number)

    for name, share in islice(shares.items(), MOST_SHOWN):
        cell = row.text(row.find(name) if fitted.named else own[name], 0)
        bar = ("+" if share > 0 else "-") * round(BAR * abs(share) / largest)
        lines.append((f"  {name}", quote(cell) if cell else "missing", signed(share), bar))
    if rest := list(shares.values())[MOST_SHOWN:]:
        lines.append((f"  {len(rest):,} others", "", signed(sum(rest)), ""))
    return [f"What pushed it there, from {amount(start)} for a typical row:", aligned(lines)]
