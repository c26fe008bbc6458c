"""The network itself: its weights, and how its layers are doing."""

import math
from typing import Any, Literal

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from deltaprop.graph.model import Model
from deltaprop.inspection.evaluation import Evaluation
from deltaprop.inspection.figures.style import GREY, SIGNED, Figure, as_text, styled, ticks
from deltaprop.inspection.fitted import FittedModel, as_fitted
from deltaprop.network import diagram
from deltaprop.network.diagram import INK, NEGATIVE, POSITIVE
from deltaprop.network.steps import Step
from deltaprop.support.arrays import Numbers

STRENGTHS = 6  # of line


def network(
    model: Any, step: Step | None = None, colour: Literal["activation", "delta"] = "activation"
) -> Figure:
    """Weights by sign and strength. With a step from `explain`, units get its activations or δs.

    Of a wide layer, only the units with the largest of those, or the largest weights, are drawn.
    """
    fitted = as_fitted(model)
    if step is None:
        return draw_network(fitted)
    if step.model.sizes != fitted.network.sizes:
        raise ValueError("That step was taken by a network of another shape.")
    return draw_network(fitted, step.by_layer(colour), "δ" if colour == "delta" else "y")


def draw_network(
    fitted: FittedModel, values: list[Numbers] | None = None, symbol: str = ""
) -> Figure:
    """`symbol` is what the units' `values` are called."""
    model, figure = fitted.network.model, go.Figure()
    nodes, links, captions = diagram.draw(model, values)
    _add_links(figure, model, links)
    classes = [] if fitted.classes is None or model.sizes[-1] == 1 else list(fitted.classes)
    ends = {0: fitted.unit_names(), len(captions) - 1: classes}
    labels = [as_text(ends[n.layer][n.unit], 24) if ends.get(n.layer) else "" for n in nodes]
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
        hovertext=[_name(model, n) + f": {symbol} = {n.value:.4g}" * bool(values) for n in nodes],
        hoverinfo="text",
    )

    def margin(layer: int) -> int:
        own = [label for label, node in zip(labels, nodes, strict=True) if node.layer == layer]
        return 10 + min(7 * max(map(len, own)), 170)

    tallest = int(np.bincount([node.layer for node in nodes]).max())
    layers = ticks([f"<b>{name}</b><br>{size}" for name, size in captions])
    return styled(
        figure,
        max(100 + 28 * tallest, 320),
        showlegend=False,
        xaxis=layers | {"range": [-0.2, len(captions) - 0.8]},
        yaxis={"visible": False, "range": [1.02, -0.02]},
        margin={"l": margin(0), "r": margin(len(captions) - 1), "t": 10},
    )


def _add_links(figure: Figure, model: Model, links: list[diagram.Link]) -> None:
    """A trace has one width and colour, so there is one for each level of strength and sign."""

    def level_of(link: diagram.Link) -> int:
        level = max(math.ceil(abs(link.strength) * STRENGTHS), 1)
        return -level if link.weight < 0 else level

    for level in range(1, STRENGTHS + 1):  # the strong ones on top
        for sign, paint in ((1, POSITIVE), (-1, NEGATIVE)):
            some = [link for link in links if level_of(link) == sign * level]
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
        hovertext=[f"{_name(model, a)} → {_name(model, b)}: {w:.4g}" for a, b, w, _ in links],
        hoverinfo="text",
    )


def layer_health(model: Any, X: Any, y: Any) -> Figure:
    """For each layer, the size of its weights' gradient, and its dead and saturated units."""
    return draw_health(Evaluation.of(model, X, y))


def draw_health(evaluation: Evaluation) -> Figure:
    model, health = evaluation.fitted.network.model, evaluation.health
    names = [diagram.layer_name(model, layer + 1) for layer in range(len(health))]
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


def _name(model: Model, node: diagram.Node) -> str:
    return diagram.unit_name(model, node.layer, node.unit)
