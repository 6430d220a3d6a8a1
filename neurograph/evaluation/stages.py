"""What a GPU or a chip's host must do for each model: operations, bytes and kernels.

There is one kernel for each product, with what is elementwise fused into it, and one that picks the
answer. Each kernel reads its inputs once and writes its result once, and a sparse product also
fetches one operand for each operation. Both sides start from the same raw features in the host's
memory.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy import sparse

from neurograph.evaluation.rate_model import SWEEPS
from neurograph.hardware.energy import query_samples
from neurograph.hardware.load import Load
from neurograph.hardware.roofline import WORD, Stage
from neurograph.network import INPUT, EdgeProjection, Network, Projection
from neurograph.network.events import EventCounts

_HOST_HOPS = 2  # that a query reaches where the host propagates; most recipes take more
_NEURON_MACS = 2  # a decay for the current, and one for the voltage


class Raw(NamedTuple):
    """One sample, before anything is done to it."""

    values: float  # that are stored
    bytes: float
    columns: float
    degree: float = 0.0  # of a node
    nodes: float = 1.0  # more, if the sample is a graph that runs in spikes

    @classmethod
    def of(cls, features: Any, samples: int, edges: int = 0) -> Raw:
        """In the smallest of three forms: dense, values with indices, or the indices of ones."""
        columns, size = features.shape[1], math.prod(features.shape)
        if not sparse.issparse(features):
            return cls(size / samples, WORD * size / samples, columns, edges / samples)
        ones = features.nnz and features.data.min() == features.data.max()
        words = min(size, features.nnz * (1 if ones else 2) + features.shape[0])
        return cls(features.nnz / samples, WORD * words / samples, columns, edges / samples)

    @property
    def edge_bytes(self) -> float:
        """An index and a coefficient an edge, and where the row starts."""
        return WORD * (2 * self.degree + 1) * self.nodes

    @property
    def own_edge_bytes(self) -> float:
        """A graph of samples stays on its device. The edges of a sample come with it."""
        return self.edge_bytes * (self.nodes > 1)

    def reach(self, hops: int, nodes: int) -> float:
        """The nodes within that many hops of one, if all have the mean degree."""
        hops *= self.nodes == 1
        return min(sum(self.degree**hop for hop in range(min(hops, 32) + 1)), nodes)

    def link(self, stages: list[Stage]) -> Stage:
        """For a card, the host reads the raw features and sends them, and takes the answer."""
        return Stage(0, 0, 2 * (self.bytes + self.own_edge_bytes + WORD), reach=stages[0].reach)


class Conventional(NamedTuple):
    """Features times weights, and then hops along the edges."""

    title: str
    hops: int
    hidden: int = 0  # neurons, whose own layer comes after the first hop
    features: bool = True  # without them, it spreads the labels

    def stage(self, raw: Raw, classes: int, nodes: int) -> Stage:
        _, hops, hidden, features = self
        first = hidden or classes
        widths = sum([first, *[classes] * (hops - 1)][:hops])
        reading, spreading = features * raw.values * first, (raw.degree + 1) * widths
        passed = 2 * WORD * (features * first + widths + bool(hidden) * classes)
        return Stage(
            kernels=features + hops + bool(hidden) + 1,
            macs=reading + spreading + hidden * classes,
            memory_bytes=(raw.bytes if features else WORD) + bool(hops) * raw.edge_bytes + WORD,
            scratch_bytes=passed + max(hops - 1, 0) * raw.edge_bytes,
            gathered_bytes=WORD
            * (reading * (raw.bytes < WORD * raw.columns) + raw.degree * widths),
            weight_bytes=WORD * (features * raw.columns * first + hidden * classes),
            reach=raw.reach(hops, nodes),
        )


CONVENTIONAL = {
    "sgc": Conventional("SGC", 2),
    "gcn": Conventional("GCN", 2, 16),
    "fastgcn": Conventional("FastGCN", 2, 16),
    "gat": Conventional("GAT", 2, 64),
    "dagnn": Conventional("DAGNN", 10, 64),
    "own_features": Conventional("A linear model", 0),
    "neighbours": Conventional("A linear model of the neighbours", 1),
    "propagated_features": Conventional("A linear model of propagated features", 2),
    "label_propagation": Conventional("Label propagation", 10, features=False),
}


@dataclass(frozen=True)
class HostWork:
    """Operations a node before the first spike, each a multiply-accumulate."""

    propagation: float
    encoding: float  # one for each value that is read, and one for each spike
    layer: float = 0.0  # a trained layer in floating point

    @property
    def operations(self) -> dict[str, float]:
        return {name: work for name, work in vars(self).items() if work or name != "layer"}


@dataclass(frozen=True)
class Job:
    """All that pricing needs to know of a run. But for the `load`, counts are a sample's."""

    network: Network
    events: EventCounts
    load: Load
    host: HostWork
    raw: Raw

    @property
    def scanned(self) -> float:
        return self.host.encoding - self.events.input_spikes

    @property
    def relations(self) -> int:
        """The sets of coefficients that the network's edges have."""
        return len({p.relation for p in self.network.projections if isinstance(p, EdgeProjection)})

    def _after_host(self, stage: Stage, dense: bool = False) -> list[Stage]:
        """The work that comes before the network, and then a stage that reads the result."""
        host, raw, inputs = self.host, self.raw, self.network.inputs
        if not (host.propagation or host.layer):
            read = WORD * inputs * raw.nodes if dense else raw.bytes
            return [stage._replace(memory_bytes=stage.memory_bytes + read)]
        # A hop writes each value that it has summed, and the next stage reads it.
        passed = WORD * min(inputs, inputs if dense else 2 * self.scanned)
        before = Stage(
            kernels=bool(host.propagation) + bool(host.layer),
            macs=host.propagation + host.layer,
            memory_bytes=raw.bytes + raw.edge_bytes * bool(host.propagation),
            scratch_bytes=passed + 2 * WORD * host.propagation / (raw.degree + 1),
            gathered_bytes=WORD * host.propagation,
            reach=raw.reach(_HOST_HOPS * bool(host.propagation), self.load.nodes),
        )
        return [before, stage._replace(scratch_bytes=stage.scratch_bytes + passed)]

    def for_chip(self, values_read: float) -> list[Stage]:
        """The host sends spikes as addresses or as a raster of bits, whichever is smaller."""
        network, raw = self.network, self.raw
        raster = raw.nodes * network.inputs * self.load.input_steps / 8
        sent = min(WORD * self.events.input_spikes, raster)
        reach = query_samples(network, self.load)
        encoding = Stage(1, self.host.encoding, sent + 2 * raw.own_edge_bytes, reach=reach)
        return [*self._after_host(encoding), Stage(1, values_read, WORD * (values_read + 1))]

    def _own(self, stage: Stage, dense: bool = False) -> list[Stage]:
        """With the network's weights and edges, the scan of its input, and the answer."""
        projections = self.network.projections
        whole = stage._replace(
            kernels=stage.kernels + 1,
            macs=stage.macs + self.scanned,
            memory_bytes=self.relations * self.raw.edge_bytes + WORD,
            scratch_bytes=stage.scratch_bytes + WORD * self.network.classes,
            weight_bytes=WORD
            * sum(p.weights.size for p in projections if isinstance(p, Projection)),
        )
        return self._after_host(whole, dense)

    def rate_model(self, macs: float, dense: bool) -> list[Stage]:
        """The network's weights as plain products. Those within a node share a kernel."""
        network, raw = self.network, self.raw
        kernels, values, hops, passes, blocked, spread = 0, 0, 0, 0, 0, 0.0
        for name, population in network.populations.items():
            into = network.into(name)
            forward = [each for each in into if not network.on_cycle(each)]
            own = [each for each in into if each.source == name]
            for times, some in (1, forward), (SWEEPS, own):
                within = [each for each in some if isinstance(each, Projection)]
                along = len(some) - len(within)
                products = times * (bool(within) + along)
                kernels, hops = kernels + products, hops + times * bool(along)
                values += products * population.size * (1 + (some is own))
                values += times * sum(each.shape[1] for each in some if each.source != INPUT)
                passes, spread = passes + times * along, spread + times * along * population.size
                inner = (each for each in within if each.source != INPUT)
                blocked += times * sum(each.weights.size * each.view.places for each in inner)
        scratch = WORD * values * raw.nodes + max(passes - self.relations, 0) * raw.edge_bytes
        gathered = spread * raw.degree * raw.nodes if dense else max(macs - blocked * raw.nodes, 0)
        reach = raw.reach(hops, self.load.nodes)
        return self._own(Stage(kernels, macs, 0, scratch, WORD * gathered, reach=reach), dense)

    def spiking(self) -> list[Stage]:
        """The integer network itself, driven by its spikes. Without cycles or edges, one kernel
        takes all the steps of a population and keeps its state in registers.
        """
        network, events = self.network, self.events
        stepwise = network.uses_edges or any(map(network.on_cycle, network.projections))
        kernels = len(network.populations) * (network.steps if stepwise else 1)
        macs = events.synaptic_ops + _NEURON_MACS * events.neuron_updates + events.input_spikes
        words = events.output_spikes + events.edge_synaptic_ops + stepwise * events.neuron_updates
        reach = query_samples(network, self.load)
        gathered = WORD * events.synaptic_ops
        return self._own(Stage(kernels, macs, 0, 2 * WORD * words, gathered, reach=reach))
