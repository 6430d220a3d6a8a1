"""What a network did, on any target."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from neurograph.network.edges import Edges
from neurograph.network.events import EventCounts
from neurograph.network.network import Network
from neurograph.network.projections import EdgeProjection
from neurograph.spikes import SpikeTrains, joined
from neurograph.tasks.readout import Decision, decide

_SLOTS = 2**24  # of the output that are dense at a time


def decision(network: Network, output: np.ndarray, membrane: np.ndarray | None) -> Decision:
    """From what an `Activity` has as its `output` and its `membrane`."""
    last = network.populations[network.outputs[0]]
    if network.reads_voltage:  # the highest mean voltage wins
        mean = output.mean(axis=2, dtype=np.float64)
        return decide(np.zeros(output.shape, np.int8), mean * output.shape[2])
    if membrane is None or last.subtract is None:
        return decide(output)
    fired, left = (np.asfortranarray(each) for each in (output[:, :, -1], membrane))
    return decide(output, (left - fired * last.subtract) / last.threshold)


@dataclass(frozen=True)
class Activity:
    network: Network
    spikes: dict[str, SpikeTrains]  # of every population, without latency; twins come last
    events: EventCounts  # the totals that the target counted
    # The output's (nodes, classes) membrane at the last step, in weight units, if that breaks ties.
    # Where the readout takes voltages, the outputs' (nodes, neurons, steps).
    membrane: np.ndarray | None = None
    spent: dict[str, EventCounts] = field(default_factory=dict)  # by population, on the emulator

    @classmethod
    def joined(cls, parts: Sequence[Activity]) -> Activity:
        first, membranes = parts[0], [each.membrane for each in parts if each.membrane is not None]
        return cls(
            first.network,
            {name: joined([each.spikes[name] for each in parts]) for name in first.spikes},
            sum((each.events for each in parts), EventCounts()),
            np.concatenate(membranes) if membranes else None,
            {name: sum((e.spent[name] for e in parts), EventCounts()) for name in first.spent},
        )

    def __len__(self) -> int:
        return len(self.spikes[self.network.outputs[0]])

    @property
    def nodes(self) -> np.ndarray:
        return self.spikes[self.network.outputs[0]].nodes

    def output(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The (nodes, classes, steps) sum of the outputs' spikes, or what a readout gives."""
        if self.network.reads_voltage and self.membrane is not None:
            return self.network.read([self.membrane[rows]])
        return self.network.read([self.signed(name, rows) for name in self.network.outputs])

    def signed(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """A population's (nodes, neurons, steps) spikes as 1, 0 or -1."""
        raster, size = self.spikes[name][rows].raster(), self.network.populations[name].size
        raster = raster[..., :size] - raster[..., size:] if raster.shape[2] > size else raster
        return raster.transpose(1, 2, 0)

    def decide(self) -> Decision:
        size = _SLOTS // (self.network.classes * self.network.steps) + 1
        starts = range(0, len(self), size)
        return Decision.joined(self._decide(slice(start, start + size)) for start in starts)

    def _decide(self, rows: slice) -> Decision:
        membrane = None if self.membrane is None else self.membrane[rows]
        return decision(self.network, self.output(rows), membrane)

    def part(self, edges: Edges, rows: np.ndarray) -> Edges:
        """The edges into some of the nodes, with the spikes that crossed them from the others."""
        sent = {
            each.source for each in self.network.projections if isinstance(each, EdgeProjection)
        }
        return edges.part(rows, {name: self.spikes[name] for name in sorted(sent)})
