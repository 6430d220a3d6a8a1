"""Building large CSR matrices with little memory to spare."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import njit, prange
from scipy import sparse

_CHUNK = 2**19  # values


def row_chunks(matrix: Any) -> Iterator[Any]:
    """A dense or CSR matrix, a bounded number of values at a time."""
    rows = matrix.shape[0]
    size = max(_CHUNK * rows // max(matrix.size, 1), 1)
    return (
        iter([matrix]) if size >= rows else (matrix[at : at + size] for at in range(0, rows, size))
    )


def stacked(chunks: Iterable[sparse.csr_matrix], room: int) -> sparse.csr_matrix:
    """Like `vstack` for at most `room` values, holding one chunk at a time."""
    values, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    starts, done, width = [np.zeros(1, np.int64)], 0, 0
    for chunk in chunks:
        values[done:][: chunk.nnz], columns[done:][: chunk.nnz] = chunk.data, chunk.indices
        starts.append(chunk.indptr[1:].astype(np.int64) + done)
        done, width = done + chunk.nnz, chunk.shape[1]
    pointers = np.concatenate(starts)
    return sparse.csr_matrix((values[:done], columns[:done], pointers), (len(pointers) - 1, width))


def as_csr(dense: np.ndarray) -> sparse.csr_matrix:
    """In float32, as SciPy would make it but many times faster."""

    def chunks() -> Iterator[np.ndarray]:
        for chunk in row_chunks(dense):
            view = np.ascontiguousarray(chunk, np.float32).view()
            view.flags.writeable = False  # as a mapped file is, so that one compilation serves all
            yield view

    starts, done = np.concatenate([[0], *map(_count, chunks())]).cumsum(), 0
    values, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    for chunk in chunks():
        _fill(chunk, starts[done:], columns, values)
        done += len(chunk)
    matrix = sparse.csr_matrix((values, columns, starts), dense.shape)
    matrix.has_canonical_format = True
    return matrix


@njit(cache=True, parallel=True)
def _count(dense: np.ndarray) -> np.ndarray:
    counts = np.empty(len(dense), np.int64)
    for row in prange(len(dense)):
        count = 0
        for column in range(dense.shape[1]):
            count += dense[row, column] != 0
        counts[row] = count
    return counts


@njit(cache=True, parallel=True)
def _fill(dense: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    for row in prange(len(dense)):
        at, stop, column = np.uintp(starts[row]), np.uintp(starts[row + 1]), np.uintp(0)
        if stop - at == dense.shape[1]:  # a full row is copied by vectors
            for each in range(stop - at):
                columns[at + each], values[at + each] = each, dense[row, each]
            continue
        while at < stop:  # a zero is overwritten by the next value, so nothing is mispredicted
            columns[at], values[at] = column, dense[row, column]
            at += np.uintp(dense[row, column] != 0)
            column += np.uintp(1)
