"""Running a network's input spikes through the real Lava runtime."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neurograph.door.script import by_node
from neurograph.network import INPUT, Network, Projection
from neurograph.network.activity import Activity
from neurograph.network.circuit import FLUSH_RANGE, lower
from neurograph.network.edges import Edges
from neurograph.network.emulator import check_input, trace
from neurograph.network.events import count_events
from neurograph.spikes import SpikeTrains, listed
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.workers import cores
from neurograph.targets import layouts
from neurograph.targets.blueprint import blueprint
from neurograph.targets.layouts import Layout
from neurograph.targets.supervisor import LavaWorker
from neurograph.targets.target import Input, Target
from neurograph.targets.worker import Job

# Nodes go through in waves of bounded size, each a Lava run, so memory does not grow with them.
_WAVE_SYNAPSES = 12_000_000
_WAVE_SPIKES = 8_000_000
_WAVE_BUFFER = 40_000_000  # values in the buffers of a layout with one copy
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
        with LavaWorker() as worker, progress.bar("Running on Lava", len(trains)) as advance:
            require_exact(network, trains, layout)
            waves = Input(trains, edges).parts(network, _waves(network, trains, edges, layout))
            return Activity.joined([self._wave(network, w, layout, worker, advance) for w in waves])

    def _wave(
        self,
        network: Network,
        given: Input,
        layout: Layout,
        worker: LavaWorker,
        advance: Callable[[float], None],
    ) -> Activity:
        arranged, output = layouts.arrange(network, *given, layout), network.outputs[0]
        circuit, nodes = arranged.circuit, given.trains.nodes
        built, parts = layouts.split_by_threshold(circuit) if layout == "chip" else (circuit, {})
        last = network.steps - 1 + circuit.populations[output].offset
        job = Job(
            blueprint(built, graded=layout == "abreast"),
            arranged.sources,
            arranged.steps,
            currents={output: last} if network.ties == "membrane" else {},
            stock=layout == "chip",
            on_loihi=self.on_loihi,
        )
        records = worker.run(job, lambda steps: advance(steps * len(nodes) / job.steps))
        fired = {n: np.bincount(s["lines"], minlength=s["size"]) for n, s in job.sources.items()}
        spikes, shape = {}, (circuit.period, arranged.turns, arranged.copies)
        for name, population in circuit.populations.items():
            record = np.empty((job.steps, population.size), np.int8)
            for part, places in parts.get(name, {name: np.s_[:]}).items():
                record[:, places] = records.spikes[part]
            own = by_node(record, population.offset - 1, *shape)
            if not population.clock:
                own = own[:, : network.steps]
                spikes[name] = listed(own.transpose(1, 0, 2), nodes=nodes)
            fired[name] = (
                own.reshape(arranged.turns, arranged.copies, *own.shape[1:]).sum((0, 2)).ravel()
            )
        membrane = None
        if job.currents:
            membrane = records.currents[output].reshape(len(nodes), -1).astype(np.float32)
            membrane /= _STATE_UNITS
        return Activity(network, spikes, count_events(circuit, fired, arranged.turns), membrane)


def require_exact(network: Network, trains: SpikeTrains, layout: Layout) -> None:
    """Where nodes follow one another, the clock must be able to silence every membrane."""
    flushed = {name: p for name, p in network.populations.items() if network.feeds_back(name)}
    for batch in (
        trains.batches(256) if flushed and not layouts.side_by_side(network, layout) else ()
    ):
        traces = trace(network, batch)
        for name, population in flushed.items():
            last = np.abs(traces[name].voltage[-1]).max() + population.both("threshold").max()
            if last >= FLUSH_RANGE:
                raise InputError(
                    f"A membrane of layer {name} ends at {last:,.0f} weight units, and nodes can "
                    f"follow one another exactly only below {FLUSH_RANGE:,}. Use the abreast "
                    "layout, or train with a larger neurons.weight_range."
                )


def synapses_a_node(network: Network, trains: SpikeTrains, edges: Edges | None) -> np.ndarray:
    """About how many each node's copy has, where nodes run side by side."""
    lines, total = np.minimum(trains.counts()[0], trains.rates_per_node), np.zeros(len(trains))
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
    circuit = lower(network)
    recorded = circuit.period * sum(population.size for population in circuit.populations.values())
    if layouts.side_by_side(network, layout):
        synapses = synapses_a_node(network, trains, edges) + recorded / 8
        load = np.maximum(synapses / _WAVE_SYNAPSES, trains.counts()[0] / _WAVE_SPIKES)
    else:
        load = np.full(len(trains), (circuit.period * network.inputs + recorded) / _WAVE_BUFFER)
    if layout == "chip":
        load = load + _READ_COST * recorded / _WAVE_BUFFER
    return np.split(np.arange(len(trains)), np.flatnonzero(np.diff(np.floor(np.cumsum(load)))) + 1)
