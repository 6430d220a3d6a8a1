"""Kernels that take threads only where their arrays are large.

Numba needs two to three times as long to compile a loop for threads, and small work gains nothing
from them. So such a kernel has two builds, each made when it is first needed.
"""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

import numba
import numpy as np

LARGE = 2**21  # bytes of a call's arrays


def _bytes(given: tuple[Any, ...]) -> int:
    total = 0
    for each in given:
        if isinstance(each, np.ndarray):
            total += each.nbytes
        elif isinstance(each, tuple):
            total += _bytes(each)
    return total


def threaded(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`njit` for a function with a `prange`, to be called from Python."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += "_threaded"  # Numba's cache goes by the name, and not by the options
        alone = numba.njit(cache=True, **options)(function)
        together = numba.njit(cache=True, parallel=True, **options)(twin)

        @wraps(function)
        def call(*given: Any) -> Any:
            large = _bytes(given) > LARGE and numba.get_num_threads() > 1
            return (together if large else alone)(*given)

        return call

    return decorate
