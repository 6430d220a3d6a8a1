"""The parts of a large graph that its teachers and its search work on."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from neurograph.data import Graph, Split

_TRAIN, _VALIDATION = 0.3, 0.1  # the most of the sample that each may take
_WALKS = 8

Sample = tuple[Graph, Split]


def sample_nodes(graph: Graph, split: Split, size: int, seed: int, turn: int = 0) -> np.ndarray:
    """`size` nodes in order: labelled ones, and others that random walks from them reach."""
    random = np.random.default_rng([seed, 2 + turn])  # the plain seed gives the split's shuffle
    starts, taken = graph.adjacency.indptr, np.zeros(graph.nodes, bool)

    def take(nodes: np.ndarray | slice, most: int = size) -> None:
        new = np.zeros_like(taken)
        new[nodes] = True
        choices = np.flatnonzero(new & ~taken)
        room = min(most, size - int(taken.sum()), len(choices))
        taken[random.choice(choices, room, replace=False)] = True

    for nodes, share in (split.train, _TRAIN), (split.validation, _VALIDATION):
        take(nodes, max(int(share * size), 1))
    for _ in range(_WALKS):
        walkers = np.flatnonzero(taken)
        if len(walkers) == size:
            break
        walkers = walkers[starts[walkers + 1] > starts[walkers]]
        take(graph.adjacency.indices[random.integers(starts[walkers], starts[walkers + 1])])
    take(slice(None))
    return np.flatnonzero(taken)


def part_of(graph: Graph, split: Split, nodes: np.ndarray) -> Sample:
    """The subgraph of those nodes, and its split."""
    places = (np.flatnonzero(np.isin(nodes, part, kind="table")) for part in vars(split).values())
    return graph.subgraph(nodes), Split(*places)


def further_samples(graph: Graph, split: Split, size: int, seed: int) -> Iterator[Sample]:
    """Without end, for a large graph; none for another."""
    for turn in count(1) if graph.large else ():
        yield part_of(graph, split, sample_nodes(graph, split, size, seed, turn))
