"""Counting what a run cost, on the circuit that is deployed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from neurograph.network.circuit import INPUT, lower
from neurograph.network.emulator import Activity
from neurograph.network.layers import Network
from neurograph.spikes import SpikeTrains


@dataclass(frozen=True)
class EventCounts:
    """Means over nodes, summed over all layers and the circuit's helper neurons."""

    input_spikes: float
    synaptic_ops: float  # one spike at one stored synapse
    neuron_updates: float
    output_spikes: float  # fired by any neuron
    messages: float  # one spike sent along one projection


def activity_events(network: Network, trains: SpikeTrains, activity: Activity) -> EventCounts:
    circuit, fired, nodes = lower(network), activity.fired, len(trains)
    _, input_spikes = trains.counts()
    spikes = {
        # A clock fires once a node.
        name: fired[part.layer][part.members] if part.layer else np.full(part.size, nodes)
        for name, part in circuit.populations.items()
    }
    emitted = sum(int(counts.sum()) for counts in spikes.values())
    spikes[INPUT] = input_spikes
    sent = [(spikes[each.source], each.fan_out) for each in circuit.projections]
    return EventCounts(
        input_spikes=int(input_spikes.sum()) / nodes,
        synaptic_ops=sum(int(counts @ fan_out) for counts, fan_out in sent) / nodes,
        neuron_updates=circuit.period * sum(part.size for part in circuit.populations.values()),
        output_spikes=emitted / nodes,
        messages=sum(int(counts[fan_out > 0].sum()) for counts, fan_out in sent) / nodes,
    )
