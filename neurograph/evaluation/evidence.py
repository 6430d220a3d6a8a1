"""What a run keeps so that it can be verified later, without its data or torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from neurograph.data import Data, Graph
from neurograph.features.cleaning import in_unit
from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.edges import ARCS, Edges
from neurograph.spikes import SpikeTrains, joined
from neurograph.targets.target import Input

if TYPE_CHECKING:
    from neurograph.training.method import Candidate

MOST_SAMPLES = 100_000


@dataclass(frozen=True)
class Evidence:
    """Test samples, and what the trained SLAYER model fired for them."""

    given: Input  # to those samples, or to the whole graph that they are in
    places: np.ndarray  # of the test samples there
    labels: np.ndarray
    spikes: np.ndarray  # (test samples, classes, steps)
    # If `given` is a whole graph that new nodes can join: its nodes' ids, and its `Graph.unit`.
    ids: tuple[str, ...] = ()
    unit: float = 1.0

    @property
    def nodes(self) -> np.ndarray:
        return self.given.trains.nodes[self.places]

    @property
    def trains(self) -> SpikeTrains:
        return self.given.trains[self.places]

    def first(self, network: Network, limit: int | None) -> Evidence:
        """Of the first test samples alone; spikes from any other nodes of a graph are replayed."""
        if limit is None or limit >= len(self.places):
            return self
        (given,) = self.given.parts(network, [self.places[:limit]])
        return Evidence(given, np.arange(limit), self.labels[:limit], self.spikes[:limit])

    def joined_by(self, graph: Graph, trains: SpikeTrains) -> Input:
        """Those new nodes, and then this graph's. A node whose id they have loses its edges."""
        assert graph.links is not None and self.given.edges is not None
        weighted = any(column.role == "weight" for column in graph.schema.columns)
        links = in_unit(graph.links, self.unit if weighted else 1)
        kept = sparse.diags((~np.isin(self.ids, graph.ids.astype(str))).astype(np.float32))
        directed = ARCS in self.given.edges.relations
        own = kept @ self.given.edges.coefficients(ARCS if directed else "summed") @ kept
        own = sparse.block_diag([sparse.csr_matrix((graph.nodes, graph.nodes)), own], "csr")
        edges = (Edges.of_arcs if directed else Edges.of)(own.maximum(links))
        return Input(joined([trains, self.given.trains]), edges)


def evidence_of(
    chosen: Candidate, data: Data, edges: Edges | None, test: np.ndarray, whole: Activity | None
) -> Evidence:
    """`whole` is what the network did on the graph of those `edges`."""
    rows = test = test[:: -(-len(test) // MOST_SAMPLES)]
    places, joinable = np.arange(len(test)), dict[str, Any]()
    if isinstance(data, Graph) and edges is not None and whole is not None:
        if data.large:
            edges = whole.part(edges, test)
        else:
            rows, places = np.arange(data.nodes), test
            joinable = {"ids": tuple(map(str, data.ids)), "unit": data.unit}
    elif edges is not None:
        rows, places = np.arange(edges.nodes), test
    trains = chosen.classifier.trains(chosen.rates, rows)
    spikes = chosen.model.bind(edges).spikes(trains).numpy()[places]
    truth = chosen.classifier.task.truth(data, test)
    return Evidence(Input(trains, edges), places, truth, spikes, **joinable)
