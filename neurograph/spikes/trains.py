"""The spikes of a population, in the one form that encoders, blocks and targets exchange."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numba
import numpy as np
from scipy import sparse

from neurograph.kernels import raster as tables
from neurograph.kernels import synapses
from neurograph.kernels.csr import as_csr
from neurograph.kernels.encoders import ENCODERS, Rows
from neurograph.kernels.products import product, transposed_product
from neurograph.kernels.rows import aligned, in_vectors, padded
from neurograph.support.errors import InputError

Encoder = Literal["bernoulli", "rate", "if", "once", "listed"]
MANY_SPIKES = 0.1  # the share of slots from which a raster is faster than events
_SMALL, _ROOM = 2**24, 64  # a raster may have that many slots, or that many inputs to a neuron
_SAMPLED = 16  # nodes
_EXACT = 2**24  # up to which a float32 counts


class Events(NamedTuple):
    """One entry a spike, ordered by node."""

    node: np.ndarray
    input: np.ndarray
    step: np.ndarray


@dataclass(frozen=True)
class SpikeTrains:
    """The spikes of some nodes; make them with `encode` or `listed`. Indexing selects nodes.

    They are held as the rates that define them, and a node's spikes depend only on its rates, the
    seed and its number in `nodes`. Listed spikes have a column for each step and input, which holds
    1 where there is a spike, and otherwise 0.
    """

    rates: sparse.csr_matrix
    rows: np.ndarray  # the rows of `rates` that are selected
    nodes: np.ndarray
    steps: int
    encoder: Encoder
    seed: int
    # A (nodes, inputs) torch tensor of the same rates, which a block passes its gradient to.
    differentiable: Any = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: slice | np.ndarray) -> SpikeTrains:
        tensor = None if self.differentiable is None else self.differentiable[places]
        return replace(
            self, rows=self.rows[places], nodes=self.nodes[places], differentiable=tensor
        )

    @property
    def inputs(self) -> int:
        return int(self.rates.shape[1]) // (self.steps if self.encoder == "listed" else 1)

    @property
    def rates_per_node(self) -> np.ndarray:
        """At most this many inputs of each node spike."""
        return self.rates.indptr[self.rows + 1] - self.rates.indptr[self.rows]

    @property
    def density(self) -> float:
        """About what share of the input-by-step slots holds a spike."""
        return synapses.mean_rate(self._source, _SAMPLED) / max(self.rates.shape[1], 1)

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        """The rates of the selected nodes alone."""
        return self.rates if self._whole else self.rates[self.rows]

    @cached_property
    def _whole(self) -> bool:
        nodes = self.rates.shape[0]
        return len(self) == nodes and np.array_equal(self.rows, np.arange(nodes))

    @property
    def _marked(self) -> bool:
        """Whether `rates` is the matrix of these spikes."""
        return self.encoder == "listed" and self._whole

    def mean_rates(self) -> sparse.csr_matrix:
        """The (nodes, inputs) spikes a step."""
        if self.encoder != "listed":
            return self.matrix
        slots = self.matrix
        parts = slots.data / np.float32(self.steps), slots.indices % self.inputs, slots.indptr
        return sparse.csr_matrix(parts, (len(self), self.inputs))

    def compact(self) -> SpikeTrains:
        """The same spikes without the rates of other nodes, to send to another process."""
        return replace(self, rates=self.matrix, rows=np.arange(len(self)))

    def trimmed(self) -> SpikeTrains:
        """The same spikes, without the closing steps in which none can come."""
        return self._trimmed if self.encoder == "listed" else self

    @cached_property
    def _trimmed(self) -> SpikeTrains:
        rates, steps = self.rates, int(self.rates.indices.max(initial=0)) // self.inputs + 1
        parts = rates.data, rates.indices, rates.indptr
        shorter = sparse.csr_matrix(parts, (rates.shape[0], steps * self.inputs))
        return replace(self, rates=shorter, steps=steps)

    def batches(self, size: int) -> Iterator[SpikeTrains]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @cached_property
    def _source(self) -> Rows:
        values = self.rates.data
        if self.encoder == "listed" and values.strides == (0,) and values[:1].all():
            values = np.empty(0, np.float32)  # one mark stands for all, and takes no memory
        return Rows(
            self.rates.indptr,
            self.rates.indices,
            np.ascontiguousarray(values),
            np.ascontiguousarray(self.rows),
            np.ascontiguousarray(self.nodes),
            int(self.rates_per_node.max(initial=0)),
            ENCODERS.index(self.encoder),
            self.steps,
            None if self.encoder == "listed" else self.seed,
            self.inputs,
        )

    def fastest_form(self, neurons: int) -> SpikeTrains | tables.Raster:
        """The spikes in the form that a dense layer of that many neurons reads soonest."""
        fits = self.steps * len(self) * self.inputs <= _SMALL or self.inputs <= _ROOM * neurons
        many = self.encoder != "listed" and fits and self.density > MANY_SPIKES
        return tables.Raster(self.raster()) if many else self

    def drive(self, weights: np.ndarray) -> np.ndarray:
        """The (steps, nodes, neurons) synaptic input through (neurons, inputs) weights."""
        if weights.shape[1] != self.inputs:
            raise InputError(f"The layer takes {weights.shape[1]} inputs, not {self.inputs}.")
        if self.steps == 1 and self._marked:
            return product(self.rates, weights.T)[None]
        drive = np.empty((self.steps, len(self), len(weights)), dtype=np.float32)
        synapses.accumulate(self._source, padded(weights.T), drive, numba.get_num_threads())
        return drive

    def weight_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient of `drive`'s weights, given that of its result."""
        if self.steps == 1 and self._marked:
            return transposed_product(self.rates, gradient[0]).T
        # The number of partial sums follows the data, so rounding is the same on any machine.
        parts = min(max(int(self.rates_per_node.sum()) // (8 * self.inputs), 2), 16)
        sums = aligned(parts * self.inputs, in_vectors(gradient.shape[2]))
        sums = sums.reshape(parts, self.inputs, -1)
        synapses.scatter(self._source, np.ascontiguousarray(gradient), sums)
        return sums.sum(axis=0)[:, : gradient.shape[2]].T

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of spikes of each node, and of each input."""
        by_node = np.zeros(len(self), np.int64)
        by_input = np.zeros((numba.get_num_threads(), self.inputs), np.int64)
        synapses.count(self._source, by_node, by_input)
        return by_node, by_input.sum(axis=0)

    def totals(self) -> np.ndarray:
        """The number of spikes of each input."""
        if not self._marked or len(self) > _EXACT:
            return self.counts()[1]
        slots = transposed_product(self.trimmed().rates, np.ones((len(self), 1), np.float32))
        return slots.reshape(-1, self.inputs).sum(axis=0, dtype=np.int64)

    def events(self) -> Events:
        by_node, _ = self.counts()
        events = np.empty((3, by_node.sum()), dtype=np.int32)
        synapses.record(self._source, np.cumsum(by_node) - by_node, events)
        return Events(*events)

    def raster(self, dtype: type = np.int8) -> np.ndarray:
        """(steps, nodes, inputs), for a layer that does not read events."""
        spikes: np.ndarray = np.empty((self.steps, len(self), self.inputs), dtype=dtype)
        synapses.paint(self._source, spikes, numba.get_num_threads())
        return spikes

    def dense(self) -> np.ndarray:
        """(nodes, inputs, steps) int8, for test vectors and for SLAYER's own passes."""
        return np.ascontiguousarray(self.raster().transpose(1, 2, 0))


def encode(
    rates: sparse.spmatrix | np.ndarray,
    steps: int,
    encoder: Encoder = "rate",
    *,
    seed: int = 0,
    nodes: np.ndarray | None = None,
) -> SpikeTrains:
    """Spike trains for (nodes, inputs) rates in [0, 1].

    `bernoulli` fires with the rate as its chance at each step. `rate` spreads
    round(rate x steps) spikes evenly. `if` is an integrate-and-fire neuron that gains the rate at
    each step. `once` fires at the first step wherever the rate is not 0. `listed` takes
    (nodes, steps x inputs) and fires wherever that is not 0. `nodes` numbers the rows, from 0 by
    default.
    """
    plain = type(rates) is np.ndarray and rates.ndim == 2
    matrix = as_csr(rates) if plain else sparse.csr_matrix(rates, dtype=np.float32)
    if not ((least := matrix.data.min(initial=1)) >= 0 and matrix.data.max(initial=0) <= 1):
        raise InputError("Spike rates must lie between 0 and 1.")
    if not matrix.has_canonical_format:
        return encode(matrix.tocoo(), steps, encoder, seed=seed, nodes=nodes)
    if steps < 1 or not 0 <= seed < 2**63:
        raise InputError(
            f"Steps must be positive and the seed not negative, not {steps} and {seed}."
        )
    if encoder not in (known := get_args(Encoder)):
        raise InputError(f"Unknown encoder '{encoder}'; choose from {', '.join(known)}.")
    if encoder in ("once", "listed") and least < 1:
        parts = np.ceil(matrix.data), matrix.indices, matrix.indptr
        matrix = sparse.csr_matrix(parts, matrix.shape)
    if encoder == "once":
        parts, shape = (matrix.data, matrix.indices, matrix.indptr), matrix.shape
        matrix, encoder = sparse.csr_matrix(parts, (shape[0], steps * shape[1])), "listed"
    if encoder == "listed" and matrix.shape[1] % steps:
        raise InputError(f"{matrix.shape[1]} columns are not the same inputs at {steps} steps.")
    rows = np.arange(matrix.shape[0])
    nodes = rows if nodes is None else np.asarray(nodes, dtype=np.int64)
    if len(nodes) != len(rows):
        raise InputError(f"There are {len(nodes)} node numbers for {len(rows)} rows of rates.")
    return SpikeTrains(matrix, rows, nodes, steps, encoder, seed)


def listed(raster: np.ndarray, signs: int = 1, nodes: np.ndarray | None = None) -> SpikeTrains:
    """The spikes of a (steps, nodes, neurons) raster.

    With two `signs`, twin neurons follow the others and fire where those have -1.
    """
    (steps, count, neurons), threads = raster.shape, numba.get_num_threads()
    raster, starts = np.ascontiguousarray(raster, np.int8), np.zeros(count + 1, np.int64)
    synapses.list_slots(raster, signs, starts, np.empty(0, np.int32), threads)
    slots = np.empty(np.cumsum(starts, out=starts)[-1], np.int32)
    if len(slots):
        synapses.list_slots(raster, signs, starts.copy(), slots, threads)
    parts = np.ones(len(slots), np.float32), slots, starts
    matrix, rows = sparse.csr_matrix(parts, (count, steps * signs * neurons)), np.arange(count)
    return SpikeTrains(matrix, rows, rows if nodes is None else nodes, steps, "listed", 0)


def joined(parts: Sequence[SpikeTrains]) -> SpikeTrains:
    """The nodes of all the parts, which are encoded alike."""
    if len(parts) == 1:
        return parts[0]
    rates = sparse.vstack([each.matrix for each in parts], "csr")
    nodes = np.concatenate([each.nodes for each in parts])
    return replace(parts[0], rates=rates, rows=np.arange(len(nodes)), nodes=nodes)


def in_sequence(parts: Sequence[SpikeTrains]) -> SpikeTrains:
    """Listed spikes of the same nodes, each part after the one before."""
    if len(parts) == 1:
        return parts[0]
    rates = sparse.hstack([each.matrix for each in parts], "csr")
    return replace(parts[0].compact(), rates=rates, steps=sum(each.steps for each in parts))
