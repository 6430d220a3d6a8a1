"""The network as stock Lava parts: LIF populations and the projections between them.

This is what is deployed, so it is also what events are counted on and what must fit a chip.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from neurograph.network.layers import FULL_DECAY, Layer, Network, feedback_exponent

if TYPE_CHECKING:
    from neurograph.kernels.windows import Windows

INPUT = "input"
# Two synapses of this weight and exponent take half the state's range from u, which silences
# any neuron whose membrane is within half the range of zero.
_FLUSH_WEIGHT, _FLUSH_EXPONENT, _CLOCKS = -256, 7, 2
FLUSH_RANGE = (-_FLUSH_WEIGHT << _FLUSH_EXPONENT) * _CLOCKS  # in weight units


@dataclass(frozen=True)
class Population:
    """One `LIFReset`. It works on step s of a node at Lava's time s + `offset`."""

    layer: str  # empty for a clock
    members: np.ndarray  # which neurons of the layer's whole population these are
    threshold: np.ndarray
    bias: np.ndarray  # in weight units
    current_decay: int
    voltage_decay: int
    offset: int
    readout: np.ndarray | None = None  # (classes, size): what a spike adds to the output

    @property
    def size(self) -> int:
        return len(self.members)


@dataclass(frozen=True)
class Projection:
    """One `Conv` if it has windows, one `Dense` if the weights are an array, else one `Sparse`."""

    source: str
    target: str
    weights: np.ndarray | sparse.csr_matrix  # (target size, source size), or the filters
    exponent: int = 0
    windows: Windows | None = None

    @property
    def fan_out(self) -> np.ndarray:
        """Stored synapses of each source neuron."""
        rows, columns = self.weights.shape
        if self.windows:
            sources = self.windows.sources()
            return rows * np.bincount(sources[sources >= 0], minlength=self.windows.inputs)
        if isinstance(self.weights, np.ndarray):
            return np.full(columns, rows)
        return np.bincount(self.weights.indices, minlength=columns)


@dataclass(frozen=True)
class Circuit:
    inputs: int
    populations: dict[str, Population]
    projections: tuple[Projection, ...]
    period: int  # steps from one node to the next

    @property
    def latency(self) -> int:
        """Steps from an input spike to the last layer's answer."""
        return max(population.offset for population in self.populations.values()) - 1


def lower(network: Network) -> Circuit:
    """Subtractive reset is a synapse from each neuron to itself. A negative spike is the spike of
    a twin neuron with opposite weights. Feedback from a node's last step would reach the next
    node, so a clock silences such layers for one extra step.
    """
    flushed = any(layer.subtract is not None for layer in network.layers.values())
    period = network.steps + flushed
    populations: dict[str, Population] = {}
    projections: list[Projection] = []
    for branch, layers in enumerate(network.branches):
        source, signed = INPUT, False
        for depth, layer in enumerate(layers):
            name = f"{branch}.{depth}"
            twins = layer.negative_threshold is not None
            weights = np.vstack([layer.weights, -layer.weights]) if twins else layer.weights
            weights = np.hstack([weights, -weights]) if signed else weights
            stored = sparse.csr_matrix(weights) if layer.sparse else weights
            projections.append(Projection(source, name, stored, windows=layer.windows))
            populations[name] = _population(name, layer, depth + 2, depth == len(layers) - 1)
            if layer.subtract is not None:
                populations[f"{name}.clock"] = _clock(period, depth + 1)
                flush = np.full((len(weights), _CLOCKS), _FLUSH_WEIGHT)
                projections.append(Projection(f"{name}.clock", name, flush, _FLUSH_EXPONENT))
                projections.append(_feedback(name, layer))
            source, signed = name, twins
    return Circuit(network.inputs, populations, tuple(projections), period)


def _population(name: str, layer: Layer, offset: int, last: bool) -> Population:
    threshold = layer.both("threshold")
    bias = (
        np.zeros_like(threshold) if layer.bias is None else np.tile(layer.bias, layer.view.places)
    )
    if layer.subtract is not None:
        # v only compares here, so one threshold and a bias a neuron give every neuron its own.
        shared = (threshold.min() + threshold.max()) // 4 * 2
        threshold, bias = np.full_like(threshold, shared), shared - threshold
    identity = np.eye(layer.neurons * last, dtype=np.int8)
    return Population(
        layer=name,
        members=np.arange(len(threshold)),
        threshold=threshold,
        bias=bias,
        current_decay=layer.current_decay,
        voltage_decay=layer.voltage_decay,
        offset=offset,
        readout=np.hstack([identity, -identity])[:, : len(threshold)] if last else None,
    )


def _clock(period: int, offset: int) -> Population:
    """Counts steps and fires on the last of each period."""
    ones = np.ones(_CLOCKS, dtype=np.int64)
    return Population("", np.arange(_CLOCKS), ones * (period - 1), ones, FULL_DECAY, 0, offset)


def _feedback(name: str, layer: Layer) -> Projection:
    amounts = layer.both("subtract")
    exponent = feedback_exponent(amounts.max())
    weights = -np.diag(amounts >> exponent)
    if layer.negative_subtract is not None:
        weights -= np.roll(weights, layer.neurons, axis=0)
    return Projection(name, name, sparse.csr_matrix(weights), exponent)


def split_by_threshold(circuit: Circuit) -> Circuit:
    """The same circuit with one threshold a population, which is all that a stock LIF declares."""
    groups = {INPUT: {INPUT: np.arange(circuit.inputs)}}
    populations = {}
    for name, whole in circuit.populations.items():
        values = np.unique(whole.threshold)
        groups[name] = {
            name if len(values) == 1 else f"{name}@{value}": np.flatnonzero(
                whole.threshold == value
            )
            for value in values
        }
        for part, at in groups[name].items():
            populations[part] = replace(
                whole,
                members=whole.members[at],
                threshold=whole.threshold[at],
                bias=whole.bias[at],
                readout=None if whole.readout is None else whole.readout[:, at],
            )
    projections = tuple(
        whole  # neither end of a convolution is ever split
        if whole.windows
        else Projection(source, target, whole.weights[rows][:, columns], whole.exponent)
        for whole in circuit.projections
        for target, rows in groups[whole.target].items()
        for source, columns in groups[whole.source].items()
    )
    return replace(circuit, populations=populations, projections=projections)
