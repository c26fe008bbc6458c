"""The forward and backward pass of embeddings."""

from collections.abc import Iterator

import numpy as np

from deltaprop.cpu.codegen import Array, Lanes, Symbol, loop, vectors, when
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.graph.embedding import WIDTH, Directory, interpolate


def _points(
    examples: Span, keys: Array, grids: Directory
) -> Iterator[tuple[tuple[Symbol, Lanes], list[tuple[Lanes, Symbol]]]]:
    """For each grid and example: where the embedding lies, and two points' weights and shares."""
    for column in loop(0, keys.shape[1]):
        for grid in loop(grids.starts[column], grids.starts[column + 1]):
            first, cells = grids.offsets[grid], grids.cells[grid]
            stretch, gain = grids.stretches[grid], grids.gains[grid]
            for example in examples.each():
                cell, lower, upper = interpolate(keys[example, column], stretch, cells, gain)
                start = first + cell.astype(np.int64) * WIDTH
                points = [(Lanes(start, WIDTH), lower), (Lanes(start + WIDTH, WIDTH), upper)]
                yield (example, Lanes(column * WIDTH, WIDTH)), points


@kernel
def look_up(
    context: Context, examples: Span, keys: Array, grids: Directory, weights: Array, outputs: Array
) -> None:
    for example in examples.each():
        for start in loop(0, outputs.shape[1], WIDTH):
            outputs[example, Lanes(start, WIDTH)] = 0
    for output, points in _points(examples, keys, grids):
        outputs[output] = sum((share * weights[at] for at, share in points), outputs[output])


@kernel
def add_gradient(
    context: Context, examples: Span, keys: Array, grids: Directory, deltas: Array, descent: Array
) -> None:
    """−∂E/∂w = δ · (the weight's share in the embedding), added to that of the batch so far."""
    with when(context.position == context.batch_start):
        for several in vectors(descent):
            descent[several] = 0
    for output, points in _points(examples, keys, grids):
        delta = deltas[output]
        for at, share in points:
            descent[at] += share * delta
