"""Chains of blocks that classify by spike count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch

from neurograph.kernels.windows import Windows
from neurograph.network import Network
from neurograph.network.emulator import batch_size
from neurograph.network.layers import MAX_WEIGHT
from neurograph.network.neurons import Neurons
from neurograph.nn.block import SCALE, Block, Conv, Dense, Spikes
from neurograph.spikes import SpikeTrains

Integration = Literal["concatenate", "layer", "unlearnable"]
_RASTER_ROOM = 64  # how much larger than a layer's state a dense input may be


@dataclass(frozen=True)
class Picks:
    """Some samples of the data that a model's `front` holds. Indexing selects among them."""

    rows: np.ndarray
    steps: int
    seed: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: slice | np.ndarray) -> Picks:
        return replace(self, rows=self.rows[places])

    def batches(self, size: int) -> Iterator[Picks]:
        return (self[start : start + size] for start in range(0, len(self), size))


class SpikingClassifier(torch.nn.Module):
    """Maps input spikes to (nodes, classes, steps) output spikes.

    The last `positions` inputs are positional encodings. They are inputs like any other
    (`concatenate`), feed a layer of their own whose spikes are added to the output (`layer`),
    or are added to it as they are, one a class (`unlearnable`).

    `convolutions`, as windows and a number of filters, come before the dense layers. They have
    integrate-and-fire neurons. A `front` is a module that turns `Picks` into input spikes.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        settings: Neurons | None = None,
        positions: int = 0,
        integration: Integration = "concatenate",
        convolutions: Sequence[tuple[Windows, int]] = (),
        front: Any = None,
    ) -> None:
        super().__init__()
        settings = settings or Neurons()
        self.front = front
        plain = settings.model_copy(update={"leak": 0.0, "thresholds": "layer"})
        chain: list[Block] = [Conv(windows, filters, plain) for windows, filters in convolutions]
        flat = convolutions[-1][0].places * convolutions[-1][1] if convolutions else inputs
        sizes = [flat, *settings.hidden, classes]
        apart = positions > 0 and integration != "concatenate"
        is_position = torch.arange(inputs) >= inputs - positions
        masks = [(~is_position).float().repeat(sizes[1], 1) if apart else None]
        masks += [None] * len(settings.hidden)
        chain += [
            Dense(*pair, settings, mask) for pair, mask in zip(pairwise(sizes), masks, strict=True)
        ]
        self.branches = torch.nn.ModuleList([torch.nn.Sequential(*chain)])
        if apart:
            mask = is_position.float().repeat(classes, 1)
            side = (
                Dense(inputs, classes, settings, mask) if integration == "layer" else _relay(mask)
            )
            self.branches.append(torch.nn.Sequential(side))
        self.blocks = [block for block in self.modules() if isinstance(block, Block)]

    @property
    def output(self) -> Any:
        """The block that ends the first branch."""
        *_, last = self.branches[0].children()
        return last

    def forward(self, spikes: Spikes | Picks) -> torch.Tensor:
        if self.front is not None and isinstance(spikes, Picks):
            spikes = self.front(spikes)
        first, *others = (branch(spikes) for branch in self.branches)
        output: torch.Tensor = sum(others, first)
        return output

    @torch.no_grad()
    def spikes(self, trains: SpikeTrains | Picks) -> torch.Tensor:
        """The output for any number of nodes, as int8 on the CPU."""
        widest = max(len(block.bias) * block.windows.places for block in self.blocks)
        size = batch_size(trains.steps, widest)
        if not all(block.fast and block.bias.is_cpu for block in self.blocks):
            size = batch_size(trains.steps, self.blocks[0].windows.inputs // _RASTER_ROOM + 1)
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
