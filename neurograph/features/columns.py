"""Bringing raw feature columns of any unit to one scale."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph, fingerprint
from neurograph.features.cache import cached
from neurograph.kernels.csr import canonical, row_chunks, stacked
from neurograph.support.errors import InputError

_FITTED_VALUES = 2**25  # beyond this many, a sample of the rows gives the statistics


@dataclass(frozen=True)
class Columns:
    """Statistics of the columns in the training graph."""

    centre: np.ndarray  # 0 for a sparse column; it also stands in for a missing value
    unit: np.ndarray
    weight: np.ndarray

    @classmethod
    def fit(cls, features: sparse.csr_matrix) -> Columns:
        if features.nnz > _FITTED_VALUES:
            return cls.fit(
                features[
                    np.random.default_rng(0).random(features.shape[0])
                    < _FITTED_VALUES / 2 / features.nnz
                ]
            )
        nodes, width = features.shape
        known = ~np.isnan(features.data)
        column, values = features.indices[known], features.data[known].astype(np.float64)
        present = nodes - np.bincount(features.indices[~known], minlength=width)
        filled = np.bincount(column[values != 0], minlength=width)

        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(column, weights, minlength=width)

        mean = total(values) / np.maximum(present, 1)
        stored = np.bincount(column, minlength=width)
        squares = total((values - mean[column]) ** 2) + (present - stored) * mean**2
        deviation = np.sqrt(squares / np.maximum(present, 1))
        dense = filled > present / 2
        unit = np.where(dense, deviation, total(np.abs(values)) / np.maximum(filled, 1))
        varies = deviation > 1e-7 * np.abs(mean)
        rarity = np.sqrt(np.log((1 + nodes) / (1 + filled)) + 1)
        weight = np.where(dense, 1, rarity) * varies
        return cls(mean * dense, np.where(varies, unit, 1), weight)

    def filled(self, features: sparse.csr_matrix) -> sparse.csr_matrix:
        missing = np.isnan(features.data)
        if not missing.any():
            return features
        result = features.copy()
        result.data[missing] = self.centre[result.indices[missing]]
        return result

    def standardised(self, features: sparse.csr_matrix) -> sparse.csr_matrix:
        """Mostly filled columns become z-scores and sparse ones tf-idf weights, both on a
        logarithmic scale. Rows then get unit length; a last, constant column keeps their size.
        """
        room = features.shape[0] * (np.count_nonzero(self.centre) + 1)
        room = min(room + features.nnz, features.shape[0] * (features.shape[1] + 1))
        return stacked(map(self._standardised, row_chunks(features)), room)

    def _standardised(self, features: sparse.csr_matrix) -> sparse.csr_matrix:
        ones = sparse.csr_matrix(np.ones((features.shape[0], 1), dtype=np.float32))
        result = (
            self.filled(features) - sparse.csr_matrix(self.centre)[np.zeros(len(ones.data), int)]
        )
        scaled = result.data / self.unit[result.indices]
        result.data = np.sign(scaled) * np.log2(1 + np.abs(scaled)) * self.weight[result.indices]
        result = sparse.hstack([result, ones], format="csr", dtype=np.float32)
        result.eliminate_zeros()
        lengths = np.sqrt(np.add.reduceat(result.data**2, result.indptr[:-1]))
        result.data /= np.repeat(lengths, np.diff(result.indptr))
        return canonical(result)


def check_graph(graph: Graph, width: int, only: str) -> None:
    """Refuse other columns, or another graph than the one with the fingerprint `only`."""
    if only and only != fingerprint(graph.adjacency):
        raise InputError(
            "This network knows nodes by their Laplacian positions or, for want of features, "
            "by their identity. That means nothing in any graph but the one it was trained "
            "on. Train on the new graph, or with features and random-walk positions."
        )
    if graph.features.shape[1] != width:
        raise InputError(
            f"{graph.name} has {graph.features.shape[1]} features, but the network was "
            f"trained on {width}."
        )


def prepared(graph: Graph, columns: Columns, standardise: bool = True) -> sparse.csr_matrix:
    """The graph's features without missing values. A large graph's are mapped from the cache."""
    if not standardise:
        return canonical(columns.filled(graph.features))
    if not graph.large:
        return columns.standardised(graph.features)

    def compute() -> list[np.ndarray]:
        matrix = columns.standardised(graph.features)
        return [matrix.data, matrix.indices, matrix.indptr]

    parts = cached(lambda: fingerprint(graph.digest, *vars(columns).values()), compute)
    return sparse.csr_matrix(tuple(parts), (graph.nodes, len(columns.unit) + 1))
