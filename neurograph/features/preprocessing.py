"""From a graph to spike rates, by a rule fitted once and stored with the network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.features import scaling
from neurograph.features.cache import cached, is_caching
from neurograph.features.columns import Columns, check_graph, prepared
from neurograph.features.positions import position_rates
from neurograph.features.rates import Rates
from neurograph.features.settings import Features
from neurograph.features.views import Views, hops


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
            largest = np.ravel(
                scaling.sparse_values(fitted, fitted._views(graph))[0].max(axis=0).toarray()
            )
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
        return prepared(graph, self.columns, self.settings.standardise)

    def rates(self, graph: Graph, steps: int) -> Rates:
        check_graph(graph, len(self.columns.unit), self.graph)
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
            rates = replace(scaling.budgeted(self, views, steps), scanned=self.inputs)
        elif views.narrow and (settings.offset or views.fill_up(min(map(hops, settings.views)))):
            rates = scaling.densely(self, views)
        else:
            rates = scaling.sparsely(self, views)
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
