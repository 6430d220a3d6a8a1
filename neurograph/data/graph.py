"""The graph that every reader produces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.schema import Schema
from neurograph.kernels.csr import canonical, symmetric
from neurograph.support.errors import InputError
from neurograph.support.hashing import fingerprint as fingerprint

UNLABELLED = -1
VALUED = ("regression", "multilabel")  # the tasks whose targets are in `Graph.values`
OF_NODES = ("nodes", *VALUED)
LARGE = 100_000  # nodes; a larger graph is learned from a sample, and its features go to the disk


@dataclass(frozen=True)
class Split:
    """Node indices of the three parts."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Graph:
    """A graph with a feature row and at most one label a node.

    With `values`, `class_names` names their columns, and a node that has any has the label 0.
    """

    name: str
    adjacency: sparse.csr_matrix  # symmetric float32 without self-loops; see `undirected`
    features: sparse.csr_matrix  # (nodes, features) float32; NaN where a value is missing
    labels: np.ndarray  # index into `class_names`, or UNLABELLED
    class_names: tuple[str, ...]
    split: Split | None = None
    node_ids: np.ndarray | None = None  # the user's own, as text; else row numbers stand in
    feature_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # what the reader assumed or left out
    structural: bool = False  # the features are the nodes' identities, then their degree
    schema: Schema = Schema()  # noqa: RUF009
    task: str = "nodes"  # one of OF_NODES
    unit: float = 1.0  # the given weight of an edge whose weight is now 1
    # Of new nodes that join a training graph: all their edges, as given. Its nodes come after them.
    links: sparse.csr_matrix | None = None
    values: np.ndarray | None = None  # (nodes, targets) float64; NaN where one is not known
    # If direction is kept: entry (i, j) is the edge from i to j. `links` are then directed too.
    arcs: sparse.csr_matrix | None = None

    def __post_init__(self) -> None:
        if self.adjacency.shape != (self.nodes, self.nodes) or len(self.labels) != self.nodes:
            raise InputError(
                f"{self.name}: {self.nodes} feature rows, {len(self.labels)} labels and an "
                f"adjacency matrix of shape {self.adjacency.shape} do not describe the same nodes."
            )
        if np.isinf(self.features.data).any():
            raise InputError(f"{self.name}: the features hold infinite values.")

    @property
    def nodes(self) -> int:
        return int(self.features.shape[0])

    @property
    def edges(self) -> int:
        return int(self.adjacency.nnz // 2)

    @property
    def degrees(self) -> np.ndarray:
        """With the edges to a training graph."""
        edges = self.adjacency if self.links is None else undirected(self.links)
        return np.diff(edges.indptr)[: self.nodes]

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def ids(self) -> np.ndarray:
        return np.arange(self.nodes).astype(str) if self.node_ids is None else self.node_ids

    @property
    def sizes(self) -> dict[str, int]:
        return {"nodes": self.nodes, "edges": self.edges, "features": self.features.shape[1]}

    @property
    def contents(self) -> tuple[Any, ...]:
        """All but the labels, for `fingerprint`."""
        return self.adjacency, self.features, *([] if self.arcs is None else [self.arcs])

    @cached_property
    def digest(self) -> str:
        return fingerprint(*self.contents)

    @property
    def large(self) -> bool:
        return self.nodes > LARGE

    def subgraph(self, keep: np.ndarray) -> Graph:
        """The nodes `keep`, renumbered in that order, with the edges among them and no split."""
        adjacency, features = self.adjacency[keep][:, keep], self.features[keep]
        features = _with_degrees(features[:, :-1], adjacency) if self.structural else features
        ids = keep.astype(str) if self.node_ids is None else self.node_ids[keep]
        fields: dict = {"labels": self.labels[keep], "split": None, "node_ids": ids}
        fields["values"] = None if self.values is None else self.values[keep]
        fields["arcs"] = None if self.arcs is None else self.arcs[keep][:, keep]
        return replace(self, adjacency=adjacency, features=features, **fields)


def check_values(graph: Graph, rows: np.ndarray, among: str) -> None:
    """Refuse a target that is the same in all those rows, since it cannot be learned."""
    for name, column in zip(
        graph.class_names, () if graph.values is None else graph.values[rows].T, strict=False
    ):
        if len(found := np.unique(column[~np.isnan(column)])) < 2:
            state = "never set" if not found.any() else f"always {found[0]:g}"
            fix = "Leave it out, or give it other values there."
            raise InputError(f"{graph.name}: '{name}' is {state} among the {among}. {fix}")


def _with_degrees(identities: sparse.csr_matrix, adjacency: sparse.csr_matrix) -> sparse.csr_matrix:
    degrees = np.log1p(np.diff(adjacency.indptr))[:, None]
    return sparse.hstack([identities, sparse.csr_matrix(degrees)], "csr", np.float32)


def undirected(adjacency: sparse.spmatrix) -> sparse.csr_matrix:
    """Join two nodes with the largest weight of the edges between them, and drop self-loops."""
    entries = sparse.coo_matrix(adjacency)
    return symmetric(entries.row, entries.col, entries.data, entries.shape[0])


def one_way(adjacency: sparse.spmatrix) -> sparse.csr_matrix:
    """As `undirected`, for each direction by itself."""
    entries = sparse.coo_matrix(adjacency)
    nodes, others = entries.shape[0], entries.row != entries.col
    # Between a source's copy and a target's, an edge has only one direction to begin with.
    ends = entries.row[others], entries.col[others] + nodes
    return symmetric(*ends, entries.data[others], 2 * nodes)[:nodes, nodes:]


def from_edges(source: np.ndarray, target: np.ndarray, nodes: int) -> sparse.csr_matrix:
    links = np.ones(len(source), bool), (source, target)
    return undirected(sparse.coo_matrix(links, (nodes, nodes)))


def finish(name: str, adjacency: Any, features: Any, notes: Sequence[str], **fields: Any) -> Graph:
    """A `Graph` from any adjacency matrix, with notes on all that was changed or assumed."""
    if not (np.isfinite(adjacency.data) & (adjacency.data >= 0)).all():
        raise InputError(f"{name}: edge weights must be finite and not negative; use their sizes.")
    listed, structural = adjacency.tocoo(copy=False), features.shape[1] == 0
    loops = len(np.unique(listed.row[(listed.row == listed.col) & (listed.data != 0)]))
    adjacency, zeros = undirected(listed), listed.nnz - np.count_nonzero(listed.data)
    if structural and not adjacency.nnz:
        raise InputError(f"{name} has neither features nor edges. {' '.join(notes)} Add --edges.")
    if structural:
        features = _with_degrees(sparse.identity(features.shape[0], np.float32, "csr"), adjacency)
    features, unlabelled = canonical(features), np.count_nonzero(fields["labels"] == UNLABELLED)
    merged = listed.nnz - loops - zeros not in (adjacency.nnz, adjacency.nnz // 2)
    arcs = one_way(listed) if fields.get("schema", Schema()).directed else None
    single = 0 if arcs is None else adjacency.nnz - arcs.nnz
    linked = adjacency.nnz or fields.get("links") is not None
    missing = np.isnan(features.data.max(initial=0))
    facts = {
        f"Self-loops dropped, since every node hears itself: {loops:,}.": loops,
        f"Edges dropped, since their weight is 0: {zeros:,}.": zeros,
        "Edges are undirected, and repeats count once.": merged and arcs is None,
        f"Edges keep their direction; {single:,} go one way only.": arcs is not None,
        "Edge weights are used.": (adjacency.data != 1).any(),
        "There are no edges, so each node is classified by its own features.": not linked,
        "There are no features, so each node's identity and degree stand in.": structural,
        "Missing values are filled with the mean, or in a sparse column with 0.": missing,
        f"Nodes without a label: {unlabelled:,}.": fields["class_names"] and unlabelled,
    }
    said = (*notes, *(text for text, holds in facts.items() if holds))
    return Graph(name, adjacency, features, notes=said, structural=structural, arcs=arcs, **fields)
