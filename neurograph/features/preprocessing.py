"""From a graph to spike rates, by a rule fitted once and stored with the network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import sparse

from neurograph.csr import as_csr, stacked
from neurograph.data.graph import Graph, fingerprint
from neurograph.errors import InputError
from neurograph.features.budget import Block, apportion
from neurograph.features.cache import cached, is_caching
from neurograph.features.columns import Columns, prepared
from neurograph.features.positions import position_rates
from neurograph.features.propagation import product, propagate
from neurograph.features.rates import Rates
from neurograph.features.settings import Features
from neurograph.features.sparse_product import sparse_product
from neurograph.features.views import Views, hops, rectified
from neurograph.limits import reserve

_OVER = 1.0001  # a value above this counts as clipped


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
            largest = np.ravel(fitted._sparse_values(fitted._views(graph))[0].max(axis=0).toarray())
            fitted = replace(fitted, gain=fitted.gain / np.where(largest > 0, largest, 1))
        return fitted

    @property
    def positions(self) -> int:
        """The number of positional inputs."""
        signs = {"none": 0, "random-walk": 1, "laplacian": 2}[self.settings.positions]
        return signs * self.settings.position_size

    @property
    def inputs(self) -> int:
        return len(self.gain) + self.positions

    def features(self, graph: Graph) -> sparse.csr_matrix:
        """X, before propagation."""
        if graph.features.shape[1] != len(self.columns.unit):
            raise InputError(
                f"{graph.name} has {graph.features.shape[1]} features, but the network was "
                f"trained on {len(self.columns.unit)}."
            )
        return prepared(graph, self.columns, self.settings.standardise)

    def rates(self, graph: Graph, steps: int) -> Rates:
        if self.graph and self.graph != fingerprint(graph.adjacency):
            raise InputError(
                "This network knows nodes by their Laplacian positions or, for want of features, "
                "by their identity. That means nothing in any graph but the one it was trained "
                "on. Train on the new graph, or with features and random-walk positions."
            )
        settings, extra = self.settings, None
        if self.positions:
            kind, size = settings.positions, settings.position_size
            (dense,) = cached(
                lambda: fingerprint(graph.digest, f"{kind} {size}"),
                lambda: [position_rates(graph.adjacency, kind, size)],
            )
            extra = sparse.csr_matrix(dense)
        views = self._views(graph)
        if settings.scaling == "budget":
            rates = self._budgeted(views, steps)
        elif views.narrow and (settings.offset or views.fill_up(min(map(hops, settings.views)))):
            rates = self._densely(views)
        else:
            rates = self._sparsely(views)
        if extra is None:
            return rates
        return replace(
            rates, of=lambda rows: sparse.hstack([rates.of(rows), extra[rows]], "csr", np.float32)
        )

    def _views(self, graph: Graph) -> Views:
        def key() -> str:
            columns = vars(self.columns).values()
            return fingerprint(graph.digest, *columns, str(self.settings.standardise))

        features: Callable[[], sparse.csr_matrix] = partial(self.features, graph)
        if not (graph.large and is_caching() and self.settings.standardise):  # else it is mapped
            features = cache(features)
        return Views(graph, features, features().shape[1], key)

    def _finished(self, values: np.ndarray) -> sparse.csr_matrix:
        return as_csr(np.minimum(values + np.float32(self.settings.offset), 1))

    def _densely(self, views: Views) -> Rates:
        blocks, nodes, inputs = list(self._blocks(views)), views.graph.nodes, len(self.gain)

        def of(rows: np.ndarray) -> sparse.csr_matrix:
            reserve(8 * len(rows) * inputs, "The propagated features", "use the default recipe")
            return stacked(map(self._finished, rectified(blocks, rows, inputs)), len(rows) * inputs)

        def survey() -> tuple[float, float]:
            """The work is what a sparse product would do."""
            degree, macs = np.diff(views.smooth.indptr).astype(np.int64), []

            def hop(values: np.ndarray) -> np.ndarray:
                macs.append(int(degree @ np.count_nonzero(values, axis=1)))
                return product(views.smooth, values)

            for number, view in enumerate(self.settings.views):
                for columns in views.groups(np.unique(self.column[self.view == number])):
                    views.compute(view, columns, hop)
            chunks = (
                each + np.float32(self.settings.offset)
                for each in rectified(blocks, np.arange(nodes), inputs)
            )
            over, filled = np.sum(
                [[np.count_nonzero(each > bar) for bar in (_OVER, 0)] for each in chunks], axis=0
            )
            return sum(macs) / nodes, float(over / max(filled, 1))

        return Rates(of, nodes, survey)

    def _sparsely(self, views: Views) -> Rates:
        def compute() -> list[np.ndarray]:
            values, macs = self._sparse_values(views)
            return [values.data, values.indices, values.indptr, np.array([macs])]

        inputs, nodes = (
            (str(self.settings.views), self.view, self.column, self.gain),
            views.graph.nodes,
        )
        *parts, (macs,) = cached(lambda: fingerprint(views.key(), *inputs), compute)
        values = sparse.csr_matrix(tuple(parts), (nodes, len(self.gain)))
        if self.settings.offset:
            reserve(24 * np.prod(values.shape, dtype=float), "Rates with an offset", "set it to 0")
            values = as_csr(values.toarray() + np.float32(self.settings.offset))
        over = np.flatnonzero(values.data > 1)
        clipped = np.count_nonzero(values.data[over] > _OVER) / max(values.nnz, 1)
        values.data[over] = 1
        return Rates.held(values, lambda: (int(macs) / nodes, clipped))

    def _sparse_values(self, views: Views) -> tuple[sparse.csr_matrix, int]:
        """With the multiply-accumulates that they took."""
        features, smooth, macs = views.features(), views.smooth, [0]
        degree = np.diff(smooth.indptr).astype(np.int64)

        def hop(values: sparse.csr_matrix) -> sparse.csr_matrix:
            macs[0] += int(degree @ np.diff(values.indptr))
            return sparse_product(smooth, values)

        parts = []
        for number, view in enumerate(self.settings.views):
            mine = np.flatnonzero(self.view == number)
            entries = self.gain[mine], (self.column[mine], np.arange(len(mine)))
            picked = features
            if (self.gain[mine] != 1).any() or not np.array_equal(
                entries[1][0], np.arange(features.shape[1])
            ):
                pick = sparse.csr_matrix(entries, (features.shape[1], len(mine)), np.float32)
                picked = sparse_product(features, pick)
            parts.append(propagate(hop, picked, view) if view else picked.copy())
        values = sparse.hstack(parts, "csr", np.float32) if parts[1:] else parts[0]
        if values.data.min(initial=1) <= 0:
            np.maximum(values.data, 0, out=values.data)
            values.eliminate_zeros()
        return values, macs[0]

    def _budgeted(self, views: Views, steps: int) -> Rates:
        """A large graph's narrow views stay on the disk, and give rates a batch at a time."""
        graph = views.graph

        def of(rows: np.ndarray) -> sparse.csr_matrix:
            values = apportion(
                self._blocks(views), rows, len(self.gain), self.settings.spikes, steps
            )
            values.data /= np.float32(steps)
            vars(views).pop("smooth", None)  # it is as large as the graph, and no longer needed
            return values

        passes = sum(
            hops(view) * len(np.unique(self.column[self.view == number]))
            for number, view in enumerate(self.settings.views)
        )
        macs = passes * (graph.adjacency.nnz / graph.nodes + 1)
        if graph.large and is_caching() and views.narrow:
            return Rates(of, graph.nodes, lambda: (macs, 0.0))
        return Rates.held(of(np.arange(graph.nodes)), lambda: (macs, 0.0))

    def _blocks(self, views: Views) -> Iterator[Block]:
        keep = views.narrow and is_caching()
        for number, view in enumerate(self.settings.views):
            mine = np.flatnonzero(self.view == number)
            for columns in views.groups(
                np.arange(views.width) if keep else np.unique(self.column[mine])
            ):
                inputs = mine[np.isin(self.column[mine], columns)]
                if len(inputs):
                    values = (views.kept if keep else views.compute)(view, columns)
                    places = np.searchsorted(columns, self.column[inputs])
                    yield Block(values, places, self.gain[inputs].astype(np.float32), inputs)
