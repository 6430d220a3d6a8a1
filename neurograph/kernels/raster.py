"""Dense synapses for inputs that spike often, by the method of the Four Russians.

The 16 sums that four rows can make are tabled once, so four slots cost one addition. The sums of
whole numbers are those that events give.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numba import njit, prange

from neurograph.kernels.rows import aligned, in_vectors, share, sum_rows

_GROUPS, _COLUMNS = 8, 64  # tabled at a time: 32 kB, which stay in the first cache
_ROWS = 1024  # the most that one task sums


@dataclass(frozen=True)
class Raster:
    """(steps, nodes, inputs) int8 slots of 0 or 1, with the products that `SpikeTrains` has."""

    slots: np.ndarray

    def drive(self, weights: np.ndarray) -> np.ndarray:
        steps, nodes, inputs = self.slots.shape
        codes = _along_rows(self.slots.reshape(-1, inputs))
        return _product(codes, weights.T).reshape(steps, nodes, len(weights))

    def weight_gradient(self, gradient: np.ndarray) -> np.ndarray:
        codes = _down_columns(self.slots.reshape(-1, self.slots.shape[2]))
        return _product(codes.T, gradient.reshape(-1, gradient.shape[2])).T


def _product(codes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    result = np.empty((len(codes), matrix.shape[1]), np.float32)
    chunks = -(-matrix.shape[1] // _COLUMNS)
    parts = max(-(-numba.get_num_threads() // chunks), -(-len(codes) // _ROWS))
    width = min(in_vectors(matrix.shape[1]), _COLUMNS)
    _look_up(codes, np.ascontiguousarray(matrix, np.float32), result, width, chunks, parts)
    return result


@njit(cache=True)
def _empty_codes(slots: int) -> np.ndarray:
    """A code is a row of the table: 16 x its group's place among those tabled, plus four slots."""
    return (np.arange(-(-slots // (4 * _GROUPS)) * _GROUPS) % _GROUPS * 16).astype(np.uint8)


@njit(cache=True, parallel=True)
def _along_rows(slots: np.ndarray) -> np.ndarray:
    empty, whole = _empty_codes(slots.shape[1]), slots.shape[1] // 4
    codes = np.empty((len(slots), len(empty)), np.uint8)
    for row in prange(len(slots)):
        s, own = slots[row], codes[row]
        for g in range(whole):
            own[g] = empty[g] | s[4 * g] | s[4 * g + 1] << 1 | s[4 * g + 2] << 2 | s[4 * g + 3] << 3
        for g in range(whole, len(own)):
            own[g] = empty[g]
        for last in range(4 * whole, len(s)):
            own[whole] |= s[last] << (last & 3)
    return codes


@njit(cache=True, parallel=True)
def _down_columns(slots: np.ndarray) -> np.ndarray:
    empty = _empty_codes(len(slots))
    codes = np.empty((len(empty), slots.shape[1]), np.uint8)
    for g in prange(len(codes)):
        own = codes[g]
        for column in range(len(own)):
            own[column] = empty[g]
        for row in range(4 * g, min(4 * g + 4, len(slots))):
            s, bit = slots[row], np.uint8(1 << (row & 3))
            for column in range(len(own)):
                own[column] |= s[column] * bit
    return codes


@njit(cache=True)
def _tabulate(rows: np.ndarray, first: int, table: np.ndarray) -> None:
    """Each sum is an earlier one plus one of the rows, from their column `first` on."""
    count = min(table.shape[1], rows.shape[1] - first)
    for at in range(len(rows)):
        given, start, bit = rows[at, first:], (at >> 2) * 16, 1 << (at & 3)
        for earlier in range(start, start + bit):
            into, without = table[earlier + bit], table[earlier]
            for column in range(count):
                into[column] = without[column] + given[column]


@njit(cache=True, parallel=True)
def _look_up(
    codes: np.ndarray, matrix: np.ndarray, result: np.ndarray, width: int, chunks: int, parts: int
) -> None:
    for task in prange(chunks * parts):
        own, first = share(len(codes), task // chunks, parts), task % chunks * width
        table, sums = aligned(16 * _GROUPS, width), aligned(len(own), width)
        table[:] = 0
        for group in range(0, codes.shape[1], _GROUPS):
            _tabulate(matrix[4 * group : 4 * (group + _GROUPS)], first, table)
            some = codes[own.start : own.stop, group:]
            for row in range(len(some)):
                sum_rows(sums, row, table, some[row], None, _GROUPS, group > 0)
        for row in range(len(sums)):
            into = result[own.start + row, first:]
            for column in range(min(width, len(into))):
                into[column] = sums[row, column]
