"""The graph of most reading tests: 30 nodes of class i % 3, with i joined to i + 3."""

import numpy as np

EDGES = np.array([(i, (i + 3) % 30) for i in range(30)] + [(0, 1), (1, 2)])
WEIGHTS = np.arange(32) % 4 + 2.0
LABELS = np.arange(30) % 3
COLOURS = np.array(["red", "green", "blue"])[LABELS]
FEATURES = np.column_stack([LABELS + 0.5, np.arange(30) % 7 + 1]).astype(np.float32)
SPLIT = [list(range(15)), list(range(15, 21)), list(range(21, 30))]


def adjacency(weights=1, edges=EDGES):
    dense = np.zeros((30, 30))
    dense[tuple(edges.T)] = weights
    return dense + dense.T


def assert_ring(graph, weights=1, edges=EDGES):
    assert np.allclose(graph.adjacency.toarray(), adjacency(weights, edges))
    assert graph.classes == 3 and np.array_equal(graph.labels, graph.labels[LABELS])


def parts(data):
    return [part.tolist() for part in vars(data.split).values()]


def said(data):
    return " ".join(data.notes)
