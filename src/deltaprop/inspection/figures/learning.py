"""The error, epoch by epoch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from plotly import graph_objects as go

from deltaprop.inspection.figures.style import GUIDE, Figure, styled
from deltaprop.network.diagram import NEGATIVE, POSITIVE
from deltaprop.network.history import History
from deltaprop.tabular.ensemble.model import Curves

MOST_POINTS = 2_000


class _Record(NamedTuple):
    epochs: Sequence[float]
    errors: list[float]
    validation: list[float]
    best: int
    verdict: str = "Best"


def learning_curves(source: Any) -> Figure:
    """Of the `History` that `train` returns, or of a fitted estimator. The best epoch is marked."""
    epochs, errors, validation, best, verdict = _record_of(source)
    figure = go.Figure()
    some = np.unique(np.linspace(0, len(epochs) - 1, MOST_POINTS).astype(int))
    for name, curve, paint in (("Training", errors, POSITIVE), ("Held back", validation, NEGATIVE)):
        if len(curve):
            x = np.take(epochs, some).tolist()
            y = np.take(curve, some, mode="clip").tolist()
            mode = "lines" if len(some) > 30 else "lines+markers"
            figure.add_scatter(x=x, y=y, name=name, mode=mode, line={"color": paint, "width": 2.5})
    figure.add_vline(epochs[best], line=GUIDE)
    figure.add_annotation(
        x=epochs[best],
        y=1,
        yref="paper",
        text=f" {verdict}: epoch {epochs[best]:.5g} ",
        xanchor="right" if epochs[best] > 0.7 * epochs[-1] else "left",
        showarrow=False,
    )
    steep = 0 < 20 * min(errors) < max(errors)
    axis = {
        "title": "Error",
        "tickformat": ".3~g",
        "type": "log" if steep else "linear",
        "dtick": "D2" if steep and max(errors) < 1e3 * min(errors) else None,
    }
    return styled(figure, 340, xaxis_title="Epoch", yaxis=axis)


def _record_of(source: Any) -> _Record:
    if isinstance(curves := getattr(source, "curves_", source), Curves):
        validation, best = curves.validation_errors, curves.best
        lowest = not validation or validation[best] == min(validation)
        verdict = "Best" if lowest else "Kept (within 1% of the best)"
        return _Record(curves.epochs, curves.errors, validation, best, verdict)
    if isinstance(source, History):
        errors, validation = source.errors, source.validation_errors
        scores = -np.array(validation or errors)
    elif hasattr(source, "loss_curve_"):
        errors = source.loss_curve_
        validation = source.validation_loss_curve_ or []
        scores = np.array(source.validation_scores_) if validation else -np.array(errors)
    else:
        raise TypeError("learning_curves takes a History, or an estimator fitted over epochs.")
    return _Record(range(1, len(errors) + 1), errors, validation, int(np.nanargmax(scores)))
