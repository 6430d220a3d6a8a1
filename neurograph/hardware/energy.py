"""Each device's energy and time for the whole job, from raw features to the answer.

A device's range is that of its own constants. Its host's stay at their best figures: they are also
a rival's constants, and cannot be high on one side and low on the other.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, NotRequired, TypedDict, get_args

import numpy as np

from neurograph.hardware.deployed import RECORDER, recorded
from neurograph.hardware.load import Load
from neurograph.hardware.mapping import Mapping, value
from neurograph.hardware.profiles import Chip, Constants, End, Gpu, citations, si
from neurograph.hardware.roofline import Spent, Stage, spent
from neurograph.network import Network
from neurograph.network.events import EventCounts

ENDS: tuple[End, ...] = get_args(End)


class Query(TypedDict):
    """One node's answer alone. Between queries the device draws its idle power."""

    joules: float
    joules_range: list[float]
    idle_watts: float
    idle_watts_range: list[float]
    seconds_range: list[float] | None


class Pipeline(TypedDict):
    pipeline_joules_per_node: float
    pipeline_joules_per_node_range: list[float]
    pipeline_components: dict[str, float]
    nodes_per_second: float | None
    latency_seconds: float | None  # of one query
    query: Query


class Device(TypedDict):
    title: str
    basis: str
    note: str
    constants: list[dict[str, object]]


class Dynamic(TypedDict):
    joules_per_node: float  # of the network's own events
    components: dict[str, float]
    static_joules_cores_used: float | None
    static_joules_whole_chip: float | None


class ConstantSet(Dynamic, Pipeline):
    name: str


class ChipEnergy(Device, Dynamic, Pipeline):
    kind: Literal["chip"]
    fits: bool | None  # None if the profile has no limits
    joules_per_node_range: list[float]
    constant_sets: list[ConstantSet]


class ModelEnergy(Pipeline):
    joules_per_node: float | None  # of the classifier's arithmetic alone, at the rated peak


class GpuEnergy(Device, ModelEnergy):
    kind: Literal["gpu"]
    baseline: str  # the model that its pipeline runs
    baselines: dict[str, ModelEnergy]
    measured_as: NotRequired[str]  # the device that takes its place


class Call(NamedTuple):
    """What one call costs, and the power that is drawn between calls."""

    seconds: float | None
    joules: dict[str, float]
    idle_watts: float


def pipeline(call: Callable[[int | None, End], Call], nodes: int) -> Pipeline:
    """`call` prices that many nodes at once, or with None one query, at an end of the constants."""
    low, best, high = (call(nodes, end) for end in ENDS)
    least, query, most = (call(None, end) for end in ENDS)
    parts = {name: joules / nodes for name, joules in best.joules.items()}
    return {
        "pipeline_joules_per_node": sum(best.joules.values()) / nodes,
        "pipeline_joules_per_node_range": [sum(e.joules.values()) / nodes for e in (low, high)],
        "pipeline_components": parts,
        "nodes_per_second": nodes / best.seconds if best.seconds else None,
        "latency_seconds": query.seconds,
        "query": {
            "joules": sum(query.joules.values()),
            "joules_range": [sum(each.joules.values()) for each in (least, most)],
            "idle_watts": query.idle_watts,
            "idle_watts_range": [least.idle_watts, most.idle_watts],
            "seconds_range": [least.seconds, most.seconds]
            if least.seconds and most.seconds
            else None,
        },
    }


def components(events: EventCounts, constants: Constants, end: End = "best") -> dict[str, float]:
    """Dynamic joules a node."""
    traffic = (
        events.input_spikes * si(constants.input_spike, end)
        + events.output_spikes * si(constants.firing, end)
        + events.messages * si(constants.message, end)
    )
    return {
        "synaptic_ops": events.synaptic_ops * si(constants.synaptic_op, end),
        "neuron_updates": events.neuron_updates * si(constants.neuron_update, end),
        "spike_traffic": traffic,
    }


def dynamic_joules(events: EventCounts, chip: Chip) -> float:
    """Of the network's own events, by the chip's first set of constants."""
    return sum(components(events, chip.constants[0]).values())


def query_samples(network: Network, load: Load) -> int:
    """To answer for one node of a graph in spikes, all of its nodes must run."""
    return load.samples if network.uses_edges and load.nodes_per_sample == 1 else 1


class OnChip(NamedTuple):
    """A network as it is mapped to a chip, with its host's work."""

    network: Network
    events: EventCounts
    load: Load
    mapping: Mapping
    values_read: float  # a sample, as the events are
    stages: Sequence[Stage]
    host: Gpu

    def dynamic(self, constants: Constants, end: End) -> dict[str, float]:
        """Joules a sample. A spike is one message to each core that it reaches."""
        mapping, circuit, nodes = self.mapping, self.mapping.circuit, self.load.nodes_per_sample
        own = (each.size for name, each in circuit.populations.items() if RECORDER not in name)
        updates = self.events.neuron_updates + circuit.idle * sum(own)
        events = replace(self.events, messages=nodes * mapping.messages, neuron_updates=updates)
        parts = components(events, constants, end)
        crossing = si(constants.between_cores, end)
        parts["spike_traffic"] += nodes * mapping.between_cores * crossing
        parts["spike_traffic"] += nodes * mapping.between_chips * si(constants.between_chips, end)
        held = recorded(circuit)
        readout = EventCounts(
            synaptic_ops=nodes * sum(self.load.spikes[name] for name in held),
            neuron_updates=nodes
            * circuit.period
            * sum(circuit.populations[n + RECORDER].size for n in held),
            messages=self.values_read,
        )
        reading = sum(components(readout, constants, end).values()) + self.values_read * crossing
        return parts | {"readout": reading}

    def copies(self, chip: Chip) -> int:
        """The samples that run at once. Copies of a small network fill its chips."""
        if self.network.uses_edges:
            return self.load.samples
        if chip.limits is None:
            return 1
        copies = self.mapping.chips * chip.limits.cores.value // self.mapping.cores
        outputs = sum(self.mapping.circuit.populations[n].size for n in set(self.network.outputs))
        return max(int(min(copies, value(chip.limits.spike_counters) / outputs)), 1)

    def seconds(self, constants: Constants, turns: float, end: End) -> float | None:
        """A barrier each step, and the work of the busiest core."""
        if constants.step_time is None:
            return None
        times = (
            constants.synaptic_op_time,
            constants.neuron_update_time,
            constants.firing_time,
            constants.message_time,
        )
        pairs = zip(self.mapping.work, times, strict=True)
        busiest = np.sum([work * si(time, end) for work, time in pairs], axis=0).max()
        circuit = self.mapping.circuit
        steps = math.ceil(turns) * circuit.period + circuit.latency
        # One of many small graphs fills only a part of each core that it is on.
        fullest = max(each.number for each in self.mapping.populations.values())
        runs = min(turns * fullest, 1) if self.network.uses_edges else math.ceil(turns)
        return float(steps * si(constants.step_time, end) + runs * busiest)

    def call(self, chip: Chip, constants: Constants, nodes: int | None, end: End) -> Call:
        count = nodes or query_samples(self.network, self.load)
        host = spent(self.host, self.stages, nodes)
        seconds = self.seconds(constants, count / self.copies(chip), end)
        seconds = None if seconds is None else seconds + host.seconds
        idle = si(constants.static_power, end) * self.mapping.chips
        joules = {name: count * each for name, each in self.dynamic(constants, end).items()}
        return Call(seconds, joules | {"static": idle * (seconds or 0), "host": host.total}, idle)


def _constant_set(chip: Chip, constants: Constants, job: OnChip) -> ConstantSet:
    whole = pipeline(lambda nodes, end: job.call(chip, constants, nodes, end), job.load.samples)
    parts, static = (
        components(job.events, constants),
        whole["pipeline_components"]["static"] or None,
    )
    cores = job.mapping.cores * (1 if job.network.uses_edges else job.copies(chip))
    share = cores / (job.mapping.chips * chip.limits.cores.value) if chip.limits else None
    return {
        "name": constants.name,
        "joules_per_node": sum(parts.values()),
        "components": parts,
        "static_joules_cores_used": static and share and static * share,
        "static_joules_whole_chip": static,
        **whole,
    }


def chip_energy(chip: Chip, job: OnChip, fits: bool | None) -> ChipEnergy:
    """The first set of constants gives each figure, and all of them its range."""
    sets = [_constant_set(chip, each, job) for each in chip.constants]
    first, queries = sets[0], [each["query"] for each in sets]
    times = [each["seconds_range"] for each in queries if each["seconds_range"]]
    return {
        "kind": "chip",
        **described(chip),
        "fits": fits,
        **{key: each for key, each in first.items() if key != "name"},  # type: ignore[typeddict-item]
        "joules_per_node_range": _span([each["joules_per_node"]] for each in sets),
        "pipeline_joules_per_node_range": _span(e["pipeline_joules_per_node_range"] for e in sets),
        "query": {
            **first["query"],
            "joules_range": _span(each["joules_range"] for each in queries),
            "idle_watts_range": _span(each["idle_watts_range"] for each in queries),
            "seconds_range": _span(times) if times else None,
        },
        "constant_sets": sets,
    }


def _span(ranges: Iterable[list[float]]) -> list[float]:
    ends = [end for each in ranges for end in each]
    return [min(ends), max(ends)]


def fed(card: Spent, host: Spent, idle_watts: float) -> Call:
    """A card's call, and its wait while the host works for it."""
    static = card.joules.get("static", 0) + idle_watts * host.seconds
    joules = card.joules | {"static": static, "host": host.total}
    return Call(card.seconds + host.seconds, joules, idle_watts)


def gpu_pipeline(gpu: Gpu, stages: Sequence[Stage], link: Stage, host: Gpu, nodes: int) -> Pipeline:
    """`link` is what a host does to send a card its input and to take its answers."""

    def call(count: int | None, end: End) -> Call:
        feeding = spent(host, [] if gpu.integrated else [link], count)
        return fed(spent(gpu, stages, count, end), feeding, si(gpu.base_power, end))

    return pipeline(call, nodes)


def described(device: Chip | Gpu) -> Device:
    sources = citations(device)
    return {"title": device.title, "basis": "modelled", "note": device.note, "constants": sources}
