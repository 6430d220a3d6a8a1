"""What the data asks of a chip: all that mapping a network needs to know of a run."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.network import INPUT, Projection
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import input_drive
from neurograph.spikes import SpikeTrains

_PEAK_NODES = 256  # searched for the largest synaptic input
_CLUSTER = 32  # nodes
# A larger graph is not partitioned, and every edge counts as one between cores.
_MOST_NODES, _MOST_EDGES = 50_000, 1_500_000


@dataclass(frozen=True)
class Traffic:
    """A graph that runs at once, node by node."""

    edges: Edges
    lines: np.ndarray  # the inputs on which each node spikes
    spikes: dict[str, np.ndarray]  # each node's, of the input and of each population

    @cached_property
    def order(self) -> np.ndarray:
        return locality_order(self.edges)


def locality_order(edges: Edges) -> np.ndarray:
    """The nodes in an order in which few edges leave any stretch of them.

    METIS halves the graph again and again, and numbers the parts as a walk of that tree. So one
    partition serves cores and chips of every size.
    """
    import pymetis

    nodes = edges.nodes
    links = sparse.triu(abs(edges.weights[:nodes]) + abs(edges.weights[:nodes]).T, 1, "csr")
    if nodes < 2 * _CLUSTER or not links.nnz:
        return np.arange(nodes)
    links = (links + links.T).tocsr()
    graph = pymetis.CSRAdjacency(links.indptr.astype(np.int64), links.indices.astype(np.int64))
    _, parts = pymetis.part_graph(nodes // _CLUSTER, graph, recursive=True)
    return np.argsort(parts, kind="stable")


@dataclass(frozen=True)
class Load:
    """Counts are means a node. Apart from `traffic`, a report stores it."""

    nodes: int = 1  # of the whole job
    spikes: dict[str, float] = field(default_factory=dict)  # of the input and of each population
    peak_input: int = 0  # the largest synaptic input seen in one step
    lines: float = 0.0  # the inputs that spike
    most_lines: int = 0
    degree: float = 0.0  # the edges into a node
    most_degree: int = 0
    input_steps: int = 1  # up to the last at which an input spikes
    nodes_per_sample: float = 1.0  # more, where the samples are small graphs that run as one
    traffic: Traffic | None = None  # of a graph that is small enough to partition

    @classmethod
    def of(cls, activity: Activity, trains: SpikeTrains, edges: Edges | None = None) -> Load:
        """Of the nodes that ran, with that input."""
        network, some = activity.network, trains[:_PEAK_NODES].compact()
        first = (p for p in network.projections if isinstance(p, Projection) and p.source == INPUT)
        peak = int(max(np.abs(input_drive(some, each)).max() for each in first))
        spikes = {name: each.rates_per_node for name, each in activity.spikes.items()}
        spikes[INPUT] = trains.counts()[0]
        lines = np.minimum(np.minimum(trains.rates_per_node, trains.inputs), spikes[INPUT])
        degrees, traffic = np.zeros(1), None
        if edges is not None and network.uses_edges:
            degrees, (sources, nodes) = edges.degrees, edges.weights.shape
            if sources == nodes <= _MOST_NODES and edges.weights.nnz <= _MOST_EDGES:
                traffic = Traffic(edges, lines, spikes)
        means = {name: float(each.mean()) for name, each in spikes.items()}
        sizes = float(lines.mean()), int(lines.max()), float(degrees.mean()), int(degrees.max())
        return cls(len(trains), means, peak, *sizes, trains.trimmed().steps, traffic=traffic)

    @property
    def samples(self) -> int:
        """That get an answer."""
        return round(self.nodes / self.nodes_per_sample)

    def summary(self) -> dict[str, Any]:
        return {e.name: getattr(self, e.name) for e in fields(self) if e.name != "traffic"}
