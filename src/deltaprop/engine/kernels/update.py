"""The change of the weights: an optimizer's rule, with masks, L2, decay and clipping around it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engine.frame import PENALTY, SQUARED_GRADIENT
from deltaprop.engine.kernel import Frame, Span, kernel
from deltaprop.engine.kernels.products import descent_tiles, stack_totals
from deltaprop.engine.kernels.tile import Sparse, Tile
from deltaprop.engine.llvm import Array, Symbol, Variable, loop
from deltaprop.rules.optimizers import Optimizer

PACE_SIZE = 4  # room for what `Optimizer.pace` returns


class Block(NamedTuple):
    """A rectangle of one layer's weights, or of its biases, with all that changing them takes."""

    weights: Any  # [from, to]
    memory: Any  # the optimizer's: a tuple of matrices like the weights
    mask: Any  # None if all connections are present
    optimizer: Optimizer
    pace: Any
    decays: float  # 1 for weights, 0 for biases
    tally: Any  # for the L2 penalty; None without L2


@kernel
def set_pace(frame: Frame, optimizer: Optimizer, pace: Array) -> None:
    for place, number in enumerate(optimizer.pace(frame.rate, frame.step)):
        pace[place] = number


@kernel
def descend(
    frame: Frame, examples: Span, inputs: Array | Sparse, deltas: Array, block: Block
) -> None:
    """Change weights as soon as their descent is in registers: for a batch of one round."""
    with changing(frame, block) as change:
        for tile in descent_tiles(examples, inputs, deltas, [block.weights, *block.memory]):
            change(tile)


@kernel
def measure_descent(frame: Frame, shares: Array, mask: Array | None, tally: Array) -> None:
    squares = Variable(shares.filled(0))
    for k, j, descent in stack_totals(shares, 0, shares.shape[1]):
        squares.value += np.square(descent if mask is None else _masked(descent, mask[k, j]))
    tally[SQUARED_GRADIENT] += squares.value.sum()


@kernel
def clear_measure(frame: Frame, tally: Array) -> None:
    tally[SQUARED_GRADIENT] = 0


@kernel
def apply_descent(
    frame: Frame, shares: Array, block: Block, clip: float | None, tallies: Array
) -> None:
    """Change weights by the sum of the members' descents, shortened to length `clip` at most."""
    if clip is not None:
        squares = Variable(0.0)
        for member in loop(0, tallies.shape[0]):
            squares.value += tallies[member, SQUARED_GRADIENT]
        factor = clip / np.maximum(np.sqrt(squares.value), clip)
    with changing(frame, block) as change:
        for k, j, descent in stack_totals(shares, 0, shares.shape[1]):
            change([(k, j, descent if clip is None else descent * factor)])


def _masked(descent: Symbol, mask: Symbol) -> Symbol:
    bits: Symbol = descent.view(mask.dtype) & mask
    return bits.view(descent.dtype)


@contextmanager
def changing(frame: Frame, block: Block) -> Iterator[Callable[[Tile], None]]:
    """Give a function that changes a tile of weights, given their descent."""
    optimizer = block.optimizer
    pace = optimizer.pace(frame.rate, frame.step)
    if optimizer.has_own_pace():  # which takes long enough to be worked out only once a step
        pace = tuple(block.pace[place] for place in range(len(pace)))
    l2 = frame.step_l2 * block.decays
    shrinkage = optimizer.shrinkage(frame.rate * block.decays)
    squares = Variable(block.weights.filled(0))

    def change(tile: Tile) -> None:
        tile_squares = block.weights.filled(0)
        for k, j, descent in tile:
            weight = block.weights[k, j]
            if block.tally is not None:
                descent -= l2 * weight
                tile_squares += weight * weight
            if block.mask is not None:
                descent = _masked(descent, block.mask[k, j])
            if shrinkage is not None:
                weight -= shrinkage * weight
            memory = tuple(slot[k, j] for slot in block.memory)
            step, memory = optimizer.change(descent, memory, pace)
            block.weights[k, j] = weight + step
            for slot, numbers in zip(block.memory, memory, strict=True):
                slot[k, j] = numbers
        squares.value += tile_squares

    yield change
    if block.tally is not None:
        batch = frame.batch_stop - frame.batch_start
        block.tally[PENALTY] += 0.5 * l2 * batch * squares.value.sum()
