"""Filling cores with units, which are single neurons or one node's share of a population."""

from typing import NamedTuple

import numpy as np
from numba import njit

# What a core has only so much of. Each is a field of `Limits`.
RESOURCES = (
    "neurons_per_core",
    "synapse_bits_per_core",
    "axons_in_per_core",
    "axons_out_per_core",
    "thresholds_per_core",
)
NEURONS, BITS, AXONS_IN, AXONS_OUT, THRESHOLDS = range(len(RESOURCES))


class Wiring(NamedTuple):
    """Which sources reach each unit, as CSR. A core pays once for a source, then by the unit."""

    starts: np.ndarray
    sources: np.ndarray
    axons: np.ndarray  # of each source
    bits: np.ndarray  # that one of those axons stores for each unit


@njit(cache=True)
def row_bits(bits: float, word: int) -> float:
    """The memory of an axon whose synapses on a core take that many bits."""
    return (bits // word + 1) * word if word and bits else bits


@njit(cache=True)
def pack(
    wiring: Wiring,
    own: np.ndarray,
    thresholds: np.ndarray,
    fixed: np.ndarray,
    room: np.ndarray,
    word: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Put each unit on the last core, or else on a new one. Returns each unit's core, and what each
    core uses. A unit that is too large for any core has one to itself.

    Each unit needs its row of `own`, each core needs `fixed`, and each has `room`.
    """
    cores, used = np.zeros(len(own), np.int64), np.zeros(own.shape)
    reached, on_core = np.zeros(len(wiring.axons)), np.full(len(wiring.axons), -1)
    core, first, unit, total = 0, 0, 0, fixed.copy()
    while unit < len(own):
        for each in range(len(total)):  # whole arrays would take a second more to compile
            total[each] += own[unit, each]
        total[THRESHOLDS] += unit == first or thresholds[unit] != thresholds[unit - 1]
        for source in wiring.sources[wiring.starts[unit] : wiring.starts[unit + 1]]:
            axons, bits = wiring.axons[source], wiring.bits[source]
            if on_core[source] != core:
                on_core[source], reached[source] = core, 0
                total[AXONS_IN] += axons
            before = row_bits(reached[source] * bits, word)
            reached[source] += 1
            total[BITS] += axons * (row_bits(reached[source] * bits, word) - before)
        full = False
        for each in range(len(total)):
            full |= total[each] > room[each]
        if unit > first and full:
            core, first, total = core + 1, unit, fixed.copy()
        else:
            cores[unit] = core
            for each in range(len(total)):
                used[core, each] = total[each]
            unit += 1
    return cores, used[: core + 1]
