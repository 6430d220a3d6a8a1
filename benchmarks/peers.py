"""The same classifier in stock SLAYER, SpikingJelly and snnTorch, as their tutorials write it.

Each maps (nodes, inputs) rates to (nodes, classes) firing rates, and applies a layer to all steps
at once where its library can. All encode with `rand < rate`, and on sparse rates draw only
where there is one.
"""

from itertools import pairwise

import gpu_peers
import torch
from spikingjelly.activation_based import functional, layer, neuron

from neurograph.door.slayer import CubaDense

_SPARSE = 0.3  # the share of rates above 0, below which drawing only those is faster


def bernoulli(rates: torch.Tensor, steps: int) -> torch.Tensor:
    """(steps, nodes, inputs)."""
    if rates.count_nonzero() > _SPARSE * rates.numel():
        return torch.rand(steps, *rates.shape).lt_(rates)
    (places,) = rates.flatten().nonzero().T
    drawn = torch.rand(steps, len(places)).lt_(rates.flatten()[places])
    return torch.zeros(steps, rates.numel()).index_copy_(1, places, drawn).view(-1, *rates.shape)


class Slayer(torch.nn.Module):
    def __init__(self, sizes: list[int], steps: int) -> None:
        super().__init__()
        cuba = {"threshold": 1.0, "current_decay": 1.0, "voltage_decay": 0.1, "scale": 1 << 8}
        blocks = (CubaDense(cuba, *pair, delay_shift=False) for pair in pairwise(sizes))
        self.blocks, self.steps = torch.nn.Sequential(*blocks), steps

    def forward(self, rates: torch.Tensor) -> torch.Tensor:
        return self.blocks(bernoulli(rates, self.steps).permute(1, 2, 0)).mean(dim=2)


class SpikingJelly(torch.nn.Module):
    def __init__(self, sizes: list[int], steps: int) -> None:
        super().__init__()
        self.layers, self.steps = torch.nn.Sequential(), steps
        for pair in pairwise(sizes):
            self.layers.append(layer.Linear(*pair, bias=False))
            self.layers.append(neuron.LIFNode(tau=10.0, decay_input=False))
        functional.set_step_mode(self.layers, "m")

    def forward(self, rates: torch.Tensor) -> torch.Tensor:
        functional.reset_net(self.layers)
        return self.layers(bernoulli(rates, self.steps)).mean(dim=0)


class SpikingJellyConv(SpikingJelly):
    """Convolutions with IF neurons before the dense layers."""

    def __init__(self, convolutions: tuple, sizes: list[int], steps: int) -> None:
        (first, _), (last, filters) = convolutions[0], convolutions[-1]
        super().__init__([last.places * filters, *sizes], steps)
        front = [torch.nn.Unflatten(2, (first.channels, first.height, first.width))]
        for each, filters in convolutions:
            front += [layer.Conv2d(each.channels, filters, *each[3:], bias=False), neuron.IFNode()]
        self.layers = torch.nn.Sequential(*front, layer.Flatten(), *self.layers)
        functional.set_step_mode(self.layers, "m")


class SnnTorch(torch.nn.Module):
    """Each layer's neurons are compiled for all steps together."""

    def __init__(self, sizes: list[int], steps: int, front: tuple = ()) -> None:
        super().__init__()
        dense = (torch.nn.Linear(*pair, bias=False) for pair in pairwise(sizes))
        self.steps, self.synapses = steps, torch.nn.ModuleList([*front, *dense])
        self.neurons = torch.compile(gpu_peers.SnnTorch("zero"), dynamic=True)

    def forward(self, rates: torch.Tensor) -> torch.Tensor:
        spikes = bernoulli(rates, self.steps)
        for synapses in self.synapses:
            drive = synapses(spikes.flatten(0, 1))
            spikes = self.neurons(drive.reshape(self.steps, -1)).view(self.steps, len(rates), -1)
        return spikes.mean(dim=0)


class SnnTorchConv(SnnTorch):
    def __init__(self, convolutions: tuple, sizes: list[int], steps: int) -> None:
        last, filters = convolutions[-1]
        front = tuple(_Convolution(*each) for each in convolutions)
        super().__init__([last.places * filters, *sizes], steps, front)


class _Convolution(torch.nn.Conv2d):
    """From flat frames to flat frames, with the channels last, which oneDNN runs fastest."""

    def __init__(self, windows, filters: int) -> None:
        super().__init__(windows.channels, filters, *windows[3:], bias=False)
        self.shape = windows[:3]

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return super().forward(frames.view(-1, *self.shape).movedim(3, 1)).movedim(1, 3)


PEERS = {"SLAYER": Slayer, "SpikingJelly": SpikingJelly, "snnTorch, compiled": SnnTorch}
CONVOLVING = {"SpikingJelly": SpikingJellyConv, "snnTorch, compiled": SnnTorchConv}
