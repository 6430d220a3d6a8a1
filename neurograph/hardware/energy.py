"""Pricing counted events on a chip, and counted multiply-accumulates on a GPU. All is modelled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from neurograph.hardware.profiles import Chip, Constants, Gpu, Quantity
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


@dataclass(frozen=True)
class Baseline:
    """A non-spiking way to classify the same nodes, in multiply-accumulates a node."""

    title: str
    accuracy: float | None
    classifier_macs: float | None  # from propagated features; None if it has no such stage
    pipeline_macs: float  # from the raw graph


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


def latency(events: EventCounts, period: int, cores: int, constants: Constants) -> float | None:
    """Seconds a node: a barrier each step, and the work shared evenly among the cores."""
    if constants.step_time is None:
        return None
    work = (
        events.synaptic_ops * _si(constants.synaptic_op_time)
        + events.neuron_updates * _si(constants.neuron_update_time)
        + events.output_spikes * _si(constants.firing_time)
    )
    # Every core of a layer receives every message.
    messages = events.messages * _si(constants.message_time)
    return period * constants.step_time.si + work / cores + messages


def chip_energy(
    chip: Chip, events: EventCounts, period: int, cores: int | None, host_joules: float
) -> dict[str, Any]:
    """`cores` is how many the network takes, where the profile has the limits to tell."""
    sets: list[dict[str, Any]] = []
    for constants in chip.constants:
        parts, seconds = (
            components(events, constants),
            latency(events, period, cores or 1, constants),
        )
        whole = seconds * constants.static_power.si if seconds and constants.static_power else None
        used = whole * cores / chip.limits.cores.value if whole and cores and chip.limits else None
        sets.append(
            {
                "name": constants.name,
                "joules_per_node": sum(parts.values()),
                "components": parts,
                "latency_seconds": seconds,
                "static_joules_cores_used": used,
                "static_joules_whole_chip": whole,
            }
        )
    dynamic = [each["joules_per_node"] for each in sets]
    return {
        "kind": "chip",
        "title": chip.title,
        "basis": "modelled",
        **{key: value for key, value in sets[0].items() if key != "name"},
        "joules_per_node_range": [min(dynamic), max(dynamic)],
        "pipeline_joules_per_node": dynamic[0] + host_joules,
        "constant_sets": sets,
    }


def gpu_energy(gpu: Gpu, baselines: dict[str, Baseline], host: HostWork) -> dict[str, Any]:
    """The headline is that of the first baseline."""
    price, headline = gpu.joules_per_mac, next(iter(baselines))
    priced = {
        name: {
            "joules_per_node": None
            if each.classifier_macs is None
            else each.classifier_macs * price,
            "pipeline_joules_per_node": each.pipeline_macs * price,
        }
        for name, each in baselines.items()
    }
    return {
        "kind": "gpu",
        "title": gpu.title,
        "basis": "modelled",
        "baseline": headline,
        **priced[headline],
        "baselines": priced,
        "host": {stage: work * price for stage, work in host.stages.items()},
    }
