"""Synapses behind a layer of neurons: a convolution, of which a dense layer is the 1 x 1 case.

A frame is one node at one step, ordered by row, column and channel. Only its spikes cost time.
"""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.spikes.lanes import add_row, aligned_zeros, padded, share, sum_rows

_GRADIENT_PARTS = 4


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
        drive = np.empty((len(frames) * self.places, wide.shape[1]), dtype=np.float32)
        _relay(frames, self, self.grid, wide, drive, numba.get_num_threads())
        return np.ascontiguousarray(drive[:, : len(weights)]).reshape(*spikes.shape[:-1], -1)

    def weight_gradient(self, spikes: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The gradient of `drive`'s weights, given that of its result."""
        frames, filters = spikes.reshape(-1, self.inputs), gradient.shape[-1] // self.places
        wide = padded(gradient.reshape(-1, filters))
        sums = aligned_zeros(_GRADIENT_PARTS * self.size, wide.shape[1])
        sums = sums.reshape(_GRADIENT_PARTS, self.size, -1)
        _relay_back(np.ascontiguousarray(frames), self, self.grid, wide, sums)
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


@njit(inline="always")
def _room(windows: Windows) -> tuple[np.ndarray, ...]:
    pixels, size = windows.height * windows.width, windows.kernel**2 * windows.channels
    return (
        np.empty(pixels + 1, np.uintp),
        np.empty(pixels * windows.channels, np.int32),
        np.empty(pixels * windows.channels, np.float32),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )


@njit(inline="always")
def _list(frame: np.ndarray, starts: np.ndarray, found: np.ndarray, values: np.ndarray) -> None:
    """The inputs that spike, and where each pixel's begin. It has no branch to mispredict."""
    count, channels = np.uintp(0), len(frame) // (len(starts) - 1)
    for pixel in range(len(starts) - 1):
        starts[pixel] = count
        for at in range(np.uintp(pixel * channels), np.uintp((pixel + 1) * channels)):
            found[count], values[count] = at, frame[at]
            count += np.uintp(frame[at] != 0)
    starts[-1] = count


@njit(inline="always")
def _window(
    windows: Windows,
    row: int,
    column: int,
    starts: np.ndarray,
    found: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
) -> int:
    """Write the weight row and the value of each listed spike in one window; return how many."""
    height, width, channels, kernel, stride, padding = windows
    top, left, count = row * stride - padding, column * stride - padding, np.uintp(0)
    first, last = max(left, 0), min(left + kernel, width)
    for y in range(max(top, 0), min(top + kernel, height)):
        shift = ((y - top) * kernel - y * width - left) * channels
        for e in range(starts[np.uintp(y * width + first)], starts[np.uintp(y * width + last)]):
            rows[count], factors[count] = found[e] + shift, values[e]
            count += np.uintp(1)
    return int(count)


@njit(cache=True, parallel=True)
def _relay(
    frames: np.ndarray,
    windows: Windows,
    grid: tuple[int, int],
    weights: np.ndarray,
    drive: np.ndarray,
    parts: int,
) -> None:
    for part in prange(parts):
        starts, found, values, rows, factors = _room(windows)
        for frame in share(len(frames), part, parts):
            _list(frames[frame], starts, found, values)
            for row in range(grid[0]):
                for column in range(grid[1]):
                    count = _window(windows, row, column, starts, found, values, rows, factors)
                    place = (frame * grid[0] + row) * grid[1] + column
                    sum_rows(drive, place, weights, rows, factors, count)


@njit(cache=True, parallel=True)
def _relay_back(
    frames: np.ndarray,
    windows: Windows,
    grid: tuple[int, int],
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    for part in prange(len(sums)):
        starts, found, values, rows, factors = _room(windows)
        mine, width = sums[part], gradient.shape[1]
        for frame in share(len(frames), part, len(sums)):
            _list(frames[frame], starts, found, values)
            for row in range(grid[0]):
                for column in range(grid[1]):
                    count = _window(windows, row, column, starts, found, values, rows, factors)
                    place = (frame * grid[0] + row) * grid[1] + column
                    for e in range(count):
                        add_row(mine, rows[e], gradient, place, factors[e], width)
