"""Lava's fixed-point LIF neuron through time, forward and backward.

`step` and `step_back` are the neuron on the CPU and on a GPU alike: `kernels/gpu.py` compiles these
same functions with Triton. State is held in float64, where these integers and their products with
a decay are exact and vectorise on every processor. Arrays are (steps, nodes x neurons).
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numpy import trunc

from neurograph.kernels.rows import aligned, share
from neurograph.kernels.threaded import threaded

STATE = 2.0**23
SHIFT = 64.0  # Lava shifts input, bias and threshold left by 6
ZERO, ONE = np.float32(0), np.float32(1)
BLOCK = 384  # the most neurons stepped together
_VECTOR = 32
PARTS = 16  # shares of the work; a fixed number makes sums round alike with any number of threads

# The rows of the parameter table, in weight units, one column a neuron.
THRESHOLD, BIAS, SUBTRACT, NEGATIVE_THRESHOLD, NEGATIVE_SUBTRACT = range(5)
# A block keeps all in one array. Rows at constant offsets cannot alias, so the loops vectorise.
_HIGH, _BIAS, _LOWERED, _LOW, _RAISED, _U, _V, _INPUT, _LEVEL = range(0, 9 * BLOCK, BLOCK)
_SUMS = 9 * BLOCK  # five more rows, for the gradient of the table

Single = np.float32
AT_REST = np.empty((0, 0), Single)  # for `carried`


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
    u = where(u > STATE, u - 2 * STATE, where(u <= -STATE, u + 2 * STATE, u))
    v = min(max(trunc(v * keep_v) + u + bias * SHIFT, 1 - STATE), STATE - 1)
    above, below = where(v > high * SHIFT, 1.0, 0.0), where(-v > low * SHIFT, 1.0, 0.0)
    return u, v * (1 - above), below * raised - above * lowered, above - below, v / SHIFT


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


@njit(cache=True)
def _tiled(table: np.ndarray) -> np.ndarray:
    """The table with `BLOCK` more columns, so that every block's parameters are one slice."""
    rows, width = table.shape
    wide = np.empty((rows, width + BLOCK), table.dtype)
    for row in range(rows):
        for column in range(width + BLOCK):
            wide[row, column] = table[row, column] if column < width else wide[row, column - width]
    return wide


@njit(cache=True)
def _folded(sums: np.ndarray) -> np.ndarray:
    """The gradient of a table, from that of its `_tiled` form in each of the `PARTS`."""
    total, width = sums[0], sums.shape[2] - BLOCK
    for part in range(1, PARTS):
        for row in range(len(total)):
            for column in range(width + BLOCK):
                total[row, column] += sums[part, row, column]
    for row in range(len(total)):
        for column in range(width, width + BLOCK):
            total[row, column % width] += total[row, column]
    return total[:, :width]


@njit(inline="always")
def _blocks(size: int, part: int) -> tuple[range, int]:
    """Where the blocks of one of the `PARTS` start, and their length."""
    length = min(max(size // PARTS // _VECTOR, 4) * _VECTOR, BLOCK)
    own = share(-(-size // length), part, PARTS)
    return range(own.start * length, own.stop * length, length), length


@njit(inline="always")
def _begin(
    state: np.ndarray, table: np.ndarray, carried: np.ndarray, first: int, count: int
) -> int:
    """Load a block's parameters and any state that it carries; return their first column."""
    start = first % (table.shape[1] - BLOCK)
    for row in range(len(state) // BLOCK):
        for i in range(count):
            state[np.uintp(row * BLOCK + i)] = table[row, np.uintp(start + i)] if row < 5 else 0
    for row in range(len(carried)):
        for i in range(count):
            state[np.uintp(_U + row * BLOCK + i)] = carried[row, np.uintp(first + i)]
    return start


@njit(inline="always")
def _end(state: np.ndarray, carried: np.ndarray, first: int, count: int) -> None:
    for row in range(len(carried)):
        for i in range(count):
            carried[row, np.uintp(first + i)] = state[np.uintp(_U + row * BLOCK + i)]


@njit(cache=True, error_model="numpy")
def _forward(
    state: np.ndarray, drive: np.ndarray, spikes: np.ndarray, keep_u: float, keep_v: float
) -> None:
    for i in range(min(len(drive), BLOCK)):
        state[_U + i], state[_V + i], state[_INPUT + i], sign, drive[i] = step(
            state[_U + i],
            state[_V + i],
            state[_INPUT + i] + drive[i],
            state[_HIGH + i],
            state[_BIAS + i],
            state[_LOWERED + i],
            state[_LOW + i],
            state[_RAISED + i],
            keep_u,
            keep_v,
        )
        spikes[i] = np.int32(sign)


@threaded(error_model="numpy")
def integrate(
    drive: np.ndarray,
    table: np.ndarray,
    keep_u: float,
    keep_v: float,
    spikes: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Fill `spikes` (1, 0 or -1), and replace `drive` with the voltage.

    The rows of `carried` take u, v and the pending subtraction from one call to the next. Without
    rows, the neurons start at rest.
    """
    (steps, size), wide = drive.shape, _tiled(table)
    for part in prange(PARTS):
        state, (firsts, length) = aligned(1, _LEVEL, np.float64)[0], _blocks(size, part)
        for first in firsts:
            last = min(first + length, size)
            _begin(state, wide, carried, first, last - first)
            for t in range(steps):
                _forward(state, drive[t, first:last], spikes[t, first:last], keep_u, keep_v)
            _end(state, carried, first, last - first)


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _backward(
    state: np.ndarray,
    gradient: np.ndarray,
    voltage: np.ndarray,
    to_drive: np.ndarray,
    factors: tuple[Single, Single, Single, Single],
    signed: bool,
) -> None:
    """Rows hold gradients here, and `_INPUT` is the voltage's one step later."""
    (keep_u, keep_v, sharpness, peak), count = factors, min(len(gradient), BLOCK)
    for i in range(count if signed else 0):
        state[_LEVEL + i], to_low, to_raised = step_back(
            -gradient[i] * peak, -voltage[i], state[_LOW + i], -state[_INPUT + i], sharpness
        )
        state[_SUMS + _LOW + i] += to_low
        state[_SUMS + _RAISED + i] += to_raised
    for i in range(count):
        direct, to_high, to_lowered = step_back(
            gradient[i] * peak, voltage[i], state[_HIGH + i], state[_INPUT + i], sharpness
        )
        state[_INPUT + i] = direct - state[_LEVEL + i]
        state[_V + i] = state[_INPUT + i] + keep_v * state[_V + i]
        state[_U + i] = to_drive[i] = state[_V + i] + keep_u * state[_U + i]
        state[_SUMS + _HIGH + i] += to_high
        state[_SUMS + _BIAS + i] += state[_V + i]
        state[_SUMS + _LOWERED + i] += to_lowered


@threaded(error_model="numpy")
def backpropagate(
    gradient: np.ndarray,
    voltage: np.ndarray,
    table: np.ndarray,
    factors: np.ndarray,
    to_drive: np.ndarray,
    carried: np.ndarray,
) -> np.ndarray:
    """SLAYER's backward pass, through both decays and with resets held constant.

    `factors` are both keeps and the surrogate's sharpness and peak. Fills `to_drive`, and returns
    the gradient of the table. Two rows of `carried` take the gradients of u and v to the next call.
    """
    (steps, size), wide = gradient.shape, _tiled(table)
    to_table = np.empty((PARTS, *wide.shape), np.float32)
    signed = table[NEGATIVE_THRESHOLD, 0] < np.inf
    for part in prange(PARTS):
        state, (firsts, length) = aligned(1, _SUMS + 5 * BLOCK)[0], _blocks(size, part)
        constants = factors[0], factors[1], factors[2], factors[3]
        for row in range(5):
            for column in range(wide.shape[1]):
                to_table[part, row, column] = 0
        for first in firsts:
            last = min(first + length, size)
            start = _begin(state, wide, carried, first, last - first)
            for t in range(steps - 1, -1, -1):
                given, level = gradient[t, first:last], voltage[t, first:last]
                _backward(state, given, level, to_drive[t, first:last], constants, signed)
            _end(state, carried, first, last - first)
            for row in range(5):
                for i in range(last - first):
                    total = state[np.uintp(_SUMS + row * BLOCK + i)]
                    to_table[part, row, np.uintp(start + i)] += total
    return _folded(to_table)
