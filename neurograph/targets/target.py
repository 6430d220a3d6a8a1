"""What runs a network, and running a part of the nodes at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import States, classify, emulate, states
from neurograph.spikes import SpikeTrains
from neurograph.tasks.readout import Decision


class Input(NamedTuple):
    """All that some nodes receive."""

    trains: SpikeTrains
    edges: Edges | None = None

    def parts(self, network: Network, groups: Iterable[np.ndarray]) -> Iterator[Input]:
        """What each group of the nodes receives. Along edges from other nodes, that is the
        emulator's spikes. If every part then fires as the emulator does, so would the whole.
        """
        whole = None
        for rows in groups:
            if np.array_equal(rows, np.arange(len(self.trains))):
                yield self
            elif self.edges is None:
                yield Input(self.trains[rows].compact())
            else:
                whole = whole or emulate(network, *self)
                yield Input(self.trains[rows].compact(), whole.part(self.edges, rows))


class Target(ABC):
    name: ClassVar[str]

    @abstractmethod
    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        """The spikes of every population at every node and step."""

    @abstractmethod
    def states(self, network: Network, given: Input, name: str) -> States:
        """All that one population holds at every step."""

    def classify(self, network: Network, given: Input) -> Decision:
        return self.run(network, *given).decide()

    def jobs(self, network: Network, nodes: int) -> int:
        """The local processes that pay for that many nodes."""
        return 1


@dataclass(frozen=True)
class Emulator(Target):
    name = "emulator"

    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        return emulate(network, trains, edges)

    def classify(self, network: Network, given: Input) -> Decision:
        return classify(network, *given)

    def states(self, network: Network, given: Input, name: str) -> States:
        return states(network, *given)[name]
