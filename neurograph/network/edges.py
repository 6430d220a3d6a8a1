"""The graph that a network is bound to: all of one, or a part and the spikes that enter it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numba
import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph, undirected
from neurograph.data.samples import Graphs
from neurograph.kernels import edges as kernels
from neurograph.network.projections import NORMALISED, SUMMED
from neurograph.spikes import SpikeTrains, joined
from neurograph.support.errors import InputError

# The weights of a directed graph's edges; and the same, normalised, along and against them.
ARCS, FORWARD, BACKWARD = "arcs", "forward", "backward"
# From a graph's nodes to its pooling node: over the nodes of a usual graph, and over its own.
POOLED, AVERAGED = "pooled", "averaged"
LOOPED = "looped"  # normalised, and a node that no edge enters hears itself
_LOOP = 0.6  # about what is left of a signal that is averaged over neighbours
_CACHED = 2**20  # neurons; beyond that, delivery waits for memory, and threads pay


@dataclass(frozen=True)
class Edges:
    """The edges into the nodes that run. Make those of a whole graph with `of`.

    The sources are those same nodes, followed by any that lie outside. The spikes of these are
    known, and are replayed from `boundary`.
    """

    weights: sparse.csr_matrix  # (sources, nodes)
    relations: dict[str, np.ndarray]  # other coefficients of the same entries, by name
    boundary: dict[str, SpikeTrains] = field(default_factory=dict)  # by population

    @classmethod
    def of(cls, adjacency: sparse.spmatrix | np.ndarray) -> Edges:
        """Entry (i, j) is the weight of the edge that carries spikes from node i to node j."""
        matrix = sparse.csr_matrix(adjacency, dtype=np.float32)
        if matrix.shape[0] != matrix.shape[1] or not matrix.data.min(initial=0) >= 0:
            raise InputError("An adjacency matrix must be square, with no negative weight.")
        parts = matrix.indptr, matrix.indices, matrix.data
        return cls(matrix, {NORMALISED: kernels.normalise(parts)})

    @classmethod
    def of_graph(cls, graph: Graph) -> Edges:
        """If it has directions, with the relations `FORWARD` and `BACKWARD` too."""
        return cls.of(graph.adjacency) if graph.arcs is None else cls.of_arcs(graph.arcs)

    @classmethod
    def of_arcs(cls, arcs: sparse.csr_matrix) -> Edges:
        edges = cls.of(undirected(arcs))
        entries, layout = edges.weights.tocoo(), (edges.weights.indptr, edges.weights.indices)
        ends = (entries.row, entries.col), (entries.col, entries.row)
        along = against = entries.data
        if entries.nnz:
            along, against = (np.ravel(arcs[each]).astype(np.float32) for each in ends)
        forward, backward = (kernels.normalise((*layout, each)) for each in (along, against))
        relations = {ARCS: along, FORWARD: forward, BACKWARD: backward}
        return cls(edges.weights, edges.relations | relations)

    @classmethod
    def of_graphs(cls, graphs: Graphs, usual_nodes: float) -> Edges:
        """Of `as_one`'s graph, with the relations `POOLED` and `AVERAGED`."""
        sizes, count = np.diff(graphs.starts), len(graphs.labels)
        owners = np.repeat(np.arange(count), sizes)
        pools = sparse.identity(count, np.float32, "csr")[owners]
        blocks = [[sparse.csr_matrix((count, count)), None], [pools, graphs.adjacency]]
        weights = sparse.bmat(blocks, "csr", np.float32).sorted_indices()
        pooling = weights.indices < count
        weights.data, averaged = (~pooling).astype(np.float32), np.zeros_like(weights.data)
        averaged[pooling] = 1 / sizes[owners]
        return cls(weights, {POOLED: pooling / np.float32(usual_nodes), AVERAGED: averaged})

    @property
    def nodes(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def degrees(self) -> np.ndarray:
        """The edges into each node."""
        return kernels.entering(self.weights.indices, self.nodes)

    def coefficients(self, relation: str) -> sparse.csr_matrix:
        """(sources, nodes). An edge that the relation does not use has a stored 0."""
        if relation == LOOPED:
            return self._looped
        if relation not in self._matrices:
            known = ", ".join([*self._matrices, LOOPED])
            raise InputError(f"This graph has no '{relation}' edges, only these: {known}.")
        return self._matrices[relation]

    def incoming(self, relation: str) -> sparse.csr_matrix:
        """The same as (nodes, sources), without the stored zeros."""
        if relation not in self._incoming:
            self._incoming[relation] = self.coefficients(relation).T.tocsr()
            self._incoming[relation].eliminate_zeros()
        return self._incoming[relation]

    @cached_property
    def _incoming(self) -> dict[str, sparse.csr_matrix]:
        return {}

    @cached_property
    def _looped(self) -> sparse.csr_matrix:
        matrix, alone = self.coefficients(NORMALISED), np.flatnonzero(self.degrees == 0)
        if not len(alone):
            return matrix
        loops = np.full(len(alone), _LOOP, np.float32)
        return matrix + sparse.csr_matrix((loops, (alone, alone)), matrix.shape)

    @cached_property
    def _matrices(self) -> dict[str, sparse.csr_matrix]:
        layout, shape = (self.weights.indices, self.weights.indptr), self.weights.shape
        others = {n: sparse.csr_matrix((v, *layout), shape) for n, v in self.relations.items()}
        return {SUMMED: self.weights, **others}

    def deliver(
        self,
        gains: np.ndarray,
        relation: str,
        spikes: np.ndarray,
        outside: np.ndarray | None,
        drive: np.ndarray,
    ) -> int:
        """Add one step's (nodes, neurons) spikes, and any from outside, to the neighbours' drive.

        Returns the synaptic operations.
        """
        matrix, gains = self.coefficients(relation), gains.astype(np.float32)
        parts = matrix.indptr, matrix.indices, matrix.data
        threads = numba.get_num_threads() if drive.size > _CACHED else 1
        return sum(
            kernels.deliver(parts, gains, sent.reshape(-1), first, drive, threads)
            for sent, first in ((spikes, 0), (outside, self.nodes))
            if sent is not None
        )

    def replay(self, name: str, neurons: int, step: int) -> np.ndarray | None:
        """The (outside nodes, neurons) spikes of a population at one step, as 1, 0 or -1."""
        if name not in self.boundary:
            return None
        width = self.boundary[name].inputs
        frame = self.boundary[name].matrix[:, step * width : (step + 1) * width]
        frame = frame.astype(np.int8).toarray()
        return frame if width == neurons else frame[:, :neurons] - frame[:, neurons:]

    def part(self, rows: np.ndarray, spikes: Mapping[str, SpikeTrains]) -> Edges:
        """The edges into some of the nodes, given what all of them fire along edges."""
        own = np.full(self.weights.shape[0], -1, np.int32)
        own[rows] = np.arange(len(rows))
        entries = np.flatnonzero((own >= 0)[self.weights.indices])
        source = np.searchsorted(self.weights.indptr, entries, side="right") - 1
        others = np.flatnonzero((np.bincount(source, minlength=len(own)) > 0) & (own < 0))
        target = own[self.weights.indices[entries]]
        own[others] = len(rows) + np.arange(len(others))
        shape = len(rows) + len(others), len(rows)
        places = sparse.csr_matrix((entries, (own[source], target)), shape)
        weights = self.weights.data[places.data], places.indices, places.indptr
        near, far = others[others < self.nodes], others[others >= self.nodes] - self.nodes
        boundary = {
            name: joined([each[near].compact(), *([self.boundary[name][far]] if len(far) else [])])
            for name, each in spikes.items()
            if len(others)
        }
        relations = {name: each[places.data] for name, each in self.relations.items()}
        return Edges(sparse.csr_matrix(weights, shape), relations, boundary)
