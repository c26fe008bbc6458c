"""The lessons' examples: letters with noisy copies, sets of points, and a curve."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from deltaprop.support.arrays import Numbers

SIDE, COPIES, NOISE = 8, 30, 0.03
# Each stroke's corners, as two digits: across and down, from 0 to 2.
STROKES = {
    "H": "00 02|20 22|01 21",
    "L": "00 02 22",
    "O": "00 20 22 02 00",
    "T": "00 20|10 12",
    "X": "00 22|20 02",
}
POINTS = 200


@cache
def alphabet() -> dict[str, list[Numbers]]:
    """Each letter in several sizes and places."""
    random = np.random.default_rng(0)
    return {
        name: [_letter(strokes, random) for _ in range(COPIES)] for name, strokes in STROKES.items()
    }


def _letter(strokes: str, random: np.random.Generator) -> Numbers:
    first, last = random.integers(0, [3, 2]), SIDE - 1 - random.integers(0, [3, 2])
    pixels = np.zeros((SIDE, SIDE))
    for stroke in strokes.split("|"):
        corners = [first + (last - first) * np.array([*xy], int) / 2 for xy in stroke.split()]
        for start, end in pairwise(corners):
            across, down = np.linspace(start, end, 2 * SIDE).round().astype(int).T
            pixels[down, across] = 1
    return _noisy(pixels, random)


def copies(drawing: Numbers, random: np.random.Generator) -> list[Numbers]:
    """The drawing itself, and others that are moved by up to a pixel."""
    padded = np.pad(drawing.reshape(SIDE, SIDE), 1)
    corners = random.integers(0, 3, (COPIES // 3 - 1, 2))
    return [drawing, *(_noisy(padded[y : y + SIDE, x : x + SIDE], random) for x, y in corners)]


def _noisy(pixels: Numbers, random: np.random.Generator) -> Numbers:
    return np.asarray(np.abs(pixels - (random.random(pixels.shape) < NOISE)).ravel())


def _xor(classes: Numbers, random: np.random.Generator) -> Numbers:
    across = random.choice([-1, 1], POINTS)
    signs = np.column_stack([across, across * (1 - 2 * classes)])
    return np.asarray(signs * random.uniform(0.08, 0.9, (POINTS, 2)))


def _circles(classes: Numbers, random: np.random.Generator) -> Numbers:
    radii = np.where(
        classes, 0.42 * random.random(POINTS) ** 0.5, random.uniform(0.6, 0.92, POINTS)
    )
    return _polar(radii, random.uniform(0, 2 * np.pi, POINTS))


def _spirals(classes: Numbers, random: np.random.Generator) -> Numbers:
    radii = random.uniform(0.01, 0.85, POINTS) ** 0.5
    return _polar(radii, 9 * radii + np.pi * classes) + random.normal(0, 0.015, (POINTS, 2))


def _polar(radii: Numbers, angles: Numbers) -> Numbers:
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


SHAPES: dict[str, Callable[[Numbers, np.random.Generator], Numbers]] = {
    "xor": _xor,
    "circles": _circles,
    "spirals": _spirals,
    "own": lambda *_: np.empty((0, 2)),
}


def two_bumps() -> tuple[Numbers, Numbers]:
    """One Gaussian unit can fit only one of them, and the narrower is a local minimum."""
    x = np.random.default_rng(0).permutation(np.linspace(-3, 3, 40))[:, np.newaxis]
    return x.round(3), (
        np.exp(-np.square(1.2 * (x + 1.5))) + np.exp(-np.square(2 * (x - 1.5)))
    ).round(3)
