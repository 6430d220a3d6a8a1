"""The block whose neurons hear one another."""

from typing import Any

import numpy as np
import torch

from neurograph.kernels import backward
from neurograph.kernels import neurons as kernels
from neurograph.network import EdgeProjection, Population, Projection, emulator
from neurograph.network.neurons import Neurons
from neurograph.nn import reference
from neurograph.nn.block import SCALE, Dense
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

_FEEDBACK = 0.5  # of torch's usual initial weights, so that early activity dies away


class Recurrent(Dense):
    """A `Dense` whose spikes also reach all its own neurons one step later.

    `recurrent.weight` holds those (neurons, neurons) weights, in the units of the others.
    """

    def __init__(self, inputs: int, neurons: int, settings: Neurons | None = None) -> None:
        if settings and settings.negative_factor:
            raise InputError("A Recurrent block has no negative spikes.")
        super().__init__(inputs, neurons, settings)
        self.recurrent = torch.nn.Linear(neurons, neurons, bias=False)
        self.recurrent.weight.data *= _FEEDBACK / (self.settings.weight_unit * SCALE)
        self.clip()

    def _feedback(self) -> torch.Tensor:
        return self._quantise(self.recurrent.weight, descale=True)

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        drive, table = self.drive(spikes), self.table()
        weights = self._feedback() * 2**self.settings.weight_exponent
        if not self.fast:
            given = drive.permute(1, 2, 0), table, self.decays, self.settings
            return reference.recurrent(*given, lambda fired, _: fired @ weights.T)[0]
        fired: torch.Tensor = _Steps.apply(drive.cpu(), table.cpu(), weights.cpu(), self)
        return fired.permute(1, 2, 0).to(drive.device)

    @torch.no_grad()
    def export(
        self, source: str, name: str
    ) -> tuple[Population, list[Projection | EdgeProjection]]:
        population, projections = super().export(source, name)
        weights, settings = self._feedback().cpu().numpy().astype(np.int16), self.settings
        own = Projection(name, name, weights, settings.weight_exponent, settings.sparse)
        return population, [*projections, own]


class _Steps(torch.autograd.Function):
    """All steps on the compiled kernels, with tensors of (steps, nodes, neurons)."""

    @staticmethod
    def forward(
        ctx: Any, drive: torch.Tensor, table: torch.Tensor, weights: torch.Tensor, block: Any
    ) -> torch.Tensor:
        voltage, values = drive.detach().numpy().copy(), table.detach().numpy()
        spikes = torch.empty(drive.shape)
        integrate = emulator.Integrator(values, block.keeps, drive.shape[1])
        for step in range(len(drive)):
            if step:
                voltage[step] += (spikes[step - 1] @ weights.T).numpy()
            spikes[step] = torch.from_numpy(integrate(voltage[step : step + 1]).spikes[0])
        ctx.save_for_backward(spikes, weights)
        ctx.saved = voltage, values, kernels.factors(block.keeps, block.settings.surrogate)
        return spikes

    @staticmethod
    def backward(
        ctx: Any, to_spikes: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, None]:
        (spikes, weights), (voltage, table, factors) = ctx.saved_tensors, ctx.saved
        to_drive, wide = torch.empty(spikes.shape), kernels.tiled(table)
        sums = backward.cleared_sums(wide, voltage[0].size)
        carried, constants = np.zeros((2, voltage[0].size), np.float32), np.float32(factors)
        # A subtraction is one more synapse, from each neuron to itself.
        weights = weights - torch.diag(torch.from_numpy(table[kernels.SUBTRACT]))
        for step in reversed(range(len(spikes))):
            later = to_drive[step + 1] @ weights if step + 1 < len(spikes) else 0
            arrays = (
                (to_spikes[step] + later).contiguous().numpy(),
                voltage[step],
                to_drive[step].numpy(),
            )
            given, level, into = (each.reshape(1, -1) for each in arrays)
            backward.backpropagate(given, level, wide, constants, into, carried, sums)
        to_table = torch.from_numpy(backward.folded(sums))
        to_weights = to_drive[1:].flatten(0, 1).T @ spikes[:-1].flatten(0, 1)
        to_table[kernels.SUBTRACT] = -to_weights.diagonal()
        return to_drive, to_table, to_weights, None
