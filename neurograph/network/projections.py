"""The synapses from one population to another. None of their weights depends on a graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, issparse

from neurograph.network.populations import MAX_WEIGHT, MIN_WEIGHT, outside, refuse

if TYPE_CHECKING:
    from neurograph.kernels.windows import Windows

INPUT = "input"  # the source that stands for the host's spikes
MIN_EXPONENT, MAX_EXPONENT = -1, 7  # weights are even, so halving them is exact
MAX_DELAY = 63
# An edge's coefficient is its weight, or that over the square roots of both ends' degrees.
SUMMED, NORMALISED = "summed", "normalised"


@dataclass(frozen=True)
class Projection:
    """Dense or convolutional synapses within a node. Each stands for its weight x 2^exponent.

    With `windows`, a row of `weights` is a filter, which has a neuron in each window. Weights
    in a CSR matrix are always sparse. `delays` holds spikes back by so many steps; its shape is
    (1, 1), (1, source neurons) or (target neurons, 1).
    """

    source: str
    target: str
    # (target neurons, source neurons) or (filters, inputs of a window); even
    weights: np.ndarray | csr_matrix
    exponent: int = 0
    sparse: bool = False  # whether zero weights are left out when it is deployed
    windows: Windows | None = None
    delays: np.ndarray | None = None

    def __post_init__(self) -> None:
        refuse(f"the projection from {self.source} to {self.target}", self._faults())

    def _faults(self) -> Iterator[str]:
        if self.weights.ndim != 2 or not min(self.weights.shape):
            yield f"weights of shape {self.weights.shape} are not a matrix"
        if (windows := self.windows) is not None:
            if min(*windows[:-1], *windows.grid) < 1 or not 0 <= windows.padding < windows.kernel:
                yield f"{windows} has an empty window, or none"
            if self.weights.shape[1] != windows.size:
                yield f"its windows hold {windows.size} inputs, not {self.weights.shape[1]}"
            if self.sparse or self.exponent or issparse(self.weights):
                yield "a convolution stores every weight and has no exponent"
        if self.delays is not None:
            allowed = (1, 1), (1, self.shape[1]), (self.shape[0], 1)
            if np.shape(self.delays) not in allowed:
                yield f"delays have shape {np.shape(self.delays)}, and not one of {allowed}"
            yield from outside("delays", self.delays, 0, MAX_DELAY)
        values = csr_matrix(self.weights).data if issparse(self.weights) else self.weights
        yield from outside("weights", values, MIN_WEIGHT, MAX_WEIGHT)
        yield from outside("the exponent", self.exponent, MIN_EXPONENT, MAX_EXPONENT)
        if (values % 2).any():
            yield "weights must be even, since Lava drops the last bit of mixed-sign weights"
        if abs(self.weights).sum(axis=1, dtype=np.int64).max() >= 2**24:
            yield "one neuron's weights add up to more than 24 bits"

    @property
    def view(self) -> Windows:
        """The windows; dense synapses have one, over all their sources."""
        from neurograph.kernels.windows import Windows  # Lava's process does not wait for Numba

        return self.windows or Windows(1, 1, self.weights.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """The neurons of the target and of the source."""
        rows, columns = self.weights.shape
        return (
            (rows * self.windows.places, self.windows.inputs) if self.windows else (rows, columns)
        )

    @property
    def scaled(self) -> np.ndarray | csr_matrix:
        """The weights that the neurons feel."""
        return (
            (self.weights * 2.0**self.exponent).astype(np.int32) if self.exponent else self.weights
        )

    @property
    def matrix(self) -> csr_matrix:
        """The same between all neurons, with a copy for each window."""
        return self.windows.unrolled(self.weights) if self.windows else csr_matrix(self.scaled)

    @property
    def lags(self) -> np.ndarray:
        """The delays, or a 0."""
        return np.zeros((1, 1), np.int64) if self.delays is None else self.delays

    def drive(self, spikes: np.ndarray) -> np.ndarray:
        """(..., target neurons) synaptic input from (..., source neurons) values, without delay."""
        if not issparse(self.weights):
            return self.view.drive(spikes, self.scaled)
        from neurograph.kernels.scattered import scattered

        return scattered(spikes, self._by_source)

    @cached_property
    def _by_source(self) -> csc_matrix:
        return csc_matrix(self.scaled, dtype=np.float32)

    @property
    def stored(self) -> np.ndarray | csr_matrix:
        return csr_matrix(self.weights) if self.sparse else self.weights


@dataclass(frozen=True)
class EdgeProjection:
    """Synapses along the graph's edges, from each neuron to its like at every neighbour.

    A synapse weighs its neuron's gain x its edge's coefficient, rounded to an even 8-bit number.
    The `relation` says which of the graph's sets of coefficients that is.
    """

    source: str
    target: str
    gains: np.ndarray
    relation: str = NORMALISED

    def __post_init__(self) -> None:
        refuse(f"the edges from {self.source} to {self.target}", self._faults())

    def _faults(self) -> Iterator[str]:
        if self.source == INPUT:
            yield "they must start at a population, not at the input"
        if self.gains.ndim != 1 or not self.gains.size:
            yield f"gains of shape {self.gains.shape} are not one a neuron"
        yield from outside("gains", self.gains, -(2**23), 2**23)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.gains), len(self.gains)

    @property
    def lags(self) -> np.ndarray:
        return np.zeros((1, 1), np.int64)
