"""Numbers, text, arrays and formulas as C. None of it depends on the locale."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from deltaprop.exporters.formulas import OPERATIONS, Term, steps
from deltaprop.support.arrays import Numbers

LONGEST_STRING = 4095  # bytes: C99 promises no more
PLAIN = frozenset(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-+.,:;()<=>%#&!'"
)
PLATFORM = """\
#include <math.h>
#include <stdint.h>

#ifdef __AVR__ /* whose constants would be copied to RAM, and whose library has no erf */
#include <avr/pgmspace.h>
#define $_FLASH PROGMEM
#define $_READ(type, x) $_READ_##type(&(x))
#define $_READ_uint8_t pgm_read_byte
#define $_READ_uint16_t pgm_read_word
#define $_READ_uint32_t pgm_read_dword
#define $_READ_int32_t (int32_t)pgm_read_dword
#define $_READ_float pgm_read_float
#define $_READ_double(x) __extension__({ double v_; memcpy_P(&v_, x, sizeof v_); v_; })
#define $_NEXT(w) __extension__({ uint8_t v_; __asm__("lpm %0, Z+" : "=r"(v_), "+z"(w)); v_; })
#define @_erff @_erf
static inline double @_erf(double x) { /* to 1.5e-7: Abramowitz and Stegun, 7.1.26 */
    const double t = 1 / (1 + 0.3275911 * fabs(x));
    const double p = -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429));
    return copysign(1 - t * (0.254829592 + t * p) * exp(-x * x), x);
}
#else
#define $_FLASH
#define $_READ(type, x) (x)
#define $_NEXT(w) (*(w)++)
#define @_erf erf
#define @_erff erff
#endif"""
REALS = {4: "float", 8: "double"}


def number(value: float, real: str) -> str:
    return f"{np.float32(value)!s}f" if real == "float" else repr(float(value))


def string(text: str) -> str:
    """All other bytes are in octal, so that it is safe inside a comment too."""
    data = text.encode()
    if len(data) > LONGEST_STRING:
        raise ValueError(f"The text {text[:40]!r}… is too long for C: over {LONGEST_STRING} bytes.")
    return '"' + "".join(chr(byte) if byte in PLAIN else f"\\{byte:03o}" for byte in data) + '"'


class Array(str):
    """The definition of constants that stay in flash."""

    size: int  # in bytes
    kind: str
    name: str

    def at(self, index: object) -> str:
        return f"$_READ({self.kind}, {self.name}[{index}])"


def array(name: str, values: Numbers) -> Array:
    """Flat, and never empty. Integers get the smallest type that holds them."""
    items = values.ravel() if values.size else np.zeros(1, values.dtype)
    if values.dtype.kind == "f":
        kind = REALS[items.itemsize]
        spelled = pa.array(items).cast(pa.string()).to_pylist()  # the shortest that are exact
        end = "f" * (kind == "float")
        texts = [text + end if "." in text or "e" in text else f"{text}.0{end}" for text in spelled]
    else:
        items = items.astype(np.int32 if items.min() < 0 else np.min_scalar_type(items.max()))
        kind, texts = f"{items.dtype.name}_t", list(map(str, items.tolist()))
    count = 6 if items.itemsize > 2 else 16
    lines = (", ".join(texts[first : first + count]) for first in range(0, len(texts), count))
    found = Array(_initialised(f"{kind} {name}[] $_FLASH", lines))
    found.size, found.kind, found.name = items.nbytes, kind, name
    return found


def strings(name: str, texts: Iterable[str]) -> str:
    return _initialised(f"char *const {name}[]", map(string, texts))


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
    return block(f"for (int {index} = {start}; {index} < {stop}; {index}++)", lines)


def _initialised(declaration: str, lines: Iterable[str]) -> str:
    return block(f"static const {declaration} =", (line + "," for line in lines)) + ";"
