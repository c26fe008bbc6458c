"""The project's own formulas, recorded so that each format can write them out.

A formula is run once on a `Term`, which notes each operation. So no activation is written a second
time: all that a format must know is this table.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class Forms(NamedTuple):
    onnx: str
    c: str  # {f} is the suffix of math.h's functions for floats


OPERATIONS = {
    "add": Forms("Add", "({0} + {1})"),
    "subtract": Forms("Sub", "({0} - {1})"),
    "multiply": Forms("Mul", "({0} * {1})"),
    "divide": Forms("Div", "({0} / {1})"),
    "negative": Forms("Neg", "(-{0})"),
    "equal": Forms("Equal", "({0} == {1})"),
    "less": Forms("Less", "({0} < {1})"),
    "greater": Forms("Greater", "({0} > {1})"),
    "greater_equal": Forms("GreaterOrEqual", "({0} >= {1})"),
    "where": Forms("Where", "({0} ? {1} : {2})"),
    "absolute": Forms("Abs", "fabs{f}({0})"),
    "floor": Forms("Floor", "floor{f}({0})"),
    "sqrt": Forms("Sqrt", "sqrt{f}({0})"),
    "exp": Forms("Exp", "exp{f}({0})"),
    "tanh": Forms("Tanh", "tanh{f}({0})"),
    "erf": Forms("Erf", "@_erf{f}({0})"),
}
COMPOSED: dict[str, Callable[..., Any]] = {
    "square": lambda x: x * x,
    "expm1": lambda x: np.exp(x) - 1,
    "maximum": lambda a, b: np.where(a < b, b, a),
    "minimum": lambda a, b: np.where(a > b, b, a),
    "ndtr": lambda x: 0.5 + 0.5 * Term("erf", x * math.sqrt(0.5)),
}


class Term(NDArrayOperatorsMixin):
    """An operation on terms and numbers. With no operands, `operation` names an input."""

    def __init__(self, operation: str, *operands: Any) -> None:
        self.operation, self.operands = operation, operands

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Any:
        name = ufunc.__name__
        if name not in OPERATIONS | COMPOSED:
            raise NotImplementedError(f"np.{name} has no export form")
        if name == "multiply" and isinstance(operands[0], float) and operands[0] == 1:
            return operands[1]
        return COMPOSED[name](*operands) if name in COMPOSED else Term(name, *operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> Any:
        return Term("where", *operands) if function is np.where else NotImplemented


def steps(result: Any, seen: set[int] | None = None) -> Iterator[Term]:
    """Each operation that leads to a term, or to a tuple of them: once, and after its operands."""
    seen = set() if seen is None else seen
    for term in result if type(result) is tuple else (result,):
        if isinstance(term, Term) and term.operands and id(term) not in seen:
            seen.add(id(term))
            yield from steps(term.operands, seen)
            yield term
