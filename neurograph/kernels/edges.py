"""Synapses along a graph's edges. A matrix has a row for each source node."""

from typing import Any

import numba
import numpy as np
from numba import njit, prange
from numba.extending import register_jitable

from neurograph.kernels import entries
from neurograph.kernels.products import ALL, NO_FACTORS
from neurograph.kernels.rows import share
from neurograph.kernels.threaded import threaded
from neurograph.kernels.vectors import WORD, trailing_zeros, word_of

Matrix = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR's indptr, indices and data
_HALF, _LARGEST = np.float32(0.5), np.float32(127)


@register_jitable(fastmath={"nnan", "nsz"})
def edge_weight(coefficient: Any, gain: Any) -> Any:
    """The product of two float32 numbers or arrays as one of Lava's even 8-bit weights."""
    halves = np.minimum(np.maximum(np.rint(coefficient * gain * _HALF), -_LARGEST), _LARGEST)
    return halves + halves


@njit(inline="always")
def _send(
    edges: Matrix,
    gains: np.ndarray,
    slot: Any,
    sign: float,
    first: int,
    drive: np.ndarray,
    own: Any,
) -> int:
    (starts, targets, coefficients), reached = edges, 0
    node, channel = np.uintp(slot) // np.uintp(len(gains)), np.uintp(slot) % np.uintp(len(gains))
    gain = gains[channel] * np.float32(sign)
    row = np.uintp(first) + node
    for k in range(np.uintp(starts[row]), np.uintp(starts[row + np.uintp(1)])):
        if own[0] <= targets[k] < own[1]:
            weight = edge_weight(coefficients[k], gain)
            drive[np.uintp(targets[k]), np.uintp(channel)] += weight
            reached += weight != 0
    return reached


@threaded(error_model="numpy")
def deliver(
    edges: Matrix, gains: np.ndarray, spikes: np.ndarray, first: int, drive: np.ndarray, parts: int
) -> int:
    """Add to the (nodes, channels) `drive` what the flat `spikes` of the source nodes from `first`
    on send. Returns the synaptic operations; a weight that rounds to 0 is no synapse.

    Each of the `parts` reads all spikes, and writes to its own share of the nodes.
    """
    reached = np.zeros(parts, np.int64)
    for part in prange(parts):
        own, count = (
            (len(drive) * np.int64(part) // parts, len(drive) * (np.int64(part) + 1) // parts),
            0,
        )
        for start in range(0, len(spikes), WORD):
            bits = word_of(spikes, start)
            while bits:
                slot = start + np.intp(trailing_zeros(bits))
                count += _send(edges, gains, slot, spikes[slot], first, drive, own)
                bits &= bits - np.uint64(1)
        reached[part] = count
    return int(reached.sum())


@njit(cache=True, error_model="numpy")
def normalise(edges: Matrix) -> np.ndarray:
    """Each weight over the square roots of all that leaves its source and that enters its target.

    Only exactly rounded arithmetic is used, so the synapses are the same on every machine.
    """
    starts, targets, weights = edges
    entering, result = np.zeros(len(starts) - 1), np.zeros_like(weights)
    for k in range(len(weights)):
        entering[np.uintp(targets[k])] += weights[k]
    for node in range(len(entering)):
        own, leaving = range(np.uintp(starts[node]), np.uintp(starts[node + 1])), 0.0
        for k in own:
            leaving += weights[k]
        for k in own:
            if weights[k]:
                result[k] = weights[k] / np.sqrt(leaving * entering[np.uintp(targets[k])])
    return result


@njit(cache=True)
def entering(targets: np.ndarray, nodes: int) -> np.ndarray:
    """`np.bincount` without its copy of the targets in 64 bits."""
    counts = np.zeros(nodes, np.int64)
    for target in targets:
        counts[np.uintp(target)] += 1
    return counts


@njit(cache=True)
def spread(edges: Matrix, values: np.ndarray) -> np.ndarray:
    """What each node gets if every non-zero one of the (nodes, channels) values is sent on."""
    (starts, targets, coefficients), result = edges, np.zeros_like(values)
    for node in range(len(values)):
        for channel in range(values.shape[1]):
            value = values[node, channel]
            if value != 0:
                for k in range(np.uintp(starts[node]), np.uintp(starts[node + 1])):
                    result[np.uintp(targets[k]), channel] += coefficients[k] * value
    return result


def deliver_all(incoming: Matrix, gains: np.ndarray, counts: np.ndarray, drive: np.ndarray) -> None:
    """What `deliver` adds up to, by reading all (sources, channels) float32 spike counts.

    This matrix has a row for each target node. A vector of channels costs about one event.
    """
    _deliver_all(
        (*incoming, ALL.words, 0, NO_FACTORS), gains, counts, drive, numba.get_num_threads()
    )


@njit(cache=True, parallel=True)
def _deliver_all(
    matrix: tuple[Any, ...], gains: np.ndarray, counts: np.ndarray, drive: np.ndarray, parts: int
) -> None:
    starts, columns, values, words, offset, factors = matrix
    for part in prange(parts):
        own = share(len(drive), int(np.intp(part)), parts)
        rows = starts, columns, values, words, offset, factors, own.start, own.stop
        entries.weigh(rows, counts, gains, drive)
