"""`GraphConv` and `Dense` stacks in other libraries, in floating point and at their fastest.

Each maps (steps, nodes, neurons) spikes to the same. A graph layer has a dense product, hears its
input at the neighbours in the same step, and hears its own spikes there one step later.
"""

import os
from functools import partial

import numpy as np
import snntorch
import torch
from spikingjelly.activation_based import functional, neuron
from torch_geometric.nn import SimpleConv

from neurograph.evaluation.measured import csr

DATA = os.environ.get("NEUROGRAPH_DATA", "")
_MATRICES: list[torch.Tensor] = []  # a process has one graph: its edges, and their transpose


@torch.library.custom_op("peers::product", mutates_args=())
def _product(dense: torch.Tensor, which: int) -> torch.Tensor:
    """torch.compile takes no sparse tensor, and torch's own gradient transposes at every call."""
    return _MATRICES[which] @ dense.contiguous()


_product.register_fake(lambda dense, which: dense.new_empty(dense.shape))
_product.register_autograd(lambda ctx, gradient: (_product(gradient, 1), None))


class Cusparse(torch.nn.Module):
    def __init__(self, matrix, device: str = "cuda") -> None:
        super().__init__()
        _MATRICES[:] = csr(matrix.T.tocsr(), device), csr(matrix, device)

    def forward(self, spikes: torch.Tensor) -> torch.Tensor:
        if spikes.ndim == 2:
            return _product(spikes, 0)
        steps, nodes, _ = spikes.shape
        abreast = spikes.transpose(0, 1).reshape(nodes, -1)
        return _product(abreast, 0).view(nodes, steps, -1).transpose(0, 1)


class Pyg(torch.nn.Module):
    """A list of edges, whose gather and scatter torch.compile fuses."""

    def __init__(self, matrix) -> None:
        super().__init__()
        entries, self.conv = matrix.T.tocsr().tocoo(), SimpleConv()
        self.register_buffer("edges", torch.tensor(np.stack([entries.col, entries.row])).long())
        self.register_buffer("weights", torch.tensor(entries.data))

    def forward(self, spikes: torch.Tensor) -> torch.Tensor:
        return self.conv(spikes, self.edges, self.weights)


class SnnTorch(torch.nn.Module):
    """Neurons take the drive of all steps, and a function that gives what their spikes send."""

    def __init__(self, reset: str) -> None:
        super().__init__()
        self.cell = snntorch.Leaky(0.9, reset_mechanism=reset)

    def forward(self, drive: torch.Tensor, feedback=None) -> torch.Tensor:
        membrane, record = torch.zeros_like(drive[0]), []
        for current in drive.unbind():
            heard = current + feedback(record[-1]) if record and feedback else current
            fired, membrane = self.cell(heard, membrane)
            record.append(fired)
        self.cell.mem = drive.new_zeros(0)  # as at first, so that nothing is compiled again
        return torch.stack(record)


class SpikingJelly(torch.nn.Module):
    """It picks its fused Triton kernels by itself."""

    def __init__(self, reset: str) -> None:
        super().__init__()
        self.cell = neuron.LIFNode(10.0, False, v_reset=0.0 if reset == "zero" else None)

    def forward(self, drive: torch.Tensor, feedback=None) -> torch.Tensor:
        record = []
        for current in drive.unbind() if feedback else ():
            record.append(self.cell(current + feedback(record[-1]) if record else current))
        spikes = torch.stack(record) if feedback else self.cell.multi_step_forward(drive)
        functional.reset_net(self.cell)
        return spikes


class Slayer(torch.nn.Module):
    """Stock CUBA neurons, a step at a time. They pass no gradient through their state."""

    def __init__(self, reset: str) -> None:
        from neurograph.door import slayer

        super().__init__()
        cuba = {"threshold": 1.0, "current_decay": 1.0, "voltage_decay": 0.1}
        self.cell = slayer.CubaDense(cuba | {"persistent_state": True}, 1, 1).neuron

    def forward(self, drive: torch.Tensor, feedback) -> torch.Tensor:
        record = []
        for current in drive.unbind():
            heard = current + feedback(record[-1]) if record else current
            record.append(self.cell(heard[..., None])[..., 0])
        return torch.stack(record)


class Layer(torch.nn.Module):
    def __init__(self, width: int, neurons: type, along: torch.nn.Module | None) -> None:
        super().__init__()
        self.synapses, self.along = torch.nn.Linear(width, width, bias=False), along
        self.neurons = neurons("subtract" if along else "zero")
        self.gain, self.input_gain = (torch.nn.Parameter(torch.ones(width) / 2) for _ in range(2))

    def forward(self, spikes: torch.Tensor) -> torch.Tensor:
        if self.along is None:
            return self.neurons(self.synapses(spikes))
        drive = self.synapses(spikes) + self.along(spikes) * self.input_gain
        return self.neurons(drive, lambda fired: self.along(fired) * self.gain)


def stack(neurons: type, along: type | None, compiled: bool, case, edges) -> torch.nn.Module:
    sender = along and along(edges.coefficients("normalised"))
    layers = [Layer(case.neurons, neurons, sender) for _ in range(case.layers)]
    for layer in layers * compiled:  # they share their code, so it is compiled once or twice
        layer.compile(dynamic=False)
    return torch.nn.Sequential(*layers)


ALONG_EDGES = {
    "snnTorch, cuSPARSE, compiled": partial(stack, SnnTorch, Cusparse, True),
    "snnTorch, PyG, compiled": partial(stack, SnnTorch, Pyg, True),
    "SpikingJelly, cuSPARSE": partial(stack, SpikingJelly, Cusparse, False),
    "SLAYER, PyG": partial(stack, Slayer, Pyg, False),
}
DENSE = {
    "snnTorch, compiled": partial(stack, SnnTorch, None, True),
    "SpikingJelly, fused": partial(stack, SpikingJelly, None, False),
}
