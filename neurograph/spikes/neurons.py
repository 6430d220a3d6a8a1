"""Lava's fixed-point LIF neuron through time, forward and backward.

State is held in float64, where these integers and their products with a decay are exact and
vectorise on every processor. Arrays are (steps, nodes x neurons).
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit, prange

_STATE = 2.0**23
_SHIFT = 64.0  # Lava shifts input, bias and threshold left by 6
_BLOCK = 128  # neurons stepped together

# The rows of the parameter table, in weight units, one column a neuron.
THRESHOLD, BIAS, SUBTRACT, NEGATIVE_THRESHOLD, NEGATIVE_SUBTRACT = range(5)
# A block of neurons keeps its state in further rows, which start at these offsets.
_ROWS = 10
_U, _V, _INPUT, _LEVEL, _SIGN = range(5 * _BLOCK, _ROWS * _BLOCK, _BLOCK)


@njit(inline="always")
def step(
    u: float, v: float, drive: float, bias: float, keep_u: float, keep_v: float
) -> tuple[float, float]:
    """u = wrap(trunc(keep_u u) + 64 drive);  v = clip(trunc(keep_v v) + u + 64 bias)."""
    u = np.trunc(u * keep_u) + drive * _SHIFT
    u = u - 2 * _STATE if u > _STATE else (u + 2 * _STATE if u <= -_STATE else u)
    v = np.trunc(v * keep_v) + u + bias * _SHIFT
    return u, min(max(v, 1 - _STATE), _STATE - 1)


@njit(cache=True, error_model="numpy")
def _step_block(state: np.ndarray, drive: np.ndarray, keep_u: float, keep_v: float) -> None:
    for i in range(len(drive)):
        state[_INPUT + i] += drive[i]
    for i in range(_BLOCK):
        bias = state[BIAS * _BLOCK + i]
        u, v = step(state[_U + i], state[_V + i], state[_INPUT + i], bias, keep_u, keep_v)
        above = np.float64(v > state[THRESHOLD * _BLOCK + i] * _SHIFT)
        below = np.float64(-v > state[NEGATIVE_THRESHOLD * _BLOCK + i] * _SHIFT)
        state[_U + i], state[_V + i] = u, v * (1 - above)
        state[_LEVEL + i], state[_SIGN + i] = v / _SHIFT, above - below
        raised, lowered = state[NEGATIVE_SUBTRACT * _BLOCK + i], state[SUBTRACT * _BLOCK + i]
        state[_INPUT + i] = below * raised - above * lowered


@njit(cache=True, parallel=True, error_model="numpy")
def integrate(
    drive: np.ndarray,
    table: np.ndarray,
    keep_u: float,
    keep_v: float,
    spikes: np.ndarray,
    voltage: np.ndarray,
) -> None:
    """Fill `spikes` (1, 0 or -1) and `voltage` (before the reset, in weight units).

    A spike sets v to zero and takes `SUBTRACT` from the next step's input. `voltage` may be
    `drive` itself.
    """
    steps, size = drive.shape
    for block in prange((size + _BLOCK - 1) // _BLOCK):
        first, last = block * _BLOCK, min((block + 1) * _BLOCK, size)
        # Rows at constant offsets in one array cannot alias, which lets the step vectorise.
        state = np.zeros(_ROWS * _BLOCK)
        for i in range(last - first):
            for row in range(len(table)):
                state[row * _BLOCK + i] = table[row, (first + i) % table.shape[1]]
        for t in range(steps):
            _step_block(state, drive[t, first:last], keep_u, keep_v)
            fired, level = spikes[t, first:last], voltage[t, first:last]
            for i in range(len(level)):
                level[i] = state[_LEVEL + i]
            for i in range(len(fired)):
                fired[i] = np.int32(state[_SIGN + i])


@njit(cache=True, parallel=True, fastmath={"contract", "arcp"}, error_model="numpy")
def backpropagate(
    gradient: np.ndarray,
    voltage: np.ndarray,
    table: np.ndarray,
    keep_u: float,
    keep_v: float,
    width: float,
    height: float,
    drive_gradient: np.ndarray,
    table_gradient: np.ndarray,
) -> None:
    """SLAYER's backward pass: the surrogate height exp(-|v/threshold - 1| / width) / (2 width),
    carried back through both decays, with resets held constant.

    `table_gradient` is (5, nodes x neurons). A threshold's gradient includes its own subtraction
    one step later, as in eq. 13 of Zhao et al. 2024.
    """
    steps, size = gradient.shape
    for block in prange((size + _BLOCK // 4 - 1) // (_BLOCK // 4)):
        first = block * (_BLOCK // 4)
        for i in range(first, min(first + _BLOCK // 4, size)):
            neuron = i % table.shape[1]
            high, low = table[THRESHOLD, neuron], table[NEGATIVE_THRESHOLD, neuron]
            to_u = to_v = later = 0.0
            sums = np.zeros(5)
            for t in range(steps - 1, -1, -1):
                v, outer = voltage[t, i], gradient[t, i] * height / (2 * width)
                direct = outer * math.exp(-abs(v / high - 1) / width) / high
                sums[THRESHOLD] -= direct * v / high
                sums[SUBTRACT] -= later * (v > high)
                if low < np.inf:
                    negative = outer * math.exp(-abs(v / low + 1) / width) / low
                    sums[NEGATIVE_THRESHOLD] -= negative * v / low
                    sums[NEGATIVE_SUBTRACT] += later * (-v > low)
                    direct += negative
                later = direct
                to_v = direct + keep_v * to_v
                to_u = to_v + keep_u * to_u
                sums[BIAS] += to_v
                drive_gradient[t, i] = to_u
            for row in range(5):
                table_gradient[row, i] = sums[row]
