"""A B-spline graph convolution (Fey et al. 2018), pooled to one size for every graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.data import Graphs
from neurograph.features.rates import Rates
from neurograph.kernels.csr import as_csr
from neurograph.kernels.products import product
from neurograph.support.errors import InputError

_FITTED_GRAPHS = 2000
_CHUNK_VALUES = 2**22  # gathered at a time


def basis(points: np.ndarray, knots: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of the knots^d products of linear B-splines are not zero at each of the (n, d) points
    in the unit cube, and their values: both (n, 2^d).
    """
    index, value = np.zeros((1, len(points)), np.int32), np.ones((1, len(points)), np.float32)
    for axis in points.T.clip(0, 1) * np.float32(knots - 1) if knots > 1 else ():
        below = np.minimum(axis.astype(np.int32), knots - 2)
        beyond = np.subtract(axis, below, dtype=np.float32)
        index = np.vstack([index * knots + below, index * knots + below + 1])
        value = np.vstack([value * (1 - beyond), value * beyond])
    return index.T, value.T


@njit(cache=True, parallel=True)
def _gather(
    starts: np.ndarray,
    neighbours: np.ndarray,
    index: np.ndarray,
    value: np.ndarray,
    features: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[i, k] is the mean of spline k x features over i's neighbours; sums[i, -1] its own."""
    for node in prange(len(sums)):
        share = np.float32(1 / max(starts[node + 1] - starts[node], 1))
        for edge in range(starts[node], starts[node + 1]):
            for corner in range(index.shape[1]):
                factor = value[edge, corner] * share
                for f in range(features.shape[1]):
                    sums[node, index[edge, corner], f] += factor * features[neighbours[edge], f]
        sums[node, -1] = features[node]


def _offsets(graphs: Graphs) -> np.ndarray:
    own = np.repeat(graphs.positions, np.diff(graphs.adjacency.indptr), axis=0)
    return graphs.positions.take(graphs.adjacency.indices, axis=0) - own


def _centred(graphs: Graphs) -> np.ndarray:
    sizes = np.diff(graphs.starts)
    sums = np.add.reduceat(graphs.positions.astype(np.float64), graphs.starts[:-1])
    return (graphs.positions - np.repeat(sums / sizes[:, None], sizes, axis=0)).astype(np.float32)


def _reach(values: np.ndarray) -> float:
    """What all but the farthest hundredth lie within."""
    return float(np.quantile(np.abs(values), 0.99) or 1) if values.size else 1.0


@dataclass(frozen=True)
class Splines:
    """An edge's kernel depends on the offset between its ends or, without positions, on their
    degrees (Monti et al. 2017). Nodes are pooled onto a grid around the graph's centre.
    """

    knots: int
    grid: int
    dimensions: int
    edge_reach: float
    node_reach: float
    usual_nodes: float
    centre: np.ndarray
    unit: np.ndarray
    weights: np.ndarray  # (kernels and the node itself x features and a constant, channels)

    @classmethod
    def fit(cls, graphs: Graphs, knots: int, grid: int, channels: int, seed: int) -> Splines:
        """With random weights."""
        random = np.random.default_rng(seed)
        some = graphs.take(random.permutation(len(graphs.labels))[:_FITTED_GRAPHS])
        values = np.ma.masked_invalid(some.features.astype(np.float64))
        marks = ((graphs.features == 0) | (graphs.features == 1)).all(axis=0)
        centre, unit = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        centre, unit = np.where(marks, 0, centre), np.where(marks | (unit == 0), 1, unit)
        dimensions, width = graphs.positions.shape[1], len(centre) + 1
        shape = (knots ** (dimensions or 2) + 1) * width, channels
        weights = random.normal(0, 0.5 / np.sqrt(width), shape)
        reaches = _reach(_offsets(some)), _reach(_centred(some))
        arrays = (each.astype(np.float32) for each in (centre, unit, weights))
        return cls(
            knots, grid, dimensions, *reaches, len(some.features) / len(some.labels), *arrays
        )

    def stretch(self, graphs: Graphs) -> float:
        """How many times longer the edges of these graphs are than those of training."""
        some = graphs.take(np.arange(min(len(graphs.labels), _FITTED_GRAPHS)))
        return _reach(offsets) / self.edge_reach if (offsets := _offsets(some)).any() else 1.0

    @property
    def cells(self) -> int:
        return int(self.grid**self.dimensions)

    @property
    def inputs(self) -> int:
        return self.cells * int(self.weights.shape[1])

    def _pseudo_coordinates(self, graphs: Graphs) -> np.ndarray:
        if self.dimensions:
            return _offsets(graphs) / np.float32(2 * self.edge_reach) + np.float32(0.5)
        degree = np.diff(graphs.adjacency.indptr)
        ends = np.repeat(degree, degree), degree[graphs.adjacency.indices]
        return np.column_stack(ends).astype(np.float32) ** -0.5

    def _pooling(self, graphs: Graphs) -> sparse.csr_matrix:
        sizes = np.diff(graphs.starts)
        index, value = basis(_centred(graphs) / np.float32(2 * self.node_reach) + 0.5, self.grid)
        cell = index + np.repeat(np.arange(len(sizes)) * self.cells, sizes)[:, None]
        value = value * np.float32(self.cells / self.usual_nodes)
        entries = value.ravel(), cell.ravel(), np.arange(0, cell.size + 1, cell.shape[1])
        return sparse.csc_matrix(entries, (len(sizes) * self.cells, len(cell))).tocsr()

    def apply(self, graphs: Graphs, weights: Any, times: Callable[[Any, Any], Any]) -> Any:
        """(graphs, inputs) rates, in NumPy or torch as `weights` and the product `times` are."""
        scaled = np.nan_to_num((graphs.features - self.centre) / self.unit)
        features = np.column_stack([scaled, np.ones(len(scaled), np.float32)])
        sums = np.zeros(
            (len(features), len(self.weights) // features.shape[1], features.shape[1]), np.float32
        )
        splines = basis(self._pseudo_coordinates(graphs), self.knots)
        _gather(graphs.adjacency.indptr, graphs.adjacency.indices, *splines, features, sums)
        nodes = times(sums.reshape(len(sums), -1), weights).clip(min=0)
        return times(self._pooling(graphs), nodes).reshape(len(graphs.labels), -1).clip(max=1)

    def rates(self, graphs: Graphs, steps: int) -> Rates:
        given, taken = (
            (graphs.features.shape[1], graphs.positions.shape[1]),
            (len(self.unit), self.dimensions),
        )
        if given != taken:
            raise InputError(
                f"The nodes of {graphs.name} have {given[0]} features and {given[1]} coordinates, "
                f"but the network was trained on {taken[0]} and {taken[1]}."
            )

        def times(matrix: Any, dense: np.ndarray) -> np.ndarray:
            """Row by row, so that a graph's rates do not depend on what it is batched with."""
            return product(matrix if sparse.issparse(matrix) else as_csr(matrix), dense)

        def of(rows: np.ndarray) -> sparse.csr_matrix:
            load = np.cumsum(graphs.starts[rows + 1] - graphs.starts[rows]) * len(self.weights)
            chunks = np.split(rows, np.flatnonzero(np.diff(load // _CHUNK_VALUES)) + 1)
            parts = [as_csr(self.apply(graphs.take(each), self.weights, times)) for each in chunks]
            return sparse.vstack(parts, "csr")

        corners, channels = 2 ** (self.dimensions or 2), self.weights.shape[1]
        gathering = graphs.adjacency.nnz * corners * (len(self.unit) + 2)
        pooling = 2**self.dimensions * channels
        macs = gathering + len(graphs.features) * (self.weights.size + pooling)
        count = len(graphs.labels)
        return Rates(
            of,
            count,
            scanned=self.inputs,
            layer="B-spline convolution and its pooling",
            layer_macs=macs / count,
        )
