"""From a graph to spike rates, by a rule fitted once and stored with the network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.errors import InputError
from neurograph.features.budget import apportion
from neurograph.features.columns import Columns
from neurograph.features.positions import position_rates
from neurograph.features.propagation import normalised, product, propagate
from neurograph.features.settings import Features
from neurograph.features.sparse_product import sparse_product
from neurograph.limits import reserve

_BLOCK = 64  # columns propagated at a time


class Rates(NamedTuple):
    values: sparse.csr_matrix  # (nodes, inputs), in [0, 1]
    propagation_macs: float  # multiply-accumulates a node
    clipped: float  # the share of the non-zero values that exceeded 1


@dataclass(frozen=True)
class Preprocessing:
    """Input i is max(0, gain[i] x column[i] of view[i]); positional encodings follow the last.

    A signed column is two inputs, with gains of opposite sign. Features are never mixed.
    """

    settings: Features
    columns: Columns
    view: np.ndarray  # an index into settings.views, ascending
    column: np.ndarray
    gain: np.ndarray
    graph: str = ""  # the fingerprint of the only graph that it fits, if it is tied to one

    @classmethod
    def fit(cls, graph: Graph, settings: Features) -> Preprocessing:
        """Every column of every view."""
        empty = np.empty(0, np.int64)
        fitted = cls(settings, Columns.fit(graph.features), empty, empty, empty)
        features = fitted.features(graph)
        negative = np.unique(features.indices[features.data < 0])
        column = np.concatenate([np.arange(features.shape[1]), negative])
        gain = np.where(np.arange(len(column)) < features.shape[1], 1, -1).astype(np.float32)
        views = len(settings.views)
        fitted = replace(
            fitted,
            view=np.repeat(np.arange(views), len(column)),
            column=np.tile(column, views),
            gain=np.tile(gain, views),
            graph=fingerprint(graph.adjacency) if settings.positions == "laplacian" else "",
        )
        if settings.scaling == "max":
            largest = np.ravel(fitted._sparse_values(graph, [0]).max(axis=0).toarray())
            fitted = replace(fitted, gain=fitted.gain / np.where(largest > 0, largest, 1))
        return fitted

    @property
    def positions(self) -> int:
        """The number of positional inputs."""
        signs = {"none": 0, "random-walk": 1, "laplacian": 2}[self.settings.positions]
        return signs * self.settings.position_size

    def features(self, graph: Graph) -> sparse.csr_matrix:
        """X, before propagation."""
        if graph.features.shape[1] != len(self.columns.unit):
            raise InputError(
                f"{graph.name} has {graph.features.shape[1]} features, but the network was "
                f"trained on {len(self.columns.unit)}."
            )
        prepare = self.columns.standardised if self.settings.standardise else self.columns.filled
        return prepare(graph.features)

    def rates(self, graph: Graph, steps: int) -> Rates:
        if self.graph and self.graph != fingerprint(graph.adjacency):
            raise InputError(
                "This network knows nodes by their Laplacian positions or, for want of features, "
                "by their identity. That means nothing in any graph but the one it was trained "
                "on. Train on the new graph, or with features and random-walk positions."
            )
        settings, macs, clipped = self.settings, [0], 0.0
        if settings.scaling == "budget":
            values = apportion(self._blocks(graph, macs), graph.nodes, settings.spikes, steps)
            values.data /= np.float32(steps)
        else:
            values = self._sparse_values(graph, macs)
            if settings.offset:
                reserve(
                    24 * np.prod(values.shape, dtype=float), "Rates with an offset", "set it to 0"
                )
                values = sparse.csr_matrix(values.toarray() + np.float32(settings.offset))
            clipped = np.count_nonzero(values.data > 1.0001) / max(values.nnz, 1)
            np.minimum(values.data, 1, out=values.data)
        if self.positions:
            extra = position_rates(graph.adjacency, settings.positions, settings.position_size)
            values = sparse.hstack([values, sparse.csr_matrix(extra)], "csr", np.float32)
        return Rates(values, macs[0] / graph.nodes, clipped)

    def _sparse_values(self, graph: Graph, macs: list[int]) -> sparse.csr_matrix:
        features, smooth = self.features(graph), normalised(graph.adjacency)
        degree = np.diff(smooth.indptr).astype(np.int64)

        def hop(values: sparse.csr_matrix) -> sparse.csr_matrix:
            macs[0] += int(degree @ np.diff(values.indptr))
            return sparse_product(smooth, values)

        parts = []
        for number, view in enumerate(self.settings.views):
            mine = np.flatnonzero(self.view == number)
            entries = self.gain[mine], (self.column[mine], np.arange(len(mine)))
            pick = sparse.csr_matrix(entries, (features.shape[1], len(mine)), np.float32)
            parts.append(propagate(hop, sparse_product(features, pick), view))
        values = sparse.hstack(parts, "csr", np.float32) if parts[1:] else parts[0]
        np.maximum(values.data, 0, out=values.data)
        values.eliminate_zeros()
        return values

    def _blocks(self, graph: Graph, macs: list[int]) -> Iterator[np.ndarray]:
        features, smooth = self.features(graph).tocsc(), normalised(graph.adjacency)

        def hop(values: np.ndarray) -> np.ndarray:
            macs[0] += smooth.nnz * values.shape[1]
            return product(smooth, values)

        for number, view in enumerate(self.settings.views):
            mine = np.flatnonzero(self.view == number)
            for start in range(0, len(mine), _BLOCK):
                inputs = mine[start : start + _BLOCK]
                signed = features[:, self.column[inputs]] @ sparse.diags(self.gain[inputs])
                yield propagate(hop, signed.toarray(order="C"), view)
