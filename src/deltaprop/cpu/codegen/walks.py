"""The two ways for a kernel to walk over examples and units: with vectors across either."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen.arrays import Array, Lanes, vectors
from deltaprop.cpu.codegen.flow import Variable, loop
from deltaprop.cpu.codegen.values import Symbol, convert

FEW = 5  # turns of a loop that are worth writing out


class Cell(NamedTuple):
    """One vector of a layer's numbers."""

    at: tuple[Any, Any]  # its index in the arrays
    unit: Symbol
    real: Symbol  # which lanes are not padding


class Span(NamedTuple):
    """A range of examples, cut short in a micro-batch that does not fill it. Arrays are
    [example, unit], and vectors run across units."""

    first: Symbol
    last: Symbol

    def each(self) -> Iterator[Symbol]:
        return loop(self.first, self.last)

    def each_vector(self, lanes: int) -> Iterator[Lanes]:
        for start in loop(self.first, self.last, lanes):
            yield Lanes(start, lanes)

    def number(self, example: Symbol) -> Symbol:
        return example

    def units(self, array: Array) -> Symbol:
        return array.shape[1]

    def cells(self, example: Symbol, array: Array) -> Iterator[Cell]:
        for j in vectors(array, unroll=FEW):
            yield Cell((example, j), j.indices(), j.below(array.shape[1]))

    def over_units(self, vector: Symbol, combine: Callable[..., Symbol]) -> Symbol:
        """Finish what has been combined over an example's cells."""
        return vector.across(combine).lane(0)

    def total(self, example: Symbol, array: Array) -> Symbol:
        """Of an example's numbers, whose padding is zero."""
        total = Variable(array.filled(0))
        for at, _, _ in self.cells(example, array):
            total.value += array[at]
        return total.value.sum()


class Columns(NamedTuple):
    """Examples whose arrays are [unit, column]. Vectors run across the columns, which are these
    examples, or else each of them for each of several networks."""

    examples: Any  # a Span
    dtype: np.dtype[Any]
    networks: bool = False

    def _size(self) -> int:
        return host.lanes(self.dtype)

    def _count(self) -> Symbol:
        return (self.examples.last - self.examples.first) * (self._size() if self.networks else 1)

    def each(self) -> Iterator[Lanes]:
        return self.each_vector(self._size())

    def each_vector(self, lanes: int) -> Iterator[Lanes]:
        return Span(0, self._count()).each_vector(lanes)

    def number(self, example: Lanes) -> Symbol:
        return example.indices().astype(np.int64) + self.examples.first

    def units(self, array: Array) -> Symbol:
        return array.shape[0]

    def cells(self, example: Lanes, array: Array) -> Iterator[Cell]:
        real = example.below(self._count())
        for j in loop(0, array.shape[0], unroll=FEW):
            yield Cell((j, example), convert(j, np.dtype(np.int32), example.size), real)

    def over_units(self, vector: Symbol, combine: Callable[..., Symbol]) -> Symbol:
        return vector

    def total(self, example: Lanes, array: Array) -> Symbol:
        """Added in `Span`'s order, so that a row's result does not depend on the rows beside it."""
        totals = [Variable(array.filled(-0.0)) for _ in range(example.size)]
        for lane, total in enumerate(totals):
            for j in loop(lane, array.shape[0], example.size, FEW):
                total.value += array[j, example]
        parts = [total.value for total in totals]
        while half := len(parts) // 2:
            parts = [a + b for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]


type Walk = Span | Columns
