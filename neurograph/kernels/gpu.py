"""The neurons on a GPU: one Triton kernel for all steps forward, and one for all steps backward.

Triton brings its own compiler, so nvcc is not needed. The step is the CPU's own source.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from neurograph.kernels import neurons
from neurograph.kernels.gpu_neuron import parameters, step, step_back

BLOCK = 256

# Triton reads annotations as its own types, so its functions have none.
# mypy: allow-untyped-defs, allow-incomplete-defs


@triton.jit
def integrate(
    drive, table, spikes, size, width, keep_u, keep_v, steps: tl.constexpr, block: tl.constexpr
):
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    real = at < size
    high, bias, lowered, low, raised = parameters(table + at % width, width)
    u = tl.zeros((block,), tl.int32)
    v, pending = u, u
    for _ in range(steps):
        fed = tl.load(drive + at, real, 0.0)
        u, v, pending, spike, level = step(
            u, v, pending, fed, high, bias, lowered, low, raised, keep_u, keep_v
        )
        tl.store(spikes + at, spike.to(tl.float32), real)
        tl.store(drive + at, level, real)
        at += size


@triton.jit
def backpropagate(
    gradient,
    voltage,
    table,
    to_drive,
    to_table,
    size,
    width,
    keep_u,
    keep_v,
    sharpness,
    peak,
    steps: tl.constexpr,
    block: tl.constexpr,
):
    first = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    real, own = first < size, table + first % width
    high, low = tl.load(own), tl.load(own + 3 * width)
    later = tl.zeros((block,), tl.float32)
    to_u, to_v, to_high, to_bias = later, later, later, later
    to_lowered, to_low, to_raised = later, later, later
    at = first + (steps - 1) * tl.full((block,), size, tl.int64)
    for _ in range(steps):
        outer, v = tl.load(gradient + at, real, 0.0) * peak, tl.load(voltage + at, real, 0.0)
        # Without negative spikes `low` is infinite, and the second line gives zeros.
        up, by_high, by_lowered = step_back(outer, v, high, later, sharpness)
        down, by_low, by_raised = step_back(-outer, -v, low, -later, sharpness)
        later = up - down
        to_v = later + keep_v * to_v
        to_u = to_v + keep_u * to_u
        to_high, to_bias, to_lowered = to_high + by_high, to_bias + to_v, to_lowered + by_lowered
        to_low, to_raised = to_low + by_low, to_raised + by_raised
        tl.store(to_drive + at, to_u, real)
        at -= size
    sums = to_table + 5 * first
    tl.store(sums, to_high, real)
    tl.store(sums + 1, to_bias, real)
    tl.store(sums + 2, to_lowered, real)
    tl.store(sums + 3, to_low, real)
    tl.store(sums + 4, to_raised, real)


def _launch(
    kernel: Any,
    shape: torch.Size,
    width: int,
    tensors: tuple[torch.Tensor, ...],
    constants: tuple[float, ...],
) -> None:
    size = shape[1] * shape[2]
    with torch.cuda.device_of(tensors[0]):
        kernel[(triton.cdiv(size, BLOCK),)](*tensors, size, width, *constants, shape[0], BLOCK)


class Dynamics(torch.autograd.Function):
    """As `nn.fast.Dynamics`."""

    @staticmethod
    def forward(
        ctx: Any,
        drive: torch.Tensor,
        table: torch.Tensor,
        keeps: tuple[float, float],
        surrogate: tuple[float, float],
    ) -> torch.Tensor:
        voltage, values, spikes = (
            drive.detach(),
            table.detach().contiguous(),
            torch.empty_like(drive),
        )
        _launch(
            integrate,
            drive.shape,
            table.shape[1],
            (voltage, values, spikes),
            neurons.integers(keeps),
        )
        ctx.saved = voltage, values, neurons.factors(keeps, surrogate)
        return spikes

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        voltage, table, constants = ctx.saved
        to_drive, to_table = torch.empty_like(voltage), voltage.new_empty((*voltage.shape[1:], 5))
        tensors = gradient.contiguous(), voltage, table, to_drive, to_table
        _launch(backpropagate, voltage.shape, table.shape[1], tensors, constants)
        return to_drive, to_table.view(-1, table.shape[1], 5).sum(dim=0).T, None, None
