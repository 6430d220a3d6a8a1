"""Running a network's input spikes through the real Lava runtime."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurograph.network import Network
from neurograph.network.circuit import FLUSH_RANGE, INPUT, Circuit, lower
from neurograph.network.emulator import Activity, trace
from neurograph.spikes import SpikeTrains
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.targets import layouts
from neurograph.targets.layouts import Layout
from neurograph.targets.supervisor import LavaWorker

# Nodes go through in waves of bounded size, each a Lava run, so memory does not grow with them.
_WAVE_SYNAPSES = 12_000_000
_WAVE_SPIKES = 8_000_000
_WAVE_BUFFER = 40_000_000  # values in the buffers of a layout with one copy
_READ_COST = 100  # Lava reads a sink back one value at a time


def run_on_lava(
    network: Network, trains: SpikeTrains, layout: str = "abreast", *, on_loihi: bool = False
) -> Activity:
    """Run every node, and record every layer."""
    circuit, layout = lower(network), layouts.choose(network, layout)
    if layout != "abreast":
        _require_flushable(network, trains)
    output = np.zeros((len(trains), network.classes, network.steps), dtype=np.int8)
    fired = {
        name: np.zeros(each.size, np.int64)
        for name, each in circuit.populations.items()
        if each.layer
    }
    arrange = layouts.ARRANGE[layout]
    with LavaWorker() as worker, progress.bar("Running on Lava", len(trains)) as advance:
        for wave in _waves(circuit, trains, layout):
            nodes = wave.stop - wave.start
            job = replace(arrange(circuit, nodes, *trains[wave].events()), on_loihi=on_loihi)
            share = nodes / job.steps
            records = worker.run(job, lambda steps, share=share: advance(steps * share))  # type: ignore[misc]
            for name, record in records.items():
                population = job.circuit.populations[name]
                spikes = layouts.by_node(job, name, record, nodes)[:, : network.steps]
                members = population.members[: spikes.shape[2]]
                fired[population.layer][members] += spikes.sum(axis=(0, 1))
                if population.readout is not None:
                    for label, neuron in zip(*population.readout.nonzero(), strict=True):
                        sign = population.readout[label, neuron]
                        output[wave, label] += sign * spikes[:, :, neuron]
    return Activity(output, fired)


def _require_flushable(network: Network, trains: SpikeTrains) -> None:
    subtracting = {name: each for name, each in network.layers.items() if each.subtract is not None}
    for batch in trains.batches(256) if subtracting else ():
        traces = trace(network, batch)
        for name, layer in subtracting.items():
            last = np.abs(traces[name].voltage[-1]).max() + layer.both("subtract").max()
            if last >= FLUSH_RANGE:
                raise InputError(
                    f"A membrane of layer {name} ends at {last:,.0f} weight units, and nodes can "
                    f"follow one another exactly only below {FLUSH_RANGE:,}. Use the abreast "
                    "layout, or train with a larger neurons.weight_range."
                )


def _waves(circuit: Circuit, trains: SpikeTrains, layout: Layout) -> Iterator[slice]:
    neurons = sum(population.size for population in circuit.populations.values())
    if layout != "abreast":
        cost = _READ_COST if layout == "chip" else 1
        per_node = circuit.period * (circuit.inputs + cost * neurons) / _WAVE_BUFFER
        load = np.full(len(trains), per_node)
    else:
        spikes, _ = trains.counts()
        first = sum(p.weights.shape[0] for p in circuit.projections if p.source == INPUT)
        inner = sum(p.weights.size for p in circuit.projections if p.source != INPUT)
        synapses = np.minimum(spikes, trains.rates_per_node) * first + inner
        load = np.maximum(
            (synapses + neurons * circuit.period / 8) / _WAVE_SYNAPSES, spikes / _WAVE_SPIKES
        )
    starts = np.flatnonzero(np.diff(np.floor(np.cumsum(load)), prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(trains)])
