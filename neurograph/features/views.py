"""Propagated features as dense blocks of a few columns, so that they are never dense whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.features.cache import cached
from neurograph.features.propagation import PAGERANK_HOPS, normalised, product, propagate
from neurograph.features.settings import View
from neurograph.spikes.lanes import LANES, aligned_zeros

_NARROW, _SMALL = 512, 2**26  # columns, and values, up to which a whole view is worth its disk


@njit(cache=True, parallel=True)
def _densify(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    place: np.ndarray,
    block: np.ndarray,
) -> None:
    for row in prange(len(block)):
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            at = place[np.uintp(columns[k])]
            if at >= 0:
                block[row, at] += values[k]


def hops(view: View) -> int:
    return PAGERANK_HOPS if view == "pagerank" else view


@dataclass
class Views:
    graph: Graph
    features: Callable[[], sparse.csr_matrix]  # X
    width: int
    key: Callable[[], str]  # stands for X

    @property
    def narrow(self) -> bool:
        """Then every block can be kept, and is the same whichever columns a network reads."""
        return self.width <= _NARROW or self.width * self.graph.nodes <= _SMALL

    @cached_property
    def smooth(self) -> sparse.csr_matrix:
        return normalised(self.graph.adjacency)

    def groups(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        size = 32 if self.graph.large else 64
        return (columns[start : start + size] for start in range(0, len(columns), size))

    def compute(self, view: View, columns: np.ndarray) -> np.ndarray:
        """(nodes, at least as many columns) of that view."""
        matrix, place = self.features(), np.full(self.width, -1, np.int32)
        place[columns] = np.arange(len(columns))
        block = aligned_zeros(self.graph.nodes, len(columns) + -len(columns) % LANES)
        _densify(matrix.indptr, matrix.indices, matrix.data, place, block)
        del matrix
        return propagate(partial(product, self.smooth), block, view) if view else block

    def kept(self, view: View, columns: np.ndarray) -> np.ndarray:
        """The same through the cache."""
        (block,) = cached(
            lambda: fingerprint(self.key(), str(view), columns),
            lambda: [self.compute(view, columns)],
        )
        return block
