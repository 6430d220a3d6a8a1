"""A node's own raw features as spikes: one for each level that a value passes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph
from neurograph.features.acquaintance import Acquaintance
from neurograph.features.columns import Columns, check_graph
from neurograph.features.rates import Rates
from neurograph.kernels.csr import canonical
from neurograph.kernels.levels import Cuts, fire_lines

CONSTANT = 4  # lines that every node fires; their weights add up to a bias
_COARSE, _FINE = 0.8, 0.125  # the distance between levels
_MANY = 64  # mostly filled columns, from which on their levels are coarse
_HIGHEST = 8.0  # level; that is 255 units


@dataclass(frozen=True)
class Levels:
    """Input i fires once if column[i] lies beyond cut[i], on the side of the sign of size[i].

    The cuts of a column are evenly spaced in log2(1 + distance / unit). A sparse column measures
    from 0, so that a word or a category is one input. A mostly filled one measures from its median,
    in deviations. A missing value fires nothing. `CONSTANT` inputs follow the last.
    """

    column: np.ndarray  # ascending
    cut: np.ndarray
    size: np.ndarray  # what the spike adds to its column's standardised value
    width: int  # the number of columns
    graph: str = ""  # the fingerprint of the only graph that it fits, if it is tied to one
    # The step at which each of some last inputs fires. They tell a deep network's layers the time.
    ticks: np.ndarray | None = None
    known: Acquaintance | None = None  # the nodes whose identities are the last columns

    @classmethod
    def fit(cls, graph: Graph) -> Levels:
        """Every level that a node passes. Levels that the same nodes pass are one input."""
        features, columns = graph.features, Columns.fit(graph.features)
        width, dense = features.shape[1], np.flatnonzero(columns.centre)
        origin, step = np.zeros(width), np.full(width, _COARSE)
        if len(dense):
            origin[dense] = np.nanmedian(features[:, dense].toarray(), axis=0)
            step[dense] = np.clip(_COARSE * len(dense) / _MANY, _FINE, _COARSE)
        parts = []
        for side, end in zip((-1, 1), _ranges(features), strict=True):
            reach = np.log2(1 + np.maximum(side * (end - origin), 0) / columns.unit)
            count = np.ceil(np.minimum(reach, _HIGHEST) / step).astype(np.int64)
            column = np.repeat(np.arange(width), count * (columns.weight > 0))
            rank = np.arange(len(column)) - np.searchsorted(column, column)
            level = (rank + 0.5) * step[column] * ((rank > 0) | (columns.centre[column] != 0))
            cut = origin[column] + side * columns.unit[column] * (2**level - 1)
            parts.append((column, cut, side * (step * columns.weight)[column]))
        column, cut, size = map(np.concatenate, zip(*parts, strict=True))
        every = cls(column, cut.astype(np.float32), size.astype(np.float32), width)
        return every.take(np.argsort(column, kind="stable"))._merged(graph)

    def _merged(self, graph: Graph) -> Levels:
        fired = np.bincount(self.fired(graph).indices, minlength=self.inputs)[:-CONSTANT]
        keys = np.stack([self.column, np.sign(self.size), fired])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        size = np.bincount(np.searchsorted(firsts, np.arange(len(fired)), "right") - 1, self.size)
        merged = replace(self.take(firsts), size=size.astype(np.float32))
        return merged.take(np.flatnonzero((fired[firsts] > 0) & (fired[firsts] < graph.nodes)))

    def take(self, lines: np.ndarray) -> Levels:
        return replace(self, column=self.column[lines], cut=self.cut[lines], size=self.size[lines])

    @property
    def inputs(self) -> int:
        return len(self.column) + CONSTANT

    @cached_property
    def _cuts(self) -> Cuts:
        first, side = np.searchsorted(self.column, np.arange(self.width + 1)), np.sign(self.size)
        return Cuts(first, self.cut, side, np.unique(self.column[side * self.cut < 0]), CONSTANT)

    def fired(self, graph: Graph, rows: np.ndarray | None = None) -> sparse.csr_matrix:
        """(rows, inputs), with 1 where the input fires."""
        rows = np.arange(graph.nodes) if rows is None else rows
        features, threads = canonical(graph.features), numba.get_num_threads()
        given = (features.indptr, features.indices, features.data), rows, self._cuts
        starts = np.zeros(len(rows) + 1, np.int64)
        fire_lines(*given, starts, np.empty(0, np.int32), threads)
        lines = np.empty(np.cumsum(starts, out=starts)[-1], np.int32)
        if len(lines):
            fire_lines(*given, starts, lines, threads)
        parts = np.broadcast_to(np.float32(1), len(lines)), lines, starts
        return sparse.csr_matrix(parts, (len(rows), self.inputs))

    def rates(self, graph: Graph, steps: int) -> Rates:
        check_graph(graph, self.width - (len(self.known.keys) if self.known else 0), self.graph)
        graph = self.known.extended(graph) if self.known else graph
        return Rates(
            lambda rows: self.timed(self.fired(graph, rows), steps),
            graph.nodes,
            scanned=graph.features.nnz / graph.nodes,
            timed=self.ticks is not None,
        )

    def timed(self, fired: sparse.csr_matrix, steps: int) -> sparse.csr_matrix:
        """With any ticks, and then a column for each step and input."""
        if self.ticks is None:
            return fired
        lines, nodes = self.inputs + np.arange(len(self.ticks)), fired.shape[0]
        inputs = self.inputs + len(lines)
        slots = np.tile(self.ticks * inputs + lines, nodes), np.arange(nodes + 1) * len(lines)
        shape = nodes, steps * inputs
        first = sparse.csr_matrix((np.ones(fired.nnz, "f"), fired.indices, fired.indptr), shape)
        return first + sparse.csr_matrix((np.ones(len(slots[0]), "f"), *slots), shape)


def _ranges(features: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value of each column, or 0 if that is beyond them."""
    low, high = np.zeros((2, features.shape[1]), np.float32)
    values = np.nan_to_num(features.data)
    np.minimum.at(low, features.indices, values)
    np.maximum.at(high, features.indices, values)
    return low, high
