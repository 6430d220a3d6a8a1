"""What a `GraphConv` computes along the edges, with gradients: compiled, and in plain torch."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from neurograph.kernels import backward
from neurograph.kernels import edges as edge_kernels
from neurograph.kernels import neurons as neuron_kernels
from neurograph.kernels.products import product
from neurograph.network import emulator
from neurograph.network.edges import Edges
from neurograph.nn import reference

_SMALL = 2**16  # edges, which are not worth compiling another kernel for

Gradients = tuple[torch.Tensor | None, ...]


def _events_are_faster(spikes: np.ndarray, edges: int) -> bool:
    """Than reading all (nodes, neurons) spikes. Both costs are measured in synaptic operations."""
    nodes, neurons = spikes.shape
    reading = edges * (0.6 + 0.04 * neurons) + nodes * (8 + neurons)
    return edges < _SMALL or np.count_nonzero(spikes) * (3 + edges / nodes) < reading


class Route(NamedTuple):
    """The edges that one population's spikes take."""

    edges: Edges
    relation: str
    source: str  # the population's name, under which a part of a graph replays its spikes

    @property
    def coefficients(self) -> sparse.csr_matrix:
        return self.edges.coefficients(self.relation)

    def deliver(self, gains: np.ndarray, fired: np.ndarray, step: int, drive: np.ndarray) -> None:
        """One step's spikes, as events or, if many nodes fire many, all at once."""
        edges, events = self.edges, fired.astype(np.int8, copy=False)
        if edges.boundary or _events_are_faster(events, edges.weights.nnz):
            outside = edges.replay(self.source, len(gains), step)
            edges.deliver(gains, self.relation, events, outside, drive)
        else:
            self.deliver_all(gains, fired, drive)

    def deliver_all(self, gains: np.ndarray, counts: np.ndarray, drive: np.ndarray) -> None:
        matrix = self.edges.incoming(self.relation)
        gains, counts = (np.ascontiguousarray(each, np.float32) for each in (gains, counts))
        edge_kernels.deliver_all((matrix.indptr, matrix.indices, matrix.data), gains, counts, drive)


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
    counts = counts.detach()
    if not counts.is_cpu:
        return delivered(counts[None], gains, route, True)[0]
    route.deliver_all(gains.numpy(), counts.numpy(), drive := np.zeros(counts.shape, np.float32))
    return torch.from_numpy(drive)


def recurrent(
    block: Any,
    drive: torch.Tensor,
    table: torch.Tensor,
    gains: torch.Tensor,
    route: Route,
    steps: int,
    tally: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """A block's (nodes, neurons, steps) spikes and last voltage, where they feed the neighbours.

    A `tally` has the (nodes, neurons) number of spikes before the last step in their place.
    On the compiled kernels, the (steps, nodes, neurons) `drive` may stop short of the last step.
    """
    if not block.fast:
        along, drive = _Reference(route, gains), drive.permute(1, 2, 0)
        fired, voltage = reference.recurrent(drive, table, block.decays, block.settings, along)
        return fired[..., :-1].sum(dim=2) if tally else fired, voltage
    kernels, device = _kernels(drive, route)
    given = (each.to(device) for each in (drive, table, gains))
    if tally and device.type == "cpu":
        fired, voltage = Tally.apply(*given, block, route, steps)
    else:
        fired, voltage = kernels.Recurrence.apply(*given, block, route, steps)
        fired = fired[:-1].sum(dim=0) if tally else fired.permute(1, 2, 0)
    return fired.to(drive.device), voltage.to(drive.device)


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
        for step, fired in enumerate(spikes.detach().numpy()):
            route.deliver(gains.detach().numpy(), fired, step, drive[step])
        ctx.save_for_backward(spikes, gains)
        ctx.coefficients = route.coefficients
        return torch.from_numpy(drive)

    @staticmethod
    def backward(ctx: Any, to_drive: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        spikes, gains = ctx.saved_tensors
        to_spikes = torch.from_numpy(product(ctx.coefficients, to_drive.numpy()))
        to_gains = (to_spikes * spikes).sum(dim=(0, 1))
        return to_spikes.mul_(gains), to_gains, None


class _Steps:
    """All steps of a bound block on the compiled kernels.

    The gradient passes straight through the rounding of each edge's weight.
    """

    def __init__(
        self,
        drive: torch.Tensor,
        table: torch.Tensor,
        gains: torch.Tensor,
        block: Any,
        route: Route,
        steps: int,
    ) -> None:
        self.table, self.gains = table.detach().numpy(), gains.detach().numpy()
        self.block, self.route, self.span = block, route, len(drive)
        self.voltage = np.empty((steps, *drive.shape[1:]), np.float32)
        self.voltage[: len(drive)] = drive.detach().numpy()

    def forward(self) -> Iterator[np.ndarray]:
        """Each step's spikes."""
        voltage = self.voltage
        integrate = emulator.Integrator(self.table, self.block.keeps, voltage.shape[1])
        for step in range(len(voltage)):
            yield (fired := integrate(voltage[step : step + 1]).spikes[0])
            if step + 1 < len(voltage):
                if step + 1 >= self.span:
                    voltage[step + 1] = 0
                self.route.deliver(self.gains, fired, step, voltage[step + 1])

    @property
    def last_voltage(self) -> torch.Tensor:
        return torch.from_numpy(self.voltage[-1].copy())

    def backward(self, to_spikes: Sequence[np.ndarray], to_voltage: torch.Tensor) -> Gradients:
        voltage, edges, block = self.voltage, self.route.coefficients, self.block
        wide = neuron_kernels.tiled(np.vstack([self.table[: backward.GAIN], self.gains]))
        factors = np.array(neuron_kernels.factors(block.keeps, block.settings.surrogate), "f")
        to_drive, carried = np.empty_like(voltage[: self.span]), to_voltage.numpy().flatten()
        later, sums = np.zeros_like(voltage[0]), backward.cleared_sums(wide, carried.size)
        for step in reversed(range(len(voltage))):
            sent = product(edges, later) if step + 1 < len(voltage) else later.copy()
            flat = (each.ravel() for each in (to_spikes[step], voltage[step], sent, later))
            backward.retreat(*flat, wide, factors, carried, sums)
            later = sent
            if step < self.span:
                to_drive[step] = later
        to_table, totals = np.zeros_like(self.table), backward.folded(sums)
        to_table[: backward.GAIN] = totals[: backward.GAIN]
        return *map(torch.from_numpy, (to_drive, to_table, totals[-1])), None, None, None


class Recurrence(torch.autograd.Function):
    """The (steps, nodes, neurons) spikes of `_Steps`, and the last voltage."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[torch.Tensor, torch.Tensor]:
        ctx.steps = steps = _Steps(*given)
        spikes = np.empty_like(steps.voltage)
        for step, fired in enumerate(steps.forward()):
            spikes[step] = fired
        return torch.from_numpy(spikes), steps.last_voltage

    @staticmethod
    def backward(ctx: Any, to_spikes: torch.Tensor, to_voltage: torch.Tensor) -> Gradients:
        return ctx.steps.backward(to_spikes.numpy(), to_voltage)


class Tally(torch.autograd.Function):
    """The spikes of `_Steps` before the last step, added up, and the last voltage."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[torch.Tensor, torch.Tensor]:
        ctx.steps = steps = _Steps(*given)
        *earlier, last = steps.forward()
        counts = sum(earlier, np.zeros(last.shape, np.int8 if len(earlier) < 128 else np.int32))
        return torch.from_numpy(counts.astype(np.float32)), steps.last_voltage

    @staticmethod
    def backward(ctx: Any, to_counts: torch.Tensor, to_voltage: torch.Tensor) -> Gradients:
        each, earlier = to_counts.contiguous().numpy(), len(ctx.steps.voltage) - 1
        return ctx.steps.backward([*[each] * earlier, np.zeros_like(each)], to_voltage)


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
