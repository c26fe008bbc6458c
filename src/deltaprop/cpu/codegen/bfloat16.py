"""bfloat16, which is float32's upper half. Two travel in the place of one float32, as a pair."""

import numpy as np
from llvmlite import ir

from deltaprop.cpu.codegen.values import Symbol, Value, builder, call, convert

UPPER = -(2**16)


class _Brain(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Brain)

    def __hash__(self) -> int:
        return hash(_Brain)


def pair(first: Symbol, second: Symbol) -> Symbol:
    """Round two vectors to nearest, with ties to even, and put them side by side in each lane."""
    low, high = (bits + ((bits >> 16) & 1) + 0x7FFF for bits in map(_bits, (first, second)))
    return ((low >> 16) ^ (high & UPPER)).view(np.float32)


def pair_neighbours(first: Symbol, second: Symbol) -> Symbol:
    """Of two vectors that follow each other."""
    evens = range(0, 2 * first.lanes, 2)
    return pair(first.shuffle(second, evens), first.shuffle(second, [n + 1 for n in evens]))


def dot(total: Symbol, factor: Symbol, vector: Symbol) -> Symbol:
    """total + the two products of each pair, in float32, by AVX512-BF16's instruction."""
    halves = ir.VectorType(_Brain(), 2 * total.lanes)
    operands = convert(factor, total.dtype, total.lanes), vector
    name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * total.lanes}"
    codes = (builder().bitcast(operand.code, halves) for operand in operands)
    return Value(call(name, total.code.type, total.code, *codes))


def dot_in_software(total: Symbol, factor: Symbol, vector: Symbol) -> Symbol:
    """The same on any CPU, so that any can test the kernels."""
    a, b = _bits(convert(factor, total.dtype, total.lanes)), _bits(vector)
    total += (a & UPPER).view(np.float32) * (b & UPPER).view(np.float32)
    return total + (a << 16).view(np.float32) * (b << 16).view(np.float32)


def _bits(number: Symbol) -> Symbol:
    return number.view(np.int32)
