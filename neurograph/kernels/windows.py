"""Synapses behind a layer of neurons: a convolution, of which a dense layer is the 1 x 1 case.

A frame is one node at one step, ordered by row, column and channel. Only its spikes cost time.
"""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels.rows import add_row, aligned, padded, share, sum_rows
from neurograph.kernels.vectors import WORD, nonzero_bits, trailing_zeros

_GRADIENT_PARTS = 4

Fan = tuple[np.ndarray, np.ndarray, np.ndarray]


class Windows(NamedTuple):
    """The image that a layer reads, and the square windows that slide over it.

    Weights are (filters, `size`), ordered like a frame.
    """

    height: int
    width: int
    channels: int
    kernel: int = 1
    stride: int = 1
    padding: int = 0

    @property
    def inputs(self) -> int:
        return self.height * self.width * self.channels

    @property
    def size(self) -> int:
        return self.kernel**2 * self.channels

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of windows."""
        spare = 2 * self.padding - self.kernel
        return (self.height + spare) // self.stride + 1, (self.width + spare) // self.stride + 1

    @property
    def places(self) -> int:
        return self.grid[0] * self.grid[1]

    def drive(self, spikes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(..., places x filters) synaptic input from (..., inputs) spikes or other values."""
        frames, wide = np.ascontiguousarray(spikes).reshape(-1, self.inputs), padded(weights.T)
        drive = aligned(len(frames) * self.places, wide.shape[1])
        _relay(frames, _fan(self), wide, drive, numba.get_num_threads())
        return np.ascontiguousarray(drive[:, : len(weights)]).reshape(*spikes.shape[:-1], -1)

    def weight_gradient(self, spikes: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The gradient of `drive`'s weights, given that of its result."""
        frames, filters = spikes.reshape(-1, self.inputs), gradient.shape[-1] // self.places
        wide = padded(gradient.reshape(-1, filters))
        sums = aligned(_GRADIENT_PARTS * self.size, wide.shape[1])
        sums = sums.reshape(_GRADIENT_PARTS, self.size, -1)
        _relay_back(np.ascontiguousarray(frames), _fan(self), wide, sums)
        return sums.sum(axis=0)[:, :filters].T

    def sources(self) -> np.ndarray:
        """The (places, `size`) input that each weight reads in each window; -1 in the padding."""
        image = np.arange(self.inputs).reshape(self.height, self.width, self.channels)
        image = np.pad(image, ((self.padding,) * 2,) * 2 + ((0, 0),), constant_values=-1)
        views = np.lib.stride_tricks.sliding_window_view(image, (self.kernel,) * 2, axis=(0, 1))
        return views[:: self.stride, :: self.stride].transpose(0, 1, 3, 4, 2).reshape(-1, self.size)

    def unrolled(self, weights: np.ndarray) -> sparse.csr_matrix:
        """The (neurons, inputs) matrix with a copy of the weights for each window."""
        columns = np.repeat(self.sources().astype(np.int32), len(weights), axis=0)
        real = columns >= 0
        starts = np.append(0, np.cumsum(real.sum(axis=1)))
        values = np.tile(weights, (self.places, 1))[real]
        return sparse.csr_matrix((values, columns[real], starts), (len(columns), self.inputs))


@cache
def _fan(windows: Windows) -> Fan:
    """Where each pixel's entries start; and an entry's window, and its first row of weights."""
    pixels = windows._replace(channels=1).sources()
    places, offsets = np.nonzero(pixels >= 0)
    order = np.argsort(pixels[places, offsets], kind="stable")
    counts = np.bincount(pixels[places, offsets], minlength=windows.height * windows.width)
    return np.append(0, counts.cumsum()), places[order], offsets[order] * windows.channels


@njit(inline="always")
def list_spikes(frame: np.ndarray, found: np.ndarray, values: np.ndarray) -> int:
    """The inputs that spike and their values; returns how many they are."""
    count, whole = 0, len(frame) - len(frame) % WORD
    for first in range(0, whole, WORD):
        bits = nonzero_bits(frame, first)
        while bits:
            at = np.uintp(first) + trailing_zeros(bits)
            found[np.uintp(count)], values[np.uintp(count)] = at, frame[at]
            bits, count = bits & bits - np.uint64(1), count + 1
    for last in range(np.uintp(whole), np.uintp(len(frame))):
        found[np.uintp(count)], values[np.uintp(count)] = last, frame[last]
        count += frame[last] != 0
    return count


@njit(inline="always")
def _spread(
    fan: Fan,
    found: np.ndarray,
    values: np.ndarray,
    count: int,
    by_place: np.ndarray,
    by_weight: np.ndarray,
    forward: bool,
) -> None:
    """For each spike and each window over it, add a row of one matrix to a row of the other."""
    starts, places, offsets = fan
    channels, width = np.uint32(len(found) // (len(starts) - 1)), by_place.shape[1]
    for e in range(count):
        pixel, channel, value = found[e] // channels, found[e] % channels, values[e]
        for k in range(np.uintp(starts[pixel]), np.uintp(starts[pixel + np.uint32(1)])):
            if forward:
                add_row(by_place, places[k], by_weight, offsets[k] + channel, value, width)
            else:
                add_row(by_weight, offsets[k] + channel, by_place, places[k], value, width)


@njit(cache=True, parallel=True)
def _relay(
    frames: np.ndarray, fan: Fan, weights: np.ndarray, drive: np.ndarray, parts: int
) -> None:
    inputs, places = frames.shape[1], len(drive) // max(len(frames), 1)
    for part in prange(parts):
        found, values = np.empty(inputs, np.uint32), np.empty(inputs, np.float32)
        for frame in share(len(frames), part, parts):
            count = list_spikes(frames[frame], found, values)
            if len(fan[0]) == 2 and len(weights) == inputs and places == 1:  # a dense layer
                sum_rows(drive, frame, weights, found, values, count, False)
            else:
                own = drive[frame * places : (frame + 1) * places]
                own[:] = 0
                _spread(fan, found, values, count, own, weights, True)


@njit(cache=True, parallel=True)
def _relay_back(frames: np.ndarray, fan: Fan, gradient: np.ndarray, sums: np.ndarray) -> None:
    inputs, places = frames.shape[1], len(gradient) // max(len(frames), 1)
    for part in prange(len(sums)):
        found, values, mine = np.empty(inputs, np.uint32), np.empty(inputs, np.float32), sums[part]
        mine[:] = 0
        for frame in share(len(frames), part, len(sums)):
            count, own = list_spikes(frames[frame], found, values), gradient[frame * places :]
            _spread(fan, found, values, count, own, mine, False)
