"""`deltaprop evaluate` and `deltaprop report`, which is an evaluation as a page."""

import json
from pathlib import Path

from deltaprop.cli.application import aligned, say
from deltaprop.cli.model_input import ModelInput
from deltaprop.cli.options import Reading
from deltaprop.inspection.evaluation import Evaluation, sampled_cases
from deltaprop.inspection.metrics import Score, Scorer
from deltaprop.io.tables.paths import expand
from deltaprop.support.terminal import printable
from deltaprop.support.writing import check_writable
from deltaprop.tabular.survey import survey


def evaluate(
    model: Path,
    file: Path,
    target: str | None,
    as_json: bool,
    threshold: str | None,
    reading: Reading,
) -> None:
    opened = ModelInput(model, file, reading, target, threshold)
    scorer = Scorer(opened.fitted)
    for part in opened.batches():
        truth = opened.truth(part)
        scorer.add(opened.fitted.cases(opened.inputs(part), truth))
    score = scorer.score()
    if score.unlabelled:
        say(f"Left out {score.unlabelled:,} row(s) with no target.")
    if score.unknown:
        say(
            f"{score.unknown:,} row(s) are of a class that the model never saw, and count as wrong."
        )
    print(json.dumps(score.figures()) if as_json else in_words(score, f"of {file}"))


def in_words(score: Score, which_rows: str) -> str:
    return f"{printable(score.sentence(which_rows))}\n\n{aligned(score.by_class())}".rstrip()


def report(model: Path, file: Path, output: Path, target: str | None, reading: Reading) -> None:
    from deltaprop.inspection.report import write_report

    check_writable(output, [model, *expand(file)])
    opened = ModelInput(model, file, reading, target)
    table, _, rows = survey(opened.parts(), None)
    truth = opened.truth(table)
    cases = sampled_cases(opened.fitted, opened.inputs(table), truth)
    write_report(Evaluation(opened.fitted, cases), output, f"of {file.name}", rows, held_out=False)
    say(f"Wrote {output}")
