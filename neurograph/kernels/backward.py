"""The neurons' gradients through time. `factors` are those of `neurons.factors`, in an array."""

import numpy as np
from numba import njit, prange

from neurograph.kernels.neurons import (
    BIAS,
    BLOCK,
    NEGATIVE_SUBTRACT,
    NEGATIVE_THRESHOLD,
    PARTS,
    SUBTRACT,
    THRESHOLD,
    ZERO,
    blocks,
    step_back,
    where,
)
from neurograph.kernels.threaded import threaded

GAIN = NEGATIVE_THRESHOLD  # the last row of a table for `retreat`
_PART = 2**14  # neurons that are worth two shares of the work
_HIGH, _LOW, _U, _V, _LATER, _BELOW, _SUMS = range(0, 7 * BLOCK, BLOCK)  # a block's rows


def cleared_sums(wide: np.ndarray, size: int) -> np.ndarray:
    """Room for the gradient of a `tiled` table, in as many parts as `size` neurons are worth.

    The number follows the data, so sums round alike with any number of threads.
    """
    return np.zeros((min(size // _PART * 2 + 2, PARTS), *wide.shape), np.float32)


def folded(sums: np.ndarray) -> np.ndarray:
    """The gradient of a table, from that of its `tiled` form in each part."""
    total, width = sums.sum(axis=0), sums.shape[2] - BLOCK
    whole, rest = divmod(total.shape[1], width)
    result = total[:, : whole * width].reshape(len(total), whole, width).sum(axis=1)
    result[:, :rest] += total[:, whole * width :]
    return result


@njit(cache=True, fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
def _backward(
    gradient: np.ndarray,
    voltage: np.ndarray,
    wide: np.ndarray,
    factors: np.ndarray,
    to_drive: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,
    part: int,
    parts: int,
) -> None:
    (steps, size), signed = gradient.shape, wide[NEGATIVE_THRESHOLD, 0] < np.inf
    keep_u, keep_v, sharpness, peak = factors[0], factors[1], factors[2], factors[3]
    # A block keeps all in one array. Rows at constant offsets cannot alias, so the loops vectorise.
    state = np.empty(_SUMS + 5 * BLOCK, np.float32)
    firsts, length = blocks(size, part, parts)
    for first in firsts:
        start, count = first % (wide.shape[1] - BLOCK), min(length, size - first, BLOCK)
        for i in range(len(state)):
            state[i] = 0
        for i in range(count):
            state[_HIGH + i] = wide[THRESHOLD, np.uintp(start + i)]
            state[_LOW + i] = wide[NEGATIVE_THRESHOLD, np.uintp(start + i)]
        for row in range(len(carried)):
            for i in range(count):
                state[np.uintp(_U + row * BLOCK + i)] = carried[row, np.uintp(first + i)]
        for t in range(steps - 1, -1, -1):
            for i in range(count if signed else 0):
                at = np.uintp(first + i)
                state[_BELOW + i], to_low, to_raised = step_back(
                    -gradient[t, at] * peak,
                    -voltage[t, at],
                    state[_LOW + i],
                    -state[_LATER + i],
                    sharpness,
                )
                state[_SUMS + NEGATIVE_THRESHOLD * BLOCK + i] += to_low
                state[_SUMS + NEGATIVE_SUBTRACT * BLOCK + i] += to_raised
            for i in range(count):
                at = np.uintp(first + i)
                direct, to_high, to_lowered = step_back(
                    gradient[t, at] * peak,
                    voltage[t, at],
                    state[_HIGH + i],
                    state[_LATER + i],
                    sharpness,
                )
                state[_LATER + i] = direct - state[_BELOW + i]
                state[_V + i] = state[_LATER + i] + keep_v * state[_V + i]
                state[_U + i] = to_drive[t, at] = state[_V + i] + keep_u * state[_U + i]
                state[_SUMS + THRESHOLD * BLOCK + i] += to_high
                state[_SUMS + BIAS * BLOCK + i] += state[_V + i]
                state[_SUMS + SUBTRACT * BLOCK + i] += to_lowered
        for row in range(len(carried)):
            for i in range(count):
                carried[row, np.uintp(first + i)] = state[np.uintp(_U + row * BLOCK + i)]
        for row in range(5):
            for i in range(count):
                sums[row, np.uintp(start + i)] += state[np.uintp(_SUMS + row * BLOCK + i)]


@threaded()
def backpropagate(
    gradient: np.ndarray,
    voltage: np.ndarray,
    wide: np.ndarray,
    factors: np.ndarray,
    to_drive: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,
) -> None:
    """SLAYER's backward pass, through both decays and with resets held constant.

    Fills `to_drive`, and adds the gradient of the `tiled` table to `cleared_sums`. Any two rows of
    `carried` take the gradients of u and v to the next call.
    """
    for part in prange(len(sums)):
        own = int(np.intp(part))
        _backward(gradient, voltage, wide, factors, to_drive, carried, sums[own], own, len(sums))


@njit(cache=True, fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
def _retreat(
    outer: np.ndarray,
    voltage: np.ndarray,
    sent: np.ndarray,
    later: np.ndarray,
    wide: np.ndarray,
    factors: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,
    part: int,
    parts: int,
) -> None:
    keep_u, keep_v, sharpness, peak = factors[0], factors[1], factors[2], factors[3]
    firsts, length = blocks(len(outer), part, parts)
    for first in firsts:
        start = first % (wide.shape[1] - BLOCK)
        for i in range(np.uintp(min(length, len(outer) - first))):
            at, own = np.uintp(first) + i, np.uintp(start) + i
            v, high, heard, kept = voltage[at], wide[THRESHOLD, own], sent[at], later[at]
            to_spike = outer[at] + wide[GAIN, own] * heard - wide[SUBTRACT, own] * kept
            direct, to_high, to_lowered = step_back(to_spike * peak, v, high, kept, sharpness)
            to_v = direct + carried[at]
            carried[at], sent[at] = keep_v * to_v, to_v + keep_u * kept
            sums[THRESHOLD, own] += to_high
            sums[BIAS, own] += to_v
            sums[SUBTRACT, own] += to_lowered
            sums[GAIN, own] += where(v > high, heard, ZERO)


@threaded()
def retreat(
    outer: np.ndarray,
    voltage: np.ndarray,
    sent: np.ndarray,
    later: np.ndarray,
    wide: np.ndarray,
    factors: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,
) -> None:
    """One flat step backward, of neurons whose spikes reach their like along a graph's edges.

    `later` is the gradient of the next step's drive, and `sent` the same summed over each node's
    edges. `sent` becomes this step's. `carried` is the gradient that v gets from later steps.
    The table has no negative spikes, but a row of `GAIN`.
    """
    for part in prange(len(sums)):
        own = int(np.intp(part))
        _retreat(outer, voltage, sent, later, wide, factors, carried, sums[own], own, len(sums))
