"""Lava's fixed-point LIF neuron: its step, that step's gradient, and all steps forward.

`step` and `step_back` are the neuron on the CPU and on a GPU alike: `kernels/gpu.py` compiles these
same functions with Triton. State is held in 32-bit integers, as in Lava, and gradients in float32.
Arrays are (steps, nodes x neurons).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numpy import float32 as single

from neurograph.kernels.narrow import int32, plain, real
from neurograph.kernels.rows import share
from neurograph.kernels.threaded import threaded

STATE = 2**23
SHIFT = 6  # by which Lava shifts input, bias and threshold left
UNITY = 4096  # what keeps all of a state
ZERO, ONE, UNIT = single(0), single(1), single(2**-SHIFT)
BLOCK = 512  # the most neurons stepped together
_VECTOR = 32
PARTS = 16  # the most shares of the work

# The rows of the parameter table, in weight units, one column a neuron.
THRESHOLD, BIAS, SUBTRACT, NEGATIVE_THRESHOLD, NEGATIVE_SUBTRACT = range(5)


@njit(inline="always")
def where(condition: bool, chosen: Any, other: Any) -> Any:
    return chosen if condition else other


@njit(inline="always")
def exp(x: single) -> single:
    """e^x for x <= 0, to a relative 4e-6. It vectorises, and stops short of denormal numbers."""
    y = max(x, single(-30)) * single(1.4426950408889634)
    whole = np.floor(y + single(0.5))
    z = (y - whole) * single(0.6931471805599453)
    series = single(1 / 6) + z * (single(1 / 24) + z * single(1 / 120))
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return single(power * (ONE + z * (ONE + z * (single(0.5) + z * series))))


@njit(inline="always")
def decayed(x, keep):  # type: ignore[no-untyped-def]
    """x keep / 4096, rounded towards 0. In two halves, no product leaves 32 bits."""
    return (x >> 12) * keep + (((x & 4095) * keep + ((x >> 31) & 4095)) >> 12)


@njit(inline="always")
def step(u, v, pending, drive, high, bias, lowered, low, raised, keep_u, keep_v):  # type: ignore[no-untyped-def]
    """u = wrap(decayed u + 64 (drive + pending));  v = clip(decayed v + u + bias).

    Returns u, v after its reset, what is pending for the next step, the spike, and v before its
    reset in weight units. All but that and the drive are `int32`, in the units of the state. Triton
    reads annotations as its own types, so this has none.
    """
    u = decayed(u, keep_u) + pending + (int32(drive) << SHIFT)
    u = where(u > STATE, u - 2 * STATE, where(u <= -STATE, u + 2 * STATE, u))
    v = decayed(v, keep_v) + u + bias
    v = where(v < 1 - STATE, 1 - STATE, where(v > STATE - 1, STATE - 1, v))
    above, below = v > high, v + low < 0
    pending = where(below, raised, 0) - where(above, lowered, 0)
    return u, where(above, 0, v), pending, int32(above) - int32(below), real(v) * UNIT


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
    return *map(float, keeps), 1 / width, height / (2 * width)


def integers(keeps: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(each * UNITY) for each in keeps)


def tiled(table: np.ndarray) -> np.ndarray:
    """The table with `BLOCK` more columns, so that every block's parameters are one slice."""
    columns = np.arange(table.shape[1] + BLOCK) % table.shape[1]
    return table.astype(np.float32).take(columns, axis=1)


def shifted(table: np.ndarray) -> np.ndarray:
    """In the units of the state. An infinite threshold becomes one that v cannot pass."""
    return (np.where(table < np.inf, table, STATE >> SHIFT) * 2**SHIFT).astype(np.int32)


@njit(inline="always")
def blocks(size: int, part: int, parts: int) -> tuple[range, int]:
    """Where the blocks of one of the parts start, and their length."""
    length = min(max(size // parts // _VECTOR, 4) * _VECTOR, BLOCK)
    own = share(-(-size // length), part, parts)
    return range(own.start * length, own.stop * length, length), length


@njit(cache=True, error_model="numpy")
def _forward(
    drive: np.ndarray,
    wide: np.ndarray,
    keeps: tuple[int, int],
    spikes: np.ndarray,
    carried: np.ndarray,
    part: int,
    parts: int,
) -> None:
    (steps, size), keep_u, keep_v = drive.shape, int32(keeps[0]), int32(keeps[1])
    state = carried if len(carried) else np.empty((3, BLOCK), np.int32)
    firsts, length = blocks(size, part, parts)
    for first in firsts:
        start, count = first % (wide.shape[1] - BLOCK), np.uintp(min(length, size - first))
        for row in range(0 if len(carried) else 3):
            for i in range(count):
                state[row, i] = 0
        for t in range(steps):
            for i in range(count):
                at, own = np.uintp(first) + i, np.uintp(start) + i
                held = np.uintp(first * (len(carried) > 0)) + i
                u, v, pending, sign, drive[t, at] = step(
                    int32(state[0, held]),
                    int32(state[1, held]),
                    int32(state[2, held]),
                    drive[t, at],
                    int32(wide[THRESHOLD, own]),
                    int32(wide[BIAS, own]),
                    int32(wide[SUBTRACT, own]),
                    int32(wide[NEGATIVE_THRESHOLD, own]),
                    int32(wide[NEGATIVE_SUBTRACT, own]),
                    keep_u,
                    keep_v,
                )
                state[0, held], state[1, held] = plain(u), plain(v)
                state[2, held], spikes[t, at] = plain(pending), plain(sign)


@threaded()
def integrate(
    drive: np.ndarray,
    wide: np.ndarray,
    keeps: tuple[int, int],
    spikes: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Fill `spikes` (1, 0 or -1), and replace `drive` with the voltage.

    The rows of `carried` take u, v and the pending subtraction from one call to the next. Without
    rows, the neurons start at rest. The table is `tiled` and `shifted`, and the keeps `integers`.
    """
    for part in prange(PARTS):
        _forward(drive, wide, keeps, spikes, carried, int(np.intp(part)), PARTS)
