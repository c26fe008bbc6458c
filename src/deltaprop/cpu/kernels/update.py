"""The change of the weights: an optimizer's rule, with masks, L2, decay and clipping around it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu.codegen import Array, Symbol, Variable, loop
from deltaprop.cpu.codegen.context import PENALTY, SQUARED_GRADIENT, Context, add_to_tally
from deltaprop.cpu.codegen.kernel import kernel
from deltaprop.cpu.codegen.walks import Span
from deltaprop.cpu.kernels.products import Left, gradient_tiles, stack_totals
from deltaprop.cpu.kernels.tile import Tile
from deltaprop.rules.optimizers import Optimizer

MOST_CONSTANTS = 4  # room for what `Optimizer.constants` returns


class ParameterBlock(NamedTuple):
    """A rectangle of one layer's weights, or of its biases, with all that their update takes."""

    weights: Any  # [from, to]
    state: Any  # the optimizer's: a tuple of matrices like the weights
    mask: Any  # None if all connections are present
    optimizer: Optimizer
    constants: Any
    decays: float  # 1 for weights, 0 for biases
    tally: Any  # for the L2 penalty; None without L2


@kernel
def set_constants(context: Context, optimizer: Optimizer, constants: Array) -> None:
    for index, number in enumerate(optimizer.constants(context.rate, context.step)):
        constants[index] = number


@kernel
def gradient_and_update(
    context: Context,
    examples: Span,
    inputs: Left,
    deltas: Array,
    block: ParameterBlock,
) -> None:
    """Change weights as soon as their descent is in registers: for a batch of one micro-batch."""
    rows = block.weights.shape[0]
    if block.tally is not None:  # the penalty is summed by tiles, which each tier must cut alike
        rows = Variable(rows).value
    with updating(context, block) as change:
        for tile in gradient_tiles(examples, inputs, deltas, rows, [block.weights, *block.state]):
            change(tile)


@kernel
def add_to_norm(context: Context, shares: Array, mask: Array | None, tally: Array) -> None:
    squares = Variable(shares.filled(0))
    for k, j, descent in stack_totals(shares, 0, shares.shape[1]):
        squares.value += np.square(descent if mask is None else _masked(descent, mask[k, j]))
    tally[SQUARED_GRADIENT] += squares.value.sum()


@kernel
def clear_norm(context: Context, tally: Array) -> None:
    tally[SQUARED_GRADIENT] = 0


@kernel
def update(
    context: Context, shares: Array, block: ParameterBlock, clip: float | None, tallies: Array
) -> None:
    """Change weights by the sum of the partitions' descents, shortened to length `clip` at most."""
    if clip is not None:
        squares = Variable(0.0)
        for partition in loop(0, tallies.shape[0]):
            squares.value += tallies[partition, SQUARED_GRADIENT]
        factor = clip / np.maximum(np.sqrt(squares.value), clip)
    with updating(context, block) as change:
        for k, j, descent in stack_totals(shares, 0, shares.shape[1]):
            change([(k, j, descent if clip is None else descent * factor)])


def _masked(descent: Symbol, mask: Symbol) -> Symbol:
    bits: Symbol = descent.view(mask.dtype) & mask
    return bits.view(descent.dtype)


@contextmanager
def updating(context: Any, block: ParameterBlock) -> Iterator[Callable[[Tile], None]]:
    """Give a function that changes a tile of weights, given their descent."""
    optimizer = block.optimizer
    constants = optimizer.constants(context.rate, context.step)
    if block.constants is not None:  # they take long enough to be worked out only once a step
        constants = tuple(block.constants[index] for index in range(len(constants)))
    l2 = context.step_l2 * block.decays
    shrinkage = optimizer.shrinkage(context.rate * block.decays)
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
            state = tuple(slot[k, j] for slot in block.state)
            step, state = optimizer.change(descent, state, constants)
            block.weights[k, j] = weight + step
            for slot, numbers in zip(block.state, state, strict=True):
                slot[k, j] = numbers
        squares.value += tile_squares

    yield change
    if block.tally is not None:
        batch = context.batch_stop - context.batch_start
        add_to_tally(block.tally, PENALTY, squares.value, 0.5 * l2 * batch)
