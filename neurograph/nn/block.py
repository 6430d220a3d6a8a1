"""SLAYER's dense CUBA block, extended to Lava's whole neuron and given a fast path."""

from __future__ import annotations

import numpy as np
import torch

from neurograph.door import slayer
from neurograph.network.emulator import keep
from neurograph.network.layers import (
    FULL_DECAY,
    MAX_BIAS,
    MAX_WEIGHT,
    VECTORS,
    Layer,
    feedback_exponent,
)
from neurograph.network.neurons import Neurons
from neurograph.nn import fast, reference
from neurograph.spikes import SpikeTrains

SCALE = 64  # SLAYER's weights are Lava's divided by this


class Dense(slayer.CubaDense):
    """Dense synapses into LIF neurons, each with its own learned threshold.

    Takes `SpikeTrains` or a (nodes, inputs, steps) tensor and gives (nodes, neurons, steps) spikes.
    On the CPU compiled kernels do the work unless `fast` is set to False; elsewhere SLAYER's own
    passes do. `mask`, (neurons, inputs), holds absent synapses at zero.
    """

    def __init__(
        self,
        inputs: int,
        neurons: int,
        settings: Neurons | None = None,
        mask: torch.Tensor | None = None,
    ) -> None:
        settings = settings or Neurons()
        current_decay, voltage_decay = settings.decays
        cuba = {
            "threshold": settings.integer_threshold / SCALE,
            "current_decay": current_decay / FULL_DECAY,
            "voltage_decay": voltage_decay / FULL_DECAY,
            "scale": SCALE,
        }
        # torch's usual initial weights, in the recipe's units.
        scale = 1 / (settings.weight_unit * SCALE)
        super().__init__(cuba, inputs, neurons, weight_scale=scale, delay_shift=False, mask=mask)
        self.settings = settings
        self.fast = True
        self.synapse.pre_hook_fx = self._quantise
        self.threshold_gain = torch.nn.Parameter(  # a logarithm
            torch.zeros(neurons if settings.thresholds == "neuron" else 1),
            requires_grad=settings.thresholds != "fixed",
        )
        self.bias = torch.nn.Parameter(torch.zeros(neurons), requires_grad=settings.bias)
        self.clip()

    @torch.no_grad()
    def clip(self) -> None:
        """Keep parameters where they have a gradient; call it after each optimiser step."""
        clip = self.settings.weight_clip or self.settings.weight_range
        limit = min(clip / self.settings.weight_unit, MAX_WEIGHT) / SCALE
        self.synapse.weight.clamp_(-limit, limit)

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
        """Lava's (neurons, inputs) integer weights, as floats that carry a gradient."""
        return self._quantise(self.synapse.weight, descale=True).flatten(1)

    def table(self) -> torch.Tensor:
        """The integer `VECTORS` of the neurons, one a row."""
        settings, zeros = self.settings, torch.zeros_like(self.bias)
        threshold = settings.integer_threshold * self.threshold_gain.exp() + zeros
        if settings.reset == "zero":
            threshold = slayer.quantize(threshold).clamp(1, settings.highest_threshold)
            bias = slayer.quantize(self.bias * SCALE).clamp(-MAX_BIAS, MAX_BIAS)
            return torch.stack([threshold, bias, zeros, zeros + torch.inf, zeros])
        # Thresholds lie on the grid of the feedback synapses that subtract them.
        both = torch.stack([threshold, threshold / (settings.negative_factor or 1)])
        both = both.clamp(max=settings.highest_threshold)
        grid = 2 << feedback_exponent(both.max().item())
        both = amounts = slayer.quantize(both, step=grid).clamp(min=grid)
        if settings.reset == "subtract-before-leak":
            amounts = slayer.quantize(both * keep(settings.decays[0]), step=grid)
        negative = (both[1], amounts[1]) if settings.negative_factor else (zeros + torch.inf, zeros)
        return torch.stack([both[0], zeros, amounts[0], *negative])

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        surrogate = self.settings.surrogate
        if self.fast and self.bias.device.type == "cpu":
            if isinstance(spikes, SpikeTrains):
                drive = fast.EventSynapses.apply(self.weights(), spikes)
            else:
                drive = spikes.permute(2, 0, 1).float().contiguous() @ self.weights().T
            keeps = tuple(map(keep, self.settings.decays))
            output: torch.Tensor = fast.Dynamics.apply(drive, self.table(), keeps, surrogate)
            return output.permute(1, 2, 0)
        dense = torch.from_numpy(spikes.dense()) if isinstance(spikes, SpikeTrains) else spikes
        drive = self.synapse(dense.to(self.bias)) * SCALE
        neurons = (
            reference.reset_to_zero if self.settings.reset == "zero" else reference.subtractive
        )
        decays = self.neuron.current_decay, self.neuron.voltage_decay
        return neurons(drive, self.table(), decays, surrogate)

    @torch.no_grad()
    def export(self) -> Layer:
        """The integers that the forward pass uses; nothing is converted."""
        settings = self.settings
        subtracts, negative = settings.reset != "zero", bool(settings.negative_factor)
        used = (True, settings.bias, subtracts, negative, negative)
        vectors = {
            name: row.astype(np.int32)
            for name, row, present in zip(VECTORS, self.table().cpu().numpy(), used, strict=True)
            if present
        }
        current_decay, voltage_decay = settings.decays
        return Layer(
            weights=self.weights().cpu().numpy().astype(np.int16),
            current_decay=current_decay,
            voltage_decay=voltage_decay,
            sparse=settings.sparse or self.mask is not None,
            **vectors,
        )

    def export_hdf5(self, handle: object) -> None:
        raise NotImplementedError(
            "SLAYER's exporter would drop the learned thresholds; use neurograph.export."
        )
