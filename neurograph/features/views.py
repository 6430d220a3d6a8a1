"""Propagated features as dense blocks of a few columns, so that they are never dense whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.features.cache import cached
from neurograph.features.propagation import PAGERANK_HOPS, propagate
from neurograph.features.settings import View
from neurograph.kernels.budget import Block
from neurograph.kernels.products import product
from neurograph.kernels.propagation import normalised
from neurograph.kernels.rows import aligned, in_vectors, share

_CHUNK = 2**19  # values
GROUP = 32  # columns in a block
_NARROW, _SMALL = 512, 2**26  # columns, and values, up to which a whole view is worth its disk


@njit(cache=True, parallel=True)
def _densify(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    wanted: np.ndarray,
    place: np.ndarray,
    reads: np.ndarray,
    stack: np.ndarray,
    parts: int,
) -> None:
    """`reads` is how much of each row earlier blocks took, which spares the next one a search."""
    (starts, columns, values), nodes = matrix, stack.shape[1]
    for task in prange(len(stack) * parts):
        number, part = divmod(int(np.intp(task)), parts)
        block, read, own = stack[number], reads[number], wanted[number * GROUP :][:GROUP]
        first, last, rows = own[0], own[-1], share(nodes, part, parts)
        block[rows.start : rows.stop] = 0
        for row in range(np.uintp(rows.start), np.uintp(rows.stop)):
            k, stop = np.uintp(starts[row] + read[row]), np.uintp(starts[row + np.uintp(1)])
            if read[row] and columns[k - np.uintp(1)] >= first:
                k = np.uintp(starts[row])
            while k < stop and columns[k] <= last:
                at = place[np.uintp(columns[k])] - number * GROUP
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

    @property
    def _stacked(self) -> int:
        """Blocks at a time. One that fits a core's cache is best left to that core alone."""
        return 1 if self.graph.large else 2

    @cached_property
    def _reads(self) -> np.ndarray:
        return np.zeros((self._stacked, self.graph.nodes), np.int32)

    def fill_up(self, hop_count: int) -> bool:
        """Whether that many hops are likely to leave few zeros."""
        graph = self.graph
        reach = (graph.adjacency.nnz / graph.nodes + 1) ** min(hop_count, 8)
        return bool(graph.features.nnz * reach > graph.nodes * self.width / 2)

    def groups(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        size = GROUP * self._stacked
        return (columns[start : start + size] for start in range(0, len(columns), size))

    def compute(
        self, view: View, columns: np.ndarray, hop: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """(blocks, nodes, up to `GROUP` columns) of that view, for one of the `groups`."""
        matrix, place = self.features(), np.full(self.width, -1, np.int32)
        place[columns] = np.arange(len(columns))
        blocks, width = -(-len(columns) // GROUP), min(in_vectors(len(columns)), GROUP)
        stack = aligned(blocks * self.graph.nodes, width).reshape(blocks, -1, width)
        parts = matrix.indptr, matrix.indices, matrix.data
        _densify(parts, columns, place, self._reads, stack, numba.get_num_threads())
        del matrix, parts
        return propagate(hop or partial(product, self.smooth), stack, view) if view else stack

    def kept(self, view: View, columns: np.ndarray) -> Sequence[np.ndarray]:
        """The same through the cache."""
        return cached(
            lambda: fingerprint(self.key(), str(view), columns),
            lambda: list(self.compute(view, columns)),
        )
