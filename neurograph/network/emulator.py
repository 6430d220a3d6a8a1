"""The integer network at full speed, spike for spike as Lava runs it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from neurograph.kernels import neurons
from neurograph.network.activity import Activity, decision
from neurograph.network.edges import Edges
from neurograph.network.events import EventCounts, events_by_population
from neurograph.network.network import Network
from neurograph.network.populations import FULL_DECAY, VECTORS, Population
from neurograph.network.projections import INPUT, EdgeProjection, Projection
from neurograph.network.readout import delayed
from neurograph.spikes import SpikeTrains, in_sequence, joined, listed
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.tasks.readout import Decision

_BATCH_STATES = 2**19  # neuron-steps at a time, so that a batch stays in the cache
_RASTER_SLOTS, _HELD_SLOTS = 2**22, 2**26
_STATE_BYTES = 26  # of a neuron that is stepped with a whole graph


class Trace(NamedTuple):
    """A population's (steps, nodes, neurons) spikes and voltages; voltages are in weight units."""

    spikes: np.ndarray
    voltage: np.ndarray


class States(NamedTuple):
    """A population's (nodes, neurons, steps) spikes, u, and v before its reset; in weight units."""

    spikes: np.ndarray
    u: np.ndarray
    v: np.ndarray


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


class Integrator:
    """The neurons of a table at some `nodes`, which go on from one call to the next.

    Without `nodes`, they start each call at rest.
    """

    def __init__(self, table: np.ndarray, keeps: Sequence[float], nodes: int = 0) -> None:
        self._given = neurons.shifted(neurons.tiled(table)), neurons.integers(keeps)
        self.state = np.zeros((3 * bool(nodes), nodes * table.shape[1]), np.int32)

    def __call__(self, drive: np.ndarray, dtype: type = np.int8) -> Trace:
        """Run over a (steps, nodes, neurons) float32 `drive`, which becomes the voltage."""
        flat = drive.reshape(len(drive), -1)
        spikes: np.ndarray = np.empty(flat.shape, dtype)
        neurons.integrate(flat, *self._given, spikes, self.state)
        return Trace(spikes.reshape(drive.shape), drive)


def input_drive(trains: SpikeTrains, projection: Projection) -> np.ndarray:
    """(steps, nodes, neurons), up to the last step at which an input can spike."""
    trains = trains.trimmed()
    if projection.windows or issparse(projection.weights):
        return projection.drive(trains.raster())
    return trains.fastest_form(len(projection.weights)).drive(projection.scaled)


def check_input(network: Network, trains: SpikeTrains, edges: Edges | None) -> None:
    if trains.steps != network.steps:
        raise InputError(f"The network runs for {network.steps} steps, not {trains.steps}.")
    if trains.inputs != network.inputs:
        raise InputError(f"The network takes {network.inputs} inputs, not {trains.inputs}.")
    if network.uses_edges and (edges is None or edges.nodes != len(trains)):
        raise InputError(f"The network needs the edges of a graph of these {len(trains)} nodes.")


class _DelayLine:
    """A projection with delays. They hold back its spikes or, if each target has one, its drive."""

    def __init__(self, projection: Projection, steps: int) -> None:
        self.projection, self.steps = projection, steps

    def __call__(self, spikes: np.ndarray, step: int) -> np.ndarray:
        """The drive in the span of steps from `step` on, given the spikes that are fired in it."""
        if len(self.projection.lags) > 1:
            return self._held(self.projection.drive(spikes), step)
        return self.projection.drive(self._held(spikes, step))

    def _held(self, values: np.ndarray, step: int) -> np.ndarray:
        delays = np.broadcast_to(self.projection.lags.ravel(), values.shape[2])
        if len(values) == self.steps:
            return delayed(values, delays)
        if not step:  # the last row stays empty, and stands for the steps before the first
            self.past = np.zeros((self.steps + 1, *values.shape[1:]), values.dtype)
        self.past[step] = values[0]
        return self.past[np.maximum(step - delays, -1), :, np.arange(len(delays))].T[None].copy()


class _Run:
    """Steps some nodes. Without cycles or edges each population takes all its steps at once."""

    def __init__(
        self, network: Network, trains: SpikeTrains, edges: Edges | None, stepwise: bool = False
    ) -> None:
        self.network, self.nodes, self.edges = network, len(trains), edges
        stepwise |= network.uses_edges or any(map(network.on_cycle, network.projections))
        self.span = 1 if stepwise else network.steps
        self.edge_operations: Counter[str] = Counter()  # into each population
        self.integrators = {
            name: Integrator(
                parameter_table(each),
                (keep(each.current_decay), keep(each.voltage_decay)),
                self.nodes * stepwise,
            )
            for name, each in network.populations.items()
        }
        self._lines = {
            id(each): _DelayLine(each, network.steps)
            for each in network.projections
            if isinstance(each, Projection) and each.lags.any()
        }
        self._inputs = {
            id(each): self._lines[id(each)](trains.raster(), 0)
            if id(each) in self._lines
            else input_drive(trains, each)
            for each in network.projections
            if isinstance(each, Projection) and each.source == INPUT
        }
        # What the cycles will deliver at the next step.
        self._pending: dict[str, np.ndarray] = {}

    def __iter__(self) -> Iterator[dict[str, Trace]]:
        """The traces of each span of steps in turn."""
        network = self.network
        cycles = list(filter(network.on_cycle, network.projections))
        ahead = {n: [e for e in network.into(n) if not network.on_cycle(e)] for n in network.depth}
        for step in range(0, network.steps, self.span):
            traces: dict[str, Trace] = {}
            for name, projections in ahead.items():
                drive = self._pending.pop(name, None)
                for each in projections:
                    drive = self._add(drive, each, traces, step)
                drive = self._silence(name) if drive is None else drive
                traces[name] = self.integrators[name](drive)
            for each in cycles:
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
            signs = self.network.populations[projection.target].signs
            self.edge_operations[projection.target] += signs * (
                self.edges.deliver(gains, projection.relation, spikes, outside, drive[0])
            )
            return drive
        if projection.source == INPUT:
            whole = self._inputs[id(projection)]
            added, rest = whole[: self.span], whole[self.span :]
            self._inputs[id(projection)] = rest if len(rest) else rest.copy()  # which frees it
        elif id(projection) in self._lines:
            added = self._lines[id(projection)](traces[projection.source].spikes, step)
        else:
            added = projection.drive(traces[projection.source].spikes)
        if drive is None and len(added) == self.span:
            return added
        drive = self._silence(projection.target) if drive is None else drive
        drive[: len(added)] += added
        return drive


class _Record:
    """A population's spikes, which are listed whenever their rasters have grown large."""

    def __init__(self, signs: int, nodes: np.ndarray) -> None:
        self.signs, self.nodes = signs, nodes
        self.rasters, self.parts = list[np.ndarray](), list[SpikeTrains]()

    def add(self, raster: np.ndarray) -> None:
        self.rasters.append(raster)
        if len(self.rasters) * raster.size > _RASTER_SLOTS:
            self._list()

    def _list(self) -> None:
        if rasters := self.rasters:
            whole = np.concatenate(rasters) if rasters[1:] else rasters[0]
            self.rasters, self.parts = [], [*self.parts, listed(whole, self.signs, self.nodes)]

    def trains(self) -> SpikeTrains:
        self._list()
        return in_sequence(self.parts)


def trace(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> dict[str, Trace]:
    """Spikes and voltages of every population, by name."""
    check_input(network, trains, edges)
    spans = list(_Run(network, trains, edges))
    return {
        name: Trace(*map(np.concatenate, zip(*(each[name] for each in spans), strict=True)))
        for name in network.populations
    }


def states(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> dict[str, States]:
    """All that every population holds at every step, by name."""
    check_input(network, trains, edges)
    size = len(trains) * network.steps * sum(each.size for each in network.populations.values())
    reserve(_STATE_BYTES * size, "These traces", "choose fewer samples")
    run = _Run(network, trains, edges, stepwise=True)
    steps: dict[str, list[tuple[np.ndarray, ...]]] = {name: [] for name in network.depth}
    for traces in run:
        for name, (spikes, voltage) in traces.items():
            current = run.integrators[name].state[0].astype(np.float32) * neurons.UNIT
            steps[name].append((spikes[0], current.reshape(voltage.shape[1:]), voltage[0]))
    return {
        name: States(*(np.stack(each, axis=2) for each in zip(*own, strict=True)))
        for name, own in steps.items()
    }


def batch_size(steps: int, neurons: int) -> int:
    return max(_BATCH_STATES // (steps * neurons), 64)


def _batches(network: Network, trains: SpikeTrains, edges: Edges | None) -> Iterable[SpikeTrains]:
    """All nodes at once if the network uses edges, and otherwise some at a time."""
    check_input(network, trains, edges)
    sizes = [each.size for each in network.populations.values()]
    size = len(trains) if network.uses_edges else batch_size(network.steps, max(sizes))
    reserve(_STATE_BYTES * size * sum(sizes), "The neurons of this graph", "use fewer of them")
    return [trains] if network.uses_edges else trains.batches(size)


def classify(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Decision:
    """`emulate(...).decide()`, without listing the spikes and counting the events."""
    outputs = sum(network.populations[name].size for name in network.outputs)
    if network.uses_edges and len(trains) * network.steps * outputs > _HELD_SLOTS:
        return emulate(network, trains, edges).decide()
    decisions = []
    for batch in _batches(network, trains, edges):
        read: list[list[np.ndarray]] = [[] for _ in network.outputs]
        for traces in _Run(network, batch, edges):
            for spans, name in zip(read, network.outputs, strict=True):
                spans.append(traces[name].voltage if network.reads_voltage else traces[name].spikes)
        output = network.read([np.concatenate(spans).transpose(1, 2, 0) for spans in read])
        membrane = traces[network.outputs[0]].voltage[-1] if network.ties == "membrane" else None
        decisions.append(decision(network, output, membrane))
    return Decision.joined(decisions)


def emulate(network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
    """Run all nodes, and record every spike."""
    populations = network.populations
    parts: dict[str, list[SpikeTrains]] = {name: [] for name in populations}
    membranes, operations = [], Counter[str]()
    for batch in _batches(network, trains, edges):
        run, voltages = _Run(network, batch, edges), []
        records = {name: _Record(each.signs, batch.nodes) for name, each in populations.items()}
        for done, traces in enumerate(run, 1):
            if network.reads_voltage:
                voltages.append(np.dstack([traces[name].voltage for name in network.outputs]))
            for name, record in records.items():
                record.add(traces[name].spikes)
            if done * run.span < network.steps:
                traces.clear()  # before the next step allocates its own
        for name, record in records.items():
            parts[name].append(record.trains())
        if network.ties == "membrane":
            membranes.append(traces[network.outputs[0]].voltage[-1].copy())
        if voltages:
            membranes.append(np.concatenate(voltages).transpose(1, 2, 0))
        operations += run.edge_operations
    spikes = {name: joined(each) for name, each in parts.items()}
    spent = _events_within_nodes(network, trains, spikes)
    for name, count in operations.items():
        spent[name] += EventCounts.along_edges(count)
    membrane = np.concatenate(membranes) if membranes else None
    return Activity(network, spikes, sum(spent.values(), EventCounts()), membrane, spent)


def _events_within_nodes(
    network: Network, trains: SpikeTrains, spikes: dict[str, SpikeTrains]
) -> dict[str, EventCounts]:
    circuit = network.within_nodes
    # A clock fires once a node.
    fired = {name: np.full(each.size, len(trains)) for name, each in circuit.populations.items()}
    fired |= {name: each.totals() for name, each in {INPUT: trains, **spikes}.items()}
    return events_by_population(circuit, fired, len(trains))
