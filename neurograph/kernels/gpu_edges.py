"""A graph's edges on a GPU. One Triton kernel a step sums over the edges and runs the neurons.

Each node gathers from its neighbours in a fixed order, so gradients round alike in every run.
Tensors are (steps, nodes, channels), and a program takes a tile of `ROWS` slots by some channels.
"""

import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from scipy import sparse

from neurograph.kernels import neurons
from neurograph.kernels.gpu_neuron import parameters, step, step_back

ROWS = 32
HUB = 64  # a node with more edges shares them among all the slots of a tile
_WIDEST = 32  # channels of a tile

# Triton reads annotations as its own types, so its functions have none.
# mypy: allow-untyped-defs, allow-incomplete-defs


@dataclass(frozen=True)
class Tiles:
    """A sparse matrix on a device. Rows are sorted by length, so a tile's slots end together."""

    rows: int
    hubs: int  # the first tiles, which hold one row each
    slots: torch.Tensor  # (slots, 3): a row's number or -1, and a range of its entries
    columns: torch.Tensor
    values: torch.Tensor

    @classmethod
    def of(cls, matrix: sparse.spmatrix, device: torch.device | str) -> Tiles:
        matrix = sparse.csr_matrix(matrix, dtype=np.float32)
        starts, lengths = matrix.indptr, np.diff(matrix.indptr)
        hubs, others = np.split(np.argsort(-lengths, kind="stable"), [np.sum(lengths > HUB)])
        cuts = starts[hubs, None] + lengths[hubs, None] * np.arange(ROWS + 1) // ROWS
        owners = np.where(np.arange(ROWS) == 0, hubs[:, None], -1)
        slots = np.concatenate(
            [
                np.stack([owners, cuts[:, :-1], cuts[:, 1:]], axis=2).reshape(-1, 3),
                np.stack([others, starts[others], starts[others + 1]], axis=1),
                np.tile([-1, 0, 0], (-len(others) % ROWS, 1)),
            ]
        )
        arrays = slots.astype(starts.dtype), matrix.indices, matrix.data
        return cls(len(lengths), len(hubs), *(torch.tensor(each, device=device) for each in arrays))

    def holding(self, values: np.ndarray) -> Tiles:
        """With other values for the same entries."""
        return replace(self, values=torch.from_numpy(values).to(self.values))

    def __len__(self) -> int:
        return len(self.slots) // ROWS

    def launch(self, kernel: Any, shape: torch.Size, layers: int, *arguments: object) -> None:
        """For tensors of that shape. The grid's last axis takes that many steps at once."""
        channels = shape[-1]
        width = min(triton.next_power_of_2(channels), _WIDEST)
        sizes = self.hubs, shape[-2] * channels, channels, ROWS, width
        with torch.cuda.device_of(self.slots):
            kernel[len(self), triton.cdiv(channels, width), layers](
                *arguments, self.slots, self.columns, self.values, *sizes
            )

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        """The product with a (columns, channels) tensor, without a gradient."""
        result = dense.new_empty((self.rows, dense.shape[1]))
        self.launch(send, result.shape, 1, dense.contiguous(), None, result)
        return result


_HELD: dict[tuple[int, torch.device], tuple[Tiles, Tiles]] = {}


def held(coefficients: sparse.csr_matrix, device: torch.device) -> tuple[Tiles, Tiles]:
    """The edges into and out of each node. They stay on the device while the matrix lives."""
    if (key := (id(coefficients), device)) not in _HELD:
        inside = coefficients[: coefficients.shape[1]].copy()
        inside.eliminate_zeros()
        _HELD[key] = Tiles.of(inside.T, device), Tiles.of(inside, device)
        weakref.finalize(coefficients, _HELD.pop, key)
    return _HELD[key]


@triton.jit
def _tile(slots, channels, rows: tl.constexpr, width: tl.constexpr):
    """Each neuron's slot, its channel, its place within a step, and whether it exists.

    All are flat and of one length, so that no value has to pass between threads.
    """
    place = tl.arange(0, rows * width)
    own = slots + 3 * (tl.program_id(0) * rows + place // width)
    channel = tl.program_id(1) * width + place % width
    node = tl.load(own).to(tl.int64)
    return own, channel, node * channels + channel, (node >= 0) & (channel < channels)


@triton.jit
def _of_channels(vector, channel, channels):
    return tl.load(vector + channel, channel < channels, 1.0)


@triton.jit
def _edge_weight(coefficient, gain):
    """As `edges.edge_weight`. Adding 1.5 x 2^23 rounds a float32 to the nearest whole number."""
    halves = tl.minimum(tl.maximum(coefficient * gain * 0.5, -127.0), 127.0)
    return 2 * ((halves + 12582912.0) - 12582912.0)


@triton.jit
def _gather(given, gains, own, columns, values, hubs, channel, channels, width: tl.constexpr):
    """Each node's sum of `given` over its edges: by synaptic weight, or without gains by value."""
    entry, last = tl.load(own + 1), tl.load(own + 2)
    total, left = tl.zeros(own.shape, tl.float32), tl.max(last - entry, 0)
    if gains is not None:
        gain = _of_channels(gains, channel, channels)
    while left > 0:
        for ahead in tl.static_range(4):  # their loads wait for memory together
            there = entry + ahead < last
            other = tl.load(columns + entry + ahead, there, 0).to(tl.int64)
            weight = tl.load(values + entry + ahead, there, 0.0)
            if gains is not None:
                weight = _edge_weight(weight, gain)
            wanted = there & (channel < channels)
            total += weight * tl.load(given + other * channels + channel, wanted, 0.0)
        entry += 4
        left -= 4
    if tl.program_id(0) < hubs:
        shares = tl.reshape(total, (own.shape[0] // width, width))
        total = tl.reshape(tl.zeros_like(shares) + tl.sum(shares, 0)[None, :], own.shape)
    return total


@triton.jit
def _add_up(sums, number, terms, real, channels, width: tl.constexpr):
    """Store the tile's sum of `terms` at [number, tile] of the (numbers, tiles, channels) sums."""
    row = number * tl.num_programs(0).to(tl.int64) + tl.program_id(0)
    channel = tl.program_id(1) * width + tl.arange(0, width)
    total = tl.sum(tl.reshape(tl.where(real, terms, 0.0), (terms.shape[0] // width, width)), 0)
    tl.store(sums + row * channels + channel, total, channel < channels)


@triton.jit
def send(
    spikes,
    gains,
    drive,
    slots,
    columns,
    values,
    hubs,
    size,
    channels: tl.constexpr,
    rows: tl.constexpr,
    width: tl.constexpr,
):
    own, channel, at, real = _tile(slots, channels, rows, width)
    now = tl.program_id(2).to(tl.int64) * size
    total = _gather(spikes + now, gains, own, columns, values, hubs, channel, channels, width)
    tl.store(drive + now + at, total, real)


@triton.jit
def send_back(
    to_drive,
    spikes,
    gains,
    to_spikes,
    sums,
    slots,
    columns,
    values,
    hubs,
    size,
    channels: tl.constexpr,
    rows: tl.constexpr,
    width: tl.constexpr,
):
    own, channel, at, real = _tile(slots, channels, rows, width)
    now = tl.program_id(2).to(tl.int64) * size
    total = _gather(to_drive + now, None, own, columns, values, hubs, channel, channels, width)
    tl.store(to_spikes + now + at, total * _of_channels(gains, channel, channels), real)
    fired = tl.load(spikes + now + at, real, 0.0)
    _add_up(sums, tl.program_id(2), total * fired, real, channels, width)


@triton.jit(do_not_specialize=["number", "span"])
def advance(
    number,
    span,
    drive,
    table,
    gains,
    state,
    spikes,
    voltage,
    keep_u,
    keep_v,
    slots,
    columns,
    values,
    hubs,
    size,
    channels: tl.constexpr,
    rows: tl.constexpr,
    width: tl.constexpr,
):
    """Step `number`. `drive` holds `span` steps, and `state` u, v and the pending subtraction."""
    own, channel, at, real = _tile(slots, channels, rows, width)
    apart = tl.full((), 1, tl.int64) * size
    now, turn = number * apart, number + tl.zeros_like(channel)
    begun = real & (turn > 0)
    fed = tl.load(drive + now + at, real & (turn < span), 0.0)
    if number > 0:
        fed += _gather(
            spikes + now - apart, gains, own, columns, values, hubs, channel, channels, width
        )
    u, v = tl.load(state + at, begun, 0), tl.load(state + apart + at, begun, 0)
    pending = tl.load(state + 2 * apart + at, begun, 0)
    high, bias, lowered, low, raised = parameters(table + channel % channels, channels)
    u, v, pending, spike, level = step(
        u, v, pending, fed, high, bias, lowered, low, raised, keep_u, keep_v
    )
    tl.store(state + at, u, real)
    tl.store(state + apart + at, v, real)
    tl.store(state + 2 * apart + at, pending, real)
    tl.store(spikes + now + at, spike.to(tl.float32), real)
    tl.store(voltage + now + at, level, real)


@triton.jit(do_not_specialize=["number", "steps"])
def retreat(
    number,
    steps,
    to_spikes,
    voltage,
    table,
    gains,
    carried,
    to_drive,
    sums,
    keep_u,
    keep_v,
    sharpness,
    peak,
    slots,
    columns,
    values,
    hubs,
    size,
    channels: tl.constexpr,
    rows: tl.constexpr,
    width: tl.constexpr,
):
    """Step `number` backward. `carried` is the gradient that v gets from later steps.

    Four `sums` a step go to the threshold, the bias, the subtraction and the gain.
    """
    own, channel, at, real = _tile(slots, channels, rows, width)
    apart = tl.full((), 1, tl.int64) * size
    now, sent = number * apart, tl.zeros(at.shape, tl.float32)
    if number + 1 < steps:
        sent = _gather(
            to_drive + now + apart, None, own, columns, values, hubs, channel, channels, width
        )
    turn = number + tl.zeros_like(channel)
    later = tl.load(to_drive + now + apart + at, real & (turn + 1 < steps), 0.0)
    high, v = _of_channels(table, channel, channels), tl.load(voltage + now + at, real, 0.0)
    outer = tl.load(to_spikes + now + at, real, 0.0) + _of_channels(gains, channel, channels) * sent
    outer -= _of_channels(table + 2 * channels, channel, channels) * later
    direct, to_high, to_lowered = step_back(outer * peak, v, high, later, sharpness)
    to_v = direct + tl.load(carried + at, real, 0.0)
    tl.store(carried + at, keep_v * to_v, real)
    tl.store(to_drive + now + at, to_v + keep_u * later, real)
    _add_up(sums, 4 * number, to_high, real, channels, width)
    _add_up(sums, 4 * number + 1, to_v, real, channels, width)
    _add_up(sums, 4 * number + 2, to_lowered, real, channels, width)
    _add_up(sums, 4 * number + 3, tl.where(v > high, sent, 0.0), real, channels, width)


class Delivery(torch.autograd.Function):
    """As `nn.along_edges.Delivery`."""

    @staticmethod
    def forward(ctx: Any, spikes: torch.Tensor, gains: torch.Tensor, route: Any) -> torch.Tensor:
        entering, ctx.leaving = held(route.coefficients, spikes.device)
        spikes, gains = spikes.contiguous(), gains.contiguous()
        drive = torch.empty_like(spikes)
        entering.launch(send, spikes.shape, len(spikes), spikes, gains, drive)
        ctx.save_for_backward(spikes, gains)
        return drive

    @staticmethod
    def backward(ctx: Any, to_drive: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (spikes, gains), leaving = ctx.saved_tensors, ctx.leaving
        to_spikes = torch.empty_like(spikes)
        sums = spikes.new_empty((len(spikes) * len(leaving), len(gains)))
        tensors = to_drive.contiguous(), spikes, gains, to_spikes, sums
        leaving.launch(send_back, spikes.shape, len(spikes), *tensors)
        return to_spikes, sums.sum(dim=0), None


class Recurrence(torch.autograd.Function):
    """As `nn.along_edges.Recurrence`."""

    @staticmethod
    def forward(
        ctx: Any,
        drive: torch.Tensor,
        table: torch.Tensor,
        gains: torch.Tensor,
        block: Any,
        route: Any,
        steps: int,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        entering, ctx.leaving = held(route.coefficients, drive.device)
        drive, table, gains = drive.contiguous(), table.contiguous(), gains.contiguous()
        spikes, voltage = (drive.new_empty((steps, *drive.shape[1:])) for _ in range(2))
        state = drive.new_empty((3, *drive.shape[1:]), dtype=torch.int32)
        keeps = neurons.integers(block.keeps)
        arguments = len(drive), drive, table, gains, state, spikes, voltage, *keeps
        for number in range(steps):
            entering.launch(advance, drive.shape, 1, number, *arguments)
        ctx.save_for_backward(voltage, table, gains)
        ctx.span, ctx.factors = len(drive), neurons.factors(block.keeps, block.settings.surrogate)
        return spikes, voltage[-1].clone()

    @staticmethod
    def backward(
        ctx: Any, to_spikes: torch.Tensor, to_voltage: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, None, None, None]:
        (voltage, table, gains), leaving = ctx.saved_tensors, ctx.leaving
        to_drive, steps = torch.empty_like(voltage), len(voltage)
        carried = to_voltage.clone(memory_format=torch.contiguous_format)
        sums = voltage.new_empty((steps, 4, len(leaving), len(gains)))
        tensors = to_spikes.contiguous(), voltage, table, gains, carried, to_drive, sums
        for number in reversed(range(steps)):
            leaving.launch(retreat, voltage.shape, 1, number, steps, *tensors, *ctx.factors)
        totals = sums.sum(dim=2).sum(dim=0)
        to_table = torch.nn.functional.pad(totals[:3], (0, 0, 0, len(table) - 3))
        return to_drive[: ctx.span], to_table, totals[3], None, None, None
