"""A GPU's time and energy, from its operations, the bytes that it moves and its kernel launches.

    seconds = launches + max(operations / peak, bytes / bandwidth)
    joules = base power x seconds + operations x their price + bytes x their price

Every kernel runs at the roof, so this is a best case.
"""

from collections.abc import Iterable
from typing import NamedTuple

from neurograph.hardware.profiles import End, Gpu, si

WORD = 4  # bytes of a value, an index or a spike's address


class Stage(NamedTuple):
    """Some kernels. Operations and bytes are those of one node, unless they say otherwise."""

    kernels: int
    macs: float
    memory_bytes: float  # inputs read and results written
    scratch_bytes: float = 0.0  # passed between kernels, through the cache if they fit there
    gathered_bytes: float = 0.0  # the operands of sparse products, which come from the cache
    weight_bytes: float = 0.0  # read once a call
    reach: float = 1.0  # the nodes that it must compute to answer for one


class Spent(NamedTuple):
    """By one call."""

    seconds: float
    joules: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.joules.values())


def spent(gpu: Gpu, stages: Iterable[Stage], nodes: int | None, end: End = "best") -> Spent:
    """For that many nodes at once, or with None for one query."""
    base = si(gpu.base_power, end)
    spare, peak = gpu.power.si - base, gpu.peak.si / 2
    byte_seconds = 1 / gpu.bandwidth.si if gpu.bandwidth else 0.0
    mac_joules = si(gpu.mac, end) if gpu.mac else spare / peak
    byte_joules = si(gpu.byte, end) if gpu.byte else spare * byte_seconds
    # A byte from the cache takes the same power as one from the memory, for less time.
    cached = 1 / (byte_seconds * gpu.cache_bandwidth.si or 1) if gpu.cache_bandwidth else 1.0
    launching = running = macs = moved = 0.0
    for stage in stages:
        count = nodes or stage.reach
        work, scratch = count * stage.macs, count * stage.scratch_bytes
        if gpu.cache and scratch <= gpu.cache.si * stage.kernels:
            scratch *= cached
        size = count * (stage.memory_bytes + cached * stage.gathered_bytes) + scratch
        size += min(stage.weight_bytes, WORD * work)
        launching += stage.kernels * si(gpu.launch_time, end)
        running += max(work / peak, size * byte_seconds)
        macs, moved = macs + work, moved + size
    joules = {
        "operations": macs * mac_joules,
        "memory": moved * byte_joules,
        "launches": launching * base,
        "static": running * base,
    }
    return Spent(launching + running, joules)
