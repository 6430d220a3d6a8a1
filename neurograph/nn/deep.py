"""Deep graph networks whose layers take turns, so that each hears all its input before it fires.

    layer k:   ... held, while layer k - 1 fires | fires, from step k x window on ...

A neuron's spike count is then its summed input in thresholds, rounded down. The host fires a tick
every `window` steps. One tick holds a layer with strong inhibition, and the next releases it; what
they do not cancel is its bias.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from neurograph.network import INPUT, EdgeProjection, Network, Projection
from neurograph.network.edges import Edges
from neurograph.network.neurons import Neurons
from neurograph.network.populations import MAX_WEIGHT
from neurograph.nn.block import SCALE, Dense
from neurograph.nn.graph import GraphConv
from neurograph.nn.model import relay
from neurograph.spikes import SpikeTrains

CLOCK = "clock"
# The most that one spike gives through a dense synapse, and through a tick's; in thresholds.
WEIGHT_RANGE, TICK_RANGE = 4, 32
_CLOCK_THRESHOLD = 0.99  # of the weight, so that a tick counts as one spike in a model of rates too


class Layer(NamedTuple):
    """All in thresholds, and on the grids of Lava's weights."""

    weights: torch.Tensor  # (neurons, inputs)
    gains: dict[str, torch.Tensor]  # along each relation of the graph
    bias: torch.Tensor
    # Each doubling of its threshold halves the weakest and the strongest synapse along an edge.
    doublings: int = 0


def _neurons(reach: int, doublings: int) -> Neurons:
    """Their threshold is 254 x 2^doublings, and their largest weight `reach` times that."""
    exponent = reach.bit_length() - 1 + doublings
    return Neurons(
        reset="subtract", thresholds="fixed", threshold=1 / reach, weight_exponent=exponent
    )


def _holding(block: Dense, weights: torch.Tensor) -> Dense:
    block.synapse.weight.data[..., 0, 0, 0] = (
        weights * block.settings.threshold * MAX_WEIGHT / SCALE
    )
    return block


class _Timed(GraphConv):
    """Layer `number`, which also hears the clock. Before a pass, set `ticks` to its spikes."""

    ticks: torch.Tensor

    def __init__(self, layer: Layer, number: int, ticks: int) -> None:
        neurons, inputs = layer.weights.shape
        heard = dict.fromkeys(layer.gains, 0.0) or None
        settings = _neurons(WEIGHT_RANGE, layer.doublings)
        super().__init__(inputs, neurons, settings, gain=None, input_gain=heard)
        _holding(self, layer.weights)
        if self.input_gain is not None:
            self.input_gain.data = torch.stack([*layer.gains.values()])
        pulses = torch.zeros(neurons, ticks)
        pulses[:, number - 1] = layer.bias.clamp(min=0) - TICK_RANGE
        pulses[:, number] = layer.bias.clamp(max=0) + TICK_RANGE
        gate = Dense(ticks, neurons, _neurons(TICK_RANGE, layer.doublings), (pulses != 0).float())
        self.gate = _holding(gate, pulses)

    def drive(self, spikes: SpikeTrains | torch.Tensor) -> torch.Tensor:
        return super().drive(spikes) + self.gate.drive(self.ticks)


class DeepNetwork(torch.nn.Module):
    """The SLAYER blocks of trained layers. Its input ends in a tick for each of them.

    The first layer is dense, and its bias is in its weights.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        first, ticks = torch.nn.functional.pad(layers[0].weights, (0, len(layers))), len(layers)
        self.first = _holding(Dense(first.shape[1], len(first), _neurons(WEIGHT_RANGE, 0)), first)
        self.clock = relay(first.shape[1], ticks, _CLOCK_THRESHOLD)
        self.later = [_Timed(layers[n], n, ticks) for n in range(1, ticks)]
        self.registered = torch.nn.ModuleList(self.later)

    def bind(self, edges: Edges | None) -> DeepNetwork:
        for depth, block in enumerate(self.later):
            block.bind(edges, f"0.{depth + 1}", f"0.{depth}")
        return self

    def forward(self, trains: SpikeTrains) -> torch.Tensor:
        spikes, ticks = self.first(trains), self.clock(trains)
        for block in self.later:
            block.ticks = ticks
            spikes = block(spikes)
        output: torch.Tensor = spikes
        return output

    @torch.no_grad()
    def spikes(self, trains: SpikeTrains) -> torch.Tensor:
        return self(trains).to(torch.int8)

    def export(self, steps: int) -> Network:
        populations, projections = {}, list[Projection | EdgeProjection]()
        blocks = {CLOCK: (INPUT, self.clock), "0.0": (INPUT, self.first)}
        blocks |= {f"0.{n + 1}": (f"0.{n}", block) for n, block in enumerate(self.later)}
        for name, (source, block) in blocks.items():
            populations[name], own = block.export(source, name)
            # A pooling layer hears its input only along edges.
            pools = len(own) > 1 and not block.weights().any()
            projections += own[pools:]
            if isinstance(block, _Timed):
                projections += block.gate.export(CLOCK, name)[1]
        inputs = self.first.windows.inputs
        return Network(inputs, populations, tuple(projections), (name,), steps, "membrane")
