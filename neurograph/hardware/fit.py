"""Whether a circuit fits a chip. It is a count against published limits, not a compiler run."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from neurograph.hardware.deployed import deployed
from neurograph.hardware.load import Load
from neurograph.hardware.mapping import Mapping, map_circuit, one_core, value, weight_bits
from neurograph.hardware.packing import AXONS_IN, NEURONS, RESOURCES, THRESHOLDS
from neurograph.hardware.profiles import Limit, Limits
from neurograph.network import INPUT, Network
from neurograph.network.circuit import Circuit, Synapses

_SMALLER = "use smaller layers or fewer inputs (for nodes, search.inputs)"
_STREAM = "use --recipe precomputed, which takes one node at a time"
# What to change if a core has too little of each of the `RESOURCES`.
_FIXES = (
    _SMALLER,
    "use fewer inputs or lower neurons.weight_bits",
    _SMALLER,
    "use a smaller next layer",
    'set neurons.thresholds = "layer"',
)


@dataclass(frozen=True)
class Violation:
    limit: str
    where: str
    value: int
    allowed: str
    fix: str


@dataclass(frozen=True)
class Fit:
    mapping: Mapping
    violations: tuple[Violation, ...]

    @property
    def cores(self) -> dict[str, int]:
        """At least this many, by population."""
        return {name: each.number for name, each in self.mapping.populations.items()}


def _over(limit: Limit | None, need: float, name: str, where: str, fix: str) -> Iterator[Violation]:
    if limit is not None and need > limit.value:
        allowed = f"at most {limit.value:,}"
        yield Violation(name.replace("_", " "), where, math.ceil(need), allowed, fix)


def _cores(mapping: Mapping, at_once: bool, load: Load, limits: Limits) -> Iterator[Violation]:
    """More cores cure all but what one neuron needs."""
    for name, cores in mapping.populations.items():
        alone = np.bincount(cores.of) == 1
        needs = cores.used[alone | one_core(limits)].max(axis=0, initial=0)
        if at_once and not one_core(limits):
            into = [each for each in mapping.circuit.synapses if each.target == name]
            lines = load.most_lines * sum(each.source == INPUT for each in into)
            needs /= mapping.circuit.populations[name].size
            needs[[NEURONS, THRESHOLDS]] = 1
            needs[AXONS_IN] = lines + load.most_degree * any(each.along_edges for each in into)
        for key, need, fix in zip(RESOURCES, needs, _FIXES, strict=True):
            yield from _over(getattr(limits, key), need, key, name, _STREAM if at_once else fix)
    system = limits.cores.model_copy(update={"value": limits.cores.value * value(limits.chips, 1)})
    fix = _STREAM if at_once else "use smaller layers"
    yield from _over(system, mapping.cores, "cores", "all", fix)


def _strongest(flush: Synapses) -> int:
    """The most that a clock takes from a neuron in one step."""
    weights = -flush.matrix[0].toarray()[0]
    steps = np.broadcast_to(np.ravel(flush.delay), len(weights))
    return int(np.bincount(steps, weights).max()) << flush.exponent


def _widths(circuit: Circuit, limits: Limits) -> Iterator[Violation]:
    for each in circuit.synapses:
        bits = weight_bits(each, not limits.sign_per_source)
        fix = f"set neurons.weight_bits = {value(limits.weight_bits, 0)}"
        fix = 'set neurons.reset = "zero"' if each.source == each.target else fix
        fix = _STREAM if each.along_edges else fix
        where = f"{each.source} to {each.target}" + " along edges" * each.along_edges
        yield from _over(limits.weight_bits, bits, "weight_bits", where, fix)
    for name in circuit.populations:
        # The clock's flush is the one large synaptic input that the circuit itself fixes.
        flush = sum(_strongest(e) for e in circuit.synapses if e.source == f"{name}.clock")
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


def check_fit(
    network: Network, load: Load, limits: Limits | None, read: Iterable[str] | None = None
) -> Fit:
    """The mapping, with every broken limit. `read` is as for `deployed`."""
    circuit = deployed(network, load.samples if read is None else load.nodes, limits, read)
    mapping = map_circuit(circuit, load, limits)
    if limits is None:
        return Fit(mapping, ())
    bits, fix = load.peak_input.bit_length() + 1, "raise neurons.weight_range"
    violations = (
        *_cores(mapping, network.uses_edges, load, limits),
        *_widths(circuit, limits),
        *_over(limits.synaptic_input_bits, bits, "synaptic_input_bits", "test nodes", fix),
        *_reset_interval(circuit, network.steps, limits),
    )
    return Fit(mapping, violations)
