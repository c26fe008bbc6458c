"""The `kernel` decorator, which turns a function on symbols into compiled code and a call to it.

Calling a kernel runs nothing. It returns a `Call`, which a program repeats in every micro-batch:

    call = activate(range(32), Sigmoid(gamma=2), sums, outputs, None)

Arrays, ranges, integers and floats reach the compiled code as arguments, so their sizes and values
cost no compilation. Everything else (None, booleans, types, a rule's class) selects a variant.
"""

import dataclasses
import struct
from collections.abc import Callable, Hashable, Iterator
from functools import cache, wraps
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen import Array, Symbol, Value, Variable, loop, when
from deltaprop.cpu.codegen.compiler import compiled
from deltaprop.cpu.codegen.context import CONTEXT
from deltaprop.cpu.codegen.machine import trace
from deltaprop.rules.rule import Rule
from deltaprop.support.arrays import address


class Call(NamedTuple):
    address: int
    words: list[int]
    arguments: tuple[Any, ...]  # keeps alive the arrays that the words point into


class Context:
    """The running thread's context, as a kernel sees it: each attribute reads a field."""

    def __init__(self, start: Value) -> None:
        self._address = start

    def __getattr__(self, name: str) -> Symbol:
        dtype, offset = CONTEXT.fields[name][:2]  # type: ignore[index]
        return Array(self._address, dtype).fixed(offset // dtype.itemsize)

    def row(self, example: Any) -> Symbol:
        """The row of the data that an example of this micro-batch comes from."""
        row = Variable(self.position + example)
        with when(self.order != 0):
            row.value = Array(self.order, np.int64)[row.value]
        return row.value


class Span(NamedTuple):
    """A range of examples in the workspace, cut short in a micro-batch that does not fill it."""

    first: Symbol
    last: Symbol

    def each(self) -> Iterator[Symbol]:
        return loop(self.first, self.last)


def kernel(function: Callable[..., None]) -> Callable[..., Call]:
    """`function` takes a Context, and then a symbol for each argument that its caller gives."""

    @wraps(function)
    def bind(*arguments: Any) -> Call:
        words: list[int] = []
        form = _flatten(arguments, words)
        return Call(_compile(function, form, host.vectors), words, arguments)

    return bind


def _flatten(argument: Any, words: list[int]) -> Any:
    """Append what varies at run time to `words`, and return the rest: the argument's form."""
    if isinstance(argument, np.ndarray):
        if argument.shape[-1] > 1 and argument.size and argument.strides[-1] != argument.itemsize:
            raise ValueError("A kernel needs arrays whose last axis is contiguous")
        words += (address(argument), *argument.shape, *argument.strides[:-1])
        return Array, argument.dtype, argument.ndim
    if isinstance(argument, range):
        words += (argument.start, argument.stop)
        return (Span,)
    if type(argument) is int:
        words.append(argument)
        return (int,)
    if type(argument) is float:
        words += struct.unpack("q", struct.pack("d", argument))
        return (float,)
    if isinstance(argument, tuple):
        return type(argument), *[_flatten(item, words) for item in argument]
    if isinstance(argument, Rule):
        settings = [getattr(argument, name) for name in _settings(type(argument))]
        return type(argument), *[item and _flatten(item, words) for item in settings]
    return argument


def _symbols(form: Any, read: Callable[[], Symbol], context: Context) -> Any:
    """The reverse of `_flatten`, inside the kernel."""
    if type(form) is not tuple:
        return form
    kind, *parts = form
    if kind is Array:
        dtype, axes = parts
        start, shape = read(), [read() for _ in range(axes)]
        return Array(start, dtype, shape, [read() for _ in range(axes - 1)])
    if kind is Span:
        return Span(read(), np.minimum(read(), context.count))
    if kind in (int, float):
        return read().view(kind)
    items = [_symbols(part, read, context) for part in parts]
    if issubclass(kind, Rule):
        rule = object.__new__(kind)  # its checks would fail on symbols
        vars(rule).update(zip(_settings(kind), items, strict=True))
        return rule
    return tuple(items) if kind is tuple else kind(*items)


def _settings(rule: type[Rule]) -> list[str]:
    return [
        field.name for field in dataclasses.fields(rule) if field.metadata.get("compiled", True)
    ]


@cache
def _compile(function: Callable[..., None], form: Hashable, vectors: host.Vectors) -> int:
    def body(words_address: Value, context_address: Value) -> None:
        words = Array(words_address, np.int64)
        context = Context(context_address)
        places = count()
        function(context, *_symbols(form, lambda: words.fixed(next(places)), context))

    if _has_users_rule(form):  # its code may change, so only what it writes can identify it
        traced = trace(body)
        return compiled(traced.module, lambda: traced)
    return compiled((function.__name__, form, vectors), lambda: trace(body))


def _has_users_rule(form: Any) -> bool:
    if type(form) is tuple:
        return any(map(_has_users_rule, form))
    is_rule = isinstance(form, type) and issubclass(form, Rule)
    return is_rule and not form.__module__.startswith("deltaprop.")
