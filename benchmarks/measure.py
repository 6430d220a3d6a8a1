"""The time and the memory that a piece of work takes. It needs Linux."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from neurograph.support.threads import cores

Work = Callable[[], object]
_LIBC = ctypes.CDLL(None)
_LONG = 10.0  # seconds; such work is timed once
_ROUNDS, _TURN = 3, 0.25  # and the seconds for which work is repeated in each


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    @property
    def cells(self) -> list[str]:
        return [f"{self.seconds * 1e3:,.{int(self.seconds < 0.1)}f}", f"{self.megabytes:,.0f}"]


Contest = tuple[Cost, dict[str, Cost]]  # ours, and each peer's


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 976.6


def _seconds(work: Work, fresh: bool = False) -> float:
    if fresh:
        _LIBC.malloc_trim(0)
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _first(work: Work) -> Cost:
    gc.collect()
    _LIBC.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _megabytes("VmRSS")
    return Cost(_seconds(work), _megabytes("VmHWM") - before)


def contest(
    ours: Work, theirs: dict[str, Work], warm: bool = False, fresh: bool = False
) -> Contest:
    """Median times after a warm-up, and how far this process's memory rose at its peak.

    The contestants take turns, so that a slow spell of the machine falls on all of them. With
    `fresh`, each run pays for its memory, as work does that a program needs only once.
    """
    works = [ours, *theirs.values()]
    for work in () if warm else works:
        work()
    firsts = list(map(_first, works))
    times = [[first.seconds] * (first.seconds > _LONG) for first in firsts]
    for _ in range(_ROUNDS):
        for work, first, own in zip(works, firsts, times, strict=True):
            until = time.perf_counter() + _TURN
            while first.seconds <= _LONG and time.perf_counter() < until:
                own.append(_seconds(work, fresh))
    mine, *others = (
        first._replace(seconds=statistics.median(own))
        for first, own in zip(firsts, times, strict=True)
    )
    return mine, dict(zip(theirs, others, strict=True))


def seconds(work: Work) -> float:
    return contest(work, {})[0].seconds


def machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{name[1] if name else 'unnamed'}, {torch.backends.cpu.get_cpu_capability()}"
    return f"Measured on {cores()} cores ({processor}) with torch {torch.__version__}."
