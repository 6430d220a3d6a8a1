"""The CPU's neuron step, compiled by Triton. This module gives each name in it Triton's meaning."""

from types import FunctionType

import triton
import triton.language as tl

from neurograph.kernels import neurons

STATE, SHIFT, ZERO, ONE = (
    tl.constexpr(float(each)) for each in (neurons.STATE, neurons.SHIFT, neurons.ZERO, neurons.ONE)
)

# Triton reads annotations as its own types, so its functions have none.
# mypy: allow-untyped-defs, allow-incomplete-defs


@triton.jit
def trunc(x):
    return x.to(tl.int32).to(tl.float64)


@triton.jit
def where(condition, chosen, other):
    return tl.where(condition, chosen, other)


@triton.jit
def min(x, y):
    return tl.minimum(x, y)


@triton.jit
def max(x, y):
    return tl.maximum(x, y)


@triton.jit
def abs(x):
    return tl.abs(x)


@triton.jit
def exp(x):
    return tl.exp(x)


step, step_back = (
    triton.jit(FunctionType(each.py_func.__code__, globals()))
    for each in (neurons.step, neurons.step_back)
)


@triton.jit
def parameters(own, width):
    """The five rows of a table, from pointers into its first."""
    high, bias = tl.load(own).to(tl.float64), tl.load(own + width).to(tl.float64)
    lowered, low = tl.load(own + 2 * width).to(tl.float64), tl.load(own + 3 * width).to(tl.float64)
    return high, bias, lowered, low, tl.load(own + 4 * width).to(tl.float64)
