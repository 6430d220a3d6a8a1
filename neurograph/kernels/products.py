"""A sparse matrix's products with dense ones, in float32 and on all cores."""

import math
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels import entries
from neurograph.kernels.rows import aligned, share
from neurograph.kernels.threaded import threaded
from neurograph.kernels.vectors import WORD

WORDS = 2**14  # of a mask
_TOGETHER = 512  # rows whose entries stay in the cache
NO_FACTORS = np.empty(0, np.float32)


class Mask(NamedTuple):
    """Keeps the entries whose bits are set. Each row reads the `words` from a place of its own."""

    words: np.ndarray
    offset: int
    factor: float  # of the entries that are kept

    @classmethod
    def dropping(cls, rate: float, offset: int) -> Mask:
        """Another `offset` drops other entries, which is far cheaper than drawing for each."""
        return cls(_random_words(rate), offset, 1 / (1 - rate))


ALL = Mask(np.empty(0, np.uint64), 0, 1.0)


@cache
def _random_words(rate: float) -> np.ndarray:
    kept = np.random.default_rng(0).random(WORDS * WORD, np.float32) >= rate
    return np.packbits(kept, bitorder="little").view("<u8")


def _single(dense: np.ndarray) -> np.ndarray:
    fits = dense.dtype == np.float32 and dense.flags.carray
    return dense if fits else np.array(dense, np.float32, order="C")


def _parts(matrix: sparse.csr_matrix, mask: Mask, rows: np.ndarray) -> tuple[Any, ...]:
    values = matrix.data[:1] if matrix.data.strides == (0,) else matrix.data
    return matrix.indptr, matrix.indices, _single(values), *mask[:2], rows


def product(
    matrix: sparse.csr_matrix,
    dense: np.ndarray,
    mask: Mask = ALL,
    base: np.ndarray | None = None,
    rows: np.ndarray = NO_FACTORS,
) -> np.ndarray:
    """`rows[:, None] * (matrix @ dense + base)`. Dropped entries, and rows of 0, cost nothing.

    `base` is one row or all. `dense` may be a stack of matrices, which different cores then take.
    """
    *stacked, length, width = dense.shape
    stack = _single(dense).reshape(math.prod(stacked), length, width)
    shape = matrix.shape[0], width
    result = aligned(len(stack) * shape[0], width).reshape(len(stack), *shape)
    base = np.zeros(width, np.float32) if base is None else _single(base).ravel()
    parts = _parts(matrix, mask, rows)
    _product(parts, mask.factor, stack, base, result, numba.get_num_threads())
    return result.reshape(*stacked, *shape)


def transposed_product(
    matrix: sparse.csr_matrix, dense: np.ndarray, mask: Mask = ALL, rows: np.ndarray = NO_FACTORS
) -> np.ndarray:
    """`matrix.T @ (rows[:, None] * dense)`, which is the gradient of `product`."""
    # The number of partial sums follows the data, so rounding is the same on any machine.
    parts = min(max(matrix.nnz // (128 * max(matrix.shape[1], 1)) // 2 * 2, 2), 16)
    sums = aligned(parts * matrix.shape[1], dense.shape[1]).reshape(
        parts, matrix.shape[1] * dense.shape[1]
    )
    _transposed(_parts(matrix, mask, rows), _single(dense), sums)
    total = sums.sum(axis=0).reshape(matrix.shape[1], dense.shape[1])
    return np.multiply(total, mask.factor, out=total)


def masked(matrix: sparse.csr_matrix, mask: Mask) -> np.ndarray:
    """The stored values as the products see them."""
    return _masked(matrix.indptr, _single(matrix.data), *mask)


@njit(cache=True, parallel=True)
def _product(
    matrix: tuple[Any, ...],
    scale: float,
    stack: np.ndarray,
    base: np.ndarray,
    result: np.ndarray,
    parts: int,
) -> None:
    starts, columns, values, words, offset, factors = matrix
    for task in prange(len(stack) * parts):
        number, part = divmod(int(np.intp(task)), parts)
        own = share(len(starts) - 1, part, parts)
        for first in range(own.start, own.stop, _TOGETHER):
            last = min(first + _TOGETHER, own.stop)
            rows = starts, columns, values, words, offset, factors, first, last
            entries.gather(rows, stack[number], scale, base, result[number])


@njit(cache=True, parallel=True)
def _transposed(matrix: tuple[Any, ...], dense: np.ndarray, sums: np.ndarray) -> None:
    starts, columns, values, words, offset, factors = matrix
    for part in prange(len(sums)):
        into, own = sums[part], share(len(dense), part, len(sums))
        for at in range(len(into)):
            into[at] = 0
        for first in range(own.start, own.stop, _TOGETHER):
            last = min(first + _TOGETHER, own.stop)
            rows = starts, columns, values, words, offset, factors, first, last
            entries.scatter(rows, dense, into)


@threaded()
def _masked(
    starts: np.ndarray, values: np.ndarray, words: np.ndarray, offset: int, factor: float
) -> np.ndarray:
    result = np.empty_like(values)
    for row in prange(len(starts) - 1):
        place = offset + np.intp(row) + starts[row] // WORD
        for first in range(starts[row], starts[row + 1], WORD):
            word = words[(place + (first - starts[row]) // WORD) & len(words) - 1]
            for bit in range(np.uint64(min(starts[row + 1] - first, WORD))):
                at, kept = np.uint64(first) + bit, np.int32(word >> bit & np.uint64(1))
                result[at] = values[at] * np.float32(factor) * np.float32(kept)
    return result
