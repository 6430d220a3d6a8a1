"""Comparing each node's feature values with the cuts of the input lines."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange

from neurograph.kernels.edges import Matrix
from neurograph.kernels.threaded import threaded


class Cuts(NamedTuple):
    """Line i fires where side[i] x value > side[i] x cut[i]. The lines are in order of column."""

    first: np.ndarray  # each column's first line, and then the number of lines
    cut: np.ndarray
    side: np.ndarray
    on_zero: np.ndarray  # the columns in which a value of 0, which is not stored, fires a line
    constant: int  # further lines, which always fire


@njit(inline="always")
def _compare(cuts: Cuts, column: int, value: Any, lines: np.ndarray, at: int) -> int:
    for line in range(np.uintp(cuts.first[column]), np.uintp(cuts.first[column + 1])):
        lines[np.uintp(at)] = line
        at += cuts.side[line] * (value - cuts.cut[line]) > 0  # a missing value fires none
    return at


@threaded()
def fire_lines(
    features: Matrix,
    rows: np.ndarray,
    cuts: Cuts,
    starts: np.ndarray,
    found: np.ndarray,
    parts: int,
) -> None:
    """List the lines that each of `rows` fires, from its entry of `starts` on.

    Without room in `found`, this only counts them into the next entry of `starts`.
    """
    (offsets, columns, values), zero, total = features, np.float32(0), cuts.first[-1]
    for part in prange(parts):
        lines = np.empty(total + cuts.constant + 1, np.int32)
        for place in range(len(rows) * part // parts, len(rows) * (part + 1) // parts):
            count, waiting = 0, 0
            for k in range(offsets[rows[place]], offsets[rows[place] + 1]):
                while waiting < len(cuts.on_zero) and cuts.on_zero[waiting] <= columns[k]:
                    if cuts.on_zero[waiting] < columns[k]:
                        count = _compare(cuts, cuts.on_zero[waiting], zero, lines, count)
                    waiting += 1
                count = _compare(cuts, columns[k], values[k], lines, count)
            for column in cuts.on_zero[waiting:]:
                count = _compare(cuts, column, zero, lines, count)
            for extra in range(cuts.constant):
                lines[count + extra] = total + extra
            count += cuts.constant
            if len(found):
                for k in range(count):
                    found[starts[place] + k] = lines[k]
            else:
                starts[place + 1] = count
