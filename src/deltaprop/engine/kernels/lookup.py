"""The forward and backward pass of learned features."""

from collections.abc import Iterator

import numpy as np

from deltaprop.engine.embedding import WIDTH, Directory
from deltaprop.engine.kernel import Frame, Span, kernel
from deltaprop.engine.llvm import Array, Lanes, Symbol, loop, vectors, when


def _points(
    examples: Span, places: Array, grids: Directory
) -> Iterator[tuple[tuple[Symbol, Lanes], list[tuple[Lanes, Symbol]]]]:
    """For each grid and example: where the features lie, and the two points' weights and shares."""
    for column in loop(0, places.shape[1]):
        for grid in loop(grids.starts[column], grids.starts[column + 1]):
            first, cells = grids.offsets[grid], grids.cells[grid]
            stretch, gain = grids.stretches[grid], grids.gains[grid]
            for example in examples.each():
                place = places[example, column] * stretch
                place = np.minimum(np.where(place > 0, place, 0), cells)  # whatever it was given
                cell = np.floor(np.minimum(place, cells - 1))
                below = first + cell.astype(np.int64) * WIDTH
                beyond = gain * (place - cell)
                points = [
                    (Lanes(below, WIDTH), gain - beyond),
                    (Lanes(below + WIDTH, WIDTH), beyond),
                ]
                yield (example, Lanes(column * WIDTH, WIDTH)), points


@kernel
def look_up(
    frame: Frame, examples: Span, places: Array, grids: Directory, weights: Array, features: Array
) -> None:
    for example in examples.each():
        for start in loop(0, features.shape[1], WIDTH):
            features[example, Lanes(start, WIDTH)] = 0
    for feature, points in _points(examples, places, grids):
        features[feature] = sum((share * weights[at] for at, share in points), features[feature])


@kernel
def add_lookup_descent(
    frame: Frame, examples: Span, places: Array, grids: Directory, deltas: Array, descent: Array
) -> None:
    """−∂E/∂w = δ · (the weight's share in the feature), added to that of the batch so far."""
    with when(frame.position == frame.batch_start):
        for several in vectors(descent):
            descent[several] = 0
    for feature, points in _points(examples, places, grids):
        delta = deltas[feature]
        for at, share in points:
            descent[at] += share * delta
