"""Symbols for scalars and vectors, on which operators and NumPy's functions write instructions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin

from deltaprop.cpu import host
from deltaprop.cpu.codegen import elementary

type Symbol = Any
"""A `Value`. NumPy's type stubs know nothing of the protocols by which its functions accept one."""

BOOL, BYTE, INT32, INT64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
TYPES = {  # in order of promotion
    np.dtype(bool): BOOL,
    np.dtype(np.int32): INT32,
    np.dtype(np.int64): INT64,
    np.dtype(np.float32): ir.FloatType(),
    np.dtype(np.float64): ir.DoubleType(),
}
_DTYPES = {kind.intrinsic_name: dtype for dtype, kind in TYPES.items()}
_builder: ContextVar[Any] = ContextVar("builder")
builder = _builder.get


@contextmanager
def writing(target: Any) -> Iterator[None]:
    """Send the instructions written inside this block to `target`, an IRBuilder."""
    token = _builder.set(target)
    try:
        yield
    finally:
        _builder.reset(token)


def type_of(dtype: np.dtype[Any], lanes: int) -> Any:
    return ir.VectorType(TYPES[dtype], lanes) if lanes else TYPES[dtype]


def call(name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    module = builder().module
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)


def call_address(address: Symbol, *arguments: Symbol) -> None:
    """Call a C function that returns nothing."""
    codes = [argument.code for argument in arguments]
    kind = ir.FunctionType(ir.VoidType(), [code.type for code in codes])
    builder().call(builder().inttoptr(address.code, kind.as_pointer()), codes)


class Value(NDArrayOperatorsMixin):
    """A number, or a vector of `lanes` numbers, that will exist when the kernel runs."""

    factors: tuple["Value", "Value"] | None = None  # if it is a product of reals
    is_setting = False  # a vector that, like a scalar, takes the precision of what it meets

    def __init__(self, code: Any) -> None:
        self.code = code
        self.lanes: int = getattr(code.type, "count", 0)
        self.dtype = _DTYPES[(code.type.element if self.lanes else code.type).intrinsic_name]

    @staticmethod
    def of(scalars: Sequence["Value"]) -> Symbol:
        code = type_of(scalars[0].dtype, len(scalars))(None)
        for lane, scalar in enumerate(scalars):
            code = builder().insert_element(code, scalar.code, INT32(lane))
        return Value(code)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Symbol:
        symbols = promote(*operands)
        numbers = list(map(known, symbols))
        if None not in numbers and ufunc in _FOLDED:
            return constant(ufunc(*np.array(numbers)), symbols[0].dtype)
        result = _UFUNCS[ufunc.__name__](*symbols)
        result = result if isinstance(result, Value) else Value(result)
        if ufunc is np.multiply and result.dtype.kind == "f":
            result.factors = symbols[0], symbols[1]
        result.is_setting = not _leading_vectors(operands)
        return result

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> Symbol:
        if function is not np.where:
            raise TypeError(f"np.{function.__name__} cannot be compiled")
        condition, *choices = operands
        a, b = promote(*choices, like=condition.origin)
        result = Value(builder().select(condition.code, a.code, b.code))
        result.is_setting = not _leading_vectors(operands)
        return result

    @property
    def origin(self) -> Symbol:
        """For a comparison, one of the things compared: it gives bare constants their type."""
        return Value(self.code.operands[0])

    @property
    def suffix(self) -> str:
        """How LLVM's intrinsics spell this type."""
        element = f"{self.dtype.kind}{8 * self.dtype.itemsize}"
        return f"v{self.lanes}{element}" if self.lanes else element

    def astype(self, dtype: Any) -> Symbol:
        return convert(self, np.dtype(dtype), self.lanes)

    def view(self, dtype: Any) -> Symbol:
        return Value(builder().bitcast(self.code, type_of(np.dtype(dtype), self.lanes)))

    def shuffle(self, other: "Value", picks: Sequence[int]) -> Symbol:
        """Pick lanes by number from this vector followed by the other."""
        mask = ir.VectorType(INT32, len(picks))(list(picks))
        return Value(builder().shuffle_vector(self.code, other.code, mask))

    def across(self, combine: Callable[[Symbol, Symbol], Symbol], lanes: int = 0) -> Symbol:
        """Combine all lanes, or the first so many, and leave the result in each."""
        result, distance = self, lanes or self.lanes
        while distance := distance // 2:
            partners = result.shuffle(result, [lane ^ distance for lane in range(self.lanes)])
            result = combine(result, partners)
        return result

    def lane(self, index: int) -> Symbol:
        return Value(builder().extract_element(self.code, INT32(index)))

    def sum(self, used: int | None = None) -> Symbol:
        """If only the first lanes are `used`, the zeros after them are added as one."""
        lanes = min(1 << (used - 1).bit_length(), self.lanes) if used else self.lanes
        total = self.across(np.add, lanes).lane(0)
        return total if lanes == self.lanes else total + 0.0


def constant(number: Any, dtype: np.dtype[Any], lanes: int = 0) -> Value:
    """A number in every lane, or a sequence with one number for each."""
    numbers = np.asarray(number).astype(dtype).tolist()
    return Value(type_of(dtype, lanes)(numbers))


def convert(value: Any, dtype: np.dtype[Any], lanes: int) -> Value:
    if not isinstance(value, Value):
        return constant(value, dtype, lanes)
    if (value.dtype, value.lanes) == (dtype, lanes):
        return value
    code, kinds = value.code, value.dtype.kind + dtype.kind
    if value.dtype != dtype:
        wider = dtype.itemsize > value.dtype.itemsize
        cast = {
            "ff": "fpext" if wider else "fptrunc",
            "ii": "sext" if wider else "trunc",
            "if": "sitofp",
            "fi": "fptosi",
            "bi": "zext",
        }[kinds]
        code = getattr(builder(), cast)(code, type_of(dtype, value.lanes))
    if lanes and not value.lanes:
        vector = Value.of([Value(code)])
        code = vector.shuffle(vector, [0] * lanes).code
    return Value(code)


def promote(*operands: Any, like: Value | None = None) -> list[Value]:
    """Give operands one type: a vector's if there is one, so float64 settings never widen it."""
    symbols = [operand for operand in operands if isinstance(operand, Value)]
    if like is not None and not any(symbol.lanes for symbol in symbols):
        symbols += [like] if like.lanes or not symbols else []
    leaders = _leading_vectors(symbols) or symbols
    dtype = max((symbol.dtype for symbol in leaders), key=list(TYPES).index)
    if dtype.kind != "f" and any(isinstance(operand, float) for operand in operands):
        dtype = np.dtype(np.float64)
    return [convert(operand, dtype, max(s.lanes for s in symbols)) for operand in operands]


def _leading_vectors(operands: Sequence[Any]) -> list[Value]:
    return [
        each for each in operands if isinstance(each, Value) and each.lanes and not each.is_setting
    ]


def known(value: Any) -> int | None:
    """An integer's value, if it is a constant."""
    code = value.code if isinstance(value, Value) else INT64(value)
    return code.constant if isinstance(code, ir.Constant) and code.type == INT64 else None


def _arithmetic(integer: str, real: str, a: Value, b: Value) -> Any:
    return getattr(builder(), real if a.dtype.kind == "f" else integer)(a.code, b.code)


def _sum(subtracting: bool, a: Value, b: Value) -> Any:
    """a·b + c is rounded once. That is decided here, by the formula as it is written, and LLVM may
    take no liberty. So a result's bits do not depend on what code surrounds it."""
    if host.HAS_FMA and a.factors:
        return _intrinsic("fma", *a.factors, -b if subtracting else b)
    if host.HAS_FMA and b.factors:
        return _intrinsic("fma", -b.factors[0] if subtracting else b.factors[0], b.factors[1], a)
    return _arithmetic(*(("sub", "fsub") if subtracting else ("add", "fadd")), a, b)


def _compare(relation: str, a: Value, b: Value) -> Any:
    if a.dtype.kind != "f":
        return builder().icmp_signed(relation, a.code, b.code)
    compare = builder().fcmp_unordered if relation == "!=" else builder().fcmp_ordered
    return compare(relation, a.code, b.code)


def _intrinsic(name: str, *operands: Value) -> Any:
    codes = [operand.code for operand in operands]
    return call(f"llvm.{name}.{operands[0].suffix}", codes[0].type, *codes)


_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": partial(_sum, False),
    "subtract": partial(_sum, True),
    "multiply": partial(_arithmetic, "mul", "fmul"),
    "divide": partial(_arithmetic, "", "fdiv"),
    "remainder": partial(_arithmetic, "srem", ""),
    "bitwise_and": partial(_arithmetic, "and_", ""),
    "bitwise_xor": partial(_arithmetic, "xor", ""),
    "left_shift": partial(_arithmetic, "shl", ""),
    "right_shift": partial(_arithmetic, "lshr", ""),  # shifts zeros in, whatever the sign
    "less": partial(_compare, "<"),
    "less_equal": partial(_compare, "<="),
    "greater": partial(_compare, ">"),
    "greater_equal": partial(_compare, ">="),
    "equal": partial(_compare, "=="),
    "not_equal": partial(_compare, "!="),
    "negative": lambda a: builder().fneg(a.code),
    "absolute": partial(_intrinsic, "fabs"),
    "floor": partial(_intrinsic, "floor"),
    "sqrt": partial(_intrinsic, "sqrt"),
    "copysign": partial(_intrinsic, "copysign"),
    "power": partial(_intrinsic, "pow"),
    **elementary.FUNCTIONS,
}
_FOLDED = (
    np.add,
    np.subtract,
    np.multiply,
    np.remainder,
    np.minimum,
    np.maximum,
    np.bitwise_and,
)  # on constant integers
