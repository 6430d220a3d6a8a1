"""A network's weights as plain products and rectifiers, which is how a GPU would run them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.kernels.edges import entering, spread
from neurograph.kernels.products import product
from neurograph.network import INPUT, EdgeProjection, Network, Projection
from neurograph.network.circuit import Synapses
from neurograph.network.edges import Edges
from neurograph.network.emulator import input_drive
from neurograph.spikes import SpikeTrains

SWEEPS = 3  # around a cycle, such as a graph's edges

Multiply = Callable[[Projection | EdgeProjection, Any], Any]


def class_scores(
    network: Network, rates: Any, multiply: Multiply, vector: Callable[[Any], Any]
) -> Any:
    """From (nodes, inputs) spikes a step, in NumPy or torch. `vector` converts to their type."""
    values = {INPUT: rates}
    scores: dict[str, Any] = {}
    for name in network.depth:
        population, into = network.populations[name], network.into(name)
        forward = [multiply(p, values[p.source]) for p in into if not network.on_cycle(p)]
        scores[name] = sum(forward[1:], forward[0]) if forward else 0
        if population.bias is not None:
            scores[name] = scores[name] + vector(population.bias)
        drive, threshold = scores[name], vector(population.threshold)
        own = [p for p in into if p.source == name]
        for _ in range(SWEEPS if own else 0):
            fired = (scores[name] / threshold).clip(0, 1)
            scores[name] = sum((multiply(each, fired) for each in own), drive)
        scores[name] = scores[name] / threshold
        values[name] = scores[name].clip(0, 1)  # a neuron fires at most once a step
        # A hidden neuron that keeps what is left of its input passes on only whole spikes.
        keeps = population.subtract is not None and population.current_decay == 1
        if keeps and name not in network.outputs:
            values[name] = values[name] * network.steps // 1 / network.steps
    if network.readout:  # whose columns are the outputs' neurons, one population after another
        ends = np.cumsum([network.populations[name].size for name in network.outputs])[:-1]
        parts = zip(network.outputs, np.split(network.readout.weights.T, ends), strict=True)
        return sum(scores[name] @ vector(weights) for name, weights in parts)
    return sum((scores[name] for name in network.outputs[1:]), scores[network.outputs[0]])


class Counted:
    """Multiplies in NumPy, and counts the multiply-accumulates of a dense and a sparse product.

    The sparse one skips zero inputs, the weights that are not stored, and zeros along edges.
    """

    def __init__(self, edges: Edges | None) -> None:
        self.edges, self.dense, self.sparse = edges, 0, 0

    def __call__(self, projection: Projection | EdgeProjection, values: Any) -> np.ndarray:
        if isinstance(projection, EdgeProjection):
            assert self.edges is not None
            matrix = self.edges.coefficients(projection.relation)
            self.dense += matrix.nnz * len(projection.gains)
            self.sparse += int(np.diff(matrix.indptr) @ np.count_nonzero(values, axis=1))
            parts = matrix.indptr, matrix.indices, matrix.data
            return spread(parts, values) * projection.gains.astype(np.float32)
        stored = Synapses("", "", projection.stored, windows=projection.windows).fan_out
        nodes = len(values) if isinstance(values, SpikeTrains) else values.shape[0]
        self.dense += nodes * projection.weights.size * projection.view.places
        if isinstance(values, SpikeTrains):
            self.sparse += int(stored @ values.totals())
            return input_drive(values, projection).sum(axis=0) / values.steps
        if not sparse.issparse(values):
            self.sparse += nodes * int(stored.sum())
            return projection.drive(values)
        self.sparse += int(stored @ entering(values.indices, len(stored)))
        if projection.windows or sparse.issparse(projection.weights):
            return projection.drive(values.toarray())
        return product(values, projection.scaled.T.astype(np.float32))


def plain_rates(network: Network, trains: SpikeTrains, counted: Counted) -> np.ndarray:
    rates = trains if trains.encoder == "listed" else trains.mean_rates()
    return class_scores(network, rates, counted, lambda v: v.astype(np.float32))
