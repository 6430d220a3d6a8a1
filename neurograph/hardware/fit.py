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
from neurograph.network.circuit import INPUT, Circuit, Projection

# What one neuron alone may need too much of, and what to change if it does.
_PER_CORE = {
    "neurons_per_core": "use smaller layers or fewer inputs (for nodes, search.inputs)",
    "synapse_bits_per_core": "use fewer inputs or lower neurons.weight_bits",
    "axons_in_per_core": "use smaller layers or fewer inputs (for nodes, search.inputs)",
    "axons_out_per_core": "use a smaller next layer",
    "thresholds_per_core": 'set neurons.thresholds = "layer"',
}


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


def weight_bits(projection: Projection) -> int:
    """The width of the signed mantissa that holds the weights, given a shared exponent."""
    weights = sparse.csr_matrix(projection.weights).data.astype(np.int64)
    if not weights.any():
        return 1
    shared = int(np.bitwise_or.reduce(np.abs(weights)))
    weights = weights // (shared & -shared)
    return int(max(weights.max(), -weights.min() - 1, 0)).bit_length() + 1


def _stored(projection: Projection) -> sparse.csr_matrix:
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
    stored = (_stored(each) for each in circuit.projections if each.target == name)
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
    targets = sum(cores.get(each.target, 1) for each in circuit.projections if each.source == name)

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


def _widths(circuit: Circuit, limits: Limits) -> Iterator[Violation]:
    for each in circuit.projections:
        bits = limits.weight_bits.value if limits.weight_bits else 0
        learned = each.source != each.target
        fix = f"set neurons.weight_bits = {bits}" if learned else 'set neurons.reset = "zero"'
        where = f"{each.source} to {each.target}"
        yield from _over(limits.weight_bits, weight_bits(each), "weight_bits", where, fix)
    for name in circuit.populations:
        # The clock's flush is the one synaptic input whose size the circuit itself fixes.
        flush = sum(
            int(np.abs(each.weights.sum(axis=1)).max()) << each.exponent
            for each in circuit.projections
            if each.target == name
            and each.source != INPUT
            and not circuit.populations[each.source].layer
        )
        bits, fix = (flush - 1).bit_length() + 1, 'set neurons.reset = "zero"'
        yield from _over(limits.synaptic_input_bits, bits, "synaptic_input_bits", name, fix)


def _reset_interval(circuit: Circuit, steps: int, limits: Limits) -> Iterator[Violation]:
    if limits.reset_interval_base is None or limits.reset_interval_base.value < 2:
        return
    base, allowed = limits.reset_interval_base.value, 1
    while allowed < circuit.period:
        allowed *= base
    if allowed != circuit.period:
        fix = f"train with --steps {allowed - (circuit.period - steps)}"
        yield Violation("reset interval", "all", circuit.period, f"a power of {base}", fix)


def check_fit(circuit: Circuit, steps: int, limits: Limits, peak_input: int = 0) -> Fit:
    """Every broken limit. `peak_input` is the largest synaptic input seen in one step."""
    cores: dict[str, int] = {}
    violations: list[Violation] = []
    for name in reversed(circuit.populations):  # a core needs an axon to each core that it feeds
        cores[name], broken = _place(circuit, name, cores, limits)
        violations += broken
    if limits.cores.value == 1:  # populations share the only core
        total = int(sum(_neuron_rows(_incoming(circuit, name), limits).sum() for name in cores))
        violations = [each for each in violations if each.limit != "neurons per core"]
        violations += _over(
            limits.neurons_per_core, total, "neurons", "all", _PER_CORE["neurons_per_core"]
        )
        cores = {"all": 1}
    violations += _over(limits.cores, sum(cores.values()), "cores", "all", "use smaller layers")
    violations += _widths(circuit, limits)
    bits, fix = peak_input.bit_length() + 1, "raise neurons.weight_range"
    violations += _over(limits.synaptic_input_bits, bits, "synaptic_input_bits", "test nodes", fix)
    violations += _reset_interval(circuit, steps, limits)
    return Fit(cores, tuple(violations))
