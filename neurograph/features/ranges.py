"""What each feature was like in training, and which new values are plainly unlike that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data import Data, Graph, Graphs
from neurograph.kernels.csr import as_csr, row_chunks

ENOUGH = 5  # values, before they say anything about their column
_SAMPLED_VALUES = 2**22
_COMMON = 0.1  # of the rows; a rarer feature, such as a word, is never judged alone


def feature_matrix(data: Any) -> sparse.csr_matrix:
    return data.features if sparse.issparse(data.features) else as_csr(data.features)


@dataclass(frozen=True)
class Ranges:
    """One entry a feature. A change of unit moves `size`, and leaves `spread` as it is."""

    low: np.ndarray
    high: np.ndarray
    size: np.ndarray  # the mean of log |value|, over the values that are not 0
    spread: np.ndarray  # their deviation
    filled: np.ndarray  # the rows with such a value
    missing: np.ndarray  # the rows with none at all
    rows: int
    isolated: float | None = None  # the share of the nodes that had no edge, where that is known

    @classmethod
    def fit(cls, data: Data) -> Ranges | None:
        if not isinstance(data, Graph | Graphs):
            return None
        isolated = float(np.mean(np.diff(data.adjacency.indptr) == 0))
        features = feature_matrix(data)
        return cls.of(features[:, :0] if data.feature_names == () else features, isolated)

    @classmethod
    def of(cls, features: sparse.csr_matrix, isolated: float | None = None) -> Ranges:
        features = features[:: features.nnz // _SAMPLED_VALUES + 1]
        (rows, width), known = features.shape, np.abs(features.data) > 0
        column, values = features.indices[known], features.data[known]
        logs, filled = np.log(np.abs(values), dtype=float), np.bincount(column, minlength=width)
        missing = np.bincount(features.indices[np.isnan(features.data)], minlength=width)
        size = np.bincount(column, logs, width) / np.maximum(filled, 1)
        variance = np.bincount(column, (logs - size[column]) ** 2, width) / np.maximum(filled, 1)
        low = np.where((filled + missing < rows) | (filled == 0), 0, np.inf).astype(np.float32)
        high = -low
        np.minimum.at(low, column, values)
        np.maximum.at(high, column, values)
        return cls(low, high + 0, size, np.sqrt(variance), filled, missing, rows, isolated)

    def outside(self, features: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """How many values of each row, and of each feature, are far outside the range.

        Far is more than the range's own width, or less than a tenth of a positive lowest value.
        """
        width = np.where(self.filled >= ENOUGH, self.high - self.low, np.inf)
        bottom, top = self.low - width, self.high + width
        bottom = np.where((self.low > 0) & (width < np.inf), np.fmax(bottom, self.low / 10), bottom)
        by_row, by_feature = [], np.zeros(len(top), np.int64)
        for part in row_chunks(features):
            far = (part.data < bottom[part.indices]) | (part.data > top[part.indices])
            by_row.append(np.diff(np.searchsorted(np.flatnonzero(far), part.indptr)))
            by_feature += np.bincount(part.indices[far], minlength=len(top))
        return np.concatenate(by_row), by_feature

    def other_unit(self, given: Ranges, outside: np.ndarray) -> np.ndarray:
        """Which features are plainly on another scale. `outside` is the share of far values."""
        count = np.minimum(self.filled, given.filled)
        tried, shift = count >= ENOUGH, np.abs(given.size - self.size)
        moved = shift > np.fmax(np.log(2), self.spread * (1.5 + 3 / np.sqrt(np.maximum(count, 1))))
        # Part of the training data may be unusual too, but it stays inside the range.
        beyond = (given.low < self.low) | (given.high > self.high) | (shift > np.log(10))
        turned = ((given.high <= 0) & (self.low >= 0)) | ((given.low >= 0) & (self.high <= 0))
        found = tried & ((moved & beyond) | turned | (outside > 0.5))
        zeroed = (given.filled == 0) & (given.rows - given.missing >= ENOUGH) & (self.low > 0)
        most = 2 * found.sum() > tried.sum()
        return (found & (most | (self.filled > _COMMON * self.rows))) | zeroed
