"""Data whose samples are not the nodes of one graph: images, whole graphs and ratings."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from neurograph.data.graph import Split
from neurograph.data.schema import Schema
from neurograph.support.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Samples:
    """What the kinds share with each other and with `Graph`."""

    task: ClassVar[str]

    name: str
    labels: np.ndarray  # index into `class_names`, or UNLABELLED
    class_names: tuple[str, ...]
    split: Split | None = None
    names: np.ndarray | None = None  # the user's own ids, as text; else row numbers stand in
    feature_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    schema: Schema = Schema()  # noqa: RUF009

    def __post_init__(self) -> None:
        if (labels := len(self.labels)) != (samples := self.sizes[self.task]):
            raise InputError(f"{self.name} has {labels:,} labels for {samples:,} {self.task}.")

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def ids(self) -> np.ndarray:
        return np.arange(len(self.labels)).astype(str) if self.names is None else self.names

    @property
    def sizes(self) -> dict[str, int]:
        """Counts for a report, the samples' first."""
        raise NotImplementedError

    @property
    def contents(self) -> tuple[Any, ...]:
        """All but the labels, for `fingerprint`."""
        raise NotImplementedError

    def _parts(self, rows: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def take(self, rows: np.ndarray) -> Self:
        """Those samples in that order, with no split."""
        names = None if self.names is None else self.names[rows]
        return replace(self, labels=self.labels[rows], split=None, names=names, **self._parts(rows))


@dataclass(frozen=True, kw_only=True)
class Images(Samples):
    task = "images"

    # (images, height, width, channels); or, if the shapes differ, one such array an image
    pixels: np.ndarray

    @property
    def sizes(self) -> dict[str, int]:
        return {"images": len(self.pixels)}

    @property
    def contents(self) -> tuple[Any, ...]:
        arrays = self.pixels if self.pixels.dtype == object else [self.pixels]
        return tuple(part for each in arrays for part in (str(each.shape), each))

    def _parts(self, rows: np.ndarray) -> dict[str, Any]:
        return {"pixels": self.pixels[rows]}


@dataclass(frozen=True, kw_only=True)
class Graphs(Samples):
    """Graph g has the nodes from `starts[g]` up to `starts[g + 1]`."""

    task = "graphs"

    starts: np.ndarray
    adjacency: sparse.csr_matrix  # symmetric and block-diagonal; its values are not used
    features: np.ndarray  # (nodes, features) float32; NaN where a value is missing
    positions: np.ndarray  # (nodes, 0 to 3) float32

    @property
    def sizes(self) -> dict[str, int]:
        (nodes, width), edges = self.features.shape, self.adjacency.nnz // 2
        return {"graphs": len(self.starts) - 1, "nodes": nodes, "edges": edges, "features": width}

    @property
    def contents(self) -> tuple[Any, ...]:
        return self.starts, self.adjacency, self.features, self.positions

    def _parts(self, rows: np.ndarray) -> dict[str, Any]:
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, np.cumsum(sizes))
        shift = np.repeat(self.starts[rows] - starts[:-1], sizes)
        nodes = np.arange(starts[-1]) + shift
        links = self.adjacency[nodes]
        links.indices -= np.repeat(shift.astype(links.indices.dtype), np.diff(links.indptr))
        adjacency = sparse.csr_matrix((links.data, links.indices, links.indptr), (len(nodes),) * 2)
        of_nodes = {"features": self.features[nodes], "positions": self.positions[nodes]}
        return {"starts": starts, "adjacency": adjacency, **of_nodes}


@dataclass(frozen=True, kw_only=True)
class Ratings(Samples):
    """The edges between users and items. The classes are the levels of rating, ascending."""

    task = "ratings"

    users: np.ndarray  # every id, as text
    items: np.ndarray
    pairs: np.ndarray  # (ratings, 2) indices into those
    values: np.ndarray  # each rating as given, or NaN

    @property
    def sizes(self) -> dict[str, int]:
        return {"ratings": len(self.pairs), "users": len(self.users), "items": len(self.items)}

    @property
    def contents(self) -> tuple[Any, ...]:
        return self.pairs, self.values, repr((self.users.tolist(), self.items.tolist()))

    def _parts(self, rows: np.ndarray) -> dict[str, Any]:
        return {"pairs": self.pairs[rows], "values": self.values[rows]}
