"""Counting what a run cost, on the circuit that is deployed."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from neurograph.network.circuit import Circuit
from neurograph.network.projections import INPUT


@dataclass(frozen=True)
class EventCounts:
    """Over all populations and the circuit's helper neurons."""

    input_spikes: float = 0
    synaptic_ops: float = 0  # one spike at one stored synapse
    neuron_updates: float = 0
    output_spikes: float = 0  # fired by any neuron
    messages: float = 0  # one spike sent along one projection, or along one edge
    edge_synaptic_ops: float = 0  # the part of `synaptic_ops` that crosses edges

    @classmethod
    def along_edges(cls, operations: int) -> EventCounts:
        return cls(synaptic_ops=operations, messages=operations, edge_synaptic_ops=operations)

    def __add__(self, other: EventCounts) -> EventCounts:
        return EventCounts(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __truediv__(self, nodes: int) -> EventCounts:
        return EventCounts(*(count / nodes for count in astuple(self)))


def events_by_population(
    circuit: Circuit, fired: Mapping[str, np.ndarray], periods: int
) -> dict[str, EventCounts]:
    """Given the spikes of each neuron and source line in that many periods.

    A population answers for its own neurons, and for the synapses into it. Idle steps belong to one
    chip, and are priced with it.
    """
    spent = {INPUT: EventCounts(input_spikes=int(fired[INPUT].sum()))}
    for name, population in circuit.populations.items():
        updates = periods * (circuit.period - circuit.idle) * population.size
        spent[name] = EventCounts(neuron_updates=updates, output_spikes=int(fired[name].sum()))
    for each in circuit.synapses:
        spikes, fan_out = fired[each.source], np.tile(each.fan_out, each.copies)
        operations = int(spikes @ fan_out)
        spent[each.target] += (
            EventCounts.along_edges(operations)
            if each.along_edges
            else EventCounts(synaptic_ops=operations, messages=int(spikes[fan_out > 0].sum()))
        )
        if each.source in circuit.populations and circuit.populations[each.source].clock:
            spent[each.target] += spent.pop(each.source, EventCounts())
    return spent


def count_events(circuit: Circuit, fired: Mapping[str, np.ndarray], periods: int) -> EventCounts:
    return sum(events_by_population(circuit, fired, periods).values(), EventCounts())
