"""Finding the features that are the classes under other names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

_VALUES = 2**18  # that are looked at
_SURE = 7  # bits by which the agreement must be less likely than chance
_MOST = 0.9  # of the information in the classes


def _entropy(groups: np.ndarray, counts: np.ndarray) -> float:
    """In bits, of classes with these counts once those in the same row of `groups` are merged."""
    merged = np.bincount(np.unique(groups, axis=0, return_inverse=True)[1].ravel(), counts)
    shares = merged[merged > 0] / merged.sum()
    return float(-shares @ np.log2(shares))


def copies(blocks: Sequence[Any], labels: np.ndarray) -> list[tuple[int, int]]:
    """The (block, feature) pairs that are constant within each class, and together tell the class.

    A block is a matrix, or one feature that is NaN where missing. `labels` are the training rows'.
    """
    counts = np.bincount(labels + 1)
    members = np.split(np.argsort(labels.astype(np.int16), kind="stable"), np.cumsum(counts)[:-1])
    members = [rows for rows in members[1:] if len(rows)]
    if len(members) < 2 or not blocks:
        return []
    firsts = [rows[0] for rows in members]
    tried = [np.unique(b[firsts].indices) if sparse.issparse(b) else [0] for b in blocks]
    most = max(_VALUES // max(sum(map(len, tried)), 1) // len(members), 8)
    members = [rows[:: -(-len(rows) // most)] for rows in members]
    rows, sizes = np.concatenate(members), np.array(list(map(len, members)))
    pairs, starts = list(zip(blocks, tried, strict=True)), np.cumsum(sizes) - sizes
    values = np.column_stack(
        [b[rows][:, at].toarray() if b.ndim > 1 else b[rows] for b, at in pairs]
    )
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    steady = np.flatnonzero(~(low < high).any(axis=0) & (np.fmin.reduce(low) < np.fmax.reduce(low)))
    given, low = (
        np.add.reduceat(~np.isnan(values[:, steady]), starts, dtype=int),
        np.nan_to_num(low),
    )
    bar = _SURE + np.log2(sum(np.prod(block.shape[1:]) for block in blocks) or 1)
    found = [
        at
        for at, seen in zip(steady, given.T, strict=True)
        if _entropy(low[:, at], seen) * (seen.sum() - len(sizes)) > bar
    ]
    if not found or _entropy(low[:, found], sizes) < _MOST * _entropy(starts, sizes):
        return []
    places = [(block, int(feature)) for block, each in enumerate(tried) for feature in each]
    return [places[at] for at in found]
