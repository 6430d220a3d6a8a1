"""The product of two sparse matrices on all cores, with sorted rows; SciPy's is neither."""

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels.vectors import trailing_zeros
from neurograph.support.limits import reserve

_ONE, _SHIFT, _LOW = np.uint64(1), np.uint64(6), np.uint64(63)
_RUN = 64  # rows that a thread takes at a time
_ENTRY_BYTES = 24  # a value and an index, and the copies that later stages make

Parts = tuple[np.ndarray, np.ndarray, np.ndarray]  # a CSR matrix's indptr, indices and data


def _parts(matrix: sparse.csr_matrix) -> Parts:
    return matrix.indptr, matrix.indices, matrix.data


def sparse_product(left: sparse.csr_matrix, right: sparse.csr_matrix) -> sparse.csr_matrix:
    starts = np.zeros(left.shape[0] + 1, np.int64)
    shared = (
        _parts(left),
        _parts(right),
        _pattern(*_parts(right)[:2]),
        right.shape[1],
        numba.get_num_threads(),
    )
    _multiply(*shared, (starts, np.empty(0, np.int32), np.empty(0, np.float32)))
    np.cumsum(starts, out=starts)
    reserve(_ENTRY_BYTES * starts[-1], "The propagated features", "use the default recipe")
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    if len(values):
        _multiply(*shared, (starts, columns, values))
    product = sparse.csr_matrix((values, columns, starts), shape=(left.shape[0], right.shape[1]))
    product.has_canonical_format = True
    return product


def canonical(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """With sorted rows, and repeats added up."""
    if matrix.has_canonical_format:
        return matrix
    return sparse_product(sparse.identity(matrix.shape[0], np.float32, "csr"), matrix)


@njit(cache=True)
def _pattern(starts: np.ndarray, columns: np.ndarray) -> Parts:
    """The same matrix with 64 columns to an entry, whose bits say which of them are filled."""
    ends = np.zeros(len(starts), np.int64)
    words, masks = np.empty(len(columns), np.uint32), np.empty(len(columns), np.uint64)
    at = -1
    for row in range(len(starts) - 1):
        last, mask = ~np.uint64(0), np.uint64(0)
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            word = np.uint64(columns[k]) >> _SHIFT
            mask = mask * np.uint64(word == last) | _ONE << (np.uint64(columns[k]) & _LOW)
            at += word != last
            words[np.uintp(at)], masks[np.uintp(at)], last = word, mask, word
        ends[row + 1] = at + 1
    return ends, words, masks


@njit(cache=True, parallel=True)
def _multiply(
    left: Parts, right: Parts, pattern: Parts, width: int, parts: int, result: Parts
) -> None:
    """With no room for values, this only writes each row's length into the result's indptr."""
    left_starts, left_columns, left_values = left
    right_starts, right_columns, right_values = right
    word_starts, words, masks = pattern
    starts, columns, values = result
    for part in prange(parts):
        # A row's columns are bits; a second level of bits marks the words that hold any.
        sums, bits = np.zeros(width, np.float32), np.zeros((width >> 6) + 1, np.uint64)
        marks = np.zeros((width >> 12) + 1, np.uint64)
        for first in range(part * _RUN, len(starts) - 1, parts * _RUN):
            for row in range(first, min(first + _RUN, len(starts) - 1)):
                for k in range(np.uintp(left_starts[row]), np.uintp(left_starts[row + 1])):
                    other, factor = left_columns[k], left_values[k]
                    for j in range(np.uintp(word_starts[other]), np.uintp(word_starts[other + 1])):
                        word = np.uint64(words[j])
                        if not bits[word]:
                            marks[word >> _SHIFT] |= _ONE << (word & _LOW)
                        bits[word] |= masks[j]
                    if len(values):
                        for j in range(
                            np.uintp(right_starts[other]), np.uintp(right_starts[other + 1])
                        ):
                            sums[np.uintp(right_columns[j])] += factor * right_values[j]
                at = np.uintp(starts[row] if len(values) else 0)
                for group in range(len(marks)):
                    marked, marks[group] = marks[group], 0
                    while marked:
                        word = (np.uint64(group) << _SHIFT) + trailing_zeros(marked)
                        marked &= marked - _ONE
                        found, bits[word] = bits[word], 0
                        while found and len(values):
                            column = (word << _SHIFT) + trailing_zeros(found)
                            columns[at], values[at], sums[column] = column, sums[column], 0
                            found, at = found & found - _ONE, at + _ONE
                        while found:  # this compiles to one instruction
                            found, at = found & found - _ONE, at + _ONE
                if not len(values):
                    starts[row + 1] = at
