"""The CPU's neuron step, compiled by Triton. This module gives each name in it Triton's meaning."""

from types import FunctionType

import triton
import triton.language as tl

from neurograph.kernels import neurons

STATE, SHIFT = tl.constexpr(neurons.STATE), tl.constexpr(neurons.SHIFT)
ZERO, ONE, UNIT = (tl.constexpr(float(each)) for each in (neurons.ZERO, neurons.ONE, neurons.UNIT))

# Triton reads annotations as its own types, so its functions have none.
# mypy: allow-untyped-defs, allow-incomplete-defs


@triton.jit
def int32(x):
    return tl.cast(x, tl.int32)


@triton.jit
def real(x):
    return x.to(tl.float32)


@triton.jit
def where(condition, chosen, other):
    return tl.where(condition, chosen, other)


@triton.jit
def abs(x):
    return tl.abs(x)


@triton.jit
def exp(x):
    return tl.exp(x)


decayed, step, step_back = (
    triton.jit(FunctionType(each.py_func.__code__, globals()))
    for each in (neurons.decayed, neurons.step, neurons.step_back)
)


@triton.jit
def _shifted(own):
    """As `neurons.shifted`."""
    value = tl.load(own)
    return int32(tl.where(value < float("inf"), value, STATE >> SHIFT)) << SHIFT


@triton.jit
def parameters(own, width):
    """The five rows of a table, from pointers into its first."""
    high, bias, lowered = _shifted(own), _shifted(own + width), _shifted(own + 2 * width)
    return high, bias, lowered, _shifted(own + 3 * width), _shifted(own + 4 * width)
