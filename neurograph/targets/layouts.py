"""Ways to put nodes through a circuit: side by side, or one after another as on a chip."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
from scipy import sparse

from neurograph.network import Network
from neurograph.network.circuit import INPUT, Circuit, Projection, split_by_threshold
from neurograph.support.errors import InputError

Layout = Literal["abreast", "serial", "chip"]


@dataclass(frozen=True)
class Job:
    """One Lava run: a circuit and the input line and step of each spike sent to it."""

    circuit: Circuit
    lines: np.ndarray
    times: np.ndarray
    steps: int
    layout: Layout
    on_loihi: bool = False


def abreast(
    circuit: Circuit, nodes: int, node: np.ndarray, source: np.ndarray, step: np.ndarray
) -> Job:
    """One copy of the circuit a node, in block-diagonal `Sparse` Processes.

    A Lava step costs about the same at any width. A copy is wired only to the inputs on which its
    node spikes; the other synapses would never be read. Events come ordered by node and input.
    """
    new = np.ones(len(node), dtype=bool)
    new[1:] = (node[1:] != node[:-1]) | (source[1:] != source[:-1])
    # The extra first line never spikes, and gives even silent nodes a port.
    line_node, line_input = np.append(0, node[new]), np.append(0, source[new])

    def widen(projection: Projection) -> Projection:
        block = sparse.csc_matrix(projection.weights, dtype=np.int16)
        size, width = block.shape
        if projection.source == INPUT:
            owner, column = line_node, line_input
        else:
            owner, column = np.divmod(np.arange(nodes * width), width)
        wide = block[:, column]
        rows = wide.indices + np.repeat((owner * size).astype(np.int32), np.diff(wide.indptr))
        wide = sparse.csc_matrix((wide.data, rows, wide.indptr), shape=(nodes * size, len(column)))
        return replace(projection, weights=wide.tocsr())

    populations = {
        name: replace(
            one,
            members=np.tile(one.members, nodes),
            threshold=np.tile(one.threshold, nodes),
            bias=np.tile(one.bias, nodes),
        )
        for name, one in circuit.populations.items()
    }
    wide = Circuit(
        len(line_node), populations, tuple(map(widen, circuit.projections)), circuit.period
    )
    return Job(
        wide, np.cumsum(new, dtype=np.int32), step, circuit.period + circuit.latency, "abreast"
    )


def serial(
    circuit: Circuit, nodes: int, node: np.ndarray, source: np.ndarray, step: np.ndarray
) -> Job:
    """Nodes back to back through one copy."""
    steps = nodes * circuit.period + circuit.latency
    return Job(circuit, source, node * circuit.period + step, steps, "serial")


def chip(
    circuit: Circuit, nodes: int, node: np.ndarray, source: np.ndarray, step: np.ndarray
) -> Job:
    """The same with one threshold a population, between stock buffers."""
    return replace(serial(split_by_threshold(circuit), nodes, node, source, step), layout="chip")


ARRANGE = {"abreast": abreast, "serial": serial, "chip": chip}


def choose(network: Network, layout: str) -> Layout:
    """Copies of a convolution would no longer share their weights, so it cannot run abreast."""
    if layout not in ARRANGE:
        raise InputError(f"Unknown layout '{layout}'; choose from {', '.join(ARRANGE)}.")
    shared = any(layer.windows for layer in network.layers.values())
    return "serial" if layout == "abreast" and shared else cast(Layout, layout)


def by_node(job: Job, name: str, record: np.ndarray, nodes: int) -> np.ndarray:
    """A population's (Lava steps, size) record as (nodes, period, neurons), without latency."""
    period, delay = job.circuit.period, job.circuit.populations[name].offset - 1
    if job.layout == "abreast":
        return record[delay:][:period].reshape(period, nodes, -1).transpose(1, 0, 2)
    return record[delay:][: nodes * period].reshape(nodes, period, -1)
