"""Smoothing features over the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.features.settings import View
from neurograph.spikes.lanes import padded, sum_rows

PAGERANK_HOPS, PAGERANK_RESTART = 8, 0.1

M = TypeVar("M", bound=Any)


def normalised(adjacency: sparse.csr_matrix, self_loops: bool = True) -> sparse.csr_matrix:
    """S = D^-1/2 (A + I) D^-1/2, with D the degrees of A + I."""
    if self_loops:
        adjacency = adjacency + sparse.identity(adjacency.shape[0], np.float32, "csr")
    degree = np.ravel(adjacency.sum(axis=1, dtype=np.float64))
    scale = np.where(degree > 0, degree, 1) ** -0.5
    values = adjacency.data * np.repeat(scale, np.diff(adjacency.indptr)) * scale[adjacency.indices]
    return sparse.csr_matrix(
        (values, adjacency.indices, adjacency.indptr), adjacency.shape, np.float32
    )


def pagerank(hop: Callable[[M], M], values: M, hops: int, restart: float) -> M:
    """Personalised PageRank by power iteration, on any kind of matrix."""
    result, kept = values, values * restart
    for _ in range(hops):
        result = hop(result) * (1 - restart) + kept
    return result


def propagate(hop: Callable[[M], M], values: M, view: View) -> M:
    """A view of `values`, where `hop` multiplies by S."""
    if view == "pagerank":
        return pagerank(hop, values, PAGERANK_HOPS, PAGERANK_RESTART)
    for _ in range(view):
        values = hop(values)
    return values


def product(
    matrix: sparse.csr_matrix, dense: np.ndarray, values: np.ndarray | None = None
) -> np.ndarray:
    """`matrix @ dense` in float32 on all cores, with `values` in place of the matrix's own."""
    values = matrix.data if values is None else values
    wide = padded(dense)
    result = np.empty((matrix.shape[0], wide.shape[1]), dtype=np.float32)
    _product(matrix.indptr, matrix.indices, values, wide, result)
    return result[:, : dense.shape[1]]


@njit(cache=True, parallel=True)
def _product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    result: np.ndarray,
) -> None:
    for place in prange(len(result)):
        row = np.intp(place)
        start, stop = starts[row], starts[row + 1]
        sum_rows(result, row, dense, columns[start:stop], values[start:stop])
