"""Sharing a fixed number of spikes among a node's inputs, in proportion to their values.

This is Sainte-Laguë's method: an input's k-th spike (from 0) claims value / (k + 1/2), and the
strongest claims win. It takes inputs a block at a time, so wide features are never dense whole.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from scipy import sparse

_SPARE = 64  # candidates that a node takes on before it drops those that can no longer win
_ROUNDS = 4
_HALF = np.float32(0.5)


class Block(NamedTuple):
    """Input `inputs[i]` has the value `gains[i] x values[node, columns[i]]`."""

    values: np.ndarray
    columns: np.ndarray
    gains: np.ndarray
    inputs: np.ndarray


def apportion(
    blocks: Iterable[Block], rows: np.ndarray, inputs: int, spikes: int, most: int
) -> sparse.csr_matrix:
    """The (rows, inputs) spike counts of those nodes; negative values get none.

    A node gets fewer than `spikes` rather than more than `most` on one input, so the proportions
    are never clipped. Of equal claims the earlier wins.
    """
    nodes, room = len(rows), min(spikes + _SPARE, inputs + 1)
    # A node's first `filled` values and owners may yet win a spike; a value up to its bar cannot.
    values, owners = np.empty((nodes, room), np.float32), np.empty((nodes, room), np.int32)
    filled, bars = np.zeros(nodes, np.int64), np.zeros(nodes, np.float32)
    for block in blocks:
        _admit(block, rows, spikes, most, values, owners, filled, bars)
    _settle(spikes, most, values, owners, filled)
    won, starts = np.arange(room) < filled[:, None], np.append(0, np.cumsum(filled))
    counts = sparse.csr_matrix((values[won], owners[won], starts), (nodes, inputs))
    counts.sort_indices()
    return counts


@njit(cache=True, error_model="numpy", fastmath={"reassoc"})
def _estimate(values: np.ndarray, spikes: int, lowest: float, counts: np.ndarray) -> int:
    """Counts of the claims above one divisor, tuned until they add up to about `spikes`."""
    divisor, total = values.sum() / spikes, 0
    for _ in range(_ROUNDS):
        inverse, total = np.float32(1 / max(divisor, lowest * 1.0001)), 0
        for i in range(len(values)):
            counts[i] = np.floor(values[i] * inverse + _HALF)
            total += int(counts[i])
        if abs(total - spikes) < 2:
            break
        divisor *= (total + spikes) / (2 * spikes) if 2 * total < spikes else total / spikes
    return total


@njit(cache=True, error_model="numpy")
def _share(values: np.ndarray, spikes: int, lowest: float, counts: np.ndarray) -> float:
    """Fill `counts` with the winning claims above `lowest`; return what a new claim must beat."""
    total, claims = _estimate(values, spikes, lowest, counts), np.empty_like(values)
    while total < spikes:
        for i in range(len(values)):
            claims[i] = values[i] / (counts[i] + _HALF)
        best = claims.argmax()
        if claims[best] <= lowest:
            return lowest
        counts[best] += 1
        total += 1
    while True:
        for i in range(len(values)):
            claims[i] = values[i] / (counts[i] - _HALF) if counts[i] else np.inf
        worst = len(values) - 1 - claims[::-1].argmin()
        if total == spikes:
            return float(claims[worst])
        counts[worst] -= 1
        total -= 1


@njit(cache=True)
def _thin(
    values: np.ndarray, owners: np.ndarray, spikes: int, most: int, last: bool
) -> tuple[int, float]:
    """Move the values that win now to the front, the last time as their counts.

    Returns how many they are, and the bar for any later value.
    """
    counts, kept = np.empty_like(values), 0
    weakest = _share(values, spikes, values.max() / (np.float32(most) + _HALF), counts)
    for i in range(len(values)):
        values[kept], owners[kept] = counts[i] if last else values[i], owners[i]
        kept += counts[i] > 0
    return kept, weakest / 2


@njit(cache=True, parallel=True)
def _admit(
    block: Block,
    rows: np.ndarray,
    spikes: int,
    most: int,
    values: np.ndarray,
    owners: np.ndarray,
    filled: np.ndarray,
    bars: np.ndarray,
) -> None:
    for node in prange(len(rows)):
        given, count, bar = block.values[rows[node]], filled[node], float(bars[node])
        for i in range(len(block.inputs)):
            value = given[block.columns[i]] * block.gains[i]
            values[node, count], owners[node, count] = value, block.inputs[i]
            count += value > bar
            if count == values.shape[1]:
                count, bar = _thin(values[node], owners[node], spikes, most, False)
        filled[node], bars[node] = count, bar


@njit(cache=True, parallel=True)
def _settle(
    spikes: int, most: int, values: np.ndarray, owners: np.ndarray, filled: np.ndarray
) -> None:
    for node in prange(len(filled)):
        if filled[node]:
            filled[node], _ = _thin(values[node, : filled[node]], owners[node], spikes, most, True)
