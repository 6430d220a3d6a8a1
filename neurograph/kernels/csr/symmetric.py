"""A symmetric matrix from a list of pairs, by two counting sorts."""

import numpy as np
from numba import njit
from scipy import sparse


def symmetric(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, size: int
) -> sparse.csr_matrix:
    """Each pair gets its largest weight. The diagonal and weights of 0 are left out."""
    if not weights.all():
        first, second, weights = (each[weights != 0] for each in (first, second, weights))
    alike = not len(weights) or weights.min() == weights.max()
    # One value then stands for all, which halves the memory.
    given = np.array(weights[:1] if alike else weights, np.float32)
    first, second = (np.require(each, np.int32, ["C", "W"]) for each in (first, second))
    values, columns, starts = _sorted(*_listed(first, second, given, size))
    values = np.full(len(columns), given.max(initial=0)) if alike else values
    matrix = sparse.csr_matrix((values, columns, starts), (size, size))
    matrix.has_canonical_format = True
    return matrix


@njit(cache=True)
def _listed(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both directions of each pair in rows, in any order and with repeats."""
    starts = np.zeros(size + 1, np.uint32)
    for k in range(len(first)):
        starts[np.uintp(first[k])] += first[k] != second[k]
        starts[np.uintp(second[k])] += first[k] != second[k]
    for row in range(size):
        starts[row + 1] += starts[row]
    columns = np.empty(starts[-1], np.int32)
    values = np.empty(len(columns) if len(weights) > 1 else 0, np.float32)
    for k in range(len(first)):
        if first[k] != second[k]:
            for row, column in (first[k], second[k]), (second[k], first[k]):
                starts[np.uintp(row)] -= 1  # rows fill from their ends
                columns[starts[np.uintp(row)]] = column
                if len(values):
                    values[starts[np.uintp(row)]] = weights[k]
    return values, columns, starts


@njit(cache=True)
def _sorted(
    weights: np.ndarray, listed: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transpose, which is the same matrix with sorted rows, less its repeats."""
    size = len(starts) - 1
    seen, ends = np.zeros(size, np.uint32), np.zeros(size + 1, np.uint32)
    for row in range(size):
        count = ends[row]
        for k in range(starts[row], starts[row + 1]):
            count += np.uint32(seen[np.uintp(listed[k])] != row + 1)
            seen[np.uintp(listed[k])] = row + 1
        ends[row + 1] = count
    columns = np.empty(ends[-1], np.int32)
    values = np.zeros(len(columns) if len(weights) else 0, np.float32)
    state = np.empty((size, 2), np.uint32)  # each row's end so far, and its last column
    for row in range(size):  # assigning a slice would take seconds to compile
        state[row, 0], state[row, 1] = ends[row], size
    for column in range(size):
        for k in range(starts[column], starts[column + 1]):
            own = state[np.uintp(listed[k])]
            at = np.uintp(own[0] - (own[1] == column))
            columns[at], own[0], own[1] = column, at + np.uintp(1), column
            if len(values):
                values[at] = max(values[at], weights[k])
    return values, columns, ends
