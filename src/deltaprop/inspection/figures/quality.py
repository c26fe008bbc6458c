"""How good a model's answers are, and which columns they rest on."""

from itertools import islice
from typing import Any

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.figures.style import BLUES, GUIDE, Figure, as_text, styled, ticks
from deltaprop.network.diagram import INK, POSITIVE

MOST_CLASSES, MOST_NUMBERED = 26, 12  # in a confusion matrix
MOST_DOTS, MOST_BARS, BINS = 2_500, 20, 10


def confusion(model: Any, X: Any, y: Any) -> Figure:
    """Actual against predicted classes. Of very many, those with the most mistakes."""
    return draw_confusion(require_classes(Evaluation.of(model, X, y)))


def calibration(model: Any, X: Any, y: Any) -> Figure:
    """How often a class comes true, against the probability that it was given."""
    return draw_calibration(require_classes(Evaluation.of(model, X, y)))


def residuals(model: Any, X: Any, y: Any) -> Figure:
    """Predicted against actual values, and the misses against the prediction."""
    evaluation = Evaluation.of(model, X, y)
    if evaluation.fitted.classes is not None:
        raise ValueError(
            "This figure is for values. For classes, there are confusion and calibration."
        )
    return draw_residuals(evaluation)


def importance(model: Any, X: Any, y: Any) -> Figure:
    """How much worse the model gets when each original column is shuffled."""
    return draw_importance(Evaluation.of(model, X, y))


def draw_confusion(evaluation: Evaluation) -> Figure:
    classes = np.asarray(evaluation.fitted.classes)
    truth = evaluation.cases.truth
    guesses = evaluation.fitted.decide(evaluation.answers)[truth >= 0]
    truth = truth[truth >= 0]
    wrong = truth != guesses
    mistakes = np.bincount(np.append(truth[wrong], guesses[wrong]), minlength=len(classes))
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    names = [as_text(label, 18) for label in classes[shown]]
    positions = np.full(len(classes), len(shown))
    positions[shown] = np.arange(len(shown))
    names += [f"the other {len(classes) - len(shown):,}"] * (len(shown) < len(classes))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (positions[truth], positions[guesses]), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    numbered = len(names) <= MOST_NUMBERED
    hovers = [
        [
            f"{counts[i, j]:,} rows of {a} ({shares[i, j]:.1%}) are taken for {b}"
            for j, b in enumerate(names)
        ]
        for i, a in enumerate(names)
    ]
    cells = go.Heatmap(
        z=np.sqrt(shares).tolist(),  # so that a few mistakes still show
        text=[[f"{count:,}" if count else "" for count in row] for row in counts],
        texttemplate="%{text}" if numbered else None,
        textfont={"color": INK, "size": 16 if len(names) < 6 else 11},
        hovertext=hovers,
        hoverinfo="text",
        colorscale=BLUES,
        zmin=0,
        zmax=1,
        showscale=False,
        xgap=2,
        ygap=2,
    )
    axis = ticks(names) | {"tickfont": {"size": 13 if numbered else 10}}
    actual = axis | {"title": "Actual", "autorange": "reversed"}
    return styled(
        go.Figure(cells),
        400 if numbered else 500,
        False,
        xaxis=axis | {"title": "Predicted"},
        yaxis=actual,
    )


def draw_calibration(evaluation: Evaluation) -> Figure:
    classes = np.asarray(evaluation.fitted.classes)
    answers = evaluation.answers
    truth = evaluation.cases.truth
    binary = len(classes) == 2
    picks = np.ones(len(truth), int) if binary else answers.argmax(axis=1)
    chances = answers[np.arange(len(truth)), picks]
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    dots = go.Scatter(
        x=(np.bincount(bins, chances) / counts).tolist(),
        y=(np.bincount(bins, picks == truth) / counts).tolist(),
        mode="markers",
        marker={"size": (6 + 18 * np.sqrt(counts / counts.max())).tolist(), "color": POSITIVE},
        text=[f"{count:,} rows" for count in counts],
        hovertemplate="Said %{x:.0%}, happened %{y:.0%}, in %{text}<extra></extra>",
    )
    line = go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE, hoverinfo="skip")
    what = as_text(classes[1]) if binary else "its answer"
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%"}
    return styled(
        go.Figure([line, dots]),
        400,
        False,
        showlegend=False,
        xaxis=axis | {"title": f"Probability given to {what}"},
        yaxis=axis | {"title": "How often that was right"},
    )


def draw_residuals(evaluation: Evaluation) -> Figure:
    truth = evaluation.cases.truth.ravel()
    answers = evaluation.answers.ravel()
    some = np.random.default_rng(0).permutation(len(truth))[:MOST_DOTS]
    truth, answers = truth[some], answers[some]
    ends = [float(min(truth.min(), answers.min())), float(max(truth.max(), answers.max()))]
    marker = {
        "color": POSITIVE,
        "size": 5 if len(some) > 100 else 9,
        "opacity": 0.35 if len(some) > 500 else 0.7,
    }
    figure = make_subplots(1, 2, horizontal_spacing=0.11)
    label = "Predicted"
    if len(some) < evaluation.cases.truth.size:
        label += f" ({len(some):,} rows at random)"
    panels = (("Actual", truth, ends), ("Miss: actual − predicted", truth - answers, [0, 0]))
    for column, (title, heights, guide) in enumerate(panels, start=1):
        dots = go.Scatter(
            x=answers.tolist(), y=heights.tolist(), mode="markers", marker=marker, hoverinfo="x+y"
        )
        line = go.Scatter(
            x=ends, y=guide, mode="lines", line=GUIDE | {"color": INK}, hoverinfo="skip"
        )
        figure.add_traces([dots, line], 1, column)
        figure.update_yaxes(title=title, col=column)
    return styled(figure.update_xaxes(title=label), 420, showlegend=False)


def draw_importance(evaluation: Evaluation) -> Figure:
    rises = dict(islice(evaluation.importance.items(), MOST_BARS))
    names = [as_text(name) for name in rises]
    bars = go.Bar(
        x=list(rises.values()),
        orientation="h",
        hovertext=names,
        hoverinfo="x+text",
        marker_color=POSITIVE,
    )
    title = f"Rise in {'RMSE' if evaluation.fitted.classes is None else 'log loss'} when shuffled"
    if len(rises) < len(evaluation.importance):
        title += f" (the top {len(rises)} of {len(evaluation.importance):,} columns)"
    axis = ticks(names) | {"autorange": "reversed", "ticksuffix": " ", "ticklabelstandoff": 8}
    return styled(go.Figure(bars), 90 + 24 * len(rises), xaxis_title=title, yaxis=axis, margin_t=10)


def require_classes(evaluation: Evaluation) -> Evaluation:
    if evaluation.fitted.classes is None:
        raise ValueError("This figure is for classes. For values, there is residuals.")
    return evaluation
