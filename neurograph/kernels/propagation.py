"""A graph's normalised adjacency matrix, and a sparse matrix's product with a dense one."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels.rows import aligned, padded, share, sum_rows
from neurograph.kernels.threaded import threaded


def normalised(adjacency: sparse.csr_matrix, self_loops: bool = True) -> sparse.csr_matrix:
    """S = D^-1/2 (A + I) D^-1/2, with D the degrees of A + I."""
    matrix = adjacency if adjacency.has_sorted_indices else adjacency.sorted_indices()
    room, nodes = matrix.nnz + self_loops * matrix.shape[0], matrix.shape[0]
    starts = matrix.indptr + self_loops * np.arange(nodes + 1)
    columns, values = np.empty(room, matrix.indices.dtype), np.empty(room, np.float32)
    _normalise(matrix.indptr, matrix.indices, matrix.data, self_loops, columns, values)
    return sparse.csr_matrix((values, columns, starts), matrix.shape)


@threaded()
def _normalise(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    loops: bool,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    scale, extra = np.empty(len(starts) - 1), np.uintp(loops)
    for row in prange(len(scale)):
        degree = 1.0 * loops
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            degree += weights[k]
        scale[row] = degree**-0.5 if degree > 0 else 1
    for row in prange(len(scale)):
        shift, loop = extra * np.uintp(row), np.uintp(starts[row])
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            other = np.uintp(neighbours[k])
            after = np.uintp(other > np.uintp(row))  # the self-loop goes in its sorted place
            at, loop = k + shift + extra * after, loop + np.uintp(1) - after
            columns[at], values[at] = other, weights[k] * scale[row] * scale[other]
        if loops:
            columns[loop + shift], values[loop + shift] = row, scale[row] * scale[row]


class Mask(NamedTuple):
    """Entry (i, j) is multiplied by `table[rows[i] ^ columns[j]]`, which is often 0."""

    rows: np.ndarray
    columns: np.ndarray
    table: np.ndarray

    @property
    def transposed(self) -> Mask:
        return Mask(self.columns, self.rows, self.table)


_ALL = Mask(np.empty(0, np.int16), np.empty(0, np.int16), np.empty(0, np.float32))
_CHUNK = 256  # entries that are masked at a time


def product(matrix: sparse.csr_matrix, dense: np.ndarray, mask: Mask | None = None) -> np.ndarray:
    """`matrix @ dense` in float32 on all cores. Entries that a `mask` drops cost no product.

    `dense` may be a stack of matrices, which different cores then take.
    """
    *stacked, rows, width = dense.shape
    count = math.prod(stacked)
    wide = padded(dense.reshape(count * rows, width))
    stack = wide.reshape(count, rows, wide.shape[1])
    shape = matrix.shape[0], wide.shape[1]
    result = aligned(count * shape[0], shape[1]).reshape(count, *shape)
    parts = matrix.indptr, matrix.indices, matrix.data
    _product(*parts, *(mask or _ALL), stack, result, numba.get_num_threads())
    return result.reshape(*stacked, *shape)[..., :width]


@njit(cache=True, parallel=True)
def _product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row_keys: np.ndarray,
    column_keys: np.ndarray,
    table: np.ndarray,
    stack: np.ndarray,
    result: np.ndarray,
    parts: int,
) -> None:
    for task in prange(len(stack) * parts):
        number, part = divmod(int(np.intp(task)), parts)
        dense, into = stack[number], result[number]
        places, factors = np.empty(_CHUNK, columns.dtype), np.empty(_CHUNK, values.dtype)
        for row in share(len(into), part, parts):
            start, stop = starts[row], starts[row + 1]
            if not len(table) or start == stop:
                own = columns[start:stop], values[start:stop]
                sum_rows(into, row, dense, own[0], own[1], stop - start, False)
                continue
            for first in range(start, stop, _CHUNK):
                kept, key = np.uintp(0), np.uint16(row_keys[row])
                for k in range(np.uintp(first), np.uintp(min(first + _CHUNK, stop))):
                    column = columns[k]
                    factor = table[key ^ np.uint16(column_keys[np.uint32(column)])]
                    places[kept], factors[kept] = column, values[k] * factor
                    kept += np.uintp(factor != 0)
                sum_rows(into, row, dense, places, factors, np.intp(kept), first > start)
