"""SLAYER's CUBA blocks, extended to Lava's whole neuron and given a fast path."""

from typing import Any

import numpy as np
import torch

from neurograph.door import slayer
from neurograph.kernels.windows import Windows
from neurograph.network import EdgeProjection, Population, Projection
from neurograph.network.emulator import keep
from neurograph.network.neurons import Neurons
from neurograph.network.populations import FULL_DECAY, MAX_BIAS, MAX_WEIGHT, VECTORS
from neurograph.nn import fast, reference
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

SCALE = 64  # SLAYER's weights are Lava's divided by this


def _unchanged(rates: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Zeros that carry the gradient of `rates`."""
    return (rates - rates.detach()).to(like)


def whole(values: torch.Tensor, low: int, high: int) -> torch.Tensor:
    """Rounds in place, unseen by the gradient, and then clamps."""
    values.data.round_()
    return values.clamp(low, high)


def _dynamics(drive: torch.Tensor) -> Any:
    if drive.is_cpu:
        return fast.Dynamics
    from neurograph.kernels import gpu

    return gpu.Dynamics


class Block(torch.nn.Module):
    """What our blocks add to SLAYER's blocks.

    Compiled kernels do the work, unless `fast` is set to False; then SLAYER's own passes do.
    """

    synapse: Any
    neuron: Any
    mask: torch.Tensor | None
    dropout = 0.0  # of the synaptic input of each neuron in each step, while training

    def __init__(self, windows: Windows, filters: int, settings: Neurons, **shape: Any) -> None:
        current_decay, voltage_decay = settings.decays
        cuba = {
            "threshold": settings.integer_threshold / SCALE,
            "current_decay": current_decay / FULL_DECAY,
            "voltage_decay": voltage_decay / FULL_DECAY,
            "scale": SCALE,
        }
        # torch's usual initial weights, in the recipe's units.
        scale = 1 / (settings.weight_unit * SCALE)
        super().__init__(
            cuba, windows.channels, filters, weight_scale=scale, delay_shift=False, **shape
        )
        self.windows = windows
        self.settings = settings
        self.fast = True
        self.synapse.pre_hook_fx = self._quantise
        self.threshold_gain = torch.nn.Parameter(  # a logarithm
            torch.zeros(filters if settings.thresholds == "neuron" else 1),
            requires_grad=settings.thresholds != "fixed",
        )
        self.bias = torch.nn.Parameter(torch.zeros(filters), requires_grad=settings.bias)
        self.clip()

    @torch.no_grad()
    def clip(self) -> None:
        """Keep parameters where they have a gradient; call it after each optimiser step."""
        clip = self.settings.weight_clip or self.settings.weight_range
        limit = min(clip / self.settings.weight_unit, MAX_WEIGHT) / SCALE
        for synapses in self.children():
            if isinstance(synapses, torch.nn.Conv3d | torch.nn.Linear):
                synapses.weight.clamp_(-limit, limit)

    def _quantise(self, weight: torch.Tensor, descale: bool = False) -> torch.Tensor:
        if self.mask is not None:
            weight = weight * self.mask
        if self.settings.weight_bits < 8:
            step = 2 ** (9 - self.settings.weight_bits)
            # Rounding must not carry a weight to a level outside the range.
            lowest = step - 256 if self.settings.negative_factor else -256
            held = weight.detach().clamp(lowest / SCALE, (256 - step) / SCALE)
            weight = slayer.quantize(weight - weight.detach() + held, step=step / SCALE)
        quantised: torch.Tensor = self.neuron.quantize_8bit(weight, descale)
        return quantised

    def weights(self) -> torch.Tensor:
        """Lava's (filters, inputs of a window) integer weights, as floats that carry a gradient."""
        return self._quantise(self.synapse.weight, descale=True).movedim(1, 3).flatten(1)

    def table(self) -> torch.Tensor:
        """The integer `VECTORS` of the neurons, one a row."""
        settings, zeros = self.settings, torch.zeros_like(self.bias)
        threshold = torch.add(zeros, self.threshold_gain.exp(), alpha=settings.integer_threshold)
        never = torch.full_like(zeros, torch.inf)
        if settings.reset == "zero":
            bias = whole(self.bias * SCALE, -MAX_BIAS, MAX_BIAS) if settings.bias else zeros
            threshold = whole(threshold, 1, settings.highest_threshold)
            return torch.stack([threshold, bias, zeros, never, zeros])
        # Thresholds lie on the grid of the feedback synapses that subtract them.
        both = torch.stack([threshold, threshold / (settings.negative_factor or 1)])
        both = both.clamp(max=settings.highest_threshold)
        # 2 << feedback_exponent(largest), as a tensor: reading a number would wait for a GPU.
        grid = 2 * (both.detach().max().double() / MAX_WEIGHT).log2().ceil().clamp(min=0).exp2()
        both = amounts = slayer.quantize(both, step=grid).clamp(min=grid.to(both))
        if settings.reset == "subtract-before-leak":
            amounts = slayer.quantize(both * keep(settings.decays[0]), step=grid)
        negative = (both[1], amounts[1]) if settings.negative_factor else (never, zeros)
        return torch.stack([both[0], zeros, amounts[0], *negative])

    @property
    def subtracts(self) -> bool:
        return self.settings.reset != "zero"

    @property
    def keeps(self) -> tuple[float, ...]:
        return tuple(map(keep, self.settings.decays))

    @property
    def decays(self) -> tuple[torch.Tensor, torch.Tensor]:
        """SLAYER's own."""
        return self.neuron.current_decay, self.neuron.voltage_decay

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """(nodes, neurons, steps) spikes. Inputs and neurons are in the order of a frame."""
        drive, surrogate = self.drive(spikes), self.settings.surrogate
        if self.dropout and self.training:
            drive = torch.nn.functional.dropout(drive, self.dropout)
        if not self.fast:
            neurons = reference.subtractive if self.subtracts else reference.reset_to_zero
            table = self.table().repeat(1, self.windows.places)
            return neurons(drive.permute(1, 2, 0), table, self.decays, surrogate)
        output: torch.Tensor = _dynamics(drive).apply(
            drive.contiguous(), self.table(), self.keeps, surrogate
        )
        return output.permute(1, 2, 0)

    def rates(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """The (nodes, neurons) spikes a step."""
        rates: torch.Tensor = self(spikes).mean(dim=-1)
        return rates

    def drive(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """The (steps, nodes, neurons) synaptic input, in Lava's units."""
        if isinstance(spikes, torch.Tensor) and spikes.ndim == 5:
            spikes = spikes.movedim(1, 3).flatten(1, 3)
        given = spikes.inputs if isinstance(spikes, SpikeTrains) else spikes.shape[1]
        if given != self.windows.inputs:
            raise InputError(f"The layer takes {self.windows.inputs} inputs, not {given}.")
        rates = spikes.differentiable if isinstance(spikes, SpikeTrains) else None
        factor = 2**self.settings.weight_exponent
        if not self.fast:
            image = self._raster(spikes, rates).permute(1, 2, 0).unflatten(1, self.windows[:3])
            summed = self.synapse(image.movedim(3, 1)).movedim(1, 3).flatten(1, 3)
            return summed.permute(2, 0, 1) * (SCALE * factor)
        weights = self.weights() * factor if factor > 1 else self.weights()
        if isinstance(spikes, SpikeTrains) and isinstance(self, Dense):
            drive = fast.input_synapses(weights, spikes)
        else:
            drive = fast.synapses(self._raster(spikes, None), weights, self.windows)
        if rates is None:
            return drive
        # Once for all steps, since the rates do not change.
        return drive + fast.product(_unchanged(rates, drive)[None], weights.detach(), self.windows)

    def _raster(
        self, spikes: SpikeTrains | torch.Tensor, rates: torch.Tensor | None
    ) -> torch.Tensor:
        """(steps, nodes, inputs) on the block's device. Spikes travel to a GPU as bytes."""
        if isinstance(spikes, torch.Tensor):
            return spikes.permute(2, 0, 1).to(self.bias).contiguous()
        raster = torch.from_numpy(spikes.raster(np.float32 if self.bias.is_cpu else np.int8))
        raster = raster.to(self.bias.device).float()
        return raster if rates is None else raster + _unchanged(rates, raster)

    @torch.no_grad()
    def export(
        self, source: str, name: str
    ) -> tuple[Population, list[Projection | EdgeProjection]]:
        """The integers that the forward pass uses; nothing is converted."""
        settings, table = self.settings, self.table().repeat(1, self.windows.places).cpu().numpy()
        negative = bool(settings.negative_factor)
        used = (True, settings.bias, self.subtracts, negative, negative)
        vectors = {
            vector: row.astype(np.int32)
            for vector, row, present in zip(VECTORS, table, used, strict=True)
            if present
        }
        current_decay, voltage_decay = settings.decays
        synapses = Projection(
            source,
            name,
            self.weights().cpu().numpy().astype(np.int16),
            settings.weight_exponent,
            sparse=settings.sparse or self.mask is not None,
            windows=None if isinstance(self, Dense) else self.windows,
        )
        decays = {"current_decay": current_decay, "voltage_decay": voltage_decay}
        return Population(**decays, **vectors), [synapses]  # type: ignore[arg-type]

    def export_hdf5(self, handle: object) -> None:
        raise NotImplementedError(
            "SLAYER's exporter would drop the learned thresholds; use neurograph.export."
        )


class Dense(Block, slayer.CubaDense):
    """Dense synapses into LIF neurons, each with its own learned threshold.

    Takes `SpikeTrains`, a (nodes, inputs, steps) tensor or the output of a `Conv`, and gives
    (nodes, neurons, steps) spikes. `mask`, (neurons, inputs), holds absent synapses at zero.
    """

    def __init__(
        self,
        inputs: int,
        neurons: int,
        settings: Neurons | None = None,
        mask: torch.Tensor | None = None,
    ) -> None:
        super().__init__(Windows(1, 1, inputs), neurons, settings or Neurons(), mask=mask)


class Conv(Block, slayer.CubaConv):
    """A convolution into neurons that share one threshold and reset to zero.

    Takes `SpikeTrains` or SLAYER's (nodes, channels, height, width, steps), and gives the latter.
    """

    def __init__(self, windows: Windows, filters: int, settings: Neurons | None = None) -> None:
        settings = settings or Neurons(thresholds="layer")
        if settings.reset != "zero" or settings.thresholds == "neuron" or settings.sparse:
            raise InputError("A convolution resets to zero, is not sparse and has one threshold.")
        if settings.weight_exponent:
            raise InputError("Lava's convolution has no weight exponent.")
        self.mask = None
        shape = {
            "kernel_size": windows.kernel,
            "stride": windows.stride,
            "padding": windows.padding,
        }
        super().__init__(windows, filters, settings, **shape)

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        return super().forward(spikes).unflatten(1, (*self.windows.grid, -1)).movedim(3, 1)
