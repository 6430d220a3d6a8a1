"""Turning one node's rates into its spike events.

Only exactly rounded arithmetic is used (no libm), so a seed means the same spikes everywhere.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

ENCODERS = ("bernoulli", "rate", "if", "listed")
_DRAWS = 128  # random numbers made at a time, in a loop that vectorises
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# AVX2 cannot convert vectors of 64-bit integers, so they are written into a double's fraction.
_FRACTION = np.uint64(52)
_SQRT_HALF, _ONE, _WHOLE = np.array([np.sqrt(0.5), 1, 2.0**52]).view(np.uint64)


class Rows(NamedTuple):
    """What the kernels need of `SpikeTrains`: CSR rates, and which rows to fire and how."""

    starts: np.ndarray
    inputs: np.ndarray
    rates: np.ndarray
    rows: np.ndarray
    nodes: np.ndarray  # the node of each of `rows`, which keys its random stream
    widest: int  # the most rates in one of `rows`
    encoder: int  # an index into ENCODERS
    steps: int
    seed: int | None  # None for listed spikes, whose kernels then compile without the encoders
    width: int  # the number of inputs


Room = tuple[np.ndarray, np.ndarray]  # for the input and the step of each of a node's events


@njit(inline="always")
def _mix(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(inline="always")
def _log(x: float) -> float:
    """ln x to a relative 1e-8, from x = m 2^e with m near 1, and ln m = 2 atanh((m-1)/(m+1))."""
    bits = np.float64(x).view(np.uint64)
    biased = (bits + _ONE - _SQRT_HALF) >> _FRACTION
    m = np.uint64(bits + _ONE - (biased << _FRACTION)).view(np.float64)
    exponent = np.uint64(biased | _WHOLE).view(np.float64) - (2.0**52 + 1023)
    z = (m - 1) / (m + 1)
    q = z * z
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9))))
    return float(exponent * 0.6931471805599453 + z * series)


@njit(cache=True, error_model="numpy")
def _draw(key: np.uint64, first: int, logs: np.ndarray) -> None:
    """Logarithms of the uniform numbers `first`, `first + 1`, ... of the stream `key`."""
    state = key + np.uint64(first) * _GOLDEN
    for i in range(len(logs)):
        logs[i] = np.uint64(_mix(state) >> np.uint64(12) | _ONE).view(np.float64) - (1 - 2.0**-53)
        state += _GOLDEN
    for i in range(len(logs)):  # apart, since a processor overlaps more passes of a short loop
        logs[i] = _log(logs[i])


@njit(cache=True, error_model="numpy")
def _bernoulli(
    inputs: np.ndarray, rates: np.ndarray, steps: int, key: np.uint64, events: Room
) -> int:
    """The silence before each spike is geometric, floor(ln U / ln(1 - p)): one draw a spike."""
    slopes, (which, when) = np.empty(len(rates)), events
    for k in range(len(rates)):
        slopes[k] = _log(max(1 - np.float64(rates[k]), 1e-300))
    for k in range(len(rates)):
        slopes[k] = 1 / min(slopes[k], -1e-15) if rates[k] < 1 else 0.0
    logs = np.empty(_DRAWS)
    drawn = count = k = 0
    step = -1
    while k < len(rates):
        _draw(key, drawn, logs)  # inside the next loop, it would take all of that one's registers
        source, slope, drawn = inputs[k], slopes[k], drawn + _DRAWS
        for draw in range(_DRAWS):
            step += 1 + int(logs[draw] * slope)
            if step < steps:
                which[np.uintp(count)], when[np.uintp(count)] = source, step
                count += 1
                continue
            k += 1
            if k == len(rates):
                break
            step, source, slope = -1, inputs[np.uintp(k)], slopes[np.uintp(k)]
    return count


@njit(cache=True, error_model="numpy")
def _evenly(inputs: np.ndarray, rates: np.ndarray, steps: int, events: Room) -> int:
    """round(rate x steps) spikes, each in the middle of an equal share of the time."""
    count, (which, when) = 0, events
    for k in range(len(rates)):
        spikes = int(np.float64(rates[k]) * steps + 0.5)
        for spike in range(spikes):
            step = int((spike + 0.5) * steps / spikes)
            which[np.uintp(count)], when[np.uintp(count)] = inputs[k], step
            count += 1
    return count


@njit(cache=True, error_model="numpy")
def _integrating(inputs: np.ndarray, rates: np.ndarray, steps: int, events: Room) -> int:
    """Eq. 13 of Zhu et al. 2022 with a constant input: V gains the rate, fires at 1, resets."""
    count, (which, when) = 0, events
    for k in range(len(rates)):
        gap = int(min(np.ceil(np.float32(1) / rates[k]), steps + 1))
        for step in range(gap - 1, steps, gap):
            which[count], when[count] = inputs[k], step
            count += 1
    return count


@njit(cache=True)
def scratch(source: Rows) -> Room:
    """Room for any one node's events. Memory that no spike reaches is never touched."""
    size = source.widest * source.steps
    return np.empty(size, np.int32), np.empty(size, np.int32)


@njit(cache=True)
def _encoded(source: Rows, seed: int | None, place: int | np.intp, events: Room) -> int:
    if seed is None:
        return 0
    row = source.rows[place]
    start, stop = source.starts[row], source.starts[row + 1]
    inputs, rates = source.inputs[start:stop], source.rates[start:stop]
    if source.encoder == 1:
        return _evenly(inputs, rates, source.steps, events)
    if source.encoder == 2:
        return _integrating(inputs, rates, source.steps, events)
    key = _mix(_mix(np.uint64(seed) + _GOLDEN) + np.uint64(source.nodes[place]) * _GOLDEN)
    return _bernoulli(inputs, rates, source.steps, key, events)


@njit(inline="always")
def fire(source: Rows, place: int | np.intp, which: np.ndarray, when: np.ndarray) -> int:
    """Write the input and the step of each event of node number `place`; return how many.

    A listed spike is a slot, step x width + input, whose mark, if there are any, is not 0. A node
    has so few that a call would take longer than they do.
    """
    if source.encoder != 3:
        return _encoded(source, source.seed, place, (which, when))
    row, width = np.uintp(source.rows[place]), np.uint32(source.width)
    count, marked = np.uintp(0), len(source.rates) > 0
    for k in range(np.uintp(source.starts[row]), np.uintp(source.starts[row + np.uintp(1)])):
        slot = np.uint32(source.inputs[k])
        step = np.uint32(0) if slot < width else slot // max(width, np.uint32(1))
        which[count], when[count] = slot - step * width, step
        count += np.uintp(not marked or source.rates[k] != 0)
    return int(np.intp(count))
