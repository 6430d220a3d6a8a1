"""Adding rows with explicit vector instructions.

A class layer has about ten neurons, too few for LLVM to vectorise a loop over them, so rows are
padded to a multiple of `VECTOR`. Nothing here checks its indices.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from neurograph.kernels.vectors import adder, gatherer

VECTOR = 8
_WIDE, _WIDEST = 32, 64
_LINE = 64  # bytes; a vector that straddles two cache lines costs double

Index = int | np.integer

_add_narrow, _add_wide, _add_widest = map(adder, (VECTOR, _WIDE, _WIDEST))
_gather_narrow, _gather_wide, _gather_widest = map(gatherer, (VECTOR, _WIDE, _WIDEST))


@register_jitable
def aligned(rows: int, width: int, dtype: type = np.float32) -> np.ndarray:
    """Room for rows that starts on a cache line. It is not cleared."""
    spare: np.ndarray = np.empty(rows * width + _LINE, dtype)
    skip = (_LINE - np.intp(spare.ctypes.data) % _LINE) % _LINE // spare.itemsize
    return spare[skip : skip + rows * width].reshape(rows, width)


@njit(inline="always")
def share(total: int, part: int, parts: int) -> range:
    return range(total * part // parts, total * (part + 1) // parts)


def in_vectors(width: int) -> int:
    return width + -width % VECTOR


def padded(matrix: np.ndarray) -> np.ndarray:
    """The matrix as contiguous float32, with zeros filling its rows to whole vectors."""
    if not matrix.shape[1] % VECTOR and matrix.dtype == np.float32 and matrix.flags.carray:
        return matrix
    wide = aligned(len(matrix), in_vectors(matrix.shape[1]))
    _widen(np.require(matrix, np.float32, "W"), wide)
    return wide


@njit(cache=True)
def _widen(matrix: np.ndarray, wide: np.ndarray) -> None:
    """NumPy takes many times as long over narrow rows."""
    wide[:] = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            wide[row, column] = matrix[row, column]


@njit(inline="always")
def add_row(
    target: np.ndarray, to: Index, source: np.ndarray, of: Index, factor: float | None, width: int
) -> None:
    """target[to] += factor x source[of], for rows of `width`."""
    at, start, done = np.intp(to) * width, np.intp(of) * width, 0
    while done + _WIDEST <= width:
        _add_widest(target, at + done, source, start + done, factor)
        done += _WIDEST
    while done + _WIDE <= width:
        _add_wide(target, at + done, source, start + done, factor)
        done += _WIDE
    while done < width:
        _add_narrow(target, at + done, source, start + done, factor)
        done += VECTOR


@njit(inline="always")
def sum_rows(
    target: np.ndarray,
    to: Index,
    source: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray | None,
    count: Index,
    onto: bool,
) -> None:
    """target[to] = factors[:count] @ source[rows[:count]], or += if `onto`."""
    width, done = source.shape[1], 0
    at = np.intp(to) * width
    while done + _WIDEST <= width:
        _gather_widest(target, at + done, source, done, width, rows, factors, count, onto)
        done += _WIDEST
    while done + _WIDE <= width:
        _gather_wide(target, at + done, source, done, width, rows, factors, count, onto)
        done += _WIDE
    while done < width:
        _gather_narrow(target, at + done, source, done, width, rows, factors, count, onto)
        done += VECTOR
