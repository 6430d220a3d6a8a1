"""The integer network at full speed, spike for spike as Lava runs it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurograph.kernels import neurons
from neurograph.network.activity import Activity
from neurograph.network.circuit import lower
from neurograph.network.edges import Edges
from neurograph.network.events import EventCounts, count_events
from neurograph.network.network import Network
from neurograph.network.populations import FULL_DECAY, VECTORS, Population
from neurograph.network.projections import INPUT, EdgeProjection, Projection
from neurograph.spikes import SpikeTrains, in_sequence, joined, listed
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve

_BATCH_STATES = 2**19  # neuron-steps at a time, so that a batch stays in the cache
_STATE_BYTES = 26  # of a neuron that is stepped with a whole graph


class Trace(NamedTuple):
    """A population's (steps, nodes, neurons) spikes and voltages; voltages are in weight units."""

    spikes: np.ndarray
    voltage: np.ndarray


def keep(decay: int) -> float:
    """The share of a state that survives one step."""
    return 1 - decay / FULL_DECAY


def parameter_table(population: Population) -> np.ndarray:
    table = np.zeros((len(VECTORS), population.size))
    table[neurons.NEGATIVE_THRESHOLD] = np.inf
    for row, name in enumerate(VECTORS):
        if getattr(population, name) is not None:
            table[row] = getattr(population, name)
    return table


def integrate(
    drive: np.ndarray,
    table: np.ndarray,
    keeps: tuple[float, ...],
    state: np.ndarray = neurons.AT_REST,
    dtype: type = np.int8,
) -> Trace:
    """Run neurons over a (steps, nodes, neurons) float32 `drive`, which becomes the voltage.

    With a `state` from `at_rest`, they go on from where the last call left them.
    """
    spikes: np.ndarray = np.empty(drive.shape, dtype=dtype)
    flat, table = drive.reshape(len(drive), -1), np.asarray(table, np.float64)
    neurons.integrate(flat, table, keeps[0], keeps[1], spikes.reshape(flat.shape), state)
    return Trace(spikes, drive)


def at_rest(size: int) -> np.ndarray:
    return np.zeros((3, size), np.float32)


def input_drive(trains: SpikeTrains, projection: Projection) -> np.ndarray:
    """(steps, nodes, neurons), up to the last step at which an input can spike."""
    trains = trains.trimmed()
    if projection.windows:
        return projection.view.drive(trains.raster(), projection.weights)
    return trains.fastest_form(len(projection.weights)).drive(projection.scaled)


def check_input(network: Network, trains: SpikeTrains, edges: Edges | None) -> None:
    if trains.steps != network.steps:
        raise InputError(f"The network runs for {network.steps} steps, not {trains.steps}.")
    if trains.inputs != network.inputs:
        raise InputError(f"The network takes {network.inputs} inputs, not {trains.inputs}.")
    if network.uses_edges and (edges is None or edges.nodes != len(trains)):
        raise InputError(f"The network needs the edges of a graph of these {len(trains)} nodes.")


class _Run:
    """Steps some nodes. Without cycles or edges each population takes all its steps at once."""

    def __init__(self, network: Network, trains: SpikeTrains, edges: Edges | None) -> None:
        self.network, self.nodes, self.edges = network, len(trains), edges
        stepwise = network.uses_edges or any(map(network.on_cycle, network.projections))
        self.span = 1 if stepwise else network.steps
        self.edge_operations = 0
        self._inputs = {
            id(each): input_drive(trains, each)
            for each in network.projections
            if isinstance(each, Projection) and each.source == INPUT
        }
        # What the cycles will deliver at the next step.
        self._pending: dict[str, np.ndarray] = {}

    def __iter__(self) -> Iterator[dict[str, Trace]]:
        """The traces of each span of steps in turn."""
        network, whole = self.network, self.span == self.network.steps
        tables = {name: parameter_table(each) for name, each in network.populations.items()}
        states = {
            name: neurons.AT_REST if whole else at_rest(self.nodes * each.size)
            for name, each in network.populations.items()
        }
        for step in range(0, network.steps, self.span):
            traces: dict[str, Trace] = {}
            for name in network.depth:
                population, drive = network.populations[name], self._pending.pop(name, None)
                for each in network.into(name):
                    if not network.on_cycle(each):
                        drive = self._add(drive, each, traces, step)
                keeps = keep(population.current_decay), keep(population.voltage_decay)
                drive = self._silence(name) if drive is None else drive
                traces[name] = integrate(drive, tables[name], keeps, states[name])
            for each in filter(network.on_cycle, network.projections):
                drive = self._add(self._pending.get(each.target), each, traces, step)
                self._pending[each.target] = drive
            yield traces

    def _silence(self, name: str) -> np.ndarray:
        return np.zeros((self.span, self.nodes, self.network.populations[name].size), np.float32)

    def _add(
        self,
        drive: np.ndarray | None,
        projection: Projection | EdgeProjection,
        traces: dict[str, Trace],
        step: int,
    ) -> np.ndarray:
        """The drive so far, plus what a projection delivers."""
        if isinstance(projection, EdgeProjection):
            assert self.edges is not None
            drive = self._silence(projection.target) if drive is None else drive
            spikes, gains = traces[projection.source].spikes[0], projection.gains
            outside = self.edges.replay(projection.source, len(gains), step)
            self.edge_operations += self.network.populations[projection.target].signs * (
                self.edges.deliver(gains, projection.relation, spikes, outside, drive[0])
            )
            return drive
        if projection.source == INPUT:
            added, rest = np.split(self._inputs[id(projection)], [self.span])
            self._inputs[id(projection)] = rest if len(rest) else rest.copy()  # which frees it
        else:
            added = projection.view.drive(traces[projection.source].spikes, projection.scaled)
        if drive is None and len(added) == self.span:
            return added
        drive = self._silence(projection.target) if drive is None else drive
        drive[: len(added)] += added
        return drive


def trace(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> dict[str, Trace]:
    """Spikes and voltages of every population, by name."""
    check_input(network, trains, edges)
    spans = list(_Run(network, trains, edges))
    return {
        name: Trace(*map(np.concatenate, zip(*(each[name] for each in spans), strict=True)))
        for name in network.populations
    }


def batch_size(steps: int, neurons: int) -> int:
    return max(_BATCH_STATES // (steps * neurons), 64)


def emulate(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
    """Run all nodes: at once if the network uses edges, and otherwise a batch at a time."""
    check_input(network, trains, edges)
    populations, sizes = network.populations, [each.size for each in network.populations.values()]
    size = len(trains) if network.uses_edges else batch_size(network.steps, max(sizes))
    reserve(_STATE_BYTES * size * sum(sizes), "The neurons of this graph", "use fewer of them")
    parts: dict[str, list[SpikeTrains]] = {name: [] for name in populations}
    membranes, operations = [], 0
    for batch in trains.batches(size):
        run, spans = _Run(network, batch, edges), []
        for traces in run:
            spans.append(
                [listed(traces[n].spikes, p.signs, batch.nodes) for n, p in populations.items()]
            )
            if len(spans) * run.span < network.steps:
                traces.clear()  # before the next step allocates its own
        for own, *sequence in zip(parts.values(), *spans, strict=True):
            own.append(in_sequence(sequence))
        if network.ties == "membrane":
            membranes.append(traces[network.outputs[0]].voltage[-1].copy())
        operations += run.edge_operations
    spikes = {name: joined(each) for name, each in parts.items()}
    events = _events_within_nodes(network, trains, spikes) + EventCounts.along_edges(operations)
    return Activity(network, spikes, events, np.concatenate(membranes) if membranes else None)


def _events_within_nodes(
    network: Network, trains: SpikeTrains, spikes: dict[str, SpikeTrains]
) -> EventCounts:
    circuit = lower(network)
    # A clock fires once a node.
    fired = {name: np.full(each.size, len(trains)) for name, each in circuit.populations.items()}
    fired |= {name: each.counts()[1] for name, each in {INPUT: trains, **spikes}.items()}
    within = tuple(each for each in circuit.synapses if not each.along_edges)
    return count_events(replace(circuit, synapses=within), fired, len(trains))
