"""What a `GraphConv` computes along the edges, with gradients: compiled, and in plain torch."""

import sys
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from neurograph.kernels import edges as edge_kernels
from neurograph.kernels import neurons as neuron_kernels
from neurograph.kernels.propagation import product
from neurograph.network import emulator
from neurograph.network.edges import Edges
from neurograph.nn import reference


class Route(NamedTuple):
    """The edges that one population's spikes take."""

    edges: Edges
    relation: str
    source: str  # the population's name, under which a part of a graph replays its spikes

    @property
    def coefficients(self) -> sparse.csr_matrix:
        return self.edges.coefficients(self.relation)

    def deliver(self, gains: np.ndarray, fired: np.ndarray, step: int, drive: np.ndarray) -> None:
        outside = self.edges.replay(self.source, len(gains), step)
        self.edges.deliver(gains, self.relation, fired, outside, drive)


def delivered(raster: torch.Tensor, gains: torch.Tensor, route: Route, fast: bool) -> torch.Tensor:
    """The drive that (steps, nodes, neurons) spikes give the neighbours in the same steps."""
    if not fast:
        along = _Reference(route, gains)
        return torch.stack([along(each, step) for step, each in enumerate(raster)])
    kernels, device = _kernels(raster, route)
    drive: torch.Tensor = kernels.Delivery.apply(raster.to(device), gains.to(device), route)
    return drive.to(raster.device)


def counted(counts: torch.Tensor, gains: torch.Tensor, route: Route) -> torch.Tensor:
    """What `delivered` adds up to over the steps, from (nodes, neurons) spike counts."""
    counts, matrix = counts.detach(), route.coefficients
    if not counts.is_cpu:
        return delivered(counts[None], gains, route, True)[0]
    parts = matrix.indptr, matrix.indices, matrix.data
    return torch.from_numpy(edge_kernels.counted(parts, gains.numpy(), counts.numpy()))


def recurrent(
    block: Any,
    drive: torch.Tensor,
    table: torch.Tensor,
    gains: torch.Tensor,
    route: Route,
    steps: int,
) -> tuple[torch.Tensor, torch.Tensor]:
    """A block's (nodes, neurons, steps) spikes and last voltage, where they feed the neighbours.

    On the compiled kernels, the (steps, nodes, neurons) `drive` may stop short of the last step.
    """
    if not block.fast:
        along, drive = _Reference(route, gains), drive.permute(1, 2, 0)
        return reference.recurrent(drive, table, block.decays, block.settings, along)
    kernels, device = _kernels(drive, route)
    given = (each.to(device) for each in (drive, table, gains))
    fired, voltage = kernels.Recurrence.apply(*given, block, route, steps)
    return fired.permute(1, 2, 0).to(drive.device), voltage.to(drive.device)


def _kernels(tensor: torch.Tensor, route: Route) -> tuple[Any, torch.device]:
    """The module that does the work, and its device. Only the CPU replays spikes from outside."""
    if tensor.is_cpu or route.edges.boundary:
        return sys.modules[__name__], torch.device("cpu")
    from neurograph.kernels import gpu_edges

    return gpu_edges, tensor.device


class Delivery(torch.autograd.Function):
    """Sends (steps, nodes, neurons) spikes along a route."""

    @staticmethod
    def forward(ctx: Any, spikes: torch.Tensor, gains: torch.Tensor, route: Route) -> torch.Tensor:
        drive = np.zeros(spikes.shape, np.float32)
        for step, fired in enumerate(spikes.detach().numpy().astype(np.int8)):
            route.deliver(gains.detach().numpy(), fired, step, drive[step])
        ctx.save_for_backward(spikes, gains)
        ctx.coefficients = route.coefficients
        return torch.from_numpy(drive)

    @staticmethod
    def backward(ctx: Any, to_drive: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (spikes, gains), by_step = ctx.saved_tensors, to_drive.contiguous().numpy()
        gathered = torch.from_numpy(np.stack([product(ctx.coefficients, each) for each in by_step]))
        return gathered * gains, (gathered * spikes).sum(dim=(0, 1)), None


class Recurrence(torch.autograd.Function):
    """All steps of a bound block on the compiled kernels.

    The gradient passes straight through the rounding of each edge's weight.
    """

    @staticmethod
    def forward(
        ctx: Any,
        drive: torch.Tensor,
        table: torch.Tensor,
        gains: torch.Tensor,
        block: Any,
        route: Route,
        steps: int,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        values, sent = table.detach().numpy(), gains.detach().numpy()
        voltage = np.zeros((steps, *drive.shape[1:]), np.float32)
        voltage[: len(drive)] = drive.detach().numpy()
        spikes, state = np.empty_like(voltage), emulator.at_rest(voltage[0].size)
        for step in range(steps):
            now = voltage[step : step + 1]
            spikes[step] = fired = emulator.integrate(now, values, block.keeps, state).spikes[0]
            if step + 1 < steps:
                route.deliver(sent, fired, step, voltage[step + 1])
        ctx.saved = spikes, voltage, values, sent, route.coefficients
        ctx.span, ctx.factors = (
            len(drive),
            neuron_kernels.factors(block.keeps, block.settings.surrogate),
        )
        return torch.from_numpy(spikes), torch.from_numpy(voltage[-1].copy())

    @staticmethod
    def backward(
        ctx: Any, to_spikes: torch.Tensor, to_voltage: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, None, None, None]:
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
        return *map(torch.from_numpy, (to_drive[: ctx.span], to_table, to_gains)), None, None, None  # type: ignore[return-value]


class _Reference:
    """What a step's (nodes, neurons) spikes send along the edges, in plain torch."""

    def __init__(self, route: Route, gains: torch.Tensor) -> None:
        self.edges, self.name = route.edges, route.source
        entries = sparse.coo_matrix(route.coefficients)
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
