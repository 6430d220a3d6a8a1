"""Propagated features as dense blocks of a few columns, so that they are never dense whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.features.budget import Block
from neurograph.features.cache import cached
from neurograph.features.propagation import PAGERANK_HOPS, normalised, product, propagate
from neurograph.features.settings import View
from neurograph.spikes.lanes import aligned, in_lanes

_CHUNK = 2**19  # values
_GROUP = 32  # columns in a block
_NARROW, _SMALL = 512, 2**26  # columns, and values, up to which a whole view is worth its disk


@njit(cache=True, parallel=True)
def _densify(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    wanted: np.ndarray,
    place: np.ndarray,
    read: np.ndarray,
    block: np.ndarray,
) -> None:
    """`read` is how much of each row earlier blocks took, which spares the next one a search."""
    starts, columns, values = matrix
    first, last = wanted[0], wanted[-1]
    for row in prange(len(block)):
        for at in range(block.shape[1]):
            block[row, at] = 0
        k, stop = np.uintp(starts[row] + read[row]), np.uintp(starts[row + 1])
        if read[row] and columns[k - np.uintp(1)] >= first:
            k = np.uintp(starts[row])
        while k < stop and columns[k] <= last:
            at = place[np.uintp(columns[k])]
            if at >= 0:
                block[row, np.uintp(at)] = values[k]
            k += np.uintp(1)
        read[row] = np.intp(k) - starts[row]


@njit(cache=True, parallel=True)
def _spread(block: Block, rows: np.ndarray, inputs: np.ndarray) -> None:
    for node in prange(len(rows)):
        values = block.values[rows[node]]
        for i in range(len(block.inputs)):
            inputs[node, block.inputs[i]] = max(values[block.columns[i]] * block.gains[i], 0)


def rectified(blocks: Sequence[Block], rows: np.ndarray, inputs: int) -> Iterator[np.ndarray]:
    """The (rows, inputs) values, with negative ones as 0, a few rows at a time."""
    for some in np.array_split(rows, len(rows) * inputs // _CHUNK + 1):
        values = np.empty((len(some), inputs), np.float32)
        for block in blocks:
            _spread(block, some, values)
        yield values


def hops(view: View) -> int:
    return PAGERANK_HOPS if view == "pagerank" else view


@dataclass
class Views:
    graph: Graph
    features: Callable[[], sparse.csr_matrix]  # X, with sorted rows
    width: int
    key: Callable[[], str]  # stands for X

    @property
    def narrow(self) -> bool:
        """Then every block can be kept, and is the same whichever columns a network reads."""
        return self.width <= _NARROW or self.width * self.graph.nodes <= _SMALL

    @cached_property
    def smooth(self) -> sparse.csr_matrix:
        return normalised(self.graph.adjacency)

    @cached_property
    def _read(self) -> np.ndarray:
        return np.zeros(self.graph.nodes, np.int32)

    def fill_up(self, hop_count: int) -> bool:
        """Whether that many hops are likely to leave few zeros."""
        graph = self.graph
        reach = (graph.adjacency.nnz / graph.nodes + 1) ** min(hop_count, 8)
        return bool(graph.features.nnz * reach > graph.nodes * self.width / 2)

    def groups(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        return (columns[start : start + _GROUP] for start in range(0, len(columns), _GROUP))

    def compute(
        self, view: View, columns: np.ndarray, hop: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """(nodes, at least as many columns) of that view. The columns ascend."""
        matrix, place = self.features(), np.full(self.width, -1, np.int32)
        place[columns] = np.arange(len(columns))
        block = aligned(self.graph.nodes, in_lanes(len(columns)))
        _densify((matrix.indptr, matrix.indices, matrix.data), columns, place, self._read, block)
        del matrix
        return propagate(hop or partial(product, self.smooth), block, view) if view else block

    def kept(self, view: View, columns: np.ndarray) -> np.ndarray:
        """The same through the cache."""
        (block,) = cached(
            lambda: fingerprint(self.key(), str(view), columns),
            lambda: [self.compute(view, columns)],
        )
        return block
