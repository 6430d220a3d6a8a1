"""The integer network: what training produces and every target runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from neurograph.network.populations import MAX_WEIGHT, Population, refuse
from neurograph.network.projections import INPUT, EdgeProjection, Projection

Ties = Literal["timing", "membrane"]


@dataclass(frozen=True)
class Network:
    """Named populations and the projections between them. Every node has the same ones.

    A spike arrives in the step in which it is fired, or in the next if its projection lies on a
    cycle. State starts at zero. The spikes of the `outputs` are added, and `ties` says what decides
    between classes with equally many: the earlier spikes, or the higher membrane at the end.
    """

    inputs: int
    populations: dict[str, Population]
    projections: tuple[Projection | EdgeProjection, ...]
    outputs: tuple[str, ...]
    steps: int
    ties: Ties = "timing"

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
        for name in self.populations:
            if INPUT not in self.ancestors[name]:
                yield f"no input reaches {name}"
        if len({sizes[name] for name in self.outputs}) > 1:
            yield "its outputs differ in size"
        last = self.populations[self.outputs[0]]
        alone = len(self.outputs) == last.signs == 1 and last.subtract is not None
        if self.ties != "timing" and not (alone and self.uses_edges):
            yield "a membrane breaks ties only on a graph, in one output that resets by subtraction"
        yield from self._early_spikes()

    def _weight_faults(self, projection: Projection) -> Iterator[str]:
        ends = [self.populations[n] for n in (projection.source, projection.target) if n != INPUT]
        if any(each.signs > 1 for each in ends) and projection.weights.min() < -MAX_WEIGHT:
            yield f"beside negative spikes, weights must be from {-MAX_WEIGHT} to {MAX_WEIGHT}"
        if projection.windows and any(
            each.subtract is not None or np.ptp(each.threshold) for each in ends
        ):
            yield "both ends of a convolution reset to zero and have one threshold"

    def _early_spikes(self) -> Iterator[str]:
        """On Lava a population waits for its first input, and only a reset clears that time."""
        for name in filter(self.feeds_back, self.populations):
            for earlier in self.ancestors[name] - {INPUT}:
                each = self.populations[earlier]
                if each.bias is not None and any(each.bias * self.depth[earlier] > each.threshold):
                    yield f"the bias of {earlier} can fire before the first step, into {name}"

    @property
    def classes(self) -> int:
        return self.populations[self.outputs[0]].size

    @property
    def uses_edges(self) -> bool:
        """Then all nodes run at once. Otherwise each runs by itself."""
        return any(isinstance(each, EdgeProjection) for each in self.projections)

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

    def feeds_back(self, name: str) -> bool:
        """Whether its spikes return to it, by a cycle or by a subtractive reset."""
        return name in self.ancestors[name] or self.populations[name].subtract is not None

    @cached_property
    def depth(self) -> dict[str, int]:
        """The most projections on a way from the input, not counting those on a cycle.

        The populations come in an order in which they can be stepped.
        """
        depth = dict.fromkeys((INPUT, *self.populations), 0)
        for _ in self.populations:
            for each in self.projections:
                reached = depth[each.source] + (not self.on_cycle(each))
                depth[each.target] = max(depth[each.target], reached)
        return {name: depth[name] for name in sorted(self.populations, key=depth.__getitem__)}
