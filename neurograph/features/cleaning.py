"""What is taken out of the data before any network sees it, in training and in `predict`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data import Data, Graph

_SAMPLED_EDGES = 2**20
_WEIGHT_BITS = 12  # fewer than float32 has, so that the rounding of another unit is lost too


def without_unit(data: Data) -> Any:
    """Edge weights as multiples of the median one, which is then also what a self-loop weighs."""
    if not isinstance(data, Graph) or (data.adjacency.data == 1).all():
        return data
    some = data.adjacency.data[:: data.adjacency.nnz // _SAMPLED_EDGES + 1]
    unit = float(np.quantile(some, 0.5, method="lower") or 1)
    arcs = None if data.arcs is None else in_unit(data.arcs, unit)
    return replace(data, adjacency=in_unit(data.adjacency, unit), arcs=arcs, unit=unit * data.unit)


def in_unit(adjacency: sparse.csr_matrix, unit: float) -> sparse.csr_matrix:
    mantissa, exponent = np.frexp(adjacency.data / np.float32(unit))
    rounded = np.ldexp(np.rint(mantissa * 2**_WEIGHT_BITS), exponent - _WEIGHT_BITS)
    parts = rounded.astype(np.float32), adjacency.indices, adjacency.indptr
    return sparse.csr_matrix(parts, adjacency.shape)


def without_features(data: Any, features: Sequence[int]) -> Any:
    """They become 0, so that the others keep their places."""
    if not features:
        return data
    values = data.features.copy()
    if sparse.issparse(values):
        values.data[np.isin(values.indices, features)] = 0
        values.eliminate_zeros()
    else:
        values[:, features] = 0
    return replace(data, features=values)


def cleaned(data: Data) -> Any:
    """Without the unit of its edge weights, and without features that restate the classes."""
    return without_features(without_unit(data), data.schema.copies)
