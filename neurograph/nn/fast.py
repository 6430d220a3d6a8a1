"""The compiled kernels as autograd functions. Tensors are (steps, nodes, neurons)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from neurograph.network.emulator import integrate
from neurograph.spikes import SpikeTrains, neurons


class EventSynapses(torch.autograd.Function):
    """Synaptic input straight from spike events."""

    @staticmethod
    def forward(ctx: Any, weights: torch.Tensor, trains: SpikeTrains) -> torch.Tensor:
        ctx.trains = trains
        return torch.from_numpy(trains.drive(weights.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(ctx.trains.weight_gradient(gradient.numpy())), None


class Dynamics(torch.autograd.Function):
    """Spikes from synaptic input, which it overwrites, and a table of neuron parameters."""

    @staticmethod
    def forward(
        ctx: Any,
        drive: torch.Tensor,
        table: torch.Tensor,
        keeps: tuple[float, float],
        surrogate: tuple[float, float],
    ) -> torch.Tensor:
        values = table.detach().numpy().astype(np.float64)
        spikes, voltage = integrate(drive.detach().numpy(), values, *keeps)
        ctx.saved = voltage.reshape(len(voltage), -1), values, *keeps, *surrogate
        return torch.from_numpy(spikes.astype(np.float32))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        voltage, table, keep_u, keep_v, width, height = ctx.saved
        flat = np.ascontiguousarray(gradient.numpy()).reshape(voltage.shape)
        to_drive = np.empty_like(voltage)
        to_table = np.empty((len(table), voltage.shape[1]), dtype=np.float32)
        neurons.backpropagate(
            flat, voltage, table, keep_u, keep_v, width, height, to_drive, to_table
        )
        to_table = to_table.reshape(len(table), -1, table.shape[1]).sum(axis=1)
        return (
            torch.from_numpy(to_drive).view(gradient.shape),
            torch.from_numpy(to_table),
            None,
            None,
        )
