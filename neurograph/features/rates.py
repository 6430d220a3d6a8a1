"""The spike rates of some data, which are made only for the samples that are asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Rates:
    """Work is in multiply-accumulates on the host."""

    of: Callable[[np.ndarray], sparse.csr_matrix]  # the (rows, inputs) rates, in [0, 1]
    samples: int
    # Propagation's work a node, and the share of the non-zero values that exceeded 1.
    survey: Callable[[], tuple[float, float]] = lambda: (0.0, 0.0)
    scanned: float | None = None  # the values that encoding reads, if not just the non-zero rates
    layer: str | None = None  # the trained layer that runs on the host, if there is one
    layer_macs: float = 0.0  # its work for each sample
    shared_macs: float = 0.0  # and its work for all of them at once
    timed: bool = False  # `of` lists spikes, with a column for each step and input
    more: int = 0  # rows after those of the samples: the nodes that whole graphs pool

    @classmethod
    def held(cls, values: sparse.csr_matrix, survey: Callable[[], tuple[float, float]]) -> Rates:
        """Rates that are all in memory."""
        whole = np.arange(values.shape[0])
        return cls(
            lambda rows: values if np.array_equal(rows, whole) else values[rows],
            len(whole),
            survey,
        )

    @property
    def nodes(self) -> int:
        return self.samples + self.more

    @cached_property
    def values(self) -> sparse.csr_matrix:
        return self.of(np.arange(self.nodes))
