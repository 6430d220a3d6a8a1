"""Building large CSR matrices with little memory to spare."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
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


def canonical(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """With sorted rows and no repeats. Transposing twice is a far faster sort than SciPy's own."""
    matrix = matrix if matrix.has_sorted_indices else matrix.tocsc().tocsr()
    matrix.sum_duplicates()
    return matrix


def _from_dense(dense: np.ndarray) -> sparse.csr_matrix:
    flat, firsts = np.ravel(dense), np.arange(len(dense) + 1) * dense.shape[1]
    if flat.all():
        columns = np.tile(np.arange(dense.shape[1], dtype=np.int32), len(dense))
        return sparse.csr_matrix((flat.astype(np.float32), columns, firsts), dense.shape)
    filled = np.flatnonzero(flat != 0)
    starts = np.searchsorted(filled, firsts)
    columns = filled - np.repeat(firsts[:-1], np.diff(starts))
    return sparse.csr_matrix((flat[filled].astype(np.float32), columns, starts), dense.shape)


def as_csr(dense: np.ndarray) -> sparse.csr_matrix:
    """In float32, as SciPy would make it but several times faster."""
    if dense.size <= _CHUNK:
        return _from_dense(dense)
    room = sum(int(np.count_nonzero(chunk != 0)) for chunk in row_chunks(dense))
    return stacked(map(_from_dense, row_chunks(dense)), room)
