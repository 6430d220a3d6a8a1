"""The graph that every reader produces."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from neurograph.kernels.csr import canonical, symmetric
from neurograph.support.errors import InputError
from neurograph.support.limits import within

UNLABELLED = -1
LARGE = 100_000  # nodes; a larger graph is learned from a sample, and its features go to the disk


@dataclass(frozen=True)
class Split:
    """Node indices of the three parts."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Graph:
    """An undirected graph with a feature row and at most one label a node."""

    task: ClassVar[str] = "nodes"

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
        return self.adjacency, self.features

    @cached_property
    def digest(self) -> str:
        return fingerprint(*self.contents)

    @property
    def large(self) -> bool:
        return self.nodes > LARGE

    def subgraph(self, keep: np.ndarray) -> Graph:
        """The nodes `keep`, renumbered in that order, with the edges among them and no split."""
        adjacency, features = self.adjacency[keep][:, keep], self.features[keep]
        return replace(
            self,
            adjacency=adjacency,
            features=_with_degrees(features[:, :-1], adjacency) if self.structural else features,
            labels=self.labels[keep],
            split=None,
            node_ids=keep.astype(str) if self.node_ids is None else self.node_ids[keep],
        )


def _with_degrees(identities: sparse.csr_matrix, adjacency: sparse.csr_matrix) -> sparse.csr_matrix:
    degrees = np.log1p(np.diff(adjacency.indptr))[:, None]
    return sparse.hstack([identities, sparse.csr_matrix(degrees)], "csr", np.float32)


def undirected(adjacency: sparse.spmatrix) -> sparse.csr_matrix:
    """Join two nodes with the largest weight of the edges between them, and drop self-loops."""
    entries = sparse.coo_matrix(adjacency)
    return symmetric(entries.row, entries.col, entries.data, entries.shape[0])


def from_edges(source: np.ndarray, target: np.ndarray, nodes: int) -> sparse.csr_matrix:
    return undirected(
        sparse.coo_matrix((np.ones(len(source), bool), (source, target)), (nodes, nodes))
    )


def number_classes(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class indices from 0, and the original values as the class names.

    NaN, None and empty text mean no label; so does -1 beside two or more classes from 0 up.
    """
    labels = np.ravel(labels)
    if labels.dtype.kind in "iuf":
        known = ~np.isnan(labels)
        others = np.unique(labels[known & (labels != -1)])
        known &= (labels != -1) | (len(others) < 2 or others[0] < 0)
    else:
        known = np.array(
            [each is not None and str(each) not in ("", "nan", "<NA>") for each in labels]
        )
        labels = labels.astype(str)
    values, indices = np.unique(labels[known], return_inverse=True)
    within("The label column", classes=len(values))
    numbered = np.full(len(labels), UNLABELLED)
    numbered[known] = indices
    numeric = labels.dtype.kind == "f"
    return numbered, tuple(str(value).removesuffix(".0" * numeric) for value in values)


def split_from(parts: np.ndarray | None, labels: np.ndarray) -> Split | None:
    """`parts` has 0, 1 or 2 for a training, validation or test sample."""
    if parts is None or not (parts[labels >= 0] >= 0).any():
        return None
    return Split(*(np.flatnonzero((labels >= 0) & (parts == part)) for part in range(3)))


def finish(
    name: str,
    adjacency: sparse.spmatrix,
    features: sparse.csr_matrix,
    labels: np.ndarray,
    class_names: tuple[str, ...],
    parts: np.ndarray | None = None,
    *,
    node_ids: np.ndarray | None = None,
    feature_names: tuple[str, ...] | None = None,
    notes: Sequence[str] = (),
) -> Graph:
    """A `Graph` from what a reader found, with notes on all that was changed or assumed.

    `parts` has 0, 1 or 2 for a training, validation or test node.
    """
    nodes, said = adjacency.shape[0], list(notes)
    if adjacency.shape[1] != nodes:
        raise InputError(
            f"{name}: the adjacency matrix has shape {adjacency.shape}; it must be square."
        )
    if not (np.isfinite(adjacency.data) & (adjacency.data >= 0)).all():
        raise InputError(f"{name}: edge weights must be finite and not negative; use their sizes.")
    adjacency = adjacency.tocoo(copy=False)
    loops = len(np.unique(adjacency.row[(adjacency.row == adjacency.col) & (adjacency.data != 0)]))
    listed, adjacency = adjacency.nnz - loops, undirected(adjacency)
    structural = features.shape[1] == 0
    if structural:
        features = _with_degrees(sparse.identity(nodes, np.float32, "csr"), adjacency)
    features = canonical(features)
    known = labels != UNLABELLED
    facts = {
        f"Self-loops dropped, since every node gets one: {loops:,}.": loops,
        "Edges are undirected, and repeats count once.": listed
        not in (adjacency.nnz, adjacency.nnz // 2),
        "Edge weights are used.": (adjacency.data != 1).any(),
        "There are no edges, so each node is classified by its own features.": not adjacency.nnz,
        "There are no features, so each node's identity and degree stand in.": structural,
        "Missing values are filled with the mean, or in a sparse column with 0.": np.isnan(
            features.data.max(initial=0)
        ),
        f"Nodes without a label: {np.count_nonzero(~known):,}.": class_names and not known.all(),
    }
    said += [text for text, holds in facts.items() if holds]
    if structural and not adjacency.nnz:
        raise InputError(f"{name} has neither features nor edges. {' '.join(notes)} Add --edges.")
    split = split_from(parts, labels) if parts is not None and len(parts) == len(labels) else None
    names = () if structural else feature_names
    return Graph(
        name,
        adjacency,
        features,
        labels,
        class_names,
        split,
        node_ids,
        names,
        tuple(said),
        structural,
    )


def fingerprint(*parts: sparse.csr_matrix | np.ndarray | str) -> str:
    """A hash of the contents."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode())
        elif isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(
                fingerprint(str(part.shape), part.indptr, part.indices, part.data).encode()
            )
    return digest.hexdigest()
