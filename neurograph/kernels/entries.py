"""Rows of a sparse matrix against a dense one of any width, in explicit vector instructions.

A strip of up to 64 columns stays in registers as two vectors, which may overlap. So narrow rows
need no padding. Dense arrays are contiguous float32. Nothing here checks its indices.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurograph.kernels.vectors import WORD

_STRIP = 64
_PAIRS = (1, 1), (2, 2), (4, 4), (8, 8), (16, 8), (16, 16), (32, 8), (32, 16), (32, 32)
_INDEX, _SINGLE = ir.IntType(64), ir.FloatType()


class _Vector(NamedTuple):
    """Some neighbouring columns."""

    builder: Any
    column: Any
    length: int

    @property
    def type(self) -> ir.VectorType:
        return ir.VectorType(_SINGLE, self.length)

    def _at(self, array: Any, row: Any) -> Any:
        pointer = self.builder.gep(array.data, [self.builder.add(row, self.column)])
        return self.builder.bitcast(pointer, self.type.as_pointer())

    def scaled(self, vector: Any, factor: Any) -> Any:
        one = self.builder.insert_element(self.type(None), factor, _INDEX(0))
        first = ir.VectorType(ir.IntType(32), self.length)(None)
        return self.builder.fmul(vector, self.builder.shuffle_vector(one, one, first))

    def weights(self, gains: Any, coefficient: Any) -> Any:
        """As `edges.edge_weight`."""
        builder, name = self.builder, f"llvm.rint.v{self.length}f32"
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(self.type, [self.type]), name
        )
        halves = builder.call(rint, [self.scaled(self.scaled(gains, coefficient), _SINGLE(0.5))])
        for side, limit in ("<", self.type(127.0)), (">", self.type(-127.0)):
            halves = builder.select(builder.fcmp_ordered(side, halves, limit), halves, limit)
        return builder.fadd(halves, halves)

    def load(self, array: Any, row: Any) -> Any:
        return self.builder.load(self._at(array, row), align=4)

    def store(self, vector: Any, array: Any, row: Any) -> None:
        self.builder.store(vector, self._at(array, row), align=4)


class _Rows:
    """The code for (starts, columns, values, words, offset, factors, first, last).

    That is a CSR matrix, its mask, a factor for each row, and a range of rows. Without words all
    entries count, and without factors all are 1. A single value stands for all.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, given: Any) -> None:
        def opened(kind: Any, value: Any) -> Any:
            is_array = isinstance(kind, types.Array)
            return context.make_array(kind)(context, builder, value) if is_array else value

        rows = map(opened, signature.args[0], cgutils.unpack_tuple(builder, given[0]), strict=True)
        self.starts, self.columns, self.values, self.words, self.offset, *rows = rows  # type: ignore[assignment]
        self.factors, self.first, self.last = rows
        self.builder, self.given = (
            builder,
            list(map(opened, signature.args[1:], given[1:], strict=True)),
        )
        self.own = builder.sext(builder.icmp_signed(">", self.values.nitems, _INDEX(1)), _INDEX)
        self.width = builder.extract_value(self.given[0].shape, 1)

    def _item(self, array: Any, at: Any) -> Any:
        item = self.builder.load(self.builder.gep(array.data, [at]))
        return self.builder.zext(item, _INDEX) if isinstance(item.type, ir.IntType) else item

    def _filled(self, array: Any) -> Any:
        return self.builder.icmp_signed("!=", array.nitems, _INDEX(0))

    def _factor(self, row: Any) -> Any:
        result = cgutils.alloca_once_value(self.builder, _SINGLE(1))
        with self.builder.if_then(self._filled(self.factors)):
            self.builder.store(self._item(self.factors, row), result)
        return self.builder.load(result)

    def _least(self, value: Any, most: int) -> Any:
        less = self.builder.icmp_signed("<", value, _INDEX(most))
        return self.builder.select(less, value, _INDEX(most))

    def _strips(self) -> Iterator[tuple[_Vector, _Vector]]:
        builder = self.builder
        with cgutils.for_range_slice(builder, _INDEX(0), self.width, _INDEX(_STRIP)) as (first, _):
            size = self._least(builder.sub(self.width, first), _STRIP)
            done, last = builder.append_basic_block(), builder.add(first, size)
            choice = builder.switch(size, done)
            for narrower, pair in pairwise([(), *_PAIRS]):
                block = builder.append_basic_block()
                for each in range(sum(narrower), sum(pair)):
                    choice.add_case(_INDEX(each + 1), block)
                builder.position_at_end(block)
                second = builder.sub(last, _INDEX(pair[1]))
                yield _Vector(builder, first, pair[0]), _Vector(builder, second, pair[1])
                builder.branch(done)
            builder.position_at_end(done)

    def __iter__(self) -> Iterator[tuple[tuple[_Vector, _Vector], Any, Any, Any]]:
        """The vectors, a row, its factor and a loop over its entries, for each case in turn.

        The choice of a case lies outside the loop over the rows, since a row may be very short.
        """
        builder = self.builder
        for pair in self._strips():
            with builder.if_else(self._filled(self.words)) as branches:
                for branch, loop in zip(branches, (self._kept, self._all), strict=True):
                    with branch, _counting(builder, self.first, self.last) as (row, _):
                        factor = self._factor(row)
                        start = self._item(self.starts, row)
                        stop = self._item(self.starts, builder.add(row, _INDEX(1)))
                        dropped = builder.fcmp_ordered("==", factor, _SINGLE(0))
                        stop = builder.select(dropped, start, stop)
                        yield pair, row, factor, loop(row, start, stop)

    def _entry(self, at: Any) -> tuple[Any, Any]:
        """Where its dense row starts, and its value."""
        column = self._item(self.columns, at)
        return self.builder.mul(column, self.width), self._item(
            self.values, self.builder.and_(at, self.own)
        )

    @contextmanager
    def _all(self, row: Any, start: Any, stop: Any) -> Iterator[tuple[Any, Any]]:
        with _counting(self.builder, start, stop) as (at, _):
            yield self._entry(at)

    @contextmanager
    def _kept(self, row: Any, start: Any, stop: Any) -> Iterator[tuple[Any, Any]]:
        """Each row reads the words from a place of its own, and wraps around at their end."""
        builder, one = self.builder, _INDEX(1)
        own = builder.add(builder.add(self.offset, row), builder.udiv(start, _INDEX(WORD)))
        with _counting(builder, start, stop, WORD) as (first, number):
            place = builder.and_(builder.add(own, number), builder.sub(self.words.nitems, one))
            count = self._least(builder.sub(stop, first), WORD)
            present = builder.lshr(_INDEX(-1), builder.sub(_INDEX(WORD), count))
            word = builder.and_(self._item(self.words, place), present)
            left = cgutils.alloca_once_value(builder, word)
            test, body, done = (builder.append_basic_block() for _ in range(3))
            builder.branch(test)
            builder.position_at_end(test)
            bits = builder.load(left)
            builder.cbranch(builder.icmp_unsigned("!=", bits, _INDEX(0)), body, done)
            builder.position_at_end(body)
            builder.store(builder.and_(bits, builder.sub(bits, one)), left)
            yield self._entry(builder.add(first, builder.cttz(bits, cgutils.true_bit)))
            builder.branch(test)
            builder.position_at_end(done)


def _counting(builder: Any, start: Any, stop: Any, step: int = 1) -> Any:
    return cgutils.for_range_slice(builder, start, stop, _INDEX(step))


def _is_dense(*arrays: Any) -> bool:
    return all(each.dtype == types.float32 and each.layout == "C" for each in arrays)


@intrinsic
def _gather(_typing: Any, rows: Any, dense: Any, scale: Any, base: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        code = _Rows(context, builder, signature, given)
        dense, scale, base, target = code.given
        single = builder.icmp_signed("<=", base.nitems, code.width)
        stride = builder.select(single, _INDEX(0), code.width)
        for pair, row, factor, entries in code:
            sums = [cgutils.alloca_once_value(builder, each.type(None)) for each in pair]
            with entries as (other, value):
                for each, total in zip(pair, sums, strict=True):
                    term = each.scaled(each.load(dense, other), value)
                    builder.store(builder.fadd(builder.load(total), term), total)
            for each, total in zip(pair, sums, strict=True):
                added = each.load(base, builder.mul(row, stride))
                result = builder.fadd(each.scaled(builder.load(total), scale), added)
                each.store(each.scaled(result, factor), target, builder.mul(row, code.width))

    signature = types.void(rows, dense, types.float32, base, target)
    return (signature, generate) if _is_dense(rows[2], rows[5], dense, base, target) else None


@intrinsic
def _scatter(_typing: Any, rows: Any, dense: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        code = _Rows(context, builder, signature, given)
        dense, target = code.given
        for pair, row, factor, entries in code:
            at = builder.mul(row, code.width)
            sent = [each.scaled(each.load(dense, at), factor) for each in pair]
            with entries as (other, value):
                sums = [  # both are read before either is written
                    builder.fadd(each.load(target, other), each.scaled(own, value))
                    for each, own in zip(pair, sent, strict=True)
                ]
                for each, total in zip(pair, sums, strict=True):
                    each.store(total, target, other)

    signature = types.void(rows, dense, target)
    return (signature, generate) if _is_dense(rows[2], rows[5], dense, target) else None


@intrinsic
def _weigh(_typing: Any, rows: Any, dense: Any, gains: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        code = _Rows(context, builder, signature, given)
        dense, gains, target = code.given
        for pair, row, _, entries in code:
            at = builder.mul(row, code.width)
            sums = [cgutils.alloca_once_value(builder, each.load(target, at)) for each in pair]
            with entries as (other, value):
                for each, total in zip(pair, sums, strict=True):
                    weights = each.weights(each.load(gains, _INDEX(0)), value)
                    term = builder.fmul(each.load(dense, other), weights)
                    builder.store(builder.fadd(builder.load(total), term), total)
            for each, total in zip(pair, sums, strict=True):
                each.store(builder.load(total), target, at)

    signature = types.void(rows, dense, gains, target)
    return (signature, generate) if _is_dense(rows[2], dense, gains, target) else None


weigh: Any = _weigh  # target[row] += the sum of dense[column] x the synaptic weights of each entry
gather: Any = _gather  # target[row] = factor x (scale x matrix[row] @ dense + base[row or 0])
scatter: Any = _scatter  # target += factor x the outer product of matrix[row] and dense[row]
