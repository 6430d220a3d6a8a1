"""Adding rows with explicit vector instructions.

A class layer has about ten neurons, too few for LLVM to vectorise a loop over them, so rows are
padded to a multiple of `LANES`. Nothing here checks its indices.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

LANES = 8
_WIDE, _WIDEST = 32, 64
_LINE = 64  # bytes; a vector that straddles two cache lines costs double


@register_jitable
def aligned(rows: int, width: int) -> np.ndarray:
    """Room for float32 rows, not cleared."""
    spare = np.empty(rows * width + _LINE // 4, dtype=np.float32)
    skip = (_LINE - np.intp(spare.ctypes.data) % _LINE) % _LINE // 4
    return spare[skip : skip + rows * width].reshape(rows, width)


@register_jitable
def aligned_zeros(rows: int, width: int) -> np.ndarray:
    zeros = aligned(rows, width)
    zeros[:] = 0
    return zeros


@njit(inline="always")
def share(total: int, part: int, parts: int) -> range:
    return range(total * part // parts, total * (part + 1) // parts)


def padded(array: np.ndarray) -> np.ndarray:
    """The array as contiguous float32, with zeros filling its last axis to whole lanes."""
    *leading, width = array.shape
    if not width % LANES and array.dtype == np.float32 and array.flags.carray:
        return array
    room = width + -width % LANES
    wide = aligned_zeros(array.size // width, room).reshape(*leading, room)
    wide[..., :width] = array
    return wide


class _Vectors:
    """LLVM code for vectors of `lanes` floats inside the array arguments of an intrinsic."""

    def __init__(self, lanes: int, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.type = ir.VectorType(ir.FloatType(), lanes)
        self.context, self.builder, self.types, self.values = (
            context,
            builder,
            signature.args,
            values,
        )

    def pointer(self, argument: int, index: Any) -> Any:
        make = self.context.make_array(self.types[argument])
        return self.builder.gep(
            make(self.context, self.builder, self.values[argument]).data, [index]
        )

    def at(self, argument: int, index: Any) -> Any:
        return self.builder.bitcast(self.pointer(argument, index), self.type.as_pointer())

    def add_into(self, target: Any, source: Any, factor: Any) -> None:
        builder, index = self.builder, ir.IntType(32)
        scale = builder.insert_element(ir.Constant(self.type, None), factor, index(0))
        first = ir.Constant(ir.VectorType(index, self.type.count), None)
        term = builder.fmul(
            builder.shuffle_vector(scale, scale, first), builder.load(source, align=4)
        )
        builder.store(builder.fadd(builder.load(target, align=4), term), target, align=4)


def _floats(*arrays: Any) -> bool:
    return all(array.dtype == types.float32 and array.layout == "C" for array in arrays)


def _adder(lanes: int) -> Any:
    @intrinsic
    def add(_typing: Any, target: Any, at: Any, source: Any, start: Any, factor: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            code = _Vectors(lanes, context, builder, signature, values)
            code.add_into(code.at(0, values[1]), code.at(2, values[3]), values[4])

        signature = types.void(target, types.intp, source, types.intp, types.float32)
        return (signature, generate) if _floats(target, source) else None

    return add


def _gatherer(lanes: int) -> Any:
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
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            code = _Vectors(lanes, context, builder, signature, values)
            total = cgutils.alloca_once_value(builder, ir.Constant(code.type, None))  # a register
            with cgutils.for_range(builder, values[7]) as loop:
                row = context.cast(
                    builder, builder.load(code.pointer(5, loop.index)), rows.dtype, types.intp
                )
                first = builder.add(builder.mul(row, values[4]), values[3])
                code.add_into(total, code.at(2, first), builder.load(code.pointer(6, loop.index)))
            builder.store(builder.load(total), code.at(0, values[1]), align=4)

        whole = types.intp
        signature = types.void(target, whole, source, whole, whole, rows, factors, whole)
        return (
            (signature, generate)
            if _floats(target, source, factors) and rows.layout == "C"
            else None
        )

    return gather


_add_narrow, _add_wide = _adder(LANES), _adder(_WIDE)
_gather_narrow, _gather_wide, _gather_widest = map(_gatherer, (LANES, _WIDE, _WIDEST))


@njit(inline="always")
def add_row(
    target: np.ndarray, to: int, source: np.ndarray, of: int, factor: float | np.float32, width: int
) -> None:
    """target[to] += factor x source[of], for rows of `width`."""
    at, start, done = to * width, of * width, 0
    while done + _WIDE <= width:
        _add_wide(target, at + done, source, start + done, factor)
        done += _WIDE
    while done < width:
        _add_narrow(target, at + done, source, start + done, factor)
        done += LANES


@njit(inline="always")
def sum_rows(
    target: np.ndarray,
    to: int | np.intp,
    source: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    count: int,
) -> None:
    """target[to] = factors[:count] @ source[rows[:count]]."""
    width, done = source.shape[1], 0
    while done + _WIDEST <= width:
        _gather_widest(target, to * width + done, source, done, width, rows, factors, count)
        done += _WIDEST
    if done + _WIDE <= width:
        _gather_wide(target, to * width + done, source, done, width, rows, factors, count)
        done += _WIDE
    while done < width:
        _gather_narrow(target, to * width + done, source, done, width, rows, factors, count)
        done += LANES
