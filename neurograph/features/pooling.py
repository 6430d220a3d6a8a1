"""Many small graphs as one, in which a further node for each graph pools its spikes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neurograph.data import UNLABELLED, Graph, Graphs
from neurograph.features.levels import Levels
from neurograph.features.rates import Rates
from neurograph.kernels.csr import as_csr

_POOLING_TICKS = 2  # which release the pool and the output


def as_one(graphs: Graphs) -> Graph:
    """The pooling nodes come first, with neither features nor edges."""
    count, (nodes, width) = len(graphs.labels), graphs.features.shape
    adjacency = sparse.block_diag([sparse.csr_matrix((count, count)), graphs.adjacency], "csr", "f")
    features = sparse.vstack(
        [sparse.csr_matrix((count, width)), as_csr(graphs.features)], "csr", "f"
    )
    return Graph(graphs.name, adjacency, features, np.full(count + nodes, UNLABELLED), ())


@dataclass(frozen=True)
class Pooled:
    """Only the pooling nodes get the last ticks, so that the last layers fire nowhere else."""

    levels: Levels
    usual_nodes: float  # of a training graph

    def rates(self, graphs: Graphs, steps: int) -> Rates:
        whole, count, ticks = as_one(graphs), len(graphs.labels), self.levels.ticks
        assert ticks is not None
        listed = self.levels.rates(whole, steps).values
        inputs, members = listed.shape[1] // steps, np.s_[listed.indptr[count] :]
        listed.data[members] = listed.indices[members] // inputs < ticks[-_POOLING_TICKS]
        listed.eliminate_zeros()
        scanned = whole.features.nnz / whole.nodes
        return Rates(
            listed.__getitem__, count, scanned=scanned, timed=True, more=whole.nodes - count
        )
