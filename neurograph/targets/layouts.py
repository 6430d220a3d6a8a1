"""Ways to put nodes through a circuit: side by side, or one after another."""

from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import numpy as np
from scipy import sparse

from neurograph.kernels.edges import edge_weight
from neurograph.network import INPUT, Network, Projection
from neurograph.network.circuit import Circuit, Synapses, lower
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError
from neurograph.targets.blueprint import Source

Layout = Literal["abreast", "serial", "chip"]
_COPIED = 4096  # the most synapses a node that are worth a copy for each node


@dataclass(frozen=True)
class Arrangement:
    """`copies` of a node's circuit side by side, each of which takes `turns` nodes."""

    circuit: Circuit  # of all the copies
    sources: dict[str, Source]
    copies: int
    turns: int

    @property
    def steps(self) -> int:
        return self.circuit.lead_in + self.turns * self.circuit.period + self.circuit.latency


def require_single_nodes(network: Network, what: str) -> None:
    if network.uses_edges:
        raise InputError(
            f"This network's synapses are a graph's edges, so all its nodes run at once, and "
            f"{what} takes one node at a time. Train with --recipe precomputed for that, or "
            "export this network with --format lava."
        )


def choose(network: Network, layout: str) -> Layout:
    """Copies of a convolution would no longer share their weights, so it does not run abreast."""
    if layout not in get_args(Layout):
        raise InputError(f"Unknown layout '{layout}'; choose from {', '.join(get_args(Layout))}.")
    if layout == "serial":
        require_single_nodes(network, "the serial layout")
    shared = any(isinstance(each, Projection) and each.windows for each in network.projections)
    streams = layout == "abreast" and shared and not network.uses_edges
    return "serial" if streams else cast(Layout, layout)


def side_by_side(network: Network, layout: Layout) -> bool:
    return layout == "abreast" or network.uses_edges


def arrange(
    network: Network, trains: SpikeTrains, edges: Edges | None, layout: Layout
) -> Arrangement:
    circuit = lower(network, padded=layout == "chip")
    if side_by_side(network, layout):
        return _abreast(circuit, trains, edges, shared(network, circuit, trains))
    node, line, step = trains.events()
    times = circuit.lead_in + node * circuit.period + step
    source = Source(size=network.inputs, lines=line, times=times)
    return Arrangement(circuit, {INPUT: source}, 1, len(trains))


def input_lines(trains: SpikeTrains) -> np.ndarray:
    """At most this many inputs of each node spike."""
    return np.minimum(trains.counts()[0], np.minimum(trains.rates_per_node, trains.inputs))


def shared(network: Network, circuit: Circuit, trains: SpikeTrains) -> bool:
    """Whether nodes that run abreast share one matrix for each projection, since copies would be
    large. Lava also takes a matrix of delays apart at every step, which is slow at that width.
    """
    if network.uses_edges or len(trains) == 1:
        return False
    lines, synapses = input_lines(trains).mean(), circuit.synapses
    own = sum(lines * e.fan_out.mean() if e.source == INPUT else e.fan_out.sum() for e in synapses)
    return own > _COPIED + network.inputs or any(np.ndim(each.delay) for each in synapses)


def _wired(trains: SpikeTrains, delay: int) -> tuple[Source, np.ndarray, np.ndarray]:
    """A line for each input of each node that spikes at all, with that node and input."""
    node, column, step = trains.events()
    keys = node.astype(np.int64) * trains.inputs + column
    if (keys[1:] > keys[:-1]).all():  # no input spikes twice
        lines = np.arange(len(keys))
    else:
        keys, lines = np.unique(keys, return_inverse=True)
    # The extra first line never spikes, and gives even silent nodes a port.
    source = Source(size=len(keys) + 1, lines=lines.astype(np.int32) + 1, times=step + delay)
    return source, *np.divmod(np.append(0, keys), trains.inputs)


def _abreast(
    circuit: Circuit, trains: SpikeTrains, edges: Edges | None, share: bool
) -> Arrangement:
    """One copy of the circuit a node, in `Sparse` Processes. A Lava step costs about the same at
    any width. Spikes from the host are wired only where they come; other synapses are never read.
    """
    nodes, synapses = len(trains), []
    if share:
        node, line, step = trains.events()
        size, times = nodes * trains.inputs, step + circuit.lead_in
        source = Source(size=size, lines=node * trains.inputs + line, times=times)
    else:
        source, *inputs = _wired(trains, circuit.lead_in)
    sources = {INPUT: source}
    for each in circuit.synapses:
        if share:
            synapses.append(replace(each, copies=nodes))
            continue
        width = each.matrix.shape[1]
        lines = inputs if each.source == INPUT else np.divmod(np.arange(nodes * width), width)
        if not each.along_edges:
            synapses.append(_within_nodes(each, nodes, *lines))
            continue
        assert edges is not None
        synapses.append(_along_edges(each, edges, *lines))
        if each.source in edges.boundary:
            name, latency = f"{each.source} outside", circuit.populations[each.source].offset - 1
            sources[name], node, neuron = _wired(edges.boundary[each.source], latency)
            synapses.append(replace(_along_edges(each, edges, nodes + node, neuron), source=name))
    populations = {
        name: each.take(np.tile(np.arange(each.size), nodes))
        for name, each in circuit.populations.items()
    }
    sizes = {name: each["size"] for name, each in sources.items()}
    wide = replace(circuit, sources=sizes, populations=populations, synapses=tuple(synapses))
    return Arrangement(wide, sources, nodes, 1)


def _within_nodes(synapses: Synapses, nodes: int, node: np.ndarray, neuron: np.ndarray) -> Synapses:
    """From each line, which is a `neuron` of a `node`, to that node's copy of the target."""
    block = sparse.csc_matrix(synapses.matrix, dtype=np.int16)
    size, wide = block.shape[0], block[:, neuron]
    rows = wide.indices + np.repeat((node * size).astype(np.int32), np.diff(wide.indptr))
    wide = sparse.csc_matrix((wide.data, rows, wide.indptr), (nodes * size, len(neuron)))
    delay = synapses.delays_of(np.tile(np.arange(size), nodes), neuron)
    return replace(synapses, weights=wide.tocsr(), windows=None, delay=delay)


def _along_edges(
    synapses: Synapses, edges: Edges, node: np.ndarray, neuron: np.ndarray
) -> Synapses:
    """From each line to its node's neighbours. A weight that rounds to 0 is no synapse."""
    size, gains = synapses.weights.shape[0], sparse.csc_matrix(synapses.weights)[:, neuron].tocoo()
    reached = edges.coefficients(str(synapses.relation))[node[gains.col]].tocoo()
    weights = edge_weight(reached.data, gains.data.astype(np.float32)[reached.row])
    places = reached.col * size + gains.row[reached.row], gains.col[reached.row]
    wide = sparse.csr_matrix((weights.astype(np.int16), places), (edges.nodes * size, len(node)))
    wide.eliminate_zeros()
    return replace(synapses, weights=wide)


def split_by_threshold(circuit: Circuit) -> tuple[Circuit, dict[str, dict[str, np.ndarray]]]:
    """The same circuit with one threshold a population, which is all that a stock LIF declares.

    With it come each population's parts, as the places of their neurons.
    """
    parts = {}
    for name, whole in circuit.populations.items():
        values = np.unique(whole.threshold)
        parts[name] = {
            f"{name}@{value}" if values[1:].size else name: np.flatnonzero(whole.threshold == value)
            for value in values
        }
    groups = parts | {name: {name: np.arange(size)} for name, size in circuit.sources.items()}
    synapses = tuple(
        whole  # neither end of a convolution is ever split
        if (source, target) == (whole.source, whole.target)
        else replace(
            whole,
            source=source,
            target=target,
            weights=whole.weights[rows][:, columns],
            delay=whole.delays_of(rows, columns),
        )
        for whole in circuit.synapses
        for target, rows in groups[whole.target].items()
        for source, columns in groups[whole.source].items()
    )
    populations = {
        part: circuit.populations[name].take(places)
        for name in parts
        for part, places in parts[name].items()
    }
    return replace(circuit, populations=populations, synapses=synapses), parts
