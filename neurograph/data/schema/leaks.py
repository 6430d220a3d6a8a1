"""Finding the features that are the classes under other names."""

from itertools import groupby
from typing import Any

import numpy as np

_VALUES = 2**18  # that are looked at
_SURE = 7  # bits by which the agreement must be less likely than chance
_MOST = 0.9  # of the information in the classes


def _entropy(groups: np.ndarray, counts: np.ndarray) -> float:
    """In bits, of classes with these counts once those in the same row of `groups` are merged."""
    merged = np.bincount(np.unique(groups, axis=0, return_inverse=True)[1].ravel(), counts)
    shares = merged[merged > 0] / merged.sum()
    return float(-shares @ np.log2(shares))


def copies(blocks: dict[int, Any], labels: np.ndarray) -> dict[int, list[int]]:
    """By block, the features that are constant within each class, and together tell the class.

    A block is a matrix, or one feature that is NaN where missing. `labels` are the training rows'.
    """
    counts = np.bincount(labels + 1)
    members = np.split(np.argsort(labels.astype(np.int16), kind="stable"), np.cumsum(counts)[:-1])
    members = [rows for rows in members[1:] if len(rows)]
    if len(members) < 2 or not blocks:
        return {}
    firsts = [rows[0] for rows in members]
    tried = {n: np.unique(b[firsts].indices) if b.ndim > 1 else [0] for n, b in blocks.items()}
    places = [(n, int(feature)) for n in blocks for feature in tried[n]]
    most = max(_VALUES // max(len(places), 1) // len(members), 8)
    members = [rows[:: -(-len(rows) // most)] for rows in members]
    rows, sizes = np.concatenate(members), np.array(list(map(len, members)))
    some = (b[rows][:, tried[n]].toarray() if b.ndim > 1 else b[rows] for n, b in blocks.items())
    values, starts = np.column_stack(list(some)), np.cumsum(sizes) - sizes
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    steady = np.flatnonzero(~(low < high).any(axis=0) & (np.fmin.reduce(low) < np.fmax.reduce(low)))
    given, low = np.add.reduceat(~np.isnan(values), starts, dtype=int).T, np.nan_to_num(low)
    bits = {at: _entropy(low[:, at], given[at]) * (given[at].sum() - len(sizes)) for at in steady}
    bar = _SURE + np.log2(sum(np.prod(block.shape[1:]) for block in blocks.values()) or 1)
    found = [at for at in bits if bits[at] > bar]
    if not found or _entropy(low[:, found], sizes) < _MOST * _entropy(starts, sizes):
        return {}
    runs = groupby(found, lambda at: places[at][0])
    return {block: [places[at][1] for at in run] for block, run in runs}
