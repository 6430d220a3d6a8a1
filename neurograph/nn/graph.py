"""The SLAYER block whose synapses are a graph's edges."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from neurograph.data import Graph
from neurograph.kernels import neurons as neuron_kernels
from neurograph.network import EdgeProjection, Population, Projection
from neurograph.network.edges import Edges
from neurograph.network.neurons import Neurons
from neurograph.network.projections import NORMALISED
from neurograph.nn.along_edges import Route, delivered, recurrent
from neurograph.nn.block import Dense, whole
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

# A threshold of 508 leaves edges of a few hundredths of it a few levels of Lava's 8 bits.
GRAPH_NEURONS = Neurons(reset="subtract", weight_exponent=1, surrogate_width=0.5)
_LARGEST_GAIN = 2**23


def _steps(spikes: SpikeTrains | torch.Tensor) -> int:
    return spikes.steps if isinstance(spikes, SpikeTrains) else spikes.shape[-1]


class GraphConv(Dense):
    """LIF neurons at every node, fed by the node's own input and by their like at its neighbours.

    The input comes through dense synapses that all nodes share. One step after a neuron fires, the
    same neuron of each neighbour gets `gain` x its threshold x the edge's coefficient. That is the
    edge's weight, over the square roots of both ends' degrees unless `relation` is "summed".
    With a subtractive reset, spike counts approach r = relu(XW + gain S r): a PageRank.

    With an `input_gain`, neuron i also hears input i at each neighbour, in the same step. That lets
    neighbours outweigh a node's own input. The input must then be another block's spikes. Gains by
    relation, as in {"forward": 1, "backward": 1}, give each its own synapses. With a `gain` of
    None, a neuron's spikes do not reach its like.

    Each neuron's gains and threshold are learned, and gradients pass through its subtraction.
    `graph` is what `bind` takes. The block takes and gives spikes as `Dense` does, for all nodes.
    """

    def __init__(
        self,
        inputs: int,
        neurons: int,
        settings: Neurons | None = None,
        graph: Any = None,
        *,
        gain: float | None = 0.8,
        input_gain: float | Mapping[str, float] | None = None,
        relation: str = NORMALISED,
    ) -> None:
        settings = settings or GRAPH_NEURONS
        if settings.negative_factor or settings.bias:
            raise InputError("A GraphConv has neither negative spikes nor a bias.")
        if input_gain is not None and inputs != neurons:
            raise InputError("A GraphConv with an input gain has as many inputs as neurons.")
        super().__init__(inputs, neurons, settings)
        self.relation, self.edge_gain, self.input_gain = relation, None, None
        if gain is not None:
            self.edge_gain = torch.nn.Parameter(torch.full((neurons,), float(gain)))
        heard = input_gain if isinstance(input_gain, Mapping) else {relation: input_gain}
        self.heard = () if input_gain is None else tuple(heard)
        if self.heard:
            starts = torch.tensor([*heard.values()], dtype=torch.float32)
            self.input_gain = torch.nn.Parameter(starts[:, None].repeat(1, neurons))
        self.edges: Edges | None = None
        self.name = self.source = ""
        if graph is not None:
            self.bind(graph)

    def bind(self, graph: Any, name: str = "", source: str = "") -> GraphConv:
        """Run on a `Graph`, an adjacency matrix or `Edges` from now on; the weights suit any.

        The `Edges` of a part of a graph replay spikes by the names of populations: the block's own
        and that of its `source`.
        """
        given = Edges.of_graph(graph) if isinstance(graph, Graph) else graph
        self.edges = given if isinstance(given, Edges) else Edges.of(given)
        self.name, self.source = name, source
        return self

    def gains(self, gain: torch.Tensor, table: torch.Tensor | None = None) -> torch.Tensor:
        """What a spike sends along an edge with a coefficient of 1, in Lava's units."""
        threshold = (self.table() if table is None else table)[neuron_kernels.THRESHOLD]
        return whole(gain * threshold, -_LARGEST_GAIN, _LARGEST_GAIN)

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        return (
            super().forward(spikes)
            if self.edge_gain is None
            else self.integrate(spikes, self.table())[0]
        )

    def _route(self, nodes: int, relation: str, source: str) -> Route:
        if self.edges is None or self.edges.nodes != nodes:
            raise InputError(f"Bind this GraphConv to a graph of these {nodes:,} nodes.")
        return Route(self.edges, relation, source)

    def drive(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        drive = super().drive(spikes)
        if self.input_gain is not None:
            if isinstance(spikes, SpikeTrains):
                raise InputError("A GraphConv with an input gain takes another block's spikes.")
            raster = self._raster(spikes, None)
            for relation, gains in zip(self.heard, self.gains(self.input_gain), strict=True):
                route = self._route(len(spikes), relation, self.source)
                drive = drive + delivered(raster, gains, route, self.fast)
        return drive

    def integrate(
        self, spikes: SpikeTrains | torch.Tensor, table: torch.Tensor, tally: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The (nodes, neurons, steps) spikes, and the last step's voltage in Lava's units.

        A `tally` has the number of spikes before the last step in their place.
        """
        route = self._route(len(spikes), self.relation, self.name)
        short = self.fast and isinstance(spikes, SpikeTrains)
        drive = self.drive(spikes.trimmed() if short else spikes)  # type: ignore[union-attr]
        gain = torch.zeros_like(self.bias) if self.edge_gain is None else self.edge_gain
        return recurrent(self, drive, table, self.gains(gain, table), route, _steps(spikes), tally)

    def rates(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """With a subtractive reset, the membrane that is left counts as part of a spike."""
        fired, voltage = self.integrate(spikes, table := self.table(), tally=self.subtracts)
        if not self.subtracts:
            return fired.mean(dim=2)
        return (fired + voltage / table[neuron_kernels.THRESHOLD]) / _steps(spikes)

    @torch.no_grad()
    def export(
        self, source: str, name: str
    ) -> tuple[Population, list[Projection | EdgeProjection]]:
        population, projections = super().export(source, name)
        routes: list[tuple[str, str, Any]] = [(name, self.relation, self.edge_gain)]
        routes *= self.edge_gain is not None
        routes += [(source, each, self.input_gain[at]) for at, each in enumerate(self.heard)]  # type: ignore[index]
        for sender, relation, gain in routes:
            gains = self.gains(gain).cpu().numpy().astype(np.int32)
            projections.append(EdgeProjection(sender, name, gains, relation))
        return population, projections
