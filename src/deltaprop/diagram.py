"""Where a network's units and connections go in a picture, and that as SVG for a notebook."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.engine.layout import Model, Numbers

MOST_UNITS = 14  # that are drawn in one layer
POSITIVE, NEGATIVE, INK = (
    "#0072B2",
    "#D55E00",
    "#22303C",
)  # Okabe and Ito's, which all eyes tell apart


class Node(NamedTuple):
    layer: int
    unit: int
    height: float  # from 0 at the top to 1
    value: float
    strength: float  # the value as a share of the largest, with its sign


class Link(NamedTuple):
    source: Node
    sink: Node
    weight: float
    strength: float


class Diagram(NamedTuple):
    nodes: list[Node]
    links: list[Link]
    captions: list[tuple[str, str]]  # for each layer: its name, and its size

    def as_svg(self) -> str:
        tall = 26 * max(np.bincount([node.layer for node in self.nodes]).max(), 5)
        shapes = []

        def at(node: Node) -> tuple[int, int]:
            return 75 + 150 * node.layer, round(10 + tall * node.height)

        for source, sink, _, strength in self.links:
            pen = f'stroke="{_paint(strength)}" stroke-width="{0.4 + 2.6 * abs(strength):.2f}"'
            line = "M{},{} {},{}".format(*at(source), *at(sink))
            shapes.append(f'<path d="{line}" {pen} opacity="{0.1 + 0.8 * abs(strength):.2f}"/>')
        for node in self.nodes:
            circle = '<circle cx="{}" cy="{}" r="9"'.format(*at(node))
            fill = f'fill="{_paint(node.strength)}" fill-opacity="{abs(node.strength):.2f}"'
            shapes += [f'{circle} fill="white"/>', f'{circle} stroke="{INK}" {fill}/>']
        for layer, lines in enumerate(self.captions):
            for y, text in zip((tall + 28, tall + 44), lines, strict=True):
                shapes.append(f'<text x="{75 + 150 * layer}" y="{y}">{text}</text>')
        size = f'width="{150 * len(self.captions)}" height="{tall + 56}"'
        style = f"background: white; font: 12px sans-serif; text-anchor: middle; fill: {INK}"
        return f'<svg {size} style="{style}">{"".join(shapes)}</svg>'


def _paint(strength: float) -> str:
    return POSITIVE if strength > 0 else NEGATIVE


def draw(model: Model, values: Sequence[Numbers] | None = None) -> Diagram:
    """Of a wide layer, the units with the largest values are drawn, or else the largest weights."""
    model.cut_absent_connections()
    weights, layers, captions = [planes[0] for planes in model.parameters.weights()], [], []
    largest = max(np.abs(np.nan_to_num(numbers)).max() for numbers in values or [np.ones(1)]) or 1
    for layer, size in enumerate(model.sizes):
        numbers = np.zeros(size) if values is None else np.nan_to_num(values[layer])
        weighty = np.abs(weights[layer] if layer < len(weights) else weights[-1].T).sum(axis=1)
        units = np.sort(np.lexsort((-weighty, -np.abs(numbers)))[:MOST_UNITS]).tolist()
        shares = numbers / largest
        heights = (np.arange(len(units)) + 0.5) / len(units)
        layers.append(
            [Node(layer, j, h, numbers[j], shares[j]) for j, h in zip(units, heights, strict=True)]
        )
        count = f"{len(units)} of {size:,}" if len(units) < size else str(size)
        rule = type(model.activations[layer - 1]).__name__ if layer else "units"
        captions.append((layer_name(model, layer), f"{count} {rule}"))
    links = []
    for layer, matrix in enumerate(weights):
        connected = present(model, layer)
        pairs = [
            (a, b) for a in layers[layer] for b in layers[layer + 1] if connected[a.unit, b.unit]
        ]
        shown = np.nan_to_num([matrix[a.unit, b.unit] for a, b in pairs])
        largest = np.abs(shown).max(initial=0) or 1
        links += [
            Link(*pair, w, w / largest) for pair, w in zip(pairs, shown.tolist(), strict=True)
        ]
    return Diagram([node for layer in layers for node in layer], links, captions)


def present(model: Model, layer: int) -> Numbers:
    """Which of a layer's connections exist."""
    if model.masks is None:
        return np.broadcast_to(True, model.sizes[layer : layer + 2])
    return np.asarray(model.masks.weights()[layer][0] != 0)


def layer_name(model: Model, layer: int) -> str:
    last = len(model.sizes) - 1
    return {0: "Input", last: "Output"}.get(layer, f"Hidden {layer}" if last > 2 else "Hidden")


def unit_name(model: Model, layer: int, unit: int) -> str:
    """Such as i1, h2 and o1; and h2.1 in the second of several hidden layers."""
    last = len(model.sizes) - 1
    return {0: "i", last: "o"}.get(layer, f"h{layer}." if last > 2 else "h") + str(unit + 1)
