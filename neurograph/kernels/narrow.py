"""Integers whose arithmetic stays in 32 bits. Numba widens its own, which halves a vector's lanes.

`int32` makes one, which mixes with other integers. `plain` and `real` turn it back into numbers.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv.castgraph import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

_INSTRUCTIONS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.lshift: "shl",
    operator.rshift: "ashr",
}
_COMPARISONS = {operator.lt: "<", operator.le: "<=", operator.gt: ">"}


class _Narrow(types.Type):
    def can_convert_from(self, _typing: Any, other: Any) -> Conversion | None:
        return Conversion.unsafe if isinstance(other, types.Integer) else None

    def unify(self, _typing: Any, other: Any) -> _Narrow | None:
        return self if isinstance(other, types.Integer) else None


_NARROW = _Narrow("narrow")
register_model(_Narrow)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(32)))


@lower_cast(types.Boolean, _Narrow)
@lower_cast(types.Number, _Narrow)
def _narrowed(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return context.cast(builder, value, kind, types.int32)


@lower_cast(_Narrow, types.Number)
def _widened(context: Any, builder: Any, _: Any, kind: Any, value: Any) -> Any:
    return context.cast(builder, value, types.int32, kind)


def _define(function: Any) -> None:
    result = _NARROW if function in _INSTRUCTIONS else types.boolean

    @type_callable(function)
    def typer(_typing: Any) -> Any:
        return lambda a, b: result(_NARROW, _NARROW) if _NARROW in (a, b) else None

    @lower_builtin(function, _Narrow, _Narrow)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if function in _COMPARISONS:
            return builder.icmp_signed(_COMPARISONS[function], *values)
        return getattr(builder, _INSTRUCTIONS[function])(*values)


def _conversion(kind: Any) -> Any:
    @intrinsic
    def convert(_typing: Any, value: Any) -> Any:
        return kind(value), lambda context, builder, _, x: context.cast(builder, *x, value, kind)

    return convert


for _each in *_INSTRUCTIONS, *_COMPARISONS:
    _define(_each)
int32, plain, real = map(_conversion, (_NARROW, types.int32, types.float32))
