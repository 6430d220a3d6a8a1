"""Explicit vector instructions, in LLVM's portable form. Nothing here checks its indices.

Vectors are addressed by element, in contiguous arrays of any shape. A factor of None is left out.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

WORD = 64  # elements that `nonzero_bits` looks at
trailing_zeros: Any = numbers.trailing_zeros


class _Code:
    """Vectors of `length` elements of the first argument's type, inside an intrinsic's arrays."""

    def __init__(
        self, length: int, context: Any, builder: Any, signature: Any, values: Any
    ) -> None:
        self.context, self.builder, self.types = context, builder, signature.args
        self.values, self.element = values, signature.args[0].dtype
        self.type = ir.VectorType(context.get_data_type(self.element), length)
        self.zeros, self.whole = ir.Constant(self.type, None), self.element in types.integer_domain

    def _array(self, argument: int) -> Any:
        make = self.context.make_array(self.types[argument])
        return make(self.context, self.builder, self.values[argument])

    def item(self, argument: int, index: Any) -> Any:
        kind, array = self.types[argument], self._array(argument)
        pointer = cgutils.get_item_pointer(self.context, self.builder, kind, array, [index])
        return self.builder.load(pointer)

    def at(self, argument: int, index: Any) -> Any:
        pointer = self.builder.gep(self._array(argument).data, [index])
        return self.builder.bitcast(pointer, self.type.as_pointer())

    def load(self, pointer: Any) -> Any:
        return self.builder.load(pointer, align=self.element.bitwidth // 8)

    def store(self, vector: Any, pointer: Any) -> None:
        self.builder.store(vector, pointer, align=self.element.bitwidth // 8)

    def add_into(self, target: Any, source: Any, factor: Any) -> None:
        builder, index, term = self.builder, ir.IntType(32), self.load(source)
        if factor is not None:
            scale = builder.insert_element(self.zeros, factor, index(0))
            first = ir.Constant(ir.VectorType(index, self.type.count), None)
            term = builder.fmul(builder.shuffle_vector(scale, scale, first), term)
        self.store(builder.fadd(self.load(target), term), target)


def _alike(*arrays: Any) -> bool:
    given = [array for array in arrays if array != types.none]
    return all(array.dtype == given[0].dtype and array.layout == "C" for array in given)


def adder(length: int) -> Any:
    """add(target, at, source, start, factor): target[at:] += factor x source[start:]."""

    @intrinsic
    def add(_typing: Any, target: Any, at: Any, source: Any, start: Any, factor: Any) -> Any:
        scaled = factor != types.none

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            code = _Code(length, context, builder, signature, values)
            scale = values[4] if scaled else None
            code.add_into(code.at(0, values[1]), code.at(2, values[3]), scale)

        kind = target.dtype if scaled else factor
        signature = types.void(target, types.intp, source, types.intp, kind)
        return (signature, generate) if _alike(target, source) else None

    return add


def gatherer(length: int) -> Any:
    """Sums `count` rows of `source` in registers, then writes them `onto` the target or over it."""

    @intrinsic
    def gather(
        _typing: Any,
        target: Any,
        at: Any,
        source: Any,
        start: Any,
        width: Any,
        rows: Any,
        factors: Any,
        count: Any,
        onto: Any,
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            code = _Code(length, context, builder, signature, values)
            total = cgutils.alloca_once_value(builder, code.zeros)
            with builder.if_then(values[8]):
                code.store(code.load(code.at(0, values[1])), total)
            with cgutils.for_range(builder, values[7]) as loop:
                row = context.cast(builder, code.item(5, loop.index), rows.dtype, types.intp)
                first = builder.add(builder.mul(row, values[4]), values[3])
                scale = None if factors == types.none else code.item(6, loop.index)
                code.add_into(total, code.at(2, first), scale)
            code.store(code.load(total), code.at(0, values[1]))

        whole = types.intp
        kinds = target, whole, source, whole, whole, rows, factors, whole, types.boolean
        fits = _alike(target, source, factors)
        return (types.void(*kinds), generate) if fits else None

    return gather


@intrinsic
def _nonzero_bits(_typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(WORD, context, builder, signature, values)
        compare = builder.icmp_signed if code.whole else builder.fcmp_unordered
        differs = compare("!=", code.load(code.at(0, values[1])), code.zeros)
        return builder.bitcast(differs, ir.IntType(WORD))

    return (types.uint64(array, types.intp), generate) if _alike(array) else None


nonzero_bits: Any = _nonzero_bits  # (array, at): bit i says whether array[at + i] is not 0


@njit(inline="always")
def word_of(array: np.ndarray, start: int) -> np.uint64:
    """`nonzero_bits`, also where fewer than a `WORD` of elements are left."""
    if start + WORD <= len(array):
        return nonzero_bits(array, start)
    bits = np.uint64(0)
    for at in range(start, len(array)):
        bits |= np.uint64(array[at] != 0) << np.uint64(at - start)
    return bits
