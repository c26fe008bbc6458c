"""The only code that speaks LLVM IR.

A kernel is an ordinary Python function that is run once, on symbols. Each operation on a symbol
writes an instruction, so Python's own loops unroll, while `loop` and `when` become branches.
"""

from deltaprop.cpu.codegen.arrays import Array, Lanes, vectors
from deltaprop.cpu.codegen.flow import Variable, block, cases, loop, repeat, when
from deltaprop.cpu.codegen.values import Symbol, Value, call_address, known

__all__ = [
    "Array",
    "Lanes",
    "Symbol",
    "Value",
    "Variable",
    "block",
    "call_address",
    "cases",
    "known",
    "loop",
    "repeat",
    "vectors",
    "when",
]
