"""The part of a large graph that its teachers and its search work on."""

from __future__ import annotations

import numpy as np

from neurograph.data import Graph, Split

_TRAIN, _VALIDATION = 0.3, 0.1  # the most of the sample that each may take
_WALKS = 8


def sample_nodes(graph: Graph, split: Split, size: int, seed: int) -> np.ndarray:
    """`size` nodes in order: labelled ones, and others that random walks from them reach."""
    random = np.random.default_rng([seed, 2])  # the plain seed would repeat the split's shuffle
    shares = (split.train, _TRAIN), (split.validation, _VALIDATION)
    found = [random.permutation(nodes)[: max(int(share * size), 1)] for nodes, share in shares]
    starts, walkers = graph.adjacency.indptr, np.concatenate(found)
    for _ in range(_WALKS):
        walkers = walkers[starts[walkers + 1] > starts[walkers]]
        steps = graph.adjacency.indices[random.integers(starts[walkers], starts[walkers + 1])]
        found.append(random.permutation(steps))
        walkers = np.unique(np.concatenate([walkers, steps]))[: 4 * size]
    candidates = np.concatenate([*found, random.permutation(graph.nodes)[:size]])
    _, first = np.unique(candidates, return_index=True)
    return np.sort(candidates[np.sort(first)[:size]])


def restricted(split: Split, nodes: np.ndarray) -> Split:
    """The split of the subgraph of those nodes."""
    return Split(*(np.flatnonzero(np.isin(nodes, part)) for part in vars(split).values()))
