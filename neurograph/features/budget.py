"""Sharing a fixed number of spikes among a node's inputs, in proportion to their values.

This is Sainte-Laguë's method: an input's k-th spike (from 0) claims value / (k + 1/2), and the
strongest claims win. It takes inputs a block at a time, so wide features are never dense whole.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from scipy import sparse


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
    are never clipped.
    """
    nodes = len(rows)
    claims, owners = np.zeros((nodes, spikes), np.float32), np.zeros((nodes, spikes), np.int32)
    for block in blocks:
        _admit(block, rows, most, claims, owners)
    won = claims > claims.max(axis=1, keepdims=True) / np.float32(2 * most + 1)
    starts = np.append(0, np.cumsum(won.sum(axis=1)))
    counts = sparse.csr_matrix(
        (np.ones(starts[-1], np.float32), owners[won], starts), (nodes, inputs)
    )
    counts.sum_duplicates()
    return counts


@njit(cache=True, parallel=True)
def _admit(
    block: Block, rows: np.ndarray, most: int, claims: np.ndarray, owners: np.ndarray
) -> None:
    """Each row of `claims` is a heap with its weakest claim first."""
    size = claims.shape[1]
    for node in prange(len(rows)):
        heap, owner, values = claims[node], owners[node], block.values[rows[node]]
        for i in range(len(block.inputs)):
            value = values[block.columns[i]] * block.gains[i]
            for k in range(most):
                claim = np.float32(value / np.float32(k + 0.5))
                if claim <= heap[0]:
                    break
                at = 0
                while 2 * at + 1 < size:
                    child = 2 * at + 1
                    child += child + 1 < size and heap[child + 1] < heap[child]
                    if heap[child] >= claim:
                        break
                    heap[at], owner[at], at = heap[child], owner[child], child
                heap[at], owner[at] = claim, block.inputs[i]
