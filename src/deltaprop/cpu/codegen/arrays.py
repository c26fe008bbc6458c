"""Symbols for arrays, indexed like NumPy's. A last index of `Lanes` reads or writes a vector."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from deltaprop.cpu import host
from deltaprop.cpu.codegen.flow import loop
from deltaprop.cpu.codegen.values import (
    BYTE,
    INT32,
    INT64,
    Symbol,
    Value,
    builder,
    call,
    constant,
    convert,
    type_of,
)


class Lanes(NamedTuple):
    """`size` neighbouring indices from `start`. From `stop` on they read as 0, and are not set."""

    start: Any
    size: int
    stop: Any = None

    def indices(self) -> Symbol:
        return constant(range(self.size), np.dtype(np.int32), self.size) + self.start

    def below(self, stop: Any) -> Symbol:
        return self.indices() < stop

    def upto(self, stop: Any) -> "Lanes":
        return self._replace(stop=stop)


def vectors(array: "Array", unroll: int = 1) -> Iterator[Lanes]:
    """Loop along an array's last axis, a vector at a time."""
    for start in loop(0, array.shape[-1], array.lanes, unroll):
        yield Lanes(start, array.lanes)


class Array:
    """An array whose last axis is contiguous. `strides` are those of the other axes, in bytes."""

    def __init__(
        self, start: Any, dtype: Any, shape: Sequence[Any] = (), strides: Sequence[Any] = ()
    ) -> None:
        """`start` is an address, or a pointer of LLVM's."""
        self.shape, self.strides = shape, strides
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.lanes = host.lanes(self.dtype)
        is_address = isinstance(start, Value)
        self._base = builder().inttoptr(start.code, BYTE.as_pointer()) if is_address else start

    def filled(self, number: Any) -> Symbol:
        """A vector of this array's type with one number in every lane."""
        return convert(number, self.dtype, self.lanes)

    def __getitem__(self, index: Any) -> Symbol:
        pointer, lanes = self._locate(index)
        if lanes is None or lanes.stop is None:
            value = Value(builder().load(pointer, align=self.dtype.itemsize))
        else:
            zeros = constant(0, self.dtype, lanes.size)
            value = Value(self._masked("load", pointer, lanes, zeros))
        return value.astype(np.int64) if self.dtype.kind == "i" and lanes is None else value

    def __setitem__(self, index: Any, value: Any) -> None:
        pointer, lanes = self._locate(index)
        value = convert(value, self.dtype, lanes.size if lanes else 0)
        if lanes is None or lanes.stop is None:
            builder().store(value.code, pointer, align=self.dtype.itemsize)
        else:
            self._masked("store", pointer, lanes, value)

    def fixed(self, index: Any) -> Symbol:
        """Read an element that does not change while the kernel runs, so need not be kept."""
        value = self[index]
        value.code.set_metadata("invariant.load", builder().module.add_metadata([]))
        return value

    def setting(self, dtype: Any, *index: Any) -> Symbol:
        """A row that has a number for each lane of a vector of `dtype`."""
        value: Value = self[*index, Lanes(0, host.lanes(dtype))]
        value.is_setting = True
        return value

    def address_of(self, *index: Any) -> Symbol:
        return Value(builder().ptrtoint(self._locate(index)[0], INT64))

    def prefetch(self, *index: Any, writing: bool = False) -> None:
        """Start fetching an element into the cache. An index out of bounds does no harm."""
        pointer = builder().bitcast(self._locate(index)[0], BYTE.as_pointer())
        call("llvm.prefetch.p0", ir.VoidType(), pointer, INT32(int(writing)), INT32(3), INT32(1))

    def _locate(self, index: Any) -> tuple[Any, Lanes | None]:
        *leading, last = index if type(index) is tuple else (index,)
        lanes = last if isinstance(last, Lanes) else None
        indices = [*leading, lanes.start if lanes else last]
        pointer = self._base
        for position, stride in zip(indices, [*self.strides, self.dtype.itemsize], strict=True):
            offset = convert(position * stride, np.dtype(np.int64), 0)
            pointer = builder().gep(pointer, [offset.code])
        kind = type_of(self.dtype, lanes.size if lanes else 0)
        return builder().bitcast(pointer, kind.as_pointer()), lanes

    def _masked(self, action: str, pointer: Any, lanes: Lanes, value: Value) -> Any:
        name = f"llvm.masked.{action}.{value.suffix}.p0"
        place = (pointer, INT32(self.dtype.itemsize), lanes.below(lanes.stop).code)
        if action == "load":
            return call(name, value.code.type, *place, value.code)
        return call(name, ir.VoidType(), value.code, *place)
