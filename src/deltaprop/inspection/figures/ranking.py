"""What each threshold on a class's probability would gain and cost."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from plotly import graph_objects as go

from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.figures.quality import require_classes
from deltaprop.inspection.figures.style import COLOURS, GUIDE, Figure, as_text, styled
from deltaprop.inspection.ranking import Ranking
from deltaprop.support.arrays import Numbers

MOST_POINTS = 400
AXIS = {"range": [-0.03, 1.03], "tickformat": ".0%"}


def roc(model: Any, X: Any, y: Any) -> Figure:
    """Recall against false alarms: for the rarer of two classes, or the six hardest of more."""
    return draw_roc(require_classes(Evaluation.of(model, X, y)))


def precision_recall(model: Any, X: Any, y: Any) -> Figure:
    """Precision against recall, for the same classes as `roc`."""
    return draw_precision_recall(require_classes(Evaluation.of(model, X, y)))


def draw_roc(evaluation: Evaluation) -> Figure:
    lines = [go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, showlegend=False)]
    for name, colour, ranking in _rankings(evaluation):
        rates = (np.append(0, each) for each in (ranking.false_positive_rates(), ranking.recalls()))
        thresholds = np.append(1, ranking.thresholds)
        lines.append(_line(f"{name}: AUC {ranking.auc():.3f}", colour, thresholds, *rates))
    return _styled(lines, "False positive rate", "Recall")


def draw_precision_recall(evaluation: Evaluation) -> Figure:
    lines = []
    for name, colour, ranking in _rankings(evaluation):
        label = f"{name}: average precision {ranking.average_precision():.3f}"
        lines.append(
            _line(label, colour, ranking.thresholds, ranking.recalls(), ranking.precisions())
        )
    return _styled(lines, "Recall", "Precision")


def _rankings(evaluation: Evaluation) -> Iterator[tuple[str, str, Ranking]]:
    labels = [label for label, _ in evaluation.score.classes]
    hardest = sorted(evaluation.score.ranked(), key=lambda each: each[1].average_precision or 0)
    for (label, _), colour in zip(hardest, COLOURS, strict=False):
        if ranking := Ranking.of(evaluation.answers, evaluation.cases.truth, labels.index(label)):
            yield as_text(label, 18), colour, ranking


def _line(name: str, colour: str, thresholds: Numbers, x: Numbers, y: Numbers) -> Any:
    along = np.cumsum(np.abs(np.diff(x, prepend=0)) + np.abs(np.diff(y, prepend=y[0])))
    some = np.unique(np.searchsorted(along, np.linspace(0, along[-1], MOST_POINTS)))
    return go.Scatter(
        x=x[some].tolist(),
        y=y[some].tolist(),
        customdata=thresholds[some].tolist(),
        mode="lines" if len(some) > 1 else "markers",
        name=name,
        line={"color": colour},
        hovertemplate="From a probability of %{customdata:.3g}: %{x:.1%}, %{y:.1%}<extra></extra>",
    )


def _styled(lines: list[Any], across: str, up: str) -> Figure:
    axes = {"xaxis": AXIS | {"title": across}, "yaxis": AXIS | {"title": up}}
    return styled(go.Figure(lines), 400, False, showlegend=True, **axes)
