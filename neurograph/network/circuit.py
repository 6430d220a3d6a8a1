"""One node's network as stock Lava parts: LIF neurons, and the synapses between them.

This is what is deployed, so it is also what events are counted on and what must fit a chip.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from neurograph.network.network import Network
from neurograph.network.populations import FULL_DECAY, Population, feedback_exponent
from neurograph.network.projections import INPUT, EdgeProjection, Projection

if TYPE_CHECKING:
    from neurograph.kernels.windows import Windows

# Two synapses of this weight and exponent take half the state's range from u, which silences
# any neuron whose membrane is within half the range of zero.
_FLUSH_WEIGHT, _FLUSH_EXPONENT, _CLOCKS = -256, 7, 2


@dataclass(frozen=True)
class Compartments:
    """The neurons of one LIF Process. It works on step s of a node at Lava's time s + `offset`."""

    threshold: np.ndarray
    bias: np.ndarray  # in weight units
    current_decay: int
    voltage_decay: int
    offset: int
    clock: bool = False

    @property
    def size(self) -> int:
        return len(self.threshold)

    def take(self, places: np.ndarray) -> Compartments:
        return replace(self, threshold=self.threshold[places], bias=self.bias[places])


@dataclass(frozen=True)
class Synapses:
    """One `Conv` if it has windows, one `Dense` if the weights are an array, else one `Sparse`."""

    source: str
    target: str
    weights: np.ndarray | sparse.csr_matrix  # (target size, source size), or the filters
    exponent: int = 0
    windows: Windows | None = None
    # Beyond the step that every synapse takes; an array is shaped as a projection's delays are.
    delay: int | np.ndarray = 0
    # For synapses along edges: which coefficients they have. One node's `weights` are the gains.
    relation: str | None = None
    copies: int = 1  # of both ends, side by side, that share these weights

    @property
    def along_edges(self) -> bool:
        return self.relation is not None

    @property
    def matrix(self) -> sparse.csr_matrix:
        """Every stored synapse, zeros included. A convolution has a copy for each window."""
        if self.windows:
            return self.windows.unrolled(self.weights)
        if sparse.issparse(self.weights):
            return self.weights
        rows, columns = self.weights.shape
        layout = np.tile(np.arange(columns), rows), np.arange(rows + 1) * columns
        return sparse.csr_matrix((self.weights.ravel(), *layout), (rows, columns))

    @cached_property
    def fan_out(self) -> np.ndarray:
        """Stored synapses of each source neuron."""
        rows, columns = self.weights.shape
        if self.windows:
            sources = self.windows.sources()
            return rows * np.bincount(sources[sources >= 0], minlength=self.windows.inputs)
        if isinstance(self.weights, np.ndarray):
            return np.full(columns, rows)
        from neurograph.kernels.edges import entering  # Lava's process does not wait for Numba

        return entering(self.weights.indices, columns)

    def delays_of(self, rows: np.ndarray, columns: np.ndarray) -> int | np.ndarray:
        """The `delay` between those neurons of the target and of the source."""
        if not isinstance(self.delay, np.ndarray):
            return self.delay
        return self.delay[rows] if len(self.delay) > 1 else self.delay[:, columns]


@dataclass(frozen=True)
class Circuit:
    sources: dict[str, int]  # the lines of each source of spikes on the host
    populations: dict[str, Compartments]
    synapses: tuple[Synapses, ...]
    period: int  # steps from one node to the next
    resets: bool  # whether all state is cleared at the start of each period
    lead_in: int = 0  # empty steps before the first node, in which a clock clears early spikes
    idle: int = 0  # the steps of a period that are there only to suit a chip

    def flush_range(self, name: str) -> int:
        """The highest membrane of a population, in weight units, that its clock can silence."""
        (flush,) = (each for each in self.synapses if each.source == f"{name}.clock")
        return -int(flush.matrix[0, :_CLOCKS].sum()) << flush.exponent

    @property
    def latency(self) -> int:
        """Steps from an input spike to the deepest population's answer."""
        return max(population.offset for population in self.populations.values()) - 1


def lower(network: Network, padded: bool = False) -> Circuit:
    """Subtractive reset is a synapse from each neuron to itself. A negative spike is the spike of
    a twin neuron with opposite weights. Where nodes follow one another, feedback or delayed spikes
    from one's last steps would reach the next. So a gap follows each, in which a clock silences the
    populations that send such spikes.

    A `padded` circuit fires the same spikes within Loihi 2's limits, as far as it can: its period
    is a power of two, and its clocks' inhibition comes in two steps, of 16 bits each.
    """
    streams = not network.uses_edges
    flushed = [name for name in network.populations if streams and network.lingers(name)]
    gap = max(map(network.reach, [INPUT, *flushed])) * streams
    # A bias charges a neuron while it waits for its first input.
    biased = any(each.bias is not None for each in network.populations.values())
    pads = padded and streams and not biased
    halves = pads and gap == 1 and any(flushed) and all(_simple(network, e) for e in flushed)
    busy = network.steps + gap + halves
    rest = (1 << (busy - 1).bit_length()) - busy if pads else 0  # before the node's first step
    populations: dict[str, Compartments] = {}
    synapses: list[Synapses] = []
    for name in network.depth:
        population, latency = network.populations[name], network.latency[name]
        populations[name] = _compartments(population, latency + 1)
        synapses += [_synapses(network, each) for each in network.into(name)]
        if name in flushed:
            reach = network.reach(name)
            populations[f"{name}.clock"] = _clock(
                rest + network.steps + gap - reach, reach, latency
            )
            synapses.append(
                _flush_in_halves(name, population)
                if halves
                else _flush(name, populations[name], reach)
            )
        if population.subtract is not None:
            synapses.append(_reset(name, population))
    period, sources = rest + busy, {INPUT: network.inputs}
    timing = period, streams or biased, rest + period * bool(biased and network.early_spikes)
    return Circuit(sources, populations, tuple(synapses), *timing, idle=rest + halves)


def _simple(network: Network, name: str) -> bool:
    """Whether a population hears only the input, and only its own reset outlasts a node."""
    own = (each for each in network.projections if each.source == name)
    alone = all(each.source == INPUT and not each.lags.any() for each in network.into(name))
    return alone and not any(each.lags.any() for each in own)


def _compartments(population: Population, offset: int) -> Compartments:
    threshold = population.both("threshold")
    bias = np.zeros_like(threshold) if population.bias is None else population.bias
    if population.subtract is not None:
        # v only compares here, so one threshold and a bias a neuron give every neuron its own.
        shared = (threshold.min() + threshold.max()) // 4 * 2
        threshold, bias = np.full_like(threshold, shared), shared - threshold
    return Compartments(threshold, bias, population.current_decay, population.voltage_decay, offset)


def _synapses(network: Network, projection: Projection | EdgeProjection) -> Synapses:
    source, target = projection.source, projection.target
    signs = network.populations[target].signs, 1
    if source != INPUT:
        signs = signs[0], network.populations[source].signs
    twins = np.array([[1, -1], [-1, 1]], np.int8)[: signs[0], : signs[1]]
    delays = network.waits(projection)
    delay = delays if np.ptp(delays) else int(delays.max())
    if isinstance(projection, EdgeProjection):
        gains = sparse.csr_matrix(np.kron(twins, np.diag(projection.gains)))
        return Synapses(source, target, gains, delay=delay, relation=projection.relation)
    weights = projection.weights
    if twins.size > 1:
        kron = partial(sparse.kron, format="csr") if sparse.issparse(weights) else np.kron
        weights = kron(twins, weights)
        if isinstance(delay, np.ndarray):
            delay = np.tile(delay, (signs[0], 1) if len(delay) > 1 else (1, signs[1]))
    stored = sparse.csr_matrix(weights) if projection.sparse else weights
    synapses = Synapses(source, target, stored, projection.exponent, projection.windows)
    if not np.any(delay):
        return synapses
    # Only Lava's sparse synapses have a delay here.
    return replace(synapses, weights=synapses.matrix, windows=None, delay=delay)


def _clock(step: int, pulses: int, offset: int) -> Compartments:
    """Counts steps and fires at that one of each period."""
    ones = np.ones(_CLOCKS * pulses, dtype=np.int64)
    return Compartments(ones * step, ones, FULL_DECAY, 0, offset, clock=True)


def _flush(name: str, population: Compartments, pulses: int) -> Synapses:
    """The first pulse lowers u, and each later one makes up for a step of its decay."""
    weights = np.full((population.size, _CLOCKS * pulses), _FLUSH_WEIGHT)
    if pulses == 1:
        return Synapses(f"{name}.clock", name, weights, _FLUSH_EXPONENT)
    lost = np.arange(pulses) * _FLUSH_WEIGHT * population.current_decay / FULL_DECAY
    weights[:, _CLOCKS:] = np.repeat(2 * np.diff(np.round(lost / 2)), _CLOCKS)
    delays = np.repeat(np.arange(pulses), _CLOCKS)[None]
    stored = sparse.csr_matrix(weights)
    return Synapses(f"{name}.clock", name, stored, _FLUSH_EXPONENT, delay=delays)


def _flush_in_halves(name: str, population: Population) -> Synapses:
    """One clock neuron's spike comes a step later. Each leaves room for the reset beside it."""
    room = 2 * int(np.ceil(population.both("subtract").max() / 2 ** (_FLUSH_EXPONENT + 1)))
    weights = np.full((population.signs * population.size, _CLOCKS), _FLUSH_WEIGHT + room)
    delays = np.arange(_CLOCKS)[None]
    return Synapses(
        f"{name}.clock", name, sparse.csr_matrix(weights), _FLUSH_EXPONENT, delay=delays
    )


def _reset(name: str, population: Population) -> Synapses:
    amounts = population.both("subtract")
    exponent = feedback_exponent(amounts.max())
    weights = -sparse.diags(amounts >> exponent, dtype=np.int64).tocsr()
    if population.signs == 2:
        weights = weights - weights[np.roll(np.arange(len(amounts)), population.size)]
    weights.eliminate_zeros()
    return Synapses(name, name, weights, exponent)
