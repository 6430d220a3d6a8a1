"""The integer network at full speed, spike for spike as Lava runs it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from neurograph.kernels import neurons
from neurograph.kernels.raster import fastest_form
from neurograph.network.layers import FULL_DECAY, VECTORS, Layer, Network
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError

_BATCH_STATES = 2**19  # neuron-steps at a time, so that a batch stays in the cache


class Trace(NamedTuple):
    """A layer's (steps, nodes, neurons) spikes and voltages; voltages are in weight units."""

    spikes: np.ndarray
    voltage: np.ndarray


class Activity(NamedTuple):
    """What a network did for some nodes, on any target."""

    output: np.ndarray  # (nodes, classes, steps) int8, with latency removed
    fired: dict[str, np.ndarray]  # spikes of each neuron of each layer's population, all nodes


def keep(decay: int) -> float:
    """The share of a state that survives one step."""
    return 1 - decay / FULL_DECAY


def parameter_table(layer: Layer) -> np.ndarray:
    table = np.zeros((len(VECTORS), len(layer.weights)))
    table[neurons.NEGATIVE_THRESHOLD] = np.inf
    for row, name in enumerate(VECTORS):
        if getattr(layer, name) is not None:
            table[row] = getattr(layer, name)
    return table


def integrate(
    drive: np.ndarray, table: np.ndarray, keep_u: float, keep_v: float, dtype: type = np.int8
) -> Trace:
    """Run neurons over a (steps, nodes, neurons) float32 `drive`, which becomes the voltage."""
    spikes: np.ndarray = np.empty(drive.shape, dtype=dtype)
    flat, table = drive.reshape(len(drive), -1), table.astype(np.float64)
    neurons.integrate(flat, table, keep_u, keep_v, spikes.reshape(flat.shape))
    return Trace(spikes, drive)


def trace(network: Network, trains: SpikeTrains) -> dict[str, Trace]:
    """Spikes and voltages of every layer, by name."""
    if trains.steps != network.steps:
        raise InputError(f"The network runs for {network.steps} steps, not {trains.steps}.")
    return dict(zip(network.layers, _traces(network, trains), strict=True))


def first_drive(trains: SpikeTrains, layer: Layer) -> np.ndarray:
    if layer.inputs != trains.inputs:
        raise InputError(f"The layer takes {layer.inputs} inputs, not {trains.inputs}.")
    if layer.windows:
        return layer.view.drive(trains.raster(), layer.weights)
    return fastest_form(trains, layer.neurons).drive(layer.weights)


def _traces(network: Network, trains: SpikeTrains) -> Iterator[Trace]:
    for layers in network.branches:
        below = None
        for layer in layers:
            drive = (
                layer.view.drive(below.spikes, layer.weights)
                if below
                else first_drive(trains, layer)
            )
            decays = keep(layer.current_decay), keep(layer.voltage_decay)
            below = integrate(drive, parameter_table(layer), *decays)
            yield below


def batch_size(steps: int, neurons: int) -> int:
    return max(_BATCH_STATES // (steps * neurons), 64)


@njit(cache=True)
def _tally(frames: np.ndarray, sign: np.int8) -> np.ndarray:
    counts = np.zeros(frames.shape[1], np.int32)
    for frame in range(len(frames)):
        for neuron in range(len(counts)):
            counts[neuron] += frames[frame, neuron] == sign
    return counts


def emulate(network: Network, trains: SpikeTrains) -> Activity:
    layers = network.layers
    last = [f"{branch}.{len(chain) - 1}" for branch, chain in enumerate(network.branches)]
    output = np.zeros((network.steps, len(trains), network.classes), dtype=np.int8)
    fired = {
        name: np.zeros(len(layer.both("threshold")), np.int64) for name, layer in layers.items()
    }
    size = batch_size(network.steps, max(layer.neurons for layer in layers.values()))
    for number, batch in enumerate(trains.batches(size)):
        for name, (spikes, _) in trace(network, batch).items():
            signs = (1,) if layers[name].negative_threshold is None else (1, -1)
            frames = spikes.reshape(-1, spikes.shape[2])
            fired[name] += np.concatenate([_tally(frames, np.int8(sign)) for sign in signs])
            if name in last:
                output[:, number * size :][:, :size] += spikes
    return Activity(output.transpose(1, 2, 0), fired)
