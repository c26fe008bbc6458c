"""Numbers, text, arrays and formulas as C. None of it depends on the locale."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np

from deltaprop.exporters.formulas import OPERATIONS, Term, steps
from deltaprop.support.arrays import Numbers

LONGEST_STRING = 4095  # bytes: C99 promises no more
PLAIN = frozenset(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-+.,:;()<=>%#&!'"
)
REALS = {4: "float", 8: "double"}


def number(value: float, real: str) -> str:
    return f"{np.float32(value)!s}f" if real == "float" else repr(float(value))


def string(text: str) -> str:
    """All other bytes are in octal, so that it is safe inside a comment too."""
    data = text.encode()
    if len(data) > LONGEST_STRING:
        raise ValueError(f"The text {text[:40]!r}… is too long for C: over {LONGEST_STRING} bytes.")
    return '"' + "".join(chr(byte) if byte in PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def array(name: str, values: Numbers) -> str:
    """Flat, and never empty."""
    items = values.ravel() if values.size else np.zeros(1, values.dtype)
    if values.dtype.kind == "f":
        kind = REALS[values.itemsize]
        texts = [number(item, kind) for item in items]
    else:
        kind = "unsigned short" if items.max() < 2**16 else "long"
        texts = list(map(str, items))
    lines = (", ".join(texts[first : first + 6]) for first in range(0, len(texts), 6))
    return _initialised(f"{kind} {name}", lines)


def strings(name: str, texts: Iterable[str]) -> str:
    return _initialised(f"char *const {name}", map(string, texts))


def function(name: str, real: str, formula: Callable[..., Any], *parameters: str) -> str:
    lines, (result,) = expressions(real, lambda *given: (formula(*given),), *parameters)
    signature = f"{real} {name}({', '.join(f'{real} {each}' for each in parameters)})"
    return block(f"static inline {signature}", [*lines, f"return {result};"])


def expressions(
    real: str, formula: Callable[..., Any], *inputs: str
) -> tuple[list[str], list[str]]:
    """Lines that declare whatever is used twice, and an expression for each of the results."""
    given = list(map(Term, inputs))
    results, texts = formula(*given), {id(term): term.operation for term in given}
    lines: list[str] = []
    uses = Counter(map(id, chain(results, *(term.operands for term in steps(results)))))
    for term in steps(results):
        operands = [texts.get(id(each)) or number(each, real) for each in term.operands]
        text = OPERATIONS[term.operation].c.format(*operands, f="f" * (real == "float"))
        if uses[id(term)] > 1:
            lines.append(f"const {real} v{len(lines)} = {text};")
            text = f"v{len(lines) - 1}"
        texts[id(term)] = text
    return lines, [texts[id(result)] for result in results]


def block(head: str, lines: Iterable[str]) -> str:
    return f"{head} {{\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"


def loop(index: str, stop: object, *lines: str, start: object = 0) -> str:
    return block(f"for (long {index} = {start}; {index} < {stop}; {index}++)", lines)


def _initialised(declaration: str, lines: Iterable[str]) -> str:
    return block(f"static const {declaration}[] =", (line + "," for line in lines)) + ";"
