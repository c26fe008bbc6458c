"""The error over two weights, and the path that training takes across it."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from plotly.subplots import make_subplots

from deltaprop.inspection.figures.style import COLOURS, Figure, styled
from deltaprop.network import Network, checks, diagram, require_network
from deltaprop.network.diagram import INK
from deltaprop.rules.optimizers import SGD, Optimizer
from deltaprop.rules.rule import whole_number
from deltaprop.support.arrays import Numbers

GRID = 41  # points along each weight
SURFACE_WORK = 5e7  # multiply-adds for one point of a surface; beyond, rows are sampled
FARTHEST = 1e3  # a path ends when a weight has run away this far
SOLID, FLAT = {"row": 1, "col": 1}, {"row": 1, "col": 2}  # the two panels
SHADES = [[0, "#F4F8FB"], [1, "#5C7F9B"]]

type Weight = tuple[int, int | None, int]
"""As in `weights[layer][source, unit]`. A source of None means `biases[layer][unit]`."""


def error_surface(
    net: Network,
    X: ArrayLike,
    T: ArrayLike,
    first: Weight = (0, 0, 0),
    second: Weight = (0, -1, -1),
    optimizer: Optimizer | Sequence[Optimizer] | None = None,
    steps: int = 100,
) -> Figure:
    """The mean error over two weights, in 3D and as contours, with each optimizer's path.

    Only those two weights learn, on all rows at once, so that the path lies on the surface. The
    network is left as it is. A weight is (layer, source, unit), and a bias is (layer, None, unit).
    """
    optimizers = optimizer if isinstance(optimizer, Sequence) else [optimizer or SGD()]
    if not (optimizers and all(isinstance(each, Optimizer) for each in optimizers)):
        raise TypeError(f"optimizer must be such as SGD(0.5), or a list of them, not {optimizer!r}")
    plane = _Plane(require_network(net), X, T, first, second)
    paths = [plane.descend(each, whole_number("steps", steps)) for each in optimizers]
    points = np.concatenate(paths)[:, :2]
    margin = np.maximum(0.35 * np.ptp(points, axis=0), 1)
    xs, ys = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T.tolist()
    heights = [[plane.error((x, y)) for x in xs] for y in ys]

    figure = make_subplots(1, 2, specs=[[{"type": "scene"}, {}]], column_widths=[0.55, 0.45])
    look = {"x": xs, "y": ys, "z": heights, "showscale": False, "colorscale": SHADES}
    figure.add_surface(**look, opacity=0.85, **SOLID)
    figure.add_contour(**look, ncontours=25, line={"color": "white", "width": 0.6}, **FLAT)
    for number in reversed(range(len(paths))):  # the first on top
        _add_path(figure, paths[number], optimizers[number], number)
    figure.add_annotation(x=paths[0][0, 0], y=paths[0][0, 1], text="start", arrowcolor=INK, **FLAT)
    across, up = plane.names
    downhill = np.where(paths[0][-1, :2] < paths[0][0, :2], -1.5, 1.5)  # so no ridge hides the path
    eye = {"x": downhill[0], "y": downhill[1], "z": 1.4}
    scene = {"xaxis_title": across, "yaxis_title": up, "zaxis_title": "Error", "aspectmode": "cube"}
    axes = {
        "xaxis": {"title": across, "range": xs[:: GRID - 1]},
        "yaxis": {"title": up, "range": ys[:: GRID - 1]},
    }
    camera = {"eye": eye, "center": {"z": -0.3}}
    return styled(figure, 480, scene=scene | {"camera": camera}, **axes)


def _add_path(figure: Figure, path: Numbers, optimizer: Optimizer, number: int) -> None:
    name = f"{type(optimizer).__name__}, rate {optimizer.rate:g}"
    if isinstance(optimizer, SGD) and optimizer.momentum:
        name += f", momentum {optimizer.momentum:g}"
    x, y, z = path.T.tolist()
    look = {"x": x, "y": y, "name": name, "legendgroup": name, "mode": "lines+markers"}
    look["line_color"] = COLOURS[(number + 1) % len(COLOURS)]
    figure.add_scatter3d(**look, z=z, marker_size=2, line_width=4, showlegend=False, **SOLID)
    figure.add_scatter(**look, marker_size=6, marker_symbol=number, legendrank=number, **FLAT)


class _Location(NamedTuple):
    is_bias: bool
    layer: int
    index_in_layer: tuple[int, ...]

    def array(self, weights: Sequence[Numbers], biases: Sequence[Numbers]) -> Numbers:
        return (biases if self.is_bias else weights)[self.layer]


class _Plane:
    """A copy of a network, in which only two weights move."""

    def __init__(self, net: Network, X: ArrayLike, T: ArrayLike, *weights: Weight) -> None:
        self._net = net = copy.deepcopy(net)
        examples = checks.check_examples(net.predictor, X, T)
        most = max(int(SURFACE_WORK / net.model.parameters.flat.size), 50)
        rows = np.random.default_rng(0).permutation(examples.size())[:most]
        self._examples = examples._replace(rows=rows)
        self._locations, self.names = zip(*map(self._locate, weights), strict=True)
        if len(set(self.names)) < 2:
            raise ValueError("Choose two different weights.")
        self._arrays = net.weights, net.biases
        self._start = self._pick(self._arrays)

    def error(self, point: Sequence[float] | Numbers) -> float:
        for location, value in zip(self._locations, point, strict=True):
            location.array(*self._arrays)[location.index_in_layer] = value
        return self._net.predictor.error(self._examples)

    def descend(self, optimizer: Optimizer, steps: int) -> Numbers:
        """[step, (first weight, second weight, error)]"""
        point = self._start
        state = (np.zeros(2),) * optimizer.state_size
        path = [(*point, self.error(point))]
        decays = np.array([not location.is_bias for location in self._locations])
        for step in range(steps):
            descent = -self._pick(self._net.predictor.derivatives(self._examples)[1:3])
            rate = optimizer.rate * (optimizer.schedule(step) if optimizer.schedule else 1)
            change, state = optimizer.change(descent, state, optimizer.constants(rate, step + 1))
            point = point * (1 - decays * (optimizer.shrinkage(rate) or 0)) + change
            if not np.abs(point - self._start).max() < FARTHEST:
                break
            path.append((*point, self.error(point)))
        return np.array(path)

    def _pick(self, arrays: Sequence[Sequence[Numbers]]) -> Numbers:
        return np.array([p.array(*arrays)[p.index_in_layer] for p in self._locations], float)

    def _locate(self, weight: Weight) -> tuple[_Location, str]:
        model = self._net.model
        try:
            layer, source, unit = weight
            layer = range(len(model.activations))[layer]
            unit = range(model.sizes[layer + 1])[unit]
            source = None if source is None else range(model.sizes[layer])[source]
        except (IndexError, TypeError, ValueError):
            raise ValueError(f"A {list(model.sizes)} network has no weight {weight}.") from None
        if not (model.bias if source is None else model.present(layer)[source, unit]):
            raise ValueError(f"The connection {weight} is absent.")
        sink = diagram.unit_name(model, layer + 1, unit)
        if source is None:
            return _Location(True, layer, (unit,)), f"Bias of {sink}"
        name = f"Weight {diagram.unit_name(model, layer, source)} → {sink}"
        return _Location(False, layer, (source, unit)), name
