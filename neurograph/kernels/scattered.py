"""Sparse synapses behind a layer of neurons. Only the spikes cost time."""

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels.rows import share
from neurograph.kernels.windows import list_spikes


def scattered(spikes: np.ndarray, weights: sparse.csc_matrix) -> np.ndarray:
    """(..., targets) synaptic input from (..., sources) spikes or other values."""
    frames = np.ascontiguousarray(spikes).reshape(-1, weights.shape[1])
    drive = np.zeros((len(frames), weights.shape[0]), np.float32)
    _add(frames, weights.indptr, weights.indices, weights.data, drive, numba.get_num_threads())
    return drive.reshape(*spikes.shape[:-1], -1)


@njit(cache=True, parallel=True)
def _add(
    frames: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    drive: np.ndarray,
    parts: int,
) -> None:
    for part in prange(parts):
        found, values = np.empty(frames.shape[1], np.uint32), np.empty(frames.shape[1], np.float32)
        for frame in share(len(frames), part, parts):
            own = drive[frame]
            for e in range(list_spikes(frames[frame], found, values)):
                for k in range(np.uintp(starts[found[e]]), np.uintp(starts[found[e] + 1])):
                    own[np.uintp(targets[k])] += weights[k] * values[e]
