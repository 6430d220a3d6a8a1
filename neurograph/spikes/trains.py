"""Spike trains held as the rates and the seed that define them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numba
import numpy as np
from scipy import sparse

from neurograph.kernels import synapses
from neurograph.kernels.csr import as_csr
from neurograph.kernels.encoders import ENCODERS, Rows
from neurograph.kernels.rows import aligned, in_lanes, padded
from neurograph.support.errors import InputError

Encoder = Literal["bernoulli", "rate", "if"]
_SAMPLED = 16  # nodes


class Events(NamedTuple):
    """One entry a spike, ordered by node, then input."""

    node: np.ndarray
    input: np.ndarray
    step: np.ndarray


@dataclass(frozen=True)
class SpikeTrains:
    """The input spikes of some nodes; make them with `encode`. Indexing selects nodes.

    A node's spikes depend only on its rates, the seed and its number in `nodes`.
    """

    rates: sparse.csr_matrix
    rows: np.ndarray  # the rows of `rates` that are selected
    nodes: np.ndarray
    steps: int
    encoder: Encoder
    seed: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: slice | np.ndarray) -> SpikeTrains:
        return replace(self, rows=self.rows[places], nodes=self.nodes[places])

    @property
    def inputs(self) -> int:
        return int(self.rates.shape[1])

    @property
    def rates_per_node(self) -> np.ndarray:
        """How many inputs of each node may spike."""
        return self.rates.indptr[self.rows + 1] - self.rates.indptr[self.rows]

    @property
    def density(self) -> float:
        """About what share of the input-by-step slots holds a spike."""
        return synapses.mean_rate(self._source, _SAMPLED) / max(self.inputs, 1)

    def compact(self) -> SpikeTrains:
        """The same spikes without the rates of other nodes, to send to another process."""
        return replace(self, rates=self.rates[self.rows], rows=np.arange(len(self)))

    def batches(self, size: int) -> Iterator[SpikeTrains]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @cached_property
    def _source(self) -> Rows:
        return Rows(
            self.rates.indptr,
            self.rates.indices,
            self.rates.data,
            np.ascontiguousarray(self.rows),
            np.ascontiguousarray(self.nodes),
            int(self.rates_per_node.max(initial=0)),
            ENCODERS.index(self.encoder),
            self.steps,
            self.seed,
        )

    def drive(self, weights: np.ndarray) -> np.ndarray:
        """The (steps, nodes, neurons) synaptic input through (neurons, inputs) weights."""
        if weights.shape[1] != self.inputs:
            raise InputError(f"The layer takes {weights.shape[1]} inputs, not {self.inputs}.")
        drive = np.empty((self.steps, len(self), len(weights)), dtype=np.float32)
        synapses.accumulate(self._source, padded(weights.T), drive, numba.get_num_threads())
        return drive

    def weight_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient of `drive`'s weights, given that of its result."""
        # The number of partial sums follows the data, so rounding is the same on any machine.
        parts = min(max(int(self.rates_per_node.sum()) // (8 * self.inputs), 2), 16)
        sums = aligned(parts * self.inputs, in_lanes(gradient.shape[2]))
        sums = sums.reshape(parts, self.inputs, -1)
        synapses.scatter(self._source, np.ascontiguousarray(gradient), sums)
        return sums.sum(axis=0)[:, : gradient.shape[2]].T

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of spikes of each node, and of each input."""
        by_node = np.zeros(len(self), np.int64)
        by_input = np.zeros((numba.get_num_threads(), self.inputs), np.int64)
        synapses.count(self._source, by_node, by_input)
        return by_node, by_input.sum(axis=0)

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
    each step. `nodes` numbers the rows, from 0 by default.
    """
    plain = type(rates) is np.ndarray and rates.ndim == 2
    matrix = as_csr(rates) if plain else sparse.csr_matrix(rates, dtype=np.float32)
    if not (matrix.data.min(initial=0) >= 0 and matrix.data.max(initial=0) <= 1):
        raise InputError("Spike rates must lie between 0 and 1.")
    if not matrix.has_canonical_format:
        return encode(matrix.tocoo(), steps, encoder, seed=seed, nodes=nodes)
    if steps < 1 or not 0 <= seed < 2**63:
        raise InputError(
            f"Steps must be positive and the seed not negative, not {steps} and {seed}."
        )
    if encoder not in ENCODERS:
        raise InputError(f"Unknown encoder '{encoder}'; choose from {', '.join(ENCODERS)}.")
    rows = np.arange(matrix.shape[0])
    nodes = rows if nodes is None else np.asarray(nodes, dtype=np.int64)
    if len(nodes) != len(rows):
        raise InputError(f"There are {len(nodes)} node numbers for {len(rows)} rows of rates.")
    return SpikeTrains(matrix, rows, nodes, steps, encoder, seed)
