"""The report: one HTML page that needs no network."""

import json
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from deltaprop.inspection.diagnosis import beats_baseline, diagnose
from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.figures import learning, quality, ranking, structure
from deltaprop.inspection.fitted import FittedTable
from deltaprop.inspection.metrics import Score, figure
from deltaprop.network.history import History
from deltaprop.support.writing import Location, atomically
from deltaprop.tabular.words import quote

MOST_LISTED = 300  # columns


def write_report(
    evaluation: Evaluation,
    path: Location,
    which_rows: str,
    rows: int,
    held_out: bool,
    history: History | None = None,
) -> None:
    """`rows` is how many there were before any sampling. A `Network` keeps no `history` itself."""
    fitted, score = evaluation.fitted, evaluation.score
    columns = fitted.model.encoder.columns if isinstance(fitted, FittedTable) else {}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    text = page.render(
        target=fitted.target_name,
        headline=_headline(evaluation),
        sentence=score.sentence(which_rows),
        held_out=held_out,
        has_curves=isinstance(fitted, FittedTable),
        sampled_from=f"{rows:,}" if score.rows + score.unlabelled < rows else None,
        unlabelled=score.unlabelled,
        tiles=_tiles(score) | {"Rows scored": f"{score.rows:,}"},
        by_class=score.by_class(),
        findings=list(diagnose(evaluation)),
        figures=_figures(evaluation, history),
        members=len(fitted.networks),
        columns=list(columns.items()),
        most_listed=MOST_LISTED,
        plotly=Markup(get_plotlyjs()),
    )
    with atomically(path) as file:
        file.write(text.encode(errors="replace"))


def _tiles(score: Score) -> dict[str, str]:
    if score.commonest is None:
        return {
            "Typical miss (RMSE)": figure(score.error),
            "Baseline": figure(score.baseline_error),
            "Variation explained (R²)": f"{score.gain:.1%}",
        }
    usual = {"Accuracy": f"{1 - score.error:.1%}", "Baseline": f"{1 - score.baseline_error:.1%}"}
    names = {"AUC": "auc", "Average precision": "average_precision"} if score.ranked() else {}
    ranked = {name: f"{score.ranking(what):.3f}" for name, what in names.items()}
    tiles = ranked | usual if score.is_imbalanced() else usual | ranked
    return tiles | {"Log loss": f"{score.log_loss:.3f}"}


def _headline(evaluation: Evaluation) -> str:
    score = evaluation.score
    if not score.baseline_error:
        return "The target does not vary in these rows."
    if score.is_imbalanced() and beats_baseline(evaluation):
        label, rarest = min(score.ranked(), key=lambda each: each[1].rows)
        return (
            f"It ranks a row of {quote(label)} above another {_share(rarest.auc or 0)} of the "
            f"time, and finds {_share(rarest.recall or 0)} of them."
        )
    if score.gain <= 0.005 and score.commonest is not None and beats_baseline(evaluation):
        return "It is right no more often than guessing, but its probabilities tell the rows apart."
    if score.gain <= 0.005:
        guess = "the mean" if score.commonest is None else quote(score.commonest)
        return f"It does no better than always answering {guess}."
    if score.commonest is None:
        return f"It explains {_share(score.gain)} of the variation in the target."
    right = _share(1 - score.error)
    guessed = _share(1 - score.baseline_error)
    return f"It is right {right} of the time. Guessing gets {guessed}."


def _share(share: float) -> str:
    """Not rounded up to all."""
    return f"{share:.0%}" if share < 0.95 or share == 1 else f"{min(share, 0.999):.1%}"


def _figures(evaluation: Evaluation, history: History | None) -> dict[str, list[Any]]:
    """By the section that they go in."""
    drawn = {"importance": [quality.draw_importance(evaluation)]}
    if evaluation.fitted.classes is None:
        drawn["values"] = [quality.draw_residuals(evaluation)]
    else:
        drawn["classes"] = [
            quality.draw_confusion(evaluation),
            quality.draw_calibration(evaluation),
        ]
    if evaluation.score.ranked():
        drawn["ranking"] = [ranking.draw_roc(evaluation), ranking.draw_precision_recall(evaluation)]
    if record := history or evaluation.fitted.record:
        drawn["learning"] = [learning.learning_curves(record)]
    drawn["inside"] = [structure.draw_network(evaluation.fitted), structure.draw_health(evaluation)]
    return {name: [json.loads(each.to_json()) for each in some] for name, some in drawn.items()}
