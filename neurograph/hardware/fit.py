"""Whether a circuit fits a chip. It is a count against published limits, not a compiler run."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import sparse

from neurograph.hardware.profiles import Limit, Limits
from neurograph.network import INPUT, Network, Projection
from neurograph.network.circuit import Circuit, Synapses, lower
from neurograph.network.edges import Edges
from neurograph.network.emulator import input_drive
from neurograph.spikes import SpikeTrains

# What one neuron alone may need too much of, and what to change if it does.
_PER_CORE = {
    "neurons_per_core": "use smaller layers or fewer inputs (for nodes, search.inputs)",
    "synapse_bits_per_core": "use fewer inputs or lower neurons.weight_bits",
    "axons_in_per_core": "use smaller layers or fewer inputs (for nodes, search.inputs)",
    "axons_out_per_core": "use a smaller next layer",
    "thresholds_per_core": 'set neurons.thresholds = "layer"',
}


_STREAM = "use --recipe precomputed, which takes one node at a time"
_EDGE_BITS = 8
_PEAK_NODES = 256  # searched for the largest synaptic input


@dataclass(frozen=True)
class Load:
    """What the data asks of a chip."""

    peak_input: int = 0  # the largest synaptic input seen in one step
    # Where a graph runs at once, each node's inputs that spike, and the edges into it.
    lines: np.ndarray | None = None
    degrees: np.ndarray | None = None

    @classmethod
    def of(cls, network: Network, trains: SpikeTrains, edges: Edges | None) -> Load:
        some = trains[:_PEAK_NODES].compact()
        first = (p for p in network.projections if isinstance(p, Projection) and p.source == INPUT)
        peak = int(max(np.abs(input_drive(some, each)).max() for each in first))
        if edges is None:
            return cls(peak)
        return cls(peak, np.minimum(trains.rates_per_node, trains.counts()[0]), edges.degrees)

    @property
    def copies(self) -> int:
        """The nodes that a chip holds at once."""
        return 1 if self.lines is None else len(self.lines)


@dataclass(frozen=True)
class Violation:
    limit: str
    where: str
    value: int
    allowed: str
    fix: str


@dataclass(frozen=True)
class Fit:
    cores: dict[str, int]  # by population
    violations: tuple[Violation, ...]


def weight_bits(projection: Synapses) -> int:
    """The width of the signed mantissa that holds the weights, given a shared exponent."""
    if projection.along_edges:
        return _EDGE_BITS
    weights = sparse.csr_matrix(projection.weights).data.astype(np.int64)
    if not weights.any():
        return 1
    shared = int(np.bitwise_or.reduce(np.abs(weights)))
    weights = weights // (shared & -shared)
    return int(max(weights.max(), -weights.min() - 1, 0)).bit_length() + 1


def _stored(projection: Synapses) -> sparse.csr_matrix:
    """The bits that each stored synapse takes. A sparse one also stores its target's index.

    A convolution counts as a copy of its weights for each window, which is an upper bound.
    """
    if projection.windows:
        bits = np.full(projection.weights.shape, weight_bits(projection), np.int8)
        return projection.windows.unrolled(bits)
    if isinstance(projection.weights, np.ndarray):
        return sparse.csr_matrix(np.full(projection.weights.shape, weight_bits(projection)))
    index = (projection.weights.shape[0] - 1).bit_length()
    return (projection.weights != 0) * (weight_bits(projection) + index)


def _incoming(circuit: Circuit, name: str) -> sparse.csr_matrix:
    """The bits of every synapse into a population, one row a neuron."""
    nothing = sparse.csr_matrix((circuit.populations[name].size, 1), dtype=np.int8)
    stored = (_stored(each) for each in circuit.synapses if each.target == name)
    return sparse.hstack([nothing, *stored], format="csr")


def _neuron_rows(bits: sparse.csr_matrix, limits: Limits) -> np.ndarray:
    per_row = limits.synapses_per_row.value if limits.synapses_per_row else math.inf
    return np.maximum(np.ceil(bits.getnnz(axis=1) / per_row), 1)


@njit(cache=True)
def _most_distinct(values: np.ndarray, starts: np.ndarray) -> int:
    """The most distinct values, which are not negative, between one start and the next."""
    last_seen, most = np.full(values.max() + 1 if len(values) else 0, -1), 0
    for group in range(len(starts) - 1):
        distinct = 0
        for value in values[starts[group] : starts[group + 1]]:
            distinct += last_seen[value] != group
            last_seen[value] = group
        most = max(most, distinct)
    return most


def _demand(
    bits: sparse.csr_matrix, thresholds: np.ndarray, targets: int, limits: Limits, cores: int
) -> dict[str, int]:
    """The most that any core needs, if some share the neurons that are the rows of `bits`."""
    each, larger = divmod(len(thresholds), cores)
    starts = np.arange(cores + 1) * each + np.minimum(np.arange(cores + 1), larger)

    def most(by_neuron: np.ndarray) -> int:
        return int(np.add.reduceat(by_neuron, starts[:-1]).max())

    return {
        "neurons_per_core": most(_neuron_rows(bits, limits)),
        "synapse_bits_per_core": most(np.ravel(bits.sum(axis=1))),
        "axons_in_per_core": _most_distinct(bits.indices, bits.indptr[starts]),
        "axons_out_per_core": int(starts[1]) * targets,
        "thresholds_per_core": _most_distinct(thresholds, starts),
    }


def _over(limit: Limit | None, value: int, name: str, where: str, fix: str) -> Iterator[Violation]:
    if limit is not None and value > limit.value:
        yield Violation(name.replace("_", " "), where, value, f"at most {limit.value:,}", fix)


def _place(
    circuit: Circuit, name: str, cores: dict[str, int], limits: Limits
) -> tuple[int, list[Violation]]:
    """Share a population's neurons among the fewest cores that hold them."""
    population = circuit.populations[name]
    order = np.argsort(population.threshold, kind="stable")
    bits = _incoming(circuit, name)[order]
    targets = sum(cores.get(each.target, 1) for each in circuit.synapses if each.source == name)

    def broken(parts: int) -> list[Violation]:
        needs = _demand(bits, population.threshold[order], targets, limits, parts)
        return [
            violation
            for key, fix in _PER_CORE.items()
            for violation in _over(getattr(limits, key), needs[key], key, name, fix)
        ]

    options = range(1, (population.size if limits.cores.value > 1 else 1) + 1)
    incurable = len(broken(options[-1]))
    parts = options[bisect.bisect_left(options, True, key=lambda n: len(broken(n)) <= incurable)]
    return parts, broken(parts)


def _place_graph(
    circuit: Circuit, name: str, load: Load, limits: Limits
) -> tuple[int, list[Violation]]:
    """The fewest cores that a copy of the population at each node can fill, with each node's
    neurons together where they fit. Every synapse is stored with its target's index.
    """
    assert load.lines is not None and load.degrees is not None
    size, none = circuit.populations[name].size, np.zeros(load.copies)
    index, bits, axons_in, axons_out = (size * load.copies - 1).bit_length(), none, none, none
    if limits.neurons_per_core:
        index = min(index, (limits.neurons_per_core.value - 1).bit_length())
    for each in circuit.synapses:
        stored, repeats = each.fan_out, load.degrees if each.along_edges else 1
        lines = load.lines if each.source == INPUT else np.count_nonzero(stored) * repeats
        if each.target == name:
            bits = bits + lines * stored.mean() * (weight_bits(each) + index)
            axons_in = axons_in + lines
        if each.source == name:
            axons_out = axons_out + lines
    needs = {  # of each node, and the most of one neuron
        "neurons_per_core": (none + size, 1),
        "synapse_bits_per_core": (bits, bits.max() / size),
        "axons_in_per_core": (axons_in, load.lines.max() + load.degrees.max()),
        "axons_out_per_core": (axons_out, axons_out.max() / size),
    }
    cores = 1
    violations: list[Violation] = []
    for key, (by_node, most) in needs.items():
        if limit := getattr(limits, key):
            cores = max(cores, math.ceil(by_node.sum() / limit.value))
            violations += _over(limit, int(most), key, name, _STREAM)
    return cores, violations


def _widths(circuit: Circuit, limits: Limits) -> Iterator[Violation]:
    for each in circuit.synapses:
        bits = limits.weight_bits.value if limits.weight_bits else 0
        learned = each.source != each.target
        fix = f"set neurons.weight_bits = {bits}" if learned else 'set neurons.reset = "zero"'
        fix = _STREAM if each.along_edges else fix
        where = f"{each.source} to {each.target}" + " along edges" * each.along_edges
        yield from _over(limits.weight_bits, weight_bits(each), "weight_bits", where, fix)
    for name in circuit.populations:
        # The clock's flush is the one synaptic input whose size the circuit itself fixes.
        flush = sum(
            int(np.abs(each.weights.sum(axis=1)).max()) << each.exponent
            for each in circuit.synapses
            if each.target == name
            and each.source != INPUT
            and circuit.populations[each.source].clock
        )
        bits, fix = (flush - 1).bit_length() + 1, 'set neurons.reset = "zero"'
        yield from _over(limits.synaptic_input_bits, bits, "synaptic_input_bits", name, fix)


def _reset_interval(circuit: Circuit, steps: int, limits: Limits) -> Iterator[Violation]:
    if not circuit.resets or not limits.reset_interval_base or limits.reset_interval_base.value < 2:
        return
    base, allowed = limits.reset_interval_base.value, 1
    while allowed < circuit.period:
        allowed *= base
    if allowed != circuit.period:
        fix = f"train with --steps {allowed - (circuit.period - steps)}"
        yield Violation("reset interval", "all", circuit.period, f"a power of {base}", fix)


def check_fit(network: Network, load: Load, limits: Limits) -> Fit:
    """Every broken limit."""
    circuit, steps = lower(network), network.steps
    cores: dict[str, int] = {}
    violations: list[Violation] = []
    for name in reversed(circuit.populations):  # a core needs an axon to each core that it feeds
        cores[name], broken = (
            _place_graph(circuit, name, load, limits)
            if network.uses_edges
            else _place(circuit, name, cores, limits)
        )
        violations += broken
    if limits.cores.value == 1 and not network.uses_edges:  # populations share the only core
        total = int(sum(_neuron_rows(_incoming(circuit, name), limits).sum() for name in cores))
        violations = [each for each in violations if each.limit != "neurons per core"]
        violations += _over(
            limits.neurons_per_core, total, "neurons", "all", _PER_CORE["neurons_per_core"]
        )
        cores = {"all": 1}
    fix = f"use several chips, or {_STREAM[4:]}" if network.uses_edges else "use smaller layers"
    violations += _over(limits.cores, sum(cores.values()), "cores", "all", fix)
    violations += _widths(circuit, limits)
    bits, fix = load.peak_input.bit_length() + 1, "raise neurons.weight_range"
    violations += _over(limits.synaptic_input_bits, bits, "synaptic_input_bits", "test nodes", fix)
    violations += _reset_interval(circuit, steps, limits)
    return Fit(cores, tuple(violations))
