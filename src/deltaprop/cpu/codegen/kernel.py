"""The `kernel` decorator, which turns a function on symbols into compiled code and a call to it.

Calling a kernel runs nothing. It returns a `Call`, which a program repeats for each micro-batch:

    call = activate(range(32), Sigmoid(gamma=2), Units(sums, outputs, None))

Arrays, ranges, integers and floats reach the compiled code as arguments, so their sizes and values
cost no compilation. Everything else (None, booleans, types, a rule's class) selects a variant.
`Fusion` compiles many calls as one function, in which sizes select the variant too.
"""

import dataclasses
import struct
from collections.abc import Callable, Sequence
from functools import cache, wraps
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from deltaprop.cpu import host
from deltaprop.cpu.codegen import compiler, machine
from deltaprop.cpu.codegen.arrays import Array
from deltaprop.cpu.codegen.context import Context
from deltaprop.cpu.codegen.values import Symbol, Value, constant
from deltaprop.cpu.codegen.walks import Span
from deltaprop.rules.rule import Rule
from deltaprop.support.arrays import Numbers, address

type Form = Any
"""What is left of an argument without the words that are given at run time."""

WORD = np.dtype(np.int64)


class Call(NamedTuple):
    address: int
    words: list[int]
    function: Callable[..., None] | None
    arguments: tuple[Any, ...]  # keeps alive the arrays that the words point into
    vectors: host.Vectors


class PerNetwork(NamedTuple):
    """A setting that differs between the networks in a vector's lanes."""

    values: Any
    dtype: Any  # the networks'


def kernel(function: Callable[..., None]) -> Callable[..., Call]:
    """`function` takes a Context, and then a symbol for each argument that its caller gives."""

    @wraps(function)
    def bind(*arguments: Any) -> Call:
        flattener = _Flattener()
        forms = ((function, flattener.form(arguments)),)
        vectors = host.vectors_in_use()
        return Call(_general(forms, vectors), flattener.words, function, arguments, vectors)

    return bind


class Fusion:
    """Calls in a row, as one function for their sizes and for a full micro-batch.

    It is traced from the same kernels, and LLVM may not reorder arithmetic, so no bit changes.
    """

    def __init__(self, calls: Sequence[Call], micro_batch: int) -> None:
        self._calls, self._flattener = calls, _ShapeFlattener()
        forms = tuple((call.function, self._flattener.form(call.arguments)) for call in calls)
        self._shape = forms, calls[0].vectors, len(self._flattener.allocations), micro_batch

    def call(self, may_compile: bool) -> Call | None:
        """None if it would have to be compiled."""
        entry = _compile(*self._shape, may_compile=may_compile)
        words = [*self._flattener.allocations.values(), *self._flattener.words]
        return Call(entry, words, None, (self._calls,), self._shape[1]) if entry else None


class _Flattener:
    """Splits arguments into their form and their words."""

    def __init__(self) -> None:
        self.words: list[int] = []

    def form(self, argument: Any) -> Form:
        if isinstance(argument, np.ndarray):
            if (
                argument.strides[-1] != argument.itemsize
                and argument.shape[-1] > 1
                and argument.size
            ):
                raise ValueError("A kernel needs arrays whose last axis is contiguous")
            sizes = self._sizes(*argument.shape, *argument.strides[:-1])
            return Array, argument.dtype, sizes, self._start(argument)
        if isinstance(argument, range):
            return Span, self._sizes(argument.start, argument.stop)
        if type(argument) is int:
            return int, self._sizes(argument)
        if type(argument) is float:
            self.words += struct.unpack("q", struct.pack("d", argument))
            return (float,)
        if type(argument) is np.int64:  # a word whatever the tier, such as an address
            self.words.append(int(argument))
            return int, (None,)
        if isinstance(argument, tuple):
            return type(argument), *map(self.form, argument)
        if isinstance(argument, Rule):
            settings = [getattr(argument, name) for name in compiled_settings(type(argument))]
            return type(argument), *[item and self.form(item) for item in settings]
        return argument

    def _sizes(self, *sizes: int) -> tuple[int | None, ...]:
        self.words += sizes
        return (None,) * len(sizes)

    def _start(self, array: Numbers) -> tuple[int, int] | None:
        self.words.append(address(array))
        return None


class _ShapeFlattener(_Flattener):
    """Sizes stay in the form. So does where an array lies in its allocation, from which LLVM knows
    exactly what overlaps, and can pass values from one kernel to the next in registers."""

    def __init__(self) -> None:
        super().__init__()
        self.allocations: dict[int, int] = {}  # an address in each, by its `id`

    def _sizes(self, *sizes: int) -> tuple[int | None, ...]:
        return sizes

    def _start(self, array: Numbers) -> tuple[int, int] | None:
        owner = id(array if array.base is None else array.base)
        origin = self.allocations.setdefault(owner, address(array))
        return list(self.allocations).index(owner), address(array) - origin


def _symbols(form: Form, read: Callable[[], Symbol], context: Context, allocations: Any) -> Any:
    """The reverse of `_Flattener.form`, inside the kernel."""

    def known(sizes: Sequence[int | None]) -> list[Symbol]:
        return [read() if size is None else constant(size, WORD) for size in sizes]

    if type(form) is not tuple:
        return form
    kind, *parts = form
    if kind is Array:
        dtype, sizes, start = parts[0], known(parts[1]), parts[2]
        shape, strides = sizes[: len(sizes) // 2 + 1], sizes[len(sizes) // 2 + 1 :]
        pointer = machine.offset(allocations[start[0]], start[1]) if start else read()
        return Array(pointer, dtype, shape, strides)
    if kind is Span:
        first, last = known(parts[0])
        return Span(first, last if allocations else np.minimum(last, context.count))
    if kind in (int, float):
        return known(parts[0])[0] if parts else read().view(kind)
    items = [_symbols(part, read, context, allocations) for part in parts]
    if kind is PerNetwork:
        return items[0].setting(items[1])
    if issubclass(kind, Rule):
        rule = object.__new__(kind)  # its checks would fail on symbols
        vars(rule).update(zip(compiled_settings(kind), items, strict=True))
        return rule
    return tuple(items) if kind is tuple else kind(*items)


def compiled_settings(rule: type[Rule]) -> list[str]:
    fields = dataclasses.fields(rule)
    return [field.name for field in fields if field.metadata.get("compiled", True)]


@cache
def _general(forms: Any, vectors: host.Vectors) -> int:
    return _compile(forms, vectors, 0, None, may_compile=True)


def _compile(
    forms: Any, vectors: host.Vectors, allocations: int, micro_batch: int | None, may_compile: bool
) -> int:
    """The address of a function that makes these calls, or 0."""

    def body(words_address: Value, context_address: Value, *pointers: Any) -> None:
        words, indices = Array(words_address, WORD), count(allocations)
        context = Context(context_address, count=micro_batch)
        for function, form in forms:
            function(
                context, *_symbols(form, lambda: words.fixed(next(indices)), context, pointers)
            )

    def trace() -> str:
        with host.using(vectors):
            return machine.trace(body, 2, allocations)

    named = [(function.__module__, function.__name__, form) for function, form in forms]
    variant: object = named, micro_batch, vectors
    if _has_users_rule(forms):  # its code may change, so only what it writes can identify it
        variant = trace() if may_compile else None
    return compiler.compiled(variant, trace if may_compile else None, micro_batch is not None)


def _has_users_rule(form: Form) -> bool:
    if type(form) is tuple:
        return any(map(_has_users_rule, form))
    is_rule = isinstance(form, type) and issubclass(form, Rule)
    return is_rule and not form.__module__.startswith("deltaprop.")
