"""Where a network's units and connections go in a picture, and that as SVG for a notebook."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deltaprop.graph.model import Model
from deltaprop.support.arrays import Numbers

MOST_UNITS = 14  # that are drawn in one layer
POSITIVE, NEGATIVE = "#0072B2", "#D55E00"  # Okabe and Ito's, which all eyes tell apart
INK = "#22303C"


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
        tall = 26 * int(np.bincount([node.layer for node in self.nodes]).max(initial=5))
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
    values = [np.nan_to_num(numbers) for numbers in values or map(np.zeros, model.sizes)]
    largest = max(np.abs(numbers).max() for numbers in values) or 1
    layers = [_nodes(model, layer, numbers, largest) for layer, numbers in enumerate(values)]
    links = [link for below, above in pairwise(layers) for link in _links(model, below, above)]
    captions = [_caption(model, layer, len(nodes)) for layer, nodes in enumerate(layers)]
    return Diagram([node for nodes in layers for node in nodes], links, captions)


def _nodes(model: Model, layer: int, values: Numbers, largest: float) -> list[Node]:
    weights = model.weights()
    weighty = np.abs(weights[layer] if layer < len(weights) else weights[-1].T).sum(axis=1)
    units = np.sort(np.lexsort((-weighty, -np.abs(values)))[:MOST_UNITS]).tolist()
    return [
        Node(layer, unit, (index + 0.5) / len(units), values[unit], values[unit] / largest)
        for index, unit in enumerate(units)
    ]


def _links(model: Model, below: list[Node], above: list[Node]) -> list[Link]:
    layer = below[0].layer
    weights, present = model.weights()[layer], model.present(layer)
    pairs = [(a, b) for a in below for b in above if present[a.unit, b.unit]]
    shown = np.nan_to_num([weights[a.unit, b.unit] for a, b in pairs])
    largest = np.abs(shown).max(initial=0) or 1
    return [Link(*pair, w, w / largest) for pair, w in zip(pairs, shown.tolist(), strict=True)]


def _caption(model: Model, layer: int, drawn: int) -> tuple[str, str]:
    size = model.sizes[layer]
    count = f"{drawn} of {size:,}" if drawn < size else str(size)
    rule = type(model.activations[layer - 1]).__name__ if layer else "units"
    return layer_name(model, layer), f"{count} {rule}"


def layer_name(model: Model, layer: int) -> str:
    last = len(model.sizes) - 1
    return {0: "Input", last: "Output"}.get(layer, f"Hidden {layer}" if last > 2 else "Hidden")


def unit_name(model: Model, layer: int, unit: int) -> str:
    """Such as i1, h2 and o1; and h2.1 in the second of several hidden layers."""
    last = len(model.sizes) - 1
    return {0: "i", last: "o"}.get(layer, f"h{layer}." if last > 2 else "h") + str(unit + 1)
