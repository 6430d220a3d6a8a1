"""Placing a circuit on cores and chips, and counting what each core then does.

Each population fills cores of its own, as Intel's compiler has it. Where nodes run one at a time,
the units that fill them are its neurons. Where a graph runs at once they are its nodes, in the
order of their partition. The count is a lower bound, since a compiler leaves more room.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurograph.hardware import packing
from neurograph.hardware.deployed import shareable
from neurograph.hardware.load import Load
from neurograph.hardware.packing import AXONS_IN, AXONS_OUT, BITS, NEURONS, RESOURCES, THRESHOLDS
from neurograph.hardware.profiles import Limit, Limits
from neurograph.network import INPUT
from neurograph.network.circuit import Circuit, Synapses

_EDGE_BITS = 8
_STAND_INS = 8192  # average nodes that are packed in place of a graph that is not partitioned
_ROUNDS = 4  # of packing, since a neuron's axons out depend on where its targets went


class Fan(NamedTuple):
    """One group of synapses, between units. The arrays have an entry for each source unit."""

    source: str
    reaches: sparse.csr_matrix  # (target units, source units), of ones
    axons: np.ndarray
    spikes: np.ndarray  # in one run of the circuit
    synapses: float = 1.0  # from one axon to one target unit
    bits: float = 0.0  # that those take; nothing if they are shared
    afar: bool = False  # whether the sources stand in for nodes that could be anywhere


class Cores(NamedTuple):
    """One population's."""

    of: np.ndarray  # the core of each unit
    used: np.ndarray  # (cores, `RESOURCES`)
    fill: np.ndarray  # of each core's scarcest resource; above 1 it stands for several cores
    number: int  # of cores


class Work(NamedTuple):
    """What each core does in one run of the circuit."""

    synaptic_ops: np.ndarray
    neuron_updates: np.ndarray
    firings: np.ndarray
    messages: np.ndarray  # received


@dataclass(frozen=True)
class Mapping:
    circuit: Circuit
    populations: dict[str, Cores]
    chips: int
    shared: bool  # whether a graph's nodes share their dense weights
    work: Work
    # A node's: one for each spike and each core that it reaches. The host's cross the mesh too.
    messages: float
    between_cores: float
    between_chips: float
    axons_between_cores: int

    @property
    def cores(self) -> int:
        return sum(each.number for each in self.populations.values())


def value(limit: Limit | None, otherwise: float = math.inf) -> float:
    return limit.value if limit else otherwise


def weight_bits(synapses: Synapses, signed: bool = True) -> int:
    """The width of the mantissa that holds the weights, given a shared exponent."""
    if synapses.along_edges:
        return _EDGE_BITS
    weights = sparse.csr_matrix(synapses.weights).data.astype(np.int64)
    if not weights.any():
        return 1
    shared = int(np.bitwise_or.reduce(np.abs(weights)))
    weights = weights // (shared & -shared)
    if not signed:
        return int(np.abs(weights).max()).bit_length()
    return int(max(weights.max(), -weights.min() - 1, 0)).bit_length() + 1


def _ones(matrix: sparse.spmatrix) -> sparse.csr_matrix:
    """Wherever an entry is stored."""
    matrix = matrix.tocsr()
    parts = np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr
    return sparse.csr_matrix(parts, matrix.shape)


@dataclass(frozen=True)
class _Mapper:
    circuit: Circuit
    load: Load
    limits: Limits
    at_once: bool

    @cached_property
    def room(self) -> np.ndarray:
        return np.array([value(getattr(self.limits, name)) for name in RESOURCES], float)

    @cached_property
    def nodes(self) -> int:
        """That are packed."""
        whole = self.load.traffic is not None
        return min(self.load.nodes, self.load.nodes if whole else _STAND_INS) if self.at_once else 1

    @property
    def stands_in(self) -> bool:
        return self.at_once and self.nodes < self.load.nodes

    @property
    def word(self) -> int:
        return int(value(self.limits.synapse_word_bits, 0))

    @cached_property
    def shared(self) -> list[Synapses]:
        """Convolutions; and a graph's dense weights, if they leave half of each core free."""
        if not self.limits.shared_weights:
            return []
        wanted = [e for e in self.circuit.synapses if e.windows and not self.at_once]
        wanted += shareable(self.circuit) if self.at_once else []
        needs = (self.fixed(name, wanted) for name in self.circuit.populations)
        return wanted if all((2 * each <= self.room).all() for each in needs) else []

    def fixed(self, name: str, shared: list[Synapses]) -> np.ndarray:
        """What every core of a population needs for its copy of the shared weights."""
        needs = np.zeros(len(RESOURCES))
        for each in (each for each in shared if each.target == name):
            targets, sources = each.weights.shape
            needs[BITS] += sources * packing.row_bits(float(targets * weight_bits(each)), self.word)
            needs[AXONS_IN] += sources
        return needs

    def order(self, name: str) -> np.ndarray:
        """The units of a source, as they are packed."""
        if self.at_once:
            return self.load.traffic.order if self.load.traffic else np.arange(self.nodes)
        if name == INPUT:
            return np.arange(self.circuit.sources[name])
        return np.argsort(self.circuit.populations[name].threshold, kind="stable")

    def spikes(self, name: str) -> np.ndarray:
        """Of each unit. Recorders never fire, and clocks once."""
        order, traffic = self.order(name), self.load.traffic
        if self.at_once and traffic and name in traffic.spikes:
            return traffic.spikes[name][order].astype(float)
        if name != INPUT and self.circuit.populations[name].clock:
            return np.ones(len(order))
        return np.full(len(order), self.load.spikes.get(name, 0) * self.nodes / len(order))

    def bits(self, synapses: Synapses) -> int:
        """Of one synapse. Without a rule of the chip's, only a sparse one stores its target."""
        neurons = min(self.room[NEURONS], synapses.weights.shape[0] * self.nodes)
        indexed = self.at_once or sparse.issparse(synapses.weights)
        index = value(self.limits.synapse_index_bits, (int(neurons) - 1).bit_length() * indexed)
        return weight_bits(synapses, not self.limits.sign_per_source) + int(index)

    def fan(self, synapses: Synapses) -> Fan:
        shared = any(synapses is each for each in self.shared)
        source, bits = synapses.source, 0 if shared else self.bits(synapses)
        spikes, traffic = self.spikes(source), self.load.traffic
        if not self.at_once:
            matrix = synapses.matrix[self.order(synapses.target)][:, self.order(source)]
            axons = np.full(len(spikes), float(not shared))
            if self.limits.sign_per_source:  # a source with both signs takes two axons
                axons += ((matrix > 0).getnnz(axis=0) > 0) & ((matrix < 0).getnnz(axis=0) > 0)
            return Fan(source, _ones(matrix), axons, spikes, 1, bits)
        stored, order = synapses.fan_out, self.order(source)
        senders = np.count_nonzero(stored)
        each = stored.sum() / max(senders, 1)
        spikes, axons = spikes * senders / len(stored), np.full(self.nodes, senders * (not shared))
        if source == INPUT and not shared:  # a node is wired only to the inputs that it fires
            axons = traffic.lines[order] if traffic else np.full(self.nodes, self.load.lines)
        fan = Fan(source, _ones(sparse.eye(self.nodes)), axons, spikes, each, each * bits)
        if not synapses.along_edges:
            return fan
        if traffic is None:
            degree = self.load.degree
            return fan._replace(axons=axons * degree, spikes=spikes * degree, afar=True)
        used = traffic.edges.coefficients(str(synapses.relation)) != 0
        return fan._replace(reaches=_ones(used.T.tocsr()[order][:, order]))

    @cached_property
    def fans(self) -> dict[str, list[Fan]]:
        into = {n: [e for e in self.circuit.synapses if e.target == n] for n in self.names}
        return {name: list(map(self.fan, each)) for name, each in into.items()}

    @property
    def names(self) -> list[str]:
        return list(self.circuit.populations)

    def pack(self, name: str, axons_out: np.ndarray) -> Cores:
        population, fans = self.circuit.populations[name], self.fans[name]
        units, none = len(axons_out), np.zeros(0)
        reaches = sparse.hstack([sparse.csr_matrix((units, 0)), *(e.reaches for e in fans)], "csr")
        wiring = packing.Wiring(
            reaches.indptr.astype(np.int64),
            reaches.indices.astype(np.int32, copy=False),
            np.concatenate([none, *(each.axons for each in fans)]),
            np.concatenate([none, *(np.full(len(each.axons), each.bits) for each in fans)]),
        )
        own = np.zeros((units, len(RESOURCES)))
        own[:, NEURONS], own[:, AXONS_OUT] = population.size, axons_out
        thresholds = np.zeros(units, np.int64)
        if not self.at_once:
            rows = reaches.getnnz(axis=1) / value(self.limits.synapses_per_row)
            own[:, NEURONS] = np.maximum(np.ceil(rows), 1)
            thresholds[:] = population.threshold[self.order(name)]
        room = np.full_like(self.room, np.inf) if one_core(self.limits) else self.room
        fixed = self.fixed(name, self.shared)
        of, used = packing.pack(wiring, own, thresholds, fixed, room, self.word)
        fill = ((used - fixed) / (room - fixed))[:, :THRESHOLDS].max(axis=1)
        if not self.at_once:
            return Cores(of, used, fill, len(used))
        # A node that is too large for a core is split by its neurons, as are its thresholds.
        used[:, THRESHOLDS] = len(np.unique(population.threshold))
        count = np.maximum(np.ceil(fill), 1).sum()
        if self.stands_in:  # then every core is like the first
            each = max(np.ceil(fill[0]), 1) if len(used) > 1 else fill[0]
            count = np.ceil(self.load.nodes / np.sum(of == 0) * each)
        count = max(count, np.ceil(used[0, THRESHOLDS] / room[THRESHOLDS]), 1)
        return Cores(of, used, fill, int(count))

    def arrivals(self, cores: dict[str, Cores]) -> list[tuple[str, Fan, sparse.coo_matrix]]:
        """For each fan, the (cores, source units) number of units that are reached."""
        found = []
        for name, (of, *_) in cores.items():
            holds = sparse.csr_matrix((np.ones(len(of), np.float32), (of, np.arange(len(of)))))
            found += [(name, fan, (holds @ fan.reaches).tocoo()) for fan in self.fans[name]]
        return found

    def mapping(self) -> Mapping:
        out = {name: np.zeros(len(self.order(name))) for name in self.names}
        for _ in range(_ROUNDS):
            cores = {name: self.pack(name, out[name]) for name in self.names}
            arrivals, needed = self.arrivals(cores), {n: np.zeros(len(e)) for n, e in out.items()}
            for _, fan, reached in (each for each in arrivals if each[1].source != INPUT):
                senders = self.circuit.populations[fan.source].size if self.at_once else 1
                targets = np.bincount(reached.col, minlength=len(fan.axons))
                needed[fan.source] += np.maximum(fan.axons, senders) * targets
            for name, each in cores.items():
                each.used[:, AXONS_OUT] = np.bincount(each.of, needed[name])
            most = max(each.used[:, AXONS_OUT].max() for each in cores.values())
            if most <= self.room[AXONS_OUT]:
                break
            out = {name: np.maximum(each, needed[name]) for name, each in out.items()}
        return self.counted(cores, arrivals)

    def counted(
        self, cores: dict[str, Cores], arrivals: list[tuple[str, Fan, sparse.coo_matrix]]
    ) -> Mapping:
        chips = -(-sum(each.number for each in cores.values()) // self.limits.cores.value)
        # The chips take the cores in the order of their first units, so a graph's nodes stay whole.
        firsts = [np.searchsorted(e.of, np.arange(len(e.used))) for e in cores.values()]
        ranks = (np.concatenate(firsts) * self.at_once).argsort(kind="stable").argsort()
        ends = np.cumsum(list(map(len, firsts)))[:-1]
        chip = dict(zip(cores, np.split(ranks * chips // len(ranks), ends), strict=True))
        work = {name: np.zeros((len(Work._fields), len(e.used))) for name, e in cores.items()}
        totals = np.zeros(4)
        for name, fan, reached in arrivals:
            sent, size = fan.spikes[reached.col], len(cores[name].used)
            work[name][0] += np.bincount(reached.row, sent * reached.data * fan.synapses, size)
            work[name][3] += np.bincount(reached.row, sent, size)
            leaves, further = np.ones(len(sent)), np.full(len(sent), fan.afar * (1 - 1 / chips))
            if fan.source != INPUT and not fan.afar:
                home = cores[fan.source].of[reached.col]
                leaves = (home != reached.row) | (fan.source != name)
                further = (chip[fan.source][home] != chip[name][reached.row]) & (not self.stands_in)
            axons = (fan.source != INPUT) * fan.axons[reached.col] @ leaves
            totals += sent.sum(), sent @ leaves, sent @ further, axons
        for name, each in cores.items():
            size = self.circuit.populations[name].size if self.at_once else 1
            work[name][1] = np.bincount(each.of) * size * self.circuit.period
            work[name][2] = np.bincount(each.of, self.spikes(name))
            if self.stands_in:
                work[name] *= self.load.nodes / each.number / np.sum(each.of == 0)
            elif self.at_once:
                work[name] /= np.maximum(np.ceil(each.fill), 1)
        messages, between_cores, between_chips, axons = (totals / self.nodes).tolist()
        return Mapping(
            self.circuit,
            {name: self.unsorted(name, each) for name, each in cores.items()},
            chips,
            self.at_once and bool(self.shared),
            Work(*np.hstack(list(work.values()))),
            messages,
            between_cores,
            between_chips,
            round(axons * (self.load.nodes if self.at_once else 1)),
        )

    def unsorted(self, name: str, cores: Cores) -> Cores:
        return cores._replace(of=cores.of[np.argsort(self.order(name))])


def one_core(limits: Limits) -> bool:
    """Then all populations share that core."""
    return limits.cores.value == 1 and not limits.chips


def map_circuit(circuit: Circuit, load: Load, limits: Limits | None) -> Mapping:
    """A chip without `limits` counts as one core that holds everything."""
    at_once = any(each.along_edges for each in circuit.synapses)
    limits = limits or Limits(cores=Limit(value=1, unit="cores", evidence="assumed", source="none"))
    if not one_core(limits):
        return _Mapper(circuit, load, limits, at_once).mapping()
    mapper = _Mapper(circuit, replace(load, traffic=None), limits, at_once)
    apart, scale = mapper.mapping(), load.nodes / mapper.nodes if at_once else 1
    used = np.sum([each.used for each in apart.populations.values()], axis=0)
    used[:, :THRESHOLDS] *= scale
    core = Cores(np.zeros(mapper.nodes, np.int64), used, (used / mapper.room).max(axis=1), 1)
    work = Work(*(each.sum(keepdims=True) for each in apart.work))
    return Mapping(circuit, {"all": core}, 1, apart.shared, work, apart.messages, 0, 0, 0)
