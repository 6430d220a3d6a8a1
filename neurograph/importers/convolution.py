"""Convolutions and pooling as sparse matrices, with neurons in torch's order."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurograph.support.errors import InputError
from neurograph.support.limits import reserve

Shape = tuple[int, ...]
_SYNAPSE_BYTES = 60  # while it is laid out


class Sliding(NamedTuple):
    """How a kernel slides; each pair is for the height and the width."""

    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1
    groups: int = 1

    @property
    def pairs(self) -> np.ndarray:
        return np.array([np.broadcast_to(np.ravel(each)[:2], 2) for each in self[:3]], np.int64)

    def grid(self, image: Shape, kernel: Shape) -> Shape:
        stride, padding, dilation = self.pairs
        reach = dilation * (np.array(kernel) - 1) + 1
        return tuple(((image + 2 * padding - reach) // stride + 1).tolist())

    def image(self, inputs: int, channels: int, kernel: Shape, grid: Shape) -> Shape | None:
        """The one (channels, height, width) of that many inputs which gives that grid, if any."""
        stride, padding, dilation = self.pairs
        least = (np.array(grid) - 1) * stride + dilation * (np.array(kernel) - 1) + 1 - 2 * padding
        sides = product(*(range(low, low + more) for low, more in zip(least, stride, strict=True)))
        fitting = [(channels, *each) for each in sides if channels * math.prod(each) == inputs]
        return fitting[0] if len(fitting) == 1 else None


def convolution(image: Shape, weights: np.ndarray, how: Sliding) -> tuple[sparse.csr_matrix, Shape]:
    """The matrix and its output's shape. `weights` is (filters, channels of a group, *kernel)."""
    if len(image) != 3 or image[0] != weights.shape[1] * how.groups:
        wanted = f"(samples, {weights.shape[1] * how.groups}, height, width, steps)"
        raise InputError(f"it takes input of shape {wanted}, not {with_axes(image)}")
    return _unrolled(np.arange(math.prod(image)).reshape(image), weights, how)


def pooling(image: Shape, kernel: np.ndarray, how: Sliding) -> tuple[sparse.csr_matrix, Shape]:
    """As SLAYER pools: it adds each side's remainder, and slides down the channels as one image."""
    if len(image) != 3:
        wanted = "(samples, channels, height, width, steps)"
        raise InputError(f"it takes input of shape {wanted}, not {with_axes(image)}")
    extra = [
        (0, 0),
        *((0, side % size) for side, size in zip(image[1:], kernel.shape, strict=True)),
    ]
    places = np.pad(np.arange(math.prod(image)).reshape(image), extra, constant_values=-1)
    matrix, (_, rows, width) = _unrolled(
        places.reshape(1, -1, places.shape[2]), kernel[None, None], how
    )
    if rows % image[0]:
        raise InputError(f"its windows do not divide input of shape {with_axes(image)}")
    return matrix, (image[0], rows // image[0], width)


def with_axes(shape: Shape) -> str:
    return f"(samples, {', '.join(map(str, shape))}, steps)"


def _unrolled(
    places: np.ndarray, weights: np.ndarray, how: Sliding
) -> tuple[sparse.csr_matrix, Shape]:
    """`places` is an image of the inputs' numbers, with -1 where there is none."""
    (filters, _, *kernel), (stride, padding, dilation) = weights.shape, how.pairs
    grid, inputs = how.grid(places.shape[1:], tuple(kernel)), places.max() + 1
    if min(grid) < 1:
        raise InputError(f"its kernel is larger than input of shape {with_axes(places.shape)}")
    size = weights.size * math.prod(grid)
    reserve(_SYNAPSE_BYTES * size, f"A convolution of {size:,} synapses", "use smaller images")
    places = np.pad(places, [(0, 0), *zip(padding, padding, strict=True)], constant_values=-1)
    rows, columns = (
        np.add.outer(np.arange(grid[axis]) * stride[axis], np.arange(kernel[axis]) * dilation[axis])
        for axis in (0, 1)
    )
    seen = places[:, rows[:, None, :, None], columns[None, :, None, :]]  # channel, grid, kernel
    seen = seen.reshape(how.groups, -1, math.prod(grid), math.prod(kernel)).transpose(0, 2, 1, 3)
    sources = np.repeat(seen, filters // how.groups, axis=0).reshape(filters * math.prod(grid), -1)
    values = np.repeat(weights.reshape(filters, -1), math.prod(grid), axis=0)
    real = (sources >= 0) & (values != 0)
    parts = values[real], sources[real], np.append(0, real.sum(axis=1).cumsum())
    return sparse.csr_matrix(parts, (len(sources), inputs), float), (filters, *grid)
