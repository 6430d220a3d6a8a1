"""What flows between neurons: weighted, delayed sums of the spikes of populations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.importers.convolution import Shape


@dataclass(frozen=True)
class Signal:
    """For each source and delay, a matrix from that source's neurons to the signal's values."""

    shape: Shape
    terms: dict[tuple[str, int], sparse.csr_matrix]

    @classmethod
    def of(cls, source: str, shape: Shape) -> Signal:
        return cls(shape, {(source, 0): sparse.identity(math.prod(shape), format="csr")})

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for source, _ in self.terms))

    @property
    def plain(self) -> list[str] | None:
        """The populations, each as often as it is added, if the signal is just their sum."""
        found = []
        for (source, delay), matrix in self.terms.items():
            times = int(matrix[0, 0])
            if delay or times < 1 or matrix.shape != (self.size,) * 2:
                return None
            if (matrix != times * sparse.identity(self.size)).nnz:
                return None
            found += [source] * times
        return found

    def __add__(self, other: Signal) -> Signal:
        shared = self.terms.keys() & other.terms.keys()
        sums = {key: self.terms[key] + other.terms[key] for key in shared}
        return Signal(self.shape, self.terms | other.terms | sums)

    def through(self, weights: Any, shape: Shape | None = None) -> Signal:
        matrix = sparse.csr_matrix(weights, dtype=float)
        terms = {key: sparse.csr_matrix(matrix @ each) for key, each in self.terms.items()}
        return Signal(shape or matrix.shape[:1], terms)

    def scaled(self, factors: Any) -> Signal:
        """By one factor, or by one a value."""
        return self.through(
            sparse.diags(np.broadcast_to(factors, self.size), dtype=float), self.shape
        )

    def delayed(self, steps: Any) -> Signal:
        """By one delay, by one a value, or by one a channel."""
        delays, total = by_neuron(steps, self.shape).astype(int), Signal(self.shape, {})
        for more in np.unique(delays).tolist():
            terms = self.scaled(delays == more).terms.items()
            total += Signal(self.shape, {(name, delay + more): m for (name, delay), m in terms})
        return total


def by_neuron(values: Any, shape: Shape) -> np.ndarray:
    """From one value in all, one a channel or one a neuron."""
    flat = np.ravel(values)
    return np.repeat(flat, math.prod(shape) // len(flat))
