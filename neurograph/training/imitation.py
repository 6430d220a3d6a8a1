"""Made-up graphs for the teachers to label, on which a network cannot get by with memory."""

from dataclasses import replace

import numpy as np

from neurograph.data import Graph
from neurograph.training.operators import kept_entries

_MOST_COPIES = 5


def mixed(graph: Graph, random: np.random.Generator) -> Graph:
    """Each node takes half of its columns from another node."""
    seed, columns = random.integers(2**63), np.arange(graph.features.shape[1])
    own, other = graph.features.copy(), graph.features[random.permutation(graph.nodes)]
    for features, lost in (own, False), (other, True):
        features.data[kept_entries(features, columns, 0.5, seed) == lost] = 0
    return replace(graph, features=own + other)


def grown(
    graph: Graph, classes: np.ndarray, random: np.random.Generator, degree: int = 16
) -> Graph:
    """The edges are laid several times over, between other nodes of their ends' classes, until
    the mean degree is about `degree`.
    """
    adjacency, by_class = graph.adjacency, np.argsort(classes, kind="stable")
    for _ in range(min(degree * graph.nodes // max(adjacency.nnz, 1), _MOST_COPIES) - 1):
        order = np.empty(graph.nodes, np.int64)
        order[by_class] = np.lexsort((random.random(graph.nodes), classes))
        adjacency = adjacency + graph.adjacency[order][:, order]
    return replace(graph, adjacency=adjacency.sorted_indices())
