"""Lava's fixed-point LIF neuron through time, forward and backward.

`step` and `step_back` are the neuron on the CPU and on a GPU alike: `kernels/gpu.py` compiles these
same functions with Triton. State is held in floats, which vectorise on every processor, and which
are wide enough to be exact. Arrays are (steps, nodes x neurons).
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numpy import trunc

from neurograph.kernels.rows import share
from neurograph.kernels.threaded import threaded

STATE = np.float32(2**23)
SHIFT = np.float32(64)  # Lava shifts input, bias and threshold left by 6
ZERO, ONE = np.float32(0), np.float32(1)
BLOCK = 512  # the most neurons stepped together
_VECTOR = 32
PARTS, _PART = 16, 2**14  # the most shares of the work, and the neurons that are worth two

# The rows of the parameter table, in weight units, one column a neuron.
THRESHOLD, BIAS, SUBTRACT, NEGATIVE_THRESHOLD, NEGATIVE_SUBTRACT = range(5)
GAIN = NEGATIVE_THRESHOLD
_HIGH, _LOW, _U, _V, _LATER, _BELOW, _SUMS = range(0, 7 * BLOCK, BLOCK)  # a block's gradients

Single = np.float32


@njit(inline="always")
def where(condition: bool, chosen: Any, other: Any) -> Any:
    return chosen if condition else other


@njit(inline="always")
def exp(x: Single) -> Single:
    """e^x for x <= 0, to a relative 4e-6. It vectorises, and stops short of denormal numbers."""
    y = max(x, Single(-30)) * Single(1.4426950408889634)
    whole = np.floor(y + Single(0.5))
    z = (y - whole) * Single(0.6931471805599453)
    series = Single(1 / 6) + z * (Single(1 / 24) + z * Single(1 / 120))
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return Single(power * (ONE + z * (ONE + z * (Single(0.5) + z * series))))


@njit(inline="always")
def step(u, v, drive, high, bias, lowered, low, raised, keep_u, keep_v):  # type: ignore[no-untyped-def]
    """u = wrap(trunc(keep_u u) + 64 drive);  v = clip(trunc(keep_v v) + u + 64 bias).

    Returns u, v after its reset, what to add to the next drive, the spike, and v before its reset
    in weight units. Triton reads annotations as its own types, so this has none.
    """
    u = trunc(u * keep_u) + drive * SHIFT
    u = where(u > STATE, u - (STATE + STATE), where(u <= -STATE, u + (STATE + STATE), u))
    v = min(max(trunc(v * keep_v) + u + bias * SHIFT, ONE - STATE), STATE - ONE)
    above, below = where(v > high * SHIFT, ONE, ZERO), where(-v > low * SHIFT, ONE, ZERO)
    return u, v * (ONE - above), below * raised - above * lowered, above - below, v / SHIFT


@njit(inline="always")
def step_back(outer, v, threshold, later, sharpness):  # type: ignore[no-untyped-def]
    """What the gradient `outer` of a spike gives to v, to its threshold and to its subtraction.

    SLAYER's surrogate is exp(-sharpness |v / threshold - 1|). `later` is what v got one step later:
    a threshold's gradient includes its own subtraction, as in eq. 13 of Zhao et al. 2024.
    """
    inverse = ONE / threshold
    direct = outer * exp(-abs(v * inverse - ONE) * sharpness) * inverse
    return direct, -direct * v * inverse, where(v > threshold, -later, ZERO)


def factors(keeps: tuple[float, ...], surrogate: tuple[float, float]) -> tuple[float, ...]:
    """Both keeps, then the sharpness and the peak of a surrogate of some width and height."""
    width, height = surrogate
    return *keeps, 1 / width, height / (2 * width)


def precision(keep_u: float, keep_v: float) -> type:
    """The state's 24 bits fit a float32, but not their product with a decay."""
    return np.float32 if {keep_u, keep_v} <= {0, 1} else np.float64


def tiled(table: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """The table with `BLOCK` more columns, so that every block's parameters are one slice."""
    return table.astype(dtype).take(np.arange(table.shape[1] + BLOCK), axis=1, mode="wrap")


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


@njit(inline="always")
def _blocks(size: int, part: int, parts: int) -> tuple[range, int]:
    """Where the blocks of one of the parts start, and their length."""
    length = min(max(size // parts // _VECTOR, 4) * _VECTOR, BLOCK)
    own = share(-(-size // length), part, parts)
    return range(own.start * length, own.stop * length, length), length


@njit(cache=True, fastmath={"nnan", "nsz"}, error_model="numpy")
def _forward(
    drive: np.ndarray,
    wide: np.ndarray,
    keeps: tuple[float, float],
    spikes: np.ndarray,
    carried: np.ndarray,
    part: int,
    parts: int,
) -> None:
    (steps, size), (keep_u, keep_v) = drive.shape, keeps
    state = carried if len(carried) else np.empty((3, BLOCK), carried.dtype)
    firsts, length = _blocks(size, part, parts)
    for first in firsts:
        start, count = first % (wide.shape[1] - BLOCK), np.uintp(min(length, size - first))
        for row in range(0 if len(carried) else 3):
            for i in range(count):
                state[row, i] = 0
        for t in range(steps):
            for i in range(count):
                at, own = np.uintp(first) + i, np.uintp(start) + i
                held = np.uintp(first * (len(carried) > 0)) + i
                state[0, held], state[1, held], state[2, held], sign, drive[t, at] = step(
                    state[0, held],
                    state[1, held],
                    state[2, held] + drive[t, at],
                    wide[THRESHOLD, own],
                    wide[BIAS, own],
                    wide[SUBTRACT, own],
                    wide[NEGATIVE_THRESHOLD, own],
                    wide[NEGATIVE_SUBTRACT, own],
                    keep_u,
                    keep_v,
                )
                spikes[t, at] = np.int32(sign)


@threaded()
def integrate(
    drive: np.ndarray,
    wide: np.ndarray,
    keeps: tuple[float, float],
    spikes: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Fill `spikes` (1, 0 or -1), and replace `drive` with the voltage.

    The rows of `carried` take u, v and the pending subtraction from one call to the next. Without
    rows, the neurons start at rest. They, the `keeps` and the `tiled` table are in `precision`.
    """
    for part in prange(PARTS):
        _forward(drive, wide, keeps, spikes, carried, np.intp(part), PARTS)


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
    firsts, length = _blocks(size, part, parts)
    for first in firsts:
        start, count = first % (wide.shape[1] - BLOCK), min(length, size - first, BLOCK)
        for at in range(len(state)):
            state[at] = 0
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
        own = np.intp(part)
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
    firsts, length = _blocks(len(outer), part, parts)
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
        own = np.intp(part)
        _retreat(outer, voltage, sent, later, wide, factors, carried, sums[own], own, len(sums))
