"""The compiled kernels as autograd functions. Tensors are (steps, nodes, neurons)."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.grad import conv2d_input

from neurograph.kernels import backward, neurons
from neurograph.kernels.windows import Windows
from neurograph.network import emulator
from neurograph.spikes import SpikeTrains

FEW_SPIKES = 0.2  # the share of slots below which adding rows beats a dense product
_SAMPLE = 8192
_AT_REST = np.empty((0, 0), np.float32)


class InputSynapses(torch.autograd.Function):
    """Synaptic input straight from the encoder, as events or as a raster."""

    @staticmethod
    def forward(ctx: Any, weights: torch.Tensor, trains: SpikeTrains) -> torch.Tensor:
        ctx.spikes = trains.fastest_form(len(weights))
        return torch.from_numpy(ctx.spikes.drive(weights.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(ctx.spikes.weight_gradient(gradient.numpy())), None


def input_synapses(weights: torch.Tensor, trains: SpikeTrains) -> torch.Tensor:
    drive: torch.Tensor = (InputSynapses.apply if weights.is_cpu else copied_input)(weights, trains)
    return drive


def copied_input(weights: torch.Tensor, trains: SpikeTrains) -> torch.Tensor:
    """`InputSynapses` on any device. Spikes travel there as events or, if many, as bytes."""
    if not isinstance(form := trains.fastest_form(len(weights)), SpikeTrains):
        return torch.from_numpy(form.slots).to(weights.device).to(weights) @ weights.T
    node, line, step = (torch.from_numpy(each).to(weights.device) for each in trains.events())
    bags, order = (step.long() * len(trains) + node).sort(stable=True)
    starts = torch.searchsorted(bags, torch.arange(trains.steps * len(trains), device=bags.device))
    sums = functional.embedding_bag(line[order].long(), weights.T.contiguous(), starts, mode="sum")
    return sums.view(trains.steps, len(trains), -1)


def images(frames: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """Frames as torch's (frames, channels, height, width), with the channels last in memory."""
    channels = frames.shape[-1] // (height * width)
    return frames.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


def product(spikes: torch.Tensor, weights: torch.Tensor, windows: Windows) -> torch.Tensor:
    """What `RelaySynapses` gives, by torch's own products on any device."""
    if windows == Windows(1, 1, windows.inputs):
        if not spikes.is_cpu:
            return spikes @ weights.T
        # As a 1 x 1 convolution it goes to oneDNN, which on some processors is twice as fast.
        drive = functional.conv2d(spikes[:, :, None].permute(0, 3, 1, 2), weights[..., None, None])
        return drive.permute(0, 2, 3, 1)[:, :, 0]
    drive = functional.conv2d(
        images(spikes, windows.height, windows.width),
        images(weights, windows.kernel, windows.kernel),
        stride=windows.stride,
        padding=windows.padding,
    )
    if not drive.is_cpu:  # cuDNN may convolve by an inexact transform; the sums are whole numbers
        drive.data.round_()
    return drive.permute(0, 2, 3, 1).reshape(*spikes.shape[:2], -1)


class RelaySynapses(torch.autograd.Function):
    """Synaptic input from a raster of few spikes. Only the spikes' own gradient is dense."""

    @staticmethod
    def forward(
        ctx: Any, spikes: torch.Tensor, weights: torch.Tensor, windows: Windows
    ) -> torch.Tensor:
        ctx.save_for_backward(spikes, weights)
        ctx.windows = windows
        return torch.from_numpy(windows.drive(spikes.detach().numpy(), weights.detach().numpy()))

    @staticmethod
    def backward(
        ctx: Any, gradient: torch.Tensor
    ) -> tuple[torch.Tensor | None, torch.Tensor, None]:
        (spikes, weights), windows = ctx.saved_tensors, ctx.windows
        to_weights = windows.weight_gradient(spikes.detach().numpy(), gradient.numpy())
        to_spikes = None
        if ctx.needs_input_grad[0] and windows == Windows(1, 1, windows.inputs):
            to_spikes = product(gradient, weights.T, Windows(1, 1, len(weights)))
        elif ctx.needs_input_grad[0]:
            to_images = conv2d_input(
                images(spikes, windows.height, windows.width).shape,
                images(weights, windows.kernel, windows.kernel),
                images(gradient, *windows.grid),
                windows.stride,
                windows.padding,
            )
            to_spikes = to_images.permute(0, 2, 3, 1).reshape(spikes.shape)
        return to_spikes, torch.from_numpy(to_weights), None


def synapses(spikes: torch.Tensor, weights: torch.Tensor, windows: Windows) -> torch.Tensor:
    """Chooses the kernel from the share of slots that spike; the sums are the same."""
    if spikes.is_cpu:
        flat = spikes.detach().numpy().reshape(-1)
        sample = flat[:: len(flat) // _SAMPLE | 1]
        if np.count_nonzero(sample) < FEW_SPIKES * len(sample):
            drive: torch.Tensor = RelaySynapses.apply(spikes, weights, windows)
            return drive
    return product(spikes, weights, windows)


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
        values = table.detach().numpy()
        spikes, voltage = emulator.Integrator(values, keeps)(drive.detach().numpy(), np.float32)
        ctx.saved = voltage.reshape(len(voltage), -1), values, neurons.factors(keeps, surrogate)
        return torch.from_numpy(spikes)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        voltage, table, constants = ctx.saved
        flat = gradient.contiguous().numpy().reshape(voltage.shape)
        to_drive, constants = np.empty_like(voltage), np.array(constants, np.float32)
        sums = backward.cleared_sums(wide := neurons.tiled(table), flat.size)
        backward.backpropagate(flat, voltage, wide, constants, to_drive, _AT_REST, sums)
        to_table = torch.from_numpy(backward.folded(sums))
        return torch.from_numpy(to_drive.reshape(gradient.shape)), to_table, None, None
