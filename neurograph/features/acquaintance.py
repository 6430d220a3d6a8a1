"""Telling the nodes of a training graph again, in any graph that is given later."""

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
from scipy import sparse

from neurograph.data import Graph
from neurograph.support import progress


def _keys(graph: Graph) -> np.ndarray:
    digests = (blake2b(str(each).encode(), digest_size=8).digest() for each in graph.ids)
    return np.frombuffer(b"".join(digests), np.int64)


@dataclass(frozen=True)
class Acquaintance:
    """Ids alone prove nothing, since many graphs count from 0. So one edge of each node is kept,
    and a graph's nodes are known only if it has most of those edges between them.
    """

    keys: np.ndarray  # a hash of each node's id
    witness: np.ndarray  # the place of a neighbour, or -1

    @classmethod
    def of(cls, graph: Graph) -> Acquaintance:
        starts, neighbours = graph.adjacency.indptr, np.append(graph.adjacency.indices, -1)
        middle = np.where(np.diff(starts), (starts[:-1] + starts[1:]) // 2, -1)
        return cls(_keys(graph), neighbours[middle])

    def _rows(self, graph: Graph) -> np.ndarray:
        """Where each known node is in the graph, or -1."""
        rows = np.full(len(self.keys) + 1, -1)
        _, known, given = np.intersect1d(self.keys, _keys(graph), return_indices=True)
        rows[known] = given
        if graph.links is not None:  # these nodes join the training graph itself
            return rows[:-1]
        ends = np.stack([rows[:-1], rows[self.witness]])
        ends = ends[:, (ends >= 0).all(axis=0)]
        if ends.size and 2 * np.count_nonzero(graph.adjacency[tuple(ends)]) > ends.shape[1]:
            return rows[:-1]
        progress.note(
            "The network remembers its training graph's nodes, and this is another graph. "
            "Its scores may not hold here."
        )
        return np.full(len(self.keys), -1)

    def extended(self, graph: Graph) -> Graph:
        """With a further column for each known node, which is 1 at that node."""
        rows = self._rows(graph)
        known, shape = np.flatnonzero(rows >= 0), (graph.nodes, len(rows))
        ones = sparse.csr_matrix((np.ones(len(known), np.float32), (rows[known], known)), shape)
        return replace(graph, features=sparse.hstack([graph.features, ones], "csr"))
