"""The SLAYER block whose synapses are a graph's edges."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy import sparse

from neurograph.kernels import edges as edge_kernels
from neurograph.kernels import neurons as neuron_kernels
from neurograph.kernels.propagation import product
from neurograph.network import EdgeProjection, Population, Projection, emulator
from neurograph.network.edges import Edges
from neurograph.network.neurons import Neurons
from neurograph.nn import reference
from neurograph.nn.block import Dense, whole
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

# A threshold of 508 leaves edges of a few hundredths of it a few levels of Lava's 8 bits.
GRAPH_NEURONS = Neurons(reset="subtract", weight_exponent=1, surrogate_width=0.5)
_LARGEST_GAIN = 2**23


class GraphConv(Dense):
    """LIF neurons at every node, fed by the node's own input and by their like at its neighbours.

    The input comes through dense synapses that all nodes share. One step after a neuron fires, the
    same neuron of each neighbour gets `gain` x its threshold x the edge's coefficient. That is the
    edge's weight, over the square roots of both ends' degrees if `normalise`. With a subtractive
    reset, spike counts approach r = relu(XW + gain S r), a personalised PageRank.

    With an `input_gain`, neuron i also hears input i at each neighbour, in the same step. That lets
    neighbours outweigh a node's own input. The input must then be another block's spikes.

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
        gain: float = 0.8,
        input_gain: float | None = None,
        normalise: bool = True,
    ) -> None:
        settings = settings or GRAPH_NEURONS
        if settings.negative_factor or settings.bias:
            raise InputError("A GraphConv has neither negative spikes nor a bias.")
        if input_gain is not None and inputs != neurons:
            raise InputError("A GraphConv with an input gain has as many inputs as neurons.")
        super().__init__(inputs, neurons, settings)
        self.edge_gain = torch.nn.Parameter(torch.full((neurons,), float(gain)))
        self.input_gain = None
        if input_gain is not None:
            self.input_gain = torch.nn.Parameter(torch.full((neurons,), float(input_gain)))
        self.normalise = normalise
        self.edges: Edges | None = None
        if graph is not None:
            self.bind(graph)

    def bind(self, graph: Any, name: str = "", source: str = "") -> GraphConv:
        """Run on a `Graph`, an adjacency matrix or `Edges` from now on; the weights suit any.

        The `Edges` of a part of a graph replay spikes by the names of populations: the block's own
        and that of its `source`.
        """
        given = getattr(graph, "adjacency", graph)
        self.edges = given if isinstance(given, Edges) else Edges.of(given)
        self.name, self.source = name, source
        return self

    def gains(self, gain: torch.Tensor) -> torch.Tensor:
        """What a spike sends along an edge with a coefficient of 1, in Lava's units."""
        threshold = self.table()[neuron_kernels.THRESHOLD]
        return whole(gain * threshold, -_LARGEST_GAIN, _LARGEST_GAIN)

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        return self.integrate(spikes)[0]

    def integrate(self, spikes: SpikeTrains | torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The (nodes, neurons, steps) spikes, and the last step's voltage in Lava's units."""
        if self.edges is None or self.edges.nodes != len(spikes):
            raise InputError(f"Bind this GraphConv to a graph of these {len(spikes):,} nodes.")
        steps = spikes.steps if isinstance(spikes, SpikeTrains) else spikes.shape[-1]
        table, gains = self.table(), self.gains(self.edge_gain)
        short = self.fast and isinstance(spikes, SpikeTrains)
        drive = self.drive(spikes.trimmed() if short else spikes)  # type: ignore[union-attr]
        if self.input_gain is not None:
            drive = drive + self._from_neighbours(spikes, self.gains(self.input_gain))
        if not self.fast:
            along, drive = _Reference(self, gains, self.name), drive.permute(1, 2, 0)
            return reference.recurrent(drive, table, self.decays, self.settings, along)
        given = (each.cpu() for each in (drive, table, gains))
        fired, voltage = _Recurrence.apply(*given, self, steps)
        return fired.permute(1, 2, 0).to(drive.device), voltage.to(drive.device)

    def _from_neighbours(
        self, spikes: SpikeTrains | torch.Tensor, gains: torch.Tensor
    ) -> torch.Tensor:
        """The (steps, nodes, neurons) drive of the neighbours' input."""
        if isinstance(spikes, SpikeTrains):
            raise InputError("A GraphConv with an input gain takes another block's spikes.")
        raster = self._raster(spikes, None)
        if not self.fast:
            along = _Reference(self, gains, self.source)
            return torch.stack([along(each, step) for step, each in enumerate(raster)])
        drive: torch.Tensor = _Delivery.apply(raster.cpu(), gains.cpu(), self)
        return drive.to(raster.device)

    def rates(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """With a subtractive reset, the membrane that is left counts as part of a spike."""
        fired, voltage = self.integrate(spikes)
        if not self.subtracts:
            return fired.mean(dim=2)
        earlier = fired.permute(2, 0, 1)[:-1].sum(dim=0)
        return (earlier + voltage / self.table()[neuron_kernels.THRESHOLD]) / fired.shape[2]

    @torch.no_grad()
    def export(
        self, source: str, name: str
    ) -> tuple[Population, list[Projection | EdgeProjection]]:
        population, projections = super().export(source, name)
        for sender, gain in (name, self.edge_gain), (source, self.input_gain):
            if gain is not None:
                gains = self.gains(gain).cpu().numpy().astype(np.int32)
                projections.append(EdgeProjection(sender, name, gains, self.normalise))
        return population, projections


class _Delivery(torch.autograd.Function):
    """Sends (steps, nodes, neurons) input spikes along the edges of a bound block."""

    @staticmethod
    def forward(ctx: Any, spikes: torch.Tensor, gains: torch.Tensor, block: Any) -> torch.Tensor:
        edges, drive = block.edges, np.zeros(spikes.shape, np.float32)
        for step, fired in enumerate(spikes.detach().numpy().astype(np.int8)):
            outside = edges.replay(block.source, len(gains), step)
            edges.deliver(gains.detach().numpy(), block.normalise, fired, outside, drive[step])
        ctx.save_for_backward(spikes, gains)
        ctx.coefficients = edges.coefficients(block.normalise)
        return torch.from_numpy(drive)

    @staticmethod
    def backward(ctx: Any, to_drive: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (spikes, gains), by_step = ctx.saved_tensors, to_drive.contiguous().numpy()
        gathered = torch.from_numpy(np.stack([product(ctx.coefficients, each) for each in by_step]))
        return gathered * gains, (gathered * spikes).sum(dim=(0, 1)), None


class _Recurrence(torch.autograd.Function):
    """All steps of a bound block on the compiled kernels. `drive` may stop short of the last step.

    The gradient passes straight through the rounding of each edge's weight.
    """

    @staticmethod
    def forward(
        ctx: Any,
        drive: torch.Tensor,
        table: torch.Tensor,
        gains: torch.Tensor,
        block: Any,
        steps: int,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        edges, values, sent = block.edges, table.detach().numpy(), gains.detach().numpy()
        voltage = np.zeros((steps, *drive.shape[1:]), np.float32)
        voltage[: len(drive)] = drive.detach().numpy()
        spikes, state = np.empty_like(voltage), emulator.at_rest(voltage[0].size)
        for step in range(steps):
            now = voltage[step : step + 1]
            spikes[step] = fired = emulator.integrate(now, values, block.keeps, state).spikes[0]
            if step + 1 < steps:
                outside = edges.replay(block.name, len(sent), step)
                edges.deliver(sent, block.normalise, fired, outside, voltage[step + 1])
        ctx.saved = spikes, voltage, values, sent, edges.coefficients(block.normalise)
        ctx.span, ctx.factors = (
            len(drive),
            neuron_kernels.factors(block.keeps, block.settings.surrogate),
        )
        return torch.from_numpy(spikes), torch.from_numpy(voltage[-1].copy())

    @staticmethod
    def backward(
        ctx: Any, to_spikes: torch.Tensor, to_voltage: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, None, None]:
        spikes, voltage, table, gains, coefficients = ctx.saved
        (steps, nodes, neurons), factors = spikes.shape, np.array(ctx.factors, np.float32)
        to_drive, to_table = np.empty_like(voltage), np.zeros_like(table)
        carried = np.zeros((2, nodes * neurons), np.float32)
        carried[1] = to_voltage.reshape(-1).numpy()
        weights = np.stack([gains, table[neuron_kernels.SUBTRACT]])
        sums = np.zeros((neuron_kernels.PARTS, 2, neurons), np.float32)
        for step in reversed(range(steps)):
            gradient = outer = to_spikes[step].contiguous().numpy()
            # The last voltage's own gradient has not decayed yet.
            now = np.array([1, 1, *factors[2:]], np.float32) if step + 1 == steps else factors
            if step + 1 < steps:
                later, gradient = to_drive[step + 1], np.empty_like(outer)
                gathered = product(coefficients, later)
                edge_kernels.feed_back(
                    outer, spikes[step], later, gathered, weights, gradient, sums
                )
            flat = (each.reshape(1, -1) for each in (gradient, voltage[step], to_drive[step]))
            given, level, into = flat
            to_table += neuron_kernels.backpropagate(given, level, table, now, into, carried)
        to_gains, to_table[neuron_kernels.SUBTRACT] = sums.sum(axis=0)
        return *map(torch.from_numpy, (to_drive[: ctx.span], to_table, to_gains)), None, None  # type: ignore[return-value]


class _Reference:
    """What a step's (nodes, neurons) spikes send along the edges, in plain torch."""

    def __init__(self, block: GraphConv, gains: torch.Tensor, name: str) -> None:
        assert block.edges is not None
        self.edges, self.name = block.edges, name
        entries = sparse.coo_matrix(self.edges.coefficients(block.normalise))
        self.source, self.target, coefficients = (
            torch.from_numpy(each).to(gains.device)
            for each in (entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)
        )
        self.smooth = coefficients[:, None] * gains
        rounded = edge_kernels.edge_weight(entries.data[:, None], gains.detach().cpu().numpy())
        self.rounded = torch.from_numpy(rounded).to(gains)

    def __call__(self, spikes: torch.Tensor, step: int) -> torch.Tensor:
        outside = self.edges.replay(self.name, spikes.shape[1], step)
        sent = spikes if outside is None else torch.cat([spikes, torch.tensor(outside).to(spikes)])
        smooth = sent[self.source] * self.smooth
        exact = sent.detach()[self.source] * self.rounded + (smooth - smooth.detach())
        return torch.zeros_like(spikes).index_add(0, self.target, exact)
