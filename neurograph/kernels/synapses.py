"""Kernels that consume events. Each replays the encoder, so spikes are never stored."""

import numpy as np
from numba import njit, prange

from neurograph.kernels.encoders import Rows, fire, scratch
from neurograph.kernels.rows import VECTOR, add_row, aligned, share
from neurograph.kernels.threaded import threaded
from neurograph.kernels.vectors import WORD, trailing_zeros, word_of


@njit(inline="always")
def _add_rows(
    target: np.ndarray, to: np.ndarray, source: np.ndarray, of: np.ndarray, count: int
) -> None:
    """target[to[e]] += source[of[e]] for each of the first `count` events."""
    width = target.shape[1]
    if width == VECTOR:  # as a constant, the width leaves one instruction in the loop
        for e in range(count):
            add_row(target, to[e], source, of[e], None, VECTOR)
    else:
        for e in range(count):
            add_row(target, to[e], source, of[e], None, width)


@threaded()
def accumulate(source: Rows, weights: np.ndarray, drive: np.ndarray, parts: int) -> None:
    """drive[step, node] = the sum of the rows of `weights` whose inputs spike then."""
    steps, nodes, neurons = drive.shape
    for part in prange(parts):
        which, when = scratch(source)
        sums = aligned(steps, weights.shape[1])
        for node in share(nodes, part, parts):
            fired = fire(source, node, which, when)
            sums[:] = 0
            _add_rows(sums, when, weights, which, fired)
            for step in range(steps):
                into, row = drive[step, node], sums[step]
                for neuron in range(neurons):
                    into[neuron] = row[neuron]


@threaded()
def scatter(source: Rows, gradient: np.ndarray, sums: np.ndarray) -> None:
    """The transpose of `accumulate`: sums[part, input] = gradient[step, node] over the spikes."""
    (steps, nodes, neurons), (parts, _, width) = gradient.shape, sums.shape
    for part in prange(parts):
        (which, when), mine, own = scratch(source), sums[part], aligned(steps, width)
        mine[:], own[:] = 0, 0
        for node in share(nodes, part, parts):
            for step in range(steps):
                into, row = own[step], gradient[step, node]
                for neuron in range(neurons):
                    into[neuron] = row[neuron]
            _add_rows(mine, which, own, when, fire(source, node, which, when))


@threaded()
def paint(source: Rows, raster: np.ndarray, parts: int) -> None:
    """Fill the (steps, nodes, inputs) `raster` with 1 at each spike and 0 elsewhere."""
    steps, nodes, inputs = raster.shape
    for part in prange(parts):
        (which, when), marks = scratch(source), np.zeros((steps, inputs), np.int8)
        for node in share(nodes, part, parts):
            for e in range(fire(source, node, which, when)):
                marks[np.uintp(when[e]), np.uintp(which[e])] = 1
            for step in range(steps):
                into, row = raster[step, node], marks[step]
                for i in range(inputs):
                    into[i] = row[i]
            marks[:] = 0


@njit(cache=True, fastmath=True)
def mean_rate(source: Rows, sampled: int) -> float:
    """The spikes of a node in a step, from a sample of the nodes."""
    rows, total = source.rows[:: max(len(source.rows) // sampled, 1)], 0.0
    for row in rows:
        for k in range(np.uintp(source.starts[row]), np.uintp(source.starts[row + 1])):
            total += source.rates[k]
    return total / max(len(rows), 1)


@threaded()
def count(source: Rows, by_node: np.ndarray, by_input: np.ndarray) -> None:
    """`by_input` has a row for each part."""
    for part in prange(len(by_input)):
        which, when = scratch(source)
        for node in share(len(by_node), part, len(by_input)):
            by_node[node] = fire(source, node, which, when)
            for e in range(by_node[node]):
                by_input[part, np.uintp(which[e])] += 1


@threaded()
def record(source: Rows, starts: np.ndarray, events: np.ndarray) -> None:
    """Fill the rows of node, input and step. Each node's begin at its entry of `starts`."""
    for node in prange(len(starts)):
        first = starts[node]
        count = fire(source, np.intp(node), events[1][first:], events[2][first:])
        for e in range(np.uintp(first), np.uintp(first + count)):
            events[0, e] = node


@threaded()
def list_slots(
    raster: np.ndarray, signs: int, starts: np.ndarray, slots: np.ndarray, parts: int
) -> None:
    """List each node's spikes in a (steps, nodes, neurons) raster, from its entry of `starts` on.

    With two `signs`, a spike of -1 is one of the neuron's twin. Without room for slots, this only
    counts each node's spikes into the next entry of `starts`. With room, it moves each entry on to
    the end of its node's slots.
    """
    steps, nodes, neurons = raster.shape
    for part in prange(parts):
        own = share(nodes, part, parts)
        for turn in range(steps * signs):
            frame = raster[turn // signs, own.start : own.stop].reshape(-1)
            for start in range(0, len(frame), WORD):
                bits = word_of(frame, start)
                while bits:
                    at, bits = start + np.intp(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                    if (frame[at] < 0) == turn % signs:
                        node = np.uintp(at) // np.uintp(neurons)
                        place = np.uintp(own.start) + node
                        if len(slots):
                            slots[starts[place]] = (turn - np.intp(node)) * neurons + at
                        starts[place + np.uintp(not len(slots))] += 1
