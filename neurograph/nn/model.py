"""Chains of blocks that classify by spike count."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import torch

from neurograph.network import Network
from neurograph.network.emulator import batch_size
from neurograph.network.layers import MAX_WEIGHT
from neurograph.network.neurons import Neurons
from neurograph.nn.block import SCALE, Dense
from neurograph.spikes import SpikeTrains

Integration = Literal["concatenate", "layer", "unlearnable"]


class SpikingClassifier(torch.nn.Module):
    """Maps input spikes to (nodes, classes, steps) output spikes.

    The last `positions` inputs are positional encodings. They are inputs like any other
    (`concatenate`), feed a layer of their own whose spikes are added to the output (`layer`),
    or are added to it as they are, one a class (`unlearnable`).
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        settings: Neurons | None = None,
        positions: int = 0,
        integration: Integration = "concatenate",
    ) -> None:
        super().__init__()
        settings = settings or Neurons()
        sizes = [inputs, *settings.hidden, classes]
        apart = positions > 0 and integration != "concatenate"
        is_position = torch.arange(inputs) >= inputs - positions
        masks = [(~is_position).float().repeat(sizes[1], 1) if apart else None]
        masks += [None] * len(settings.hidden)
        chain = [
            Dense(*pair, settings, mask) for pair, mask in zip(pairwise(sizes), masks, strict=True)
        ]
        self.branches = torch.nn.ModuleList([torch.nn.Sequential(*chain)])
        if apart:
            mask = is_position.float().repeat(classes, 1)
            side = (
                Dense(inputs, classes, settings, mask) if integration == "layer" else _relay(mask)
            )
            self.branches.append(torch.nn.Sequential(side))
        self.blocks = [block for block in self.modules() if isinstance(block, Dense)]

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        first, *others = (branch(spikes) for branch in self.branches)
        output: torch.Tensor = sum(others, first)
        return output

    @torch.no_grad()
    def spikes(self, trains: SpikeTrains) -> torch.Tensor:
        """The output for any number of nodes, as int8 on the CPU."""
        size = batch_size(trains.steps, max(len(block.bias) for block in self.blocks))
        if not all(block.fast and block.bias.is_cpu for block in self.blocks):
            size = 64  # SLAYER's passes hold the dense input
        return torch.cat([self(batch).to("cpu", torch.int8) for batch in trains.batches(size)])

    def export(self, steps: int) -> Network:
        chains = (tuple(block.export() for block in branch.children()) for branch in self.branches)  # type: ignore[operator]
        return Network(tuple(chains), steps)


def _relay(mask: torch.Tensor) -> Dense:
    """Fixed neurons that repeat the spikes of the last inputs, one a class."""
    classes, inputs = mask.shape
    block = Dense(inputs, classes, Neurons(threshold=0.5, thresholds="fixed", leak=1), mask)
    block.synapse.weight.requires_grad_(False).zero_()
    block.synapse.weight[:, -classes:, 0, 0, 0] = torch.eye(classes) * MAX_WEIGHT / SCALE
    return block
