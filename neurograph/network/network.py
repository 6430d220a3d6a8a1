"""The integer network: what training produces and every target runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from neurograph.network.populations import MAX_WEIGHT, Population, refuse
from neurograph.network.projections import INPUT, MAX_DELAY, EdgeProjection, Projection
from neurograph.network.readout import Readout

if TYPE_CHECKING:
    from neurograph.network.circuit import Circuit

Ties = Literal["timing", "membrane"]


@dataclass(frozen=True)
class Network:
    """Named populations and the projections between them. Every node has the same ones.

    A spike arrives in the step in which it is fired, or in the next if its projection lies on a
    cycle. State starts at zero. The spikes of the `outputs` are added, and `ties` says what decides
    between classes with equally many: the earlier spikes, or the higher membrane at the end.
    A `readout` reads the outputs in another way.
    """

    inputs: int
    populations: dict[str, Population]
    projections: tuple[Projection | EdgeProjection, ...]
    outputs: tuple[str, ...]
    steps: int
    ties: Ties = "timing"
    readout: Readout | None = None

    def __post_init__(self) -> None:
        refuse("this network", self._faults())

    def _faults(self) -> Iterator[str]:
        if self.steps < 1 or not self.outputs or INPUT in self.populations:
            yield f"it needs a step and an output, and no population can be called '{INPUT}'"
        sizes = {INPUT: self.inputs} | {name: each.size for name, each in self.populations.items()}
        for name in *self.outputs, *(each.target for each in self.projections):
            if name not in self.populations:
                yield f"it has no population '{name}'"
        for each in self.projections:
            if each.source not in sizes:
                yield f"it has no population '{each.source}'"
            if each.shape != (ends := (sizes[each.target], sizes[each.source])):
                yield f"{each.source} to {each.target} has shape {each.shape}, not {ends}"
            if isinstance(each, Projection):
                yield from self._weight_faults(each)
            if each.lags.max() > self.steps:
                yield f"a delay into {each.target} is longer than its {self.steps} steps"
        for name in self.populations:
            if INPUT not in self.ancestors[name]:
                yield f"no input reaches {name}"
        if self.readout:
            if len(set(self.outputs)) < len(self.outputs):
                yield "a readout takes each output once"
            yield from self.readout.faults([self.populations[name] for name in self.outputs])
        elif len({sizes[name] for name in self.outputs}) > 1:
            yield "its outputs differ in size"
        last = self.populations[self.outputs[0]]
        alone = len(self.outputs) == last.signs == 1 and last.subtract is not None
        if self.ties != "timing" and not (alone and self.uses_edges and not self.readout):
            yield "a membrane breaks ties only on a graph, in one output that resets by subtraction"
        for each in self.projections:
            if (longest := self.waits(each).max()) > MAX_DELAY:
                yield f"spikes from {each.source} to {each.target} would wait {longest} steps"
        if self.uses_edges and (early := self.early_spikes):
            yield "the bias of {} can fire before the first step, into {}".format(*early)

    def _weight_faults(self, projection: Projection) -> Iterator[str]:
        ends = [self.populations[n] for n in (projection.source, projection.target) if n != INPUT]
        if any(each.signs > 1 for each in ends) and projection.weights.min() < -MAX_WEIGHT:
            yield f"beside negative spikes, weights must be from {-MAX_WEIGHT} to {MAX_WEIGHT}"
        if projection.windows and any(
            each.subtract is not None or np.ptp(each.threshold) for each in ends
        ):
            yield "both ends of a convolution reset to zero and have one threshold"

    @property
    def early_spikes(self) -> tuple[str, str] | None:
        """On Lava a population waits for its first input, and a reset clears no spike in flight.

        This is a population that can fire while it waits, and one that could keep such a spike.
        """
        for name in filter(self.lingers, self.populations):
            for earlier in sorted({name, *self.ancestors[name]} - {INPUT}):
                each = self.populations[earlier]
                if each.bias is not None and any(each.bias * self.depth[earlier] > each.threshold):
                    return earlier, name
        return None

    @property
    def classes(self) -> int:
        return len(self.readout.weights) if self.readout else self.populations[self.outputs[0]].size

    def read(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """(nodes, classes, steps), from the (nodes, neurons, steps) of each of the `outputs`."""
        return self.readout(np.hstack(outputs)) if self.readout else sum(outputs[1:], outputs[0])

    @property
    def reads_voltage(self) -> bool:
        return bool(self.readout and self.readout.voltage)

    @property
    def uses_edges(self) -> bool:
        """Then all nodes run at once. Otherwise each runs by itself."""
        return any(isinstance(each, EdgeProjection) for each in self.projections)

    @cached_property
    def within_nodes(self) -> Circuit:
        """One node's circuit without its edges, on which that node's events are counted."""
        from neurograph.network.circuit import lower

        circuit = lower(self)
        return replace(circuit, synapses=tuple(e for e in circuit.synapses if not e.along_edges))

    def into(self, name: str) -> list[Projection | EdgeProjection]:
        return [each for each in self.projections if each.target == name]

    @cached_property
    def ancestors(self) -> dict[str, set[str]]:
        """Whatever can reach each population. It is among them if it lies on a cycle."""
        found: dict[str, set[str]] = {name: set() for name in (INPUT, *self.populations)}
        for _ in self.populations:
            for each in self.projections:
                found[each.target] |= {each.source, *found[each.source]}
        return found

    def on_cycle(self, projection: Projection | EdgeProjection) -> bool:
        return projection.target in self.ancestors[projection.source]

    def reach(self, name: str) -> int:
        """The most steps after which a spike of a population, or of the input, still arrives."""
        sent = (each for each in self.projections if each.source == name)
        resets = name != INPUT and self.populations[name].subtract is not None
        return max([int(resets), *(int(each.lags.max()) + self.on_cycle(each) for each in sent)])

    def waits(self, projection: Projection | EdgeProjection) -> np.ndarray:
        """A projection's delays on Lava, beyond the step that every synapse takes there."""
        behind = self.latency[projection.target] - self.latency[projection.source]
        return projection.lags + behind - (not self.on_cycle(projection))

    def lingers(self, name: str) -> bool:
        return self.reach(name) > 0

    @cached_property
    def latency(self) -> dict[str, int]:
        """The steps by which Lava runs each population after the input.

        Each of its synapses takes a step, which counts towards a delay between populations.
        """
        return self._longest(lambda each: each.source == INPUT or not each.lags.min())

    @cached_property
    def depth(self) -> dict[str, int]:
        """The most projections on a way from the input, not counting those on a cycle.

        The populations come in an order in which they can be stepped.
        """
        depth = self._longest(lambda _: True)
        return {name: depth[name] for name in sorted(self.populations, key=depth.__getitem__)}

    def _longest(self, counts: Callable[[Projection | EdgeProjection], bool]) -> dict[str, int]:
        length = dict.fromkeys((INPUT, *self.populations), 0)
        costs = [int(counts(each) and not self.on_cycle(each)) for each in self.projections]
        for _ in self.populations:
            for each, cost in zip(self.projections, costs, strict=True):
                length[each.target] = max(length[each.target], length[each.source] + cost)
        return length
