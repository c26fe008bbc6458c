"""The network itself: its weights, and how its layers are doing."""

from typing import Any, Literal

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from deltaprop import diagram
from deltaprop.diagram import INK, NEGATIVE, POSITIVE
from deltaprop.figures.style import GREY, SIGNED, Figure, as_text, styled, ticks
from deltaprop.reports.subjects import as_subject
from deltaprop.reports.trial import Trial
from deltaprop.steps import Step

STRENGTHS = 6  # of line


def network(
    model: Any, step: Step | None = None, colour: Literal["activation", "delta"] = "activation"
) -> Figure:
    """Weights by sign and strength. With a step from `explain`, units get its activations or δs.

    Of a wide layer, only the units with the largest of those, or the largest weights, are drawn.
    """
    subject, values = as_subject(model), None
    engine = subject.network._model
    if step is not None:
        if step._model.sizes != engine.sizes:
            raise ValueError("That step was taken by a network of another shape.")
        values = step.by_layer(colour)
    nodes, links, captions = diagram.draw(engine, values)
    figure = go.Figure()
    for level in range(1, STRENGTHS + 1):  # the strong ones on top
        for sign, paint in ((1, POSITIVE), (-1, NEGATIVE)):
            some = [
                k
                for k in links
                if (np.ceil(k.strength * sign * STRENGTHS) if k.weight else sign) == level
            ]
            figure.add_scatter(
                x=[x for a, b, *_ in some for x in (a.layer, b.layer, None)],
                y=[y for a, b, *_ in some for y in (a.height, b.height, None)],
                mode="lines",
                line={"color": paint, "width": 0.5 + 3 * (level / STRENGTHS) ** 2},
                opacity=0.9 * (level / STRENGTHS) ** (1.5 if len(links) > 60 else 0.5),
                hoverinfo="skip",
            )
    figure.add_scatter(  # unseen, for the pointer to find
        x=[a.layer + 0.37 for a, *_ in links],
        y=[0.63 * a.height + 0.37 * b.height for a, b, *_ in links],
        mode="markers",
        marker_opacity=0,
        hovertext=[
            f"{_name(engine, a)} → {_name(engine, b)}: {weight:.4g}" for a, b, weight, _ in links
        ],
        hoverinfo="text",
    )
    ends = {
        0: subject.unit_names(),
        len(captions) - 1: []
        if subject.classes is None or engine.sizes[-1] == 1
        else list(subject.classes),
    }
    labels = [as_text(ends[n.layer][n.unit], 24) if ends.get(n.layer) else "" for n in nodes]
    symbol = "δ" if colour == "delta" else "y"
    figure.add_scatter(
        x=[node.layer for node in nodes],
        y=[node.height for node in nodes],
        mode="markers+text",
        marker={"size": 20, "color": [float(n.strength) for n in nodes], "cmin": -1, "cmax": 1},
        marker_colorscale=SIGNED,
        marker_line={"color": INK, "width": 1.2},
        text=labels,
        textposition=["middle right" if node.layer else "middle left" for node in nodes],
        cliponaxis=False,
        hovertext=[
            _name(engine, n) + f": {symbol} = {n.value:.4g}" * (step is not None) for n in nodes
        ],
        hoverinfo="text",
    )
    room = [
        7 * max((len(t) for t, n in zip(labels, nodes, strict=True) if n.layer == end), default=0)
        for end in ends
    ]
    return styled(
        figure,
        max(100 + 28 * int(np.bincount([node.layer for node in nodes]).max()), 320),
        showlegend=False,
        xaxis=ticks([f"<b>{name}</b><br>{size}" for name, size in captions])
        | {"range": [-0.2, len(captions) - 0.8]},
        yaxis={"visible": False, "range": [1.02, -0.02]},
        margin={"l": 10 + min(room[0], 170), "r": 10 + min(room[1], 170), "t": 10},
    )


def layer_health(model: Any, X: Any, y: Any) -> Figure:
    """For each layer, the size of its weights' gradient, and its dead and saturated units."""
    return draw_health(Trial.of(model, X, y))


def draw_health(trial: Trial) -> Figure:
    engine, health = trial.subject.network._model, trial.health
    names = [diagram.layer_name(engine, layer + 1) for layer in range(len(health))]
    figure = make_subplots(1, 2, horizontal_spacing=0.12)
    sizes = [layer.gradient for layer in health]
    labels = [f"{size:.2g}" for size in sizes]
    figure.add_bar(x=names, y=sizes, text=labels, marker_color=GREY, showlegend=False, row=1, col=1)
    for what, paint in (("dead", NEGATIVE), ("saturated", POSITIVE)):
        shares = [getattr(layer, what) for layer in health[:-1]]
        labels = [f"{share:.0%}" for share in shares]
        figure.add_bar(
            x=names[:-1], y=shares, text=labels, name=what.title(), marker_color=paint, row=1, col=2
        )
    figure.update_traces(
        textposition="outside", constraintext="none", cliponaxis=False, hoverinfo="skip"
    )
    vanishing = 0 < 100 * min(sizes) < max(sizes)
    scale = {"type": "log", "tickformat": ".0e", "dtick": 1} if vanishing else {}
    figure.update_yaxes(title="Gradient, root mean square", col=1, **scale)
    figure.update_yaxes(title="Share of units", tickformat=".0%", range=[0, 1], col=2)
    return styled(figure, 280, bargap=0.5)


def _name(engine: Any, node: diagram.Node) -> str:
    return diagram.unit_name(engine, node.layer, node.unit)
