"""Control flow in a kernel. Each `for` over these generators runs once, and writes a loop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from deltaprop.cpu.codegen.values import Symbol, Value, builder, constant, convert, known


class Variable:
    """A value that changes from one turn of a loop to the next. LLVM keeps it in a register."""

    def __init__(self, start: Any) -> None:
        self._start = start if isinstance(start, Value) else constant(start, np.dtype(type(start)))
        with builder().goto_entry_block():
            self._slot = builder().alloca(self._start.code.type)
        self.value = self._start

    @property
    def value(self) -> Symbol:
        return Value(builder().load(self._slot))

    @value.setter
    def value(self, value: Any) -> None:
        builder().store(convert(value, self._start.dtype, self._start.lanes).code, self._slot)


def when(condition: Value) -> AbstractContextManager[Any]:
    branch: AbstractContextManager[Any] = builder().if_then(condition.code)
    return branch


@contextmanager
def block() -> Iterator[Callable[[], None]]:
    """Gives a function that jumps to the block's end."""
    end = builder().append_basic_block()
    yield lambda: builder().branch(end)
    builder().branch(end)
    builder().position_at_end(end)


def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """`while condition()`"""
    test, body, done = (builder().append_basic_block() for _ in range(3))
    builder().branch(test)
    builder().position_at_end(test)
    builder().cbranch(condition().code, body, done)
    builder().position_at_end(body)
    yield
    builder().branch(test)
    builder().position_at_end(done)


def loop(start: Any, stop: Any, step: int = 1, unroll: int = 1) -> Iterator[Symbol]:
    """`for index in range(start, stop, step)`, written out if it is known to have so few turns."""
    first, last = known(start), known(stop)
    if first is not None and last is not None and last - first <= unroll * step:
        yield from (constant(index, np.dtype(np.int64)) for index in range(first, last, step))
        return
    index = Variable(start)
    for _ in repeat(lambda: index.value < stop):
        yield index.value
        index.value += step


def cases(value: Value, options: Iterable[int]) -> Iterator[int]:
    """Write the body once for each option, as a constant, and run the one that equals `value`."""
    if (only := known(value)) is not None:
        yield only
        return
    done = builder().append_basic_block()
    switch = builder().switch(value.code, done)
    for option in options:
        builder().position_at_end(builder().append_basic_block())
        switch.add_case(option, builder().block)
        yield option
        builder().branch(done)
    builder().position_at_end(done)
