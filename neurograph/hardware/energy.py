"""Pricing counted events on a chip, and counted multiply-accumulates on a GPU. All is modelled."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from typing_extensions import TypedDict

from neurograph.hardware.profiles import Chip, Constants, Gpu, Quantity, citations
from neurograph.network.events import EventCounts


@dataclass(frozen=True)
class HostWork:
    """Operations a node before the first spike, each priced as a multiply-accumulate."""

    propagation: float
    encoding: float
    layer: float = 0.0  # a trained layer in floating point

    @property
    def stages(self) -> dict[str, float]:
        return {name: work for name, work in vars(self).items() if work or name != "layer"}

    @property
    def total(self) -> float:
        return sum(vars(self).values())


class Baseline(TypedDict):
    """A non-spiking way to classify the same nodes, in multiply-accumulates a node."""

    title: str
    accuracy: float | None
    classifier_macs: float | None  # from propagated features; None if it has no such stage
    pipeline_macs: float  # from the raw graph


class Device(TypedDict):
    title: str
    basis: str
    note: str
    constants: list[dict[str, object]]


class Modelled(TypedDict):
    joules_per_node: float
    components: dict[str, float]
    latency_seconds: float | None  # until a node's answer; on a graph, until all of them
    static_joules_cores_used: float | None
    static_joules_whole_chip: float | None


class ConstantSet(Modelled):
    name: str


class ChipEnergy(Device, Modelled):
    kind: Literal["chip"]
    joules_per_node_range: list[float]
    pipeline_joules_per_node: float
    constant_sets: list[ConstantSet]


class Boundaries(TypedDict):
    joules_per_node: float | None
    pipeline_joules_per_node: float


class GpuEnergy(Device, Boundaries):
    kind: Literal["gpu"]
    baseline: str
    baselines: dict[str, Boundaries]
    host: dict[str, float]


def _si(quantity: Quantity[Any] | None) -> float:
    return quantity.si if quantity else 0.0


def components(events: EventCounts, constants: Constants) -> dict[str, float]:
    """Dynamic joules a node."""
    traffic = (
        events.input_spikes * _si(constants.input_spike)
        + events.output_spikes * _si(constants.firing)
        + events.messages * _si(constants.message)
    )
    return {
        "synaptic_ops": events.synaptic_ops * _si(constants.synaptic_op),
        "neuron_updates": events.neuron_updates * _si(constants.neuron_update),
        "spike_traffic": traffic,
    }


def dynamic_joules(events: EventCounts, chip: Chip) -> float:
    """The chip's headline figure, from its first set of constants."""
    return sum(components(events, chip.constants[0]).values())


class Placement(NamedTuple):
    period: int  # steps from one node to the next
    cores: int | None = None  # that the network takes, where the profile has the limits to tell
    copies: int = 1  # the nodes that run at once


def seconds_a_node(events: EventCounts, placed: Placement, constants: Constants) -> float | None:
    """A barrier each step, and the work shared evenly among the cores."""
    if constants.step_time is None:
        return None
    work = (
        events.synaptic_ops * _si(constants.synaptic_op_time)
        + events.neuron_updates * _si(constants.neuron_update_time)
        + events.output_spikes * _si(constants.firing_time)
    )
    # Every core that holds a node's layer receives every message to it.
    cores, messages = placed.cores or 1, events.messages * _si(constants.message_time)
    barriers = placed.period * constants.step_time.si / placed.copies
    return barriers + work / cores + messages / min(cores, placed.copies)


def chip_energy(chip: Chip, events: EventCounts, placed: Placement, host: float) -> ChipEnergy:
    """`host` is the joules a node before the first spike."""
    share = placed.cores / chip.limits.cores.value if placed.cores and chip.limits else None
    sets: list[ConstantSet] = []
    for constants in chip.constants:
        parts, seconds = components(events, constants), seconds_a_node(events, placed, constants)
        static = seconds * constants.static_power.si if seconds and constants.static_power else None
        sets.append(
            {
                "name": constants.name,
                "joules_per_node": sum(parts.values()),
                "components": parts,
                "latency_seconds": seconds and seconds * placed.copies,
                "static_joules_cores_used": static and share and static * share,
                "static_joules_whole_chip": static and static * math.ceil(share or 1),
            }
        )
    dynamic, first = [each["joules_per_node"] for each in sets], sets[0]
    return {
        "kind": "chip",
        **_described(chip),
        "joules_per_node": dynamic[0],
        "components": first["components"],
        "latency_seconds": first["latency_seconds"],
        "static_joules_cores_used": first["static_joules_cores_used"],
        "static_joules_whole_chip": first["static_joules_whole_chip"],
        "joules_per_node_range": [min(dynamic), max(dynamic)],
        "pipeline_joules_per_node": dynamic[0] + host,
        "constant_sets": sets,
    }


def gpu_energy(gpu: Gpu, baselines: dict[str, Baseline], host: HostWork) -> GpuEnergy:
    """The headline is that of the first baseline."""
    price, headline = gpu.joules_per_mac, next(iter(baselines))
    priced: dict[str, Boundaries] = {
        name: {
            "joules_per_node": each["classifier_macs"] and each["classifier_macs"] * price,
            "pipeline_joules_per_node": each["pipeline_macs"] * price,
        }
        for name, each in baselines.items()
    }
    return {
        "kind": "gpu",
        **_described(gpu),
        "baseline": headline,
        **priced[headline],
        "baselines": priced,
        "host": {stage: work * price for stage, work in host.stages.items()},
    }


def _described(device: Chip | Gpu) -> Device:
    sources = citations(device)
    return {"title": device.title, "basis": "modelled", "note": device.note, "constants": sources}
