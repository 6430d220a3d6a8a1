"""The Process graph for Loihi 2, on the simulator or on a board. It has never run on silicon."""

import math
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import cast

import numpy as np

from neurograph.hardware.deployed import (
    NEWEST_BIT,
    RECORDED_STEPS,
    RECORDER,
    needs_recorders,
    shareable,
    with_recorders,
)
from neurograph.hardware.fit import Fit, check_fit
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Chip, Limits, load_profile
from neurograph.kernels.windows import Windows
from neurograph.network import INPUT, Network
from neurograph.network.activity import Activity
from neurograph.network.circuit import Synapses, lower
from neurograph.network.edges import Edges
from neurograph.network.emulator import check_input, emulate
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.targets.blueprint import Source
from neurograph.targets.lava import Lava, Wave
from neurograph.targets.layouts import Layout, split_by_threshold
from neurograph.targets.stock_ends import GRADED_BITS
from neurograph.targets.target import Input
from neurograph.targets.worker import Job, Probe

_WAVE_INPUT = 60_000_000  # values in the buffer that feeds shared weights
_INPUT_BYTES = 12  # for each of those, as Lava copies them


@cache
def _limits() -> Limits:
    return cast(Limits, cast(Chip, load_profile("loihi2")).limits)


class ChipWave(Wave):
    """A graph's nodes share their dense weights, as 1 x 1 convolutions over an image of nodes.

    Populations too large for the spike counters are read from their recorders.
    """

    def __init__(self, network: Network, given: Input, on_loihi: bool, shared: bool) -> None:
        super().__init__(network, given, "chip", on_loihi)
        self.sources, circuit = dict(self.arranged.sources), self.arranged.circuit
        self.probes = {}
        if shared:
            circuit = replace(circuit, synapses=self._shared(network, given.trains))
            sizes = {name: each["size"] for name, each in self.sources.items()}
            self.built, _ = split_by_threshold(replace(circuit, sources=sizes))
        reading = {
            each.windows and each.windows[:3] for each in circuit.synapses if each.source == INPUT
        }
        if len(reading) == 1 and (image := reading.pop()):
            self.sources[INPUT] = {**self.sources[INPUT], "image": image}
        parts = list(self.built.populations)
        self.recorded = parts if needs_recorders(self.built, parts, 1, _limits()) else []
        self.built = with_recorders(self.built, self.recorded)
        last = self.arranged.steps + 1  # a spike takes a step to reach its recorder
        self.reads = range((last - 2) % RECORDED_STEPS + 2, last + 1, RECORDED_STEPS)

    def _shared(self, network: Network, trains: SpikeTrains) -> tuple[Synapses, ...]:
        nodes, own = len(trains), lower(network)
        rows = max(each for each in range(1, math.isqrt(nodes) + 1) if nodes % each == 0)
        # The copies come in the order of the circuit's own, among those from outside the wave.
        synapses, sharing = list(self.arranged.circuit.synapses), shareable(own)
        places = (n for n, e in enumerate(synapses) if e.source in (INPUT, *own.populations))
        for place, each in zip(list(places), own.synapses, strict=True):
            if any(each is one for one in sharing):
                image = Windows(rows, nodes // rows, each.weights.shape[1])
                synapses[place] = replace(each, windows=image, exponent=0)
                if each.source == INPUT:
                    node, line, step = trains.events()
                    lines, times = node * network.inputs + line, step + own.lead_in
                    value = 1 << each.exponent
                    self.sources[INPUT] = Source(
                        size=image.inputs, lines=lines, times=times, value=value
                    )
        return tuple(synapses)

    def job(self) -> Job:
        job = replace(super().job(), sources=self.sources)
        for each in job.blueprint["synapses"]:
            if each["source"] == INPUT and "value" in self.sources[INPUT]:
                each["arguments"]["num_message_bits"] = GRADED_BITS
        if not self.recorded:
            return job
        for name in self.recorded:  # old spikes leave a recorder by themselves
            recorder = job.blueprint["populations"][name + RECORDER]
            kept = {k: v for k, v in recorder["arguments"].items() if not k.startswith("reset_")}
            recorder.update({"process": "LIF", "arguments": kept})
        probes = *job.probes, *(Probe(n + RECORDER, "v", self.reads) for n in self.recorded)
        return replace(job, steps=self.reads[-1], probes=probes, sinks=())

    def fired(self, part: str) -> np.ndarray:
        if not self.recorded:
            return super().fired(part)
        held = self.records.states[Probe(part + RECORDER, "v", self.reads)]
        bits = held[:, None] >> np.arange(NEWEST_BIT + 1)[:, None] & 1
        return bits.reshape(-1, held.shape[1])[-self.arranged.steps :].astype(np.int8)


@dataclass(frozen=True)
class SimulatedLoihi2(Lava):
    """Nodes go in the order of their partition, so that a compiler keeps neighbours together."""

    layout: str = "chip"
    shared: bool = False  # `run` sets it, from the mapping

    def check(self, fit: Fit) -> None:
        """The simulator has no limits."""

    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        check_input(network, trains, edges)
        load = Load.of(emulate(network, trains, edges), trains, edges)
        fit = check_fit(network, load, _limits(), lower(network).populations)
        self.check(fit)
        order = load.traffic.order if load.traffic else np.arange(len(trains))
        (given,), back = Input(trains, edges).parts(network, [order]), np.argsort(order)
        found = Lava.run(replace(self, shared=fit.mapping.shared), network, *given)
        spikes = {name: each[back].compact() for name, each in found.spikes.items()}
        membrane = None if found.membrane is None else found.membrane[back]
        return replace(found, spikes=spikes, membrane=membrane)

    def groups(
        self, network: Network, trains: SpikeTrains, edges: Edges | None
    ) -> list[np.ndarray]:
        groups = super().groups(network, trains, edges)
        needed = math.ceil(self.shared * len(trains) * network.inputs * network.steps / _WAVE_INPUT)
        parts = min(needed, len(trains))
        return groups if len(groups) >= parts else np.array_split(np.arange(len(trains)), parts)

    def wave(self, network: Network, given: Input, layout: Layout) -> Wave:
        return ChipWave(network, given, self.on_loihi, self.shared)


@dataclass(frozen=True)
class Loihi2(SimulatedLoihi2):
    name, on_loihi = "loihi2", True

    def jobs(self, network: Network, nodes: int) -> int:
        return 1

    def check(self, fit: Fit) -> None:
        if find_spec("nxcore") is None:
            raise InputError(
                "The loihi2 back end needs Intel's Lava extension for Loihi (lava-loihi, with "
                "nxcore) and a board; nxcore is not installed. `--backend lava --layout chip` "
                "simulates the same graph."
            )
        if fit.violations:
            faults = (
                f"{v.limit} of {v.where} is {v.value}, not {v.allowed}: {v.fix}"
                for v in fit.violations
            )
            raise InputError(f"The network does not fit Loihi 2: {'; '.join(faults)}.")

    def groups(
        self, network: Network, trains: SpikeTrains, edges: Edges | None
    ) -> list[np.ndarray]:
        """A board takes a graph whole."""
        if not network.uses_edges:
            return super().groups(network, trains, edges)
        lines = network.inputs * len(trains) if self.shared else trains.matrix.nnz
        reserve(_INPUT_BYTES * lines * network.steps, "The input of this graph", "lower --limit")
        return [np.arange(len(trains))]
