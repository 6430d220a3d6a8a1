"""A graph's normalised adjacency matrix."""

import numpy as np
from numba import prange
from scipy import sparse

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
