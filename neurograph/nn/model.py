"""Chains of blocks that classify by spike count."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal

import torch

from neurograph.kernels.windows import Windows
from neurograph.network import INPUT, EdgeProjection, Network, Population, Projection
from neurograph.network.edges import LOOPED, Edges
from neurograph.network.emulator import batch_size
from neurograph.network.neurons import Neurons
from neurograph.network.populations import MAX_WEIGHT
from neurograph.nn.block import SCALE, Block, Conv, Dense
from neurograph.nn.graph import GraphConv
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

Integration = Literal["concatenate", "layer", "unlearnable"]
_HOP_GAIN = 2.0  # averaging over neighbours weakens what tells the classes apart
_HIDDEN_GAIN = 0.9
_RASTER_ROOM = 64  # how much larger than a layer's state a dense input may be


def export(*chains: Iterable[torch.nn.Module], steps: int) -> Network:
    """The integer network of chains of blocks, such as `Sequential`s. Nothing is converted.

    The chains read the same input, and their outputs are added. A block's population is called
    `CHAIN.DEPTH`. One chain that ends in a `GraphConv` with a subtractive reset breaks its ties by
    the membrane.
    """
    populations: dict[str, Population] = {}
    projections: list[Projection | EdgeProjection] = []
    outputs = []
    for number, chain in enumerate(chains):
        source = INPUT
        for depth, block in enumerate(chain):
            if not isinstance(block, Block):
                raise InputError(f"{type(block).__name__} is not a block of neurograph.nn.")
            name = f"{number}.{depth}"
            populations[name], own = block.export(source, name)
            source, projections = name, projections + own
        outputs.append(source)
    if not populations:
        raise InputError("A network needs at least one block.")
    by_membrane = len(chains) == 1 and isinstance(block, GraphConv) and block.subtracts
    return Network(
        projections[0].shape[1],
        populations,
        tuple(projections),
        tuple(outputs),
        steps,
        "membrane" if by_membrane else "timing",
    )


class SpikingClassifier(torch.nn.Module):
    """Maps input spikes to (nodes, classes, steps) output spikes.

    The last `positions` inputs are positional encodings. They are inputs like any other
    (`concatenate`), feed a layer of their own whose spikes are added to the output (`layer`),
    or are added to it as they are, one a class (`unlearnable`).

    `convolutions`, as windows and a number of filters, come before the dense layers. They have
    integrate-and-fire neurons. With an `edge_gain`, the last layer is a `GraphConv`. Each of
    `hops` adds another, which hears the one before it at the neighbours. With `hidden_edges`,
    each hidden layer is a `GraphConv`.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        settings: Neurons | None = None,
        positions: int = 0,
        integration: Integration = "concatenate",
        convolutions: Sequence[tuple[Windows, int]] = (),
        edge_gain: float | None = None,
        hops: int = 0,
        hidden_edges: bool = False,
    ) -> None:
        super().__init__()
        settings = settings or Neurons()
        plain = settings.model_copy(update={"leak": 0.0, "thresholds": "layer"})
        chain: list[Block] = [Conv(windows, filters, plain) for windows, filters in convolutions]
        flat = convolutions[-1][0].places * convolutions[-1][1] if convolutions else inputs
        *hidden, last = pairwise([flat, *settings.hidden, classes])
        apart = positions > 0 and integration != "concatenate"
        is_position = torch.arange(inputs) >= inputs - positions
        mask = (~is_position).float().repeat((*hidden, last)[0][1], 1) if apart else None
        for sizes in hidden:
            layer = _mixed(*sizes, settings) if hidden_edges else Dense(*sizes, settings, mask)
            chain, mask = [*chain, layer], None
        chain.append(
            Dense(*last, settings, mask)
            if edge_gain is None
            else GraphConv(*last, settings, gain=edge_gain)
        )
        chain += [_hop(classes, settings) for _ in range(hops)]
        self.branches = torch.nn.ModuleList([torch.nn.Sequential(*chain)])
        if apart:
            mask = is_position.float().repeat(classes, 1)
            side = (
                Dense(inputs, classes, settings, mask)
                if integration == "layer"
                else relay(inputs, classes)
            )
            self.branches.append(torch.nn.Sequential(side))
        self.blocks = [block for block in self.modules() if isinstance(block, Block)]
        self._chains: list[list[Any]] = [list(each.children()) for each in self.branches]

    @property
    def output(self) -> Any:
        """The block that ends the first branch."""
        return self._chains[0][-1]

    def bind(self, edges: Edges | None) -> SpikingClassifier:
        """Give the graph to each `GraphConv`."""
        for depth, block in enumerate(self._chains[0]):
            if isinstance(block, GraphConv):
                block.bind(edges, f"0.{depth}", f"0.{depth - 1}")
        return self

    def forward(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        first, *others = (branch(spikes) for branch in self.branches)
        output: torch.Tensor = sum(others, first)
        return output

    def rates(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        """The (nodes, classes) output spikes a step, which losses are taken of."""
        rates = []
        for *earlier, last in self._chains:
            given = spikes
            for block in earlier:
                given = block(given)
            rates.append(last.rates(given))
        total: torch.Tensor = sum(rates[1:], rates[0])
        return total

    @torch.no_grad()
    def spikes(self, trains: SpikeTrains) -> torch.Tensor:
        """The output for any number of nodes, as int8 on the CPU."""
        widest = max(len(block.bias) * block.windows.places for block in self.blocks)
        size = batch_size(trains.steps, widest)
        if not all(block.fast and block.bias.is_cpu for block in self.blocks):
            size = batch_size(trains.steps, self.blocks[0].windows.inputs // _RASTER_ROOM + 1)
        batches = [trains] if isinstance(self.output, GraphConv) else trains.batches(size)
        return torch.cat([self(batch).to("cpu", torch.int8) for batch in batches])

    def export(self, steps: int) -> Network:
        return export(*self._chains, steps=steps)


def _mixed(inputs: int, neurons: int, settings: Neurons) -> GraphConv:
    """A layer whose neurons range from hearing only their own node to hearing far ones."""
    block = GraphConv(inputs, neurons, settings)
    block.edge_gain = torch.nn.Parameter(torch.linspace(0, _HIDDEN_GAIN, neurons))
    return block


def _hop(classes: int, settings: Neurons) -> GraphConv:
    """A layer that starts by hearing only its neighbours, or itself if it has none."""
    block = GraphConv(classes, classes, settings, gain=0, input_gain={LOOPED: _HOP_GAIN})
    block.synapse.weight.data.zero_()
    return block


def relay(inputs: int, neurons: int, threshold: float = 0.5) -> Dense:
    """Fixed neurons that each repeat the spikes of one of the last inputs."""
    mask = torch.nn.functional.pad(torch.eye(neurons), (inputs - neurons, 0))
    block = Dense(inputs, neurons, Neurons(threshold=threshold, thresholds="fixed", leak=1), mask)
    block.synapse.weight.requires_grad_(False)[..., 0, 0, 0] = mask * MAX_WEIGHT / SCALE
    return block
