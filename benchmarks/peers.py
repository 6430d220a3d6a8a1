"""The same classifier in stock SLAYER, SpikingJelly and snnTorch, as their tutorials write it.

Each maps (nodes, inputs) rates to (nodes, classes) firing rates, and applies a layer to all steps
at once where its library can. All encode with `rand < rate`, the fastest way that torch has.
"""

from itertools import pairwise

import snntorch
import torch
from spikingjelly.activation_based import functional, layer, neuron

from neurograph.door.slayer import CubaDense


def bernoulli(rates: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.rand(shape, device=rates.device).lt_(rates)


class Slayer(torch.nn.Module):
    def __init__(self, sizes: list[int], steps: int) -> None:
        super().__init__()
        cuba = {"threshold": 1.0, "current_decay": 1.0, "voltage_decay": 0.1, "scale": 1 << 8}
        blocks = (CubaDense(cuba, *pair, delay_shift=False) for pair in pairwise(sizes))
        self.blocks, self.steps = torch.nn.Sequential(*blocks), steps

    def forward(self, rates: torch.Tensor) -> torch.Tensor:
        return self.blocks(bernoulli(rates[..., None], (*rates.shape, self.steps))).mean(dim=2)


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
        return self.layers(bernoulli(rates, (self.steps, *rates.shape))).mean(dim=0)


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
    def __init__(self, sizes: list[int], steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.synapses = torch.nn.ModuleList(
            torch.nn.Linear(*p, bias=False) for p in pairwise(sizes)
        )
        self.neurons = torch.nn.ModuleList(
            snntorch.Leaky(0.9, reset_mechanism="zero") for _ in sizes[1:]
        )

    def forward(self, rates: torch.Tensor) -> torch.Tensor:
        spikes = bernoulli(rates, (self.steps, *rates.shape))
        for synapses, neurons in zip(self.synapses, self.neurons, strict=True):
            membrane, record = neurons.reset_mem(), []
            for current in synapses(spikes):
                fired, membrane = neurons(current, membrane)
                record.append(fired)
            spikes = torch.stack(record)
        return spikes.mean(dim=0)


PEERS = {"SLAYER": Slayer, "SpikingJelly": SpikingJelly, "snnTorch": SnnTorch}
