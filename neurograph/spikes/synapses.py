"""Kernels that consume events. Each replays the encoder, so spikes are never stored."""

from __future__ import annotations

import numpy as np
from numba import njit, prange

from neurograph.spikes.encoders import Rows, fire, scratch
from neurograph.spikes.lanes import LANES, add_row, aligned_zeros, sum_rows

_ONE = np.float32(1)


@njit(inline="always")
def _share(total: int, part: int, parts: int) -> range:
    return range(total * part // parts, total * (part + 1) // parts)


@njit(inline="always")
def _add_rows(
    target: np.ndarray, to: np.ndarray, source: np.ndarray, of: np.ndarray, count: int
) -> None:
    """target[to[e]] += source[of[e]] for each of the first `count` events."""
    width = target.shape[1]
    if width == LANES:  # as a constant, the width leaves one instruction in the loop
        for e in range(count):
            add_row(target, to[e], source, of[e], _ONE, LANES)
    else:
        for e in range(count):
            add_row(target, to[e], source, of[e], _ONE, width)


@njit(cache=True, parallel=True)
def accumulate(source: Rows, weights: np.ndarray, drive: np.ndarray, parts: int) -> None:
    """drive[step, node] = the sum of the rows of `weights` whose inputs spike then."""
    steps, nodes, neurons = drive.shape
    for part in prange(parts):
        events = scratch(source)
        sums = aligned_zeros(steps, weights.shape[1])
        for node in _share(nodes, part, parts):
            _add_rows(sums, events[:, 1], weights, events[:, 0], fire(source, node, events))
            for step in range(steps):
                into, row = drive[step, node], sums[step]
                for neuron in range(neurons):
                    into[neuron] = row[neuron]
            sums[:] = 0


@njit(cache=True, parallel=True)
def scatter(source: Rows, gradient: np.ndarray, sums: np.ndarray) -> None:
    """The transpose of `accumulate`: sums[part, input] += gradient[node, step] for each spike."""
    parts = len(sums)
    for part in prange(parts):
        events = scratch(source)
        for node in _share(len(gradient), part, parts):
            count = fire(source, node, events)
            _add_rows(sums[part], events[:, 0], gradient[node], events[:, 1], count)


@njit(cache=True, parallel=True)
def relay(spikes: np.ndarray, weights: np.ndarray, drive: np.ndarray, parts: int) -> None:
    """drive = spikes @ weights, for a hidden layer's spikes."""
    for part in prange(parts):
        rows, signs = np.empty(spikes.shape[1], np.int32), np.empty(spikes.shape[1], np.float32)
        for place in _share(len(spikes), part, parts):
            fired = 0
            for neuron, sign in enumerate(
                spikes[place]
            ):  # no branch, since spikes are unpredictable
                rows[np.uintp(fired)], signs[np.uintp(fired)] = neuron, sign
                fired += sign != 0
            sum_rows(drive, place, weights, rows[:fired], signs[:fired])


@njit(cache=True)
def count(source: Rows, by_node: np.ndarray, by_input: np.ndarray) -> None:
    events = scratch(source)
    for node in range(len(by_node)):
        by_node[node] = fire(source, node, events)
        for e in range(by_node[node]):
            by_input[events[e, 0]] += 1


@njit(cache=True)
def record(source: Rows, events: np.ndarray) -> None:
    """Fill `events`, which has exactly the room for them, node after node."""
    done = 0
    for node in range(len(source.rows)):
        done += fire(source, node, events[done:])
