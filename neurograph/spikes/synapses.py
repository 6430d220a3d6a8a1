"""Kernels that consume events. Each replays the encoder, so spikes are never stored."""

from __future__ import annotations

import numpy as np
from numba import njit, prange

from neurograph.spikes.encoders import Rows, fire, scratch
from neurograph.spikes.lanes import LANES, add_row, aligned_zeros, share

_ONE = np.float32(1)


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
        for node in share(nodes, part, parts):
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
        for node in share(len(gradient), part, parts):
            count = fire(source, node, events)
            _add_rows(sums[part], events[:, 0], gradient[node], events[:, 1], count)


@njit(cache=True, parallel=True)
def paint(source: Rows, raster: np.ndarray, parts: int) -> None:
    """Fill the (steps, nodes, inputs) `raster` with 1 at each spike and 0 elsewhere."""
    steps, nodes, inputs = raster.shape
    for part in prange(parts):
        events, marks = scratch(source), np.zeros((steps, inputs), np.int8)
        for node in share(nodes, part, parts):
            for e in range(fire(source, node, events)):
                marks[np.uintp(events[e, 1]), np.uintp(events[e, 0])] = 1
            for step in range(steps):
                into, row = raster[step, node], marks[step]
                for i in range(inputs):
                    into[i] = row[i]
            marks[:] = 0


@njit(cache=True, parallel=True)
def count(source: Rows, by_node: np.ndarray, by_input: np.ndarray) -> None:
    """`by_input` has a row for each part."""
    for part in prange(len(by_input)):
        events = scratch(source)
        for node in share(len(by_node), part, len(by_input)):
            by_node[node] = fire(source, node, events)
            for e in range(by_node[node]):
                by_input[part, np.uintp(events[e, 0])] += 1


@njit(cache=True, parallel=True)
def record(source: Rows, starts: np.ndarray, events: np.ndarray) -> None:
    """Fill `events`, in which each node's begin at its entry of `starts`."""
    for node in prange(len(starts)):
        fire(source, np.intp(node), events[starts[node] :])
