"""Running a network's input spikes through the real Lava runtime."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from neurograph.door.script import by_node
from neurograph.network import INPUT, Network, Projection
from neurograph.network.activity import Activity
from neurograph.network.circuit import lower
from neurograph.network.edges import Edges
from neurograph.network.emulator import States, check_input, keep, trace
from neurograph.network.events import count_events
from neurograph.spikes import SpikeTrains, listed
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.workers import cores
from neurograph.targets import layouts
from neurograph.targets.blueprint import blueprint
from neurograph.targets.layouts import Layout
from neurograph.targets.supervisor import LavaWorker, lava_worker
from neurograph.targets.target import Input, Target
from neurograph.targets.worker import Job, Probe

# Nodes go through in waves of bounded size, each a Lava run, so memory does not grow with them.
_WAVE_SYNAPSES = 12_000_000
_WAVE_SPIKES = 8_000_000
_WAVE_BUFFER = 40_000_000  # values in the buffers of a layout with one copy
_WAVE_STATES = 4_000_000  # values that a step works on, where copies share their weights
_READ_COST = 100  # Lava reads a sink back one value at a time
_NODES_A_JOB = 20_000
_CONVOLVED = 60  # images that pay for a process; Lava convolves one pair of channels at a time
_STATE_UNITS = 64  # of Lava's current, to a weight unit


@dataclass(frozen=True)
class Lava(Target):
    """Lava's bit-accurate CPU models. Every population is recorded."""

    name = "lava"
    on_loihi: ClassVar[bool] = False
    layout: str = "abreast"

    def jobs(self, network: Network, nodes: int) -> int:
        convolves = any(isinstance(p, Projection) and p.windows for p in network.projections)
        return min(cores(), max(nodes // (_CONVOLVED if convolves else _NODES_A_JOB), 1))

    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        check_input(network, trains, edges)
        layout = layouts.choose(network, self.layout)
        with lava_worker() as worker, progress.bar("Running on Lava", len(trains)) as advance:
            require_exact(network, trains, layout)
            parts = Input(trains, edges).parts(network, self.groups(network, trains, edges))
            waves = (self.wave(network, each, layout) for each in parts)
            ready, done = [next(waves)], list[Activity]()
            while ready:
                worker.meanwhile.append(lambda: ready.extend(islice(waves, 1)))
                done.append(_activity(network, ready.pop(), worker, advance))
            return Activity.joined(done)

    def groups(
        self, network: Network, trains: SpikeTrains, edges: Edges | None
    ) -> list[np.ndarray]:
        """The nodes of each wave."""
        return _waves(network, trains, edges, layouts.choose(network, self.layout))

    def wave(self, network: Network, given: Input, layout: Layout) -> Wave:
        return Wave(network, given, layout, self.on_loihi)

    def states(self, network: Network, given: Input, name: str) -> States:
        layout = layouts.choose(network, self.layout)
        with lava_worker() as worker:
            wave = self.wave(network, given, layout)
            wave.run(worker, [(name, variable, 0) for variable in "uv"], lambda _: None)
        neurons = np.s_[:, : network.populations[name].size]
        spikes, u, v = wave.spikes(name), wave.state(name, "u"), wave.state(name, "v")
        # Lava has reset v by the end of a step, so a spike's v follows from the step before.
        population = lower(network).populations[name]
        before = np.pad(v, ((0, 0), (0, 0), (1, 0)))[..., :-1].astype(float) * _STATE_UNITS
        kept = np.trunc(before * keep(population.voltage_decay)) / _STATE_UNITS
        v = np.where(spikes, kept + u + population.bias[:, None], v)
        subtracts = network.populations[name].subtract is not None  # then v only compares
        return States(spikes[neurons], u[neurons], (u if subtracts else v)[neurons])


def _activity(
    network: Network, wave: Wave, worker: LavaWorker, advance: Callable[[float], None]
) -> Activity:
    probes = [(name, "v", 0) for name in network.outputs if network.reads_voltage]
    probes += [(network.outputs[0], "u", network.steps - 1)] * (network.ties == "membrane")
    wave.run(worker, probes, advance)
    arranged, nodes = wave.arranged, wave.nodes
    sources, spikes = arranged.sources.items(), {}
    fired = {name: np.bincount(each["lines"], minlength=each["size"]) for name, each in sources}
    for name, population in arranged.circuit.populations.items():
        own = wave.spikes(name)
        if not population.clock:
            spikes[name] = listed(own.transpose(2, 0, 1), nodes=nodes)
        by_turn = own.reshape(arranged.turns, arranged.copies, *own.shape[1:])
        fired[name] = by_turn.sum(axis=(0, 3), dtype=np.int32).ravel().astype(np.int64)
    membrane = np.hstack([wave.state(*each[:2]) for each in probes]) if probes else None
    if membrane is not None and not network.reads_voltage:
        membrane = membrane[..., 0]
    events = count_events(arranged.circuit, fired, arranged.turns)
    return Activity(network, spikes, events, membrane)


class Wave:
    """One Lava run. What it records comes back as (nodes, neurons, steps)."""

    def __init__(self, network: Network, given: Input, layout: Layout, on_loihi: bool) -> None:
        self.steps, self.layout, self.on_loihi = network.steps, layout, on_loihi
        self.nodes, self.arranged = given.trains.nodes, layouts.arrange(network, *given, layout)
        self.built = circuit = self.arranged.circuit
        self.parts: Mapping[str, Mapping[str, Any]] = {
            name: {name: np.s_[:]} for name in circuit.populations
        }
        if layout == "chip":
            self.built, self.parts = layouts.split_by_threshold(circuit)

    def run(
        self,
        worker: LavaWorker,
        probes: Iterable[tuple[str, str, int]],
        advance: Callable[[float], None],
    ) -> None:
        """A probe is a population, a variable and the first step at which it is read."""
        arranged, circuit = self.arranged, self.arranged.circuit
        span, self.probes = (arranged.turns - 1) * circuit.period + self.steps, {}
        for name, variable, first in probes:
            start = circuit.lead_in + circuit.populations[name].offset
            for part in self.parts[name]:
                times = range(start + first, start + span)
                self.probes[part, variable] = Probe(part, variable, times)
        job, nodes = self.job(), arranged.turns * arranged.copies
        self.records = worker.run(job, lambda steps: advance(steps * nodes / job.steps))

    def job(self) -> Job:
        return Job(
            blueprint(self.built, graded=self.layout == "abreast"),
            self.arranged.sources,
            self.arranged.steps,
            tuple(self.probes.values()),
            stock=self.layout == "chip",
            on_loihi=self.on_loihi,
        )

    def fired(self, part: str) -> np.ndarray:
        """(Lava steps, neurons)."""
        return self.records.spikes[part]

    def _whole(self, name: str, record: Callable[[str], np.ndarray]) -> np.ndarray:
        """The (times, neurons) records of a population's parts, side by side."""
        parts = [(record(part), places) for part, places in self.parts[name].items()]
        if len(parts) == 1:
            return parts[0][0]
        size = self.arranged.circuit.populations[name].size
        whole = np.empty_like(parts[0][0], shape=(len(parts[0][0]), size))
        for values, places in parts:
            whole[:, places] = values
        return whole

    def spikes(self, name: str) -> np.ndarray:
        """A clock's include the gap after each node."""
        arranged, circuit = self.arranged, self.arranged.circuit
        population, record = circuit.populations[name], self._whole(name, self.fired)
        latency = circuit.lead_in + population.offset - 1
        own = by_node(record, latency, circuit.period, arranged.turns, arranged.copies)
        return own[:, : None if population.clock else self.steps].transpose(0, 2, 1)

    def state(self, name: str, variable: str) -> np.ndarray:
        """In weight units, from the probe's first step on."""
        arranged, gap = self.arranged, self.arranged.circuit.period - self.steps
        record = self._whole(name, lambda part: self.records.states[self.probes[part, variable]])
        period = (len(record) + gap) // arranged.turns
        own = by_node(
            np.pad(record, ((0, gap), (0, 0))), 0, period, arranged.turns, arranged.copies
        )
        return own[:, : period - gap].transpose(0, 2, 1).astype(np.float32) / _STATE_UNITS


def require_exact(network: Network, trains: SpikeTrains, layout: Layout) -> None:
    """Where nodes follow one another, the clock must be able to silence every membrane."""
    flushed = {name: p for name, p in network.populations.items() if network.lingers(name)}
    if not flushed or layouts.side_by_side(network, layout):
        return
    circuit = lower(network, padded=layout == "chip")
    for batch in trains.batches(256):
        traces = trace(network, batch)
        for name, population in flushed.items():
            last = np.abs(traces[name].voltage[-1]).max() + population.both("threshold").max()
            if last >= (most := circuit.flush_range(name)):
                raise InputError(
                    f"A membrane of layer {name} ends at {last:,.0f} weight units, and nodes can "
                    f"follow one another exactly only below {most:,}. Use the abreast "
                    "layout, or train with a larger neurons.weight_range."
                )


def synapses_a_node(network: Network, trains: SpikeTrains, edges: Edges | None) -> np.ndarray:
    """About how many each node's copy has, where nodes run side by side."""
    lines, total = layouts.input_lines(trains), np.zeros(len(trains))
    for each in lower(network).synapses:
        stored = each.fan_out
        if each.along_edges and edges is not None:
            total += stored.sum() * edges.degrees
        else:
            total += lines * stored.mean() if each.source == INPUT else stored.sum()
    return total


def _waves(
    network: Network, trains: SpikeTrains, edges: Edges | None, layout: Layout
) -> list[np.ndarray]:
    circuit = lower(network, padded=layout == "chip")
    recorded = circuit.period * sum(population.size for population in circuit.populations.values())
    if layout == "abreast" and layouts.shared(network, circuit, trains):
        held = sum(each.matrix.shape[0] * (np.max(each.delay) + 1) for each in circuit.synapses)
        states = (network.inputs + held) / _WAVE_STATES + recorded / _WAVE_BUFFER
        load = np.maximum(states, trains.counts()[0] / _WAVE_SPIKES)
    elif layouts.side_by_side(network, layout):
        synapses = synapses_a_node(network, trains, edges) + recorded / 8
        load = np.maximum(synapses / _WAVE_SYNAPSES, trains.counts()[0] / _WAVE_SPIKES)
    else:
        load = np.full(len(trains), (circuit.period * network.inputs + recorded) / _WAVE_BUFFER)
    if layout == "chip":
        load = load + _READ_COST * recorded / _WAVE_BUFFER
    return np.split(np.arange(len(trains)), np.flatnonzero(np.diff(np.floor(np.cumsum(load)))) + 1)
