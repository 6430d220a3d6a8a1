"""The time and the memory that a piece of work takes. It needs Linux."""

from __future__ import annotations

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Work = Callable[[], object]
_LONG = 2.0  # seconds; such work is timed once


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    @property
    def cells(self) -> list[str]:
        return [f"{self.seconds * 1e3:,.{int(self.seconds < 0.1)}f}", f"{self.megabytes:,.0f}"]


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 976.6


def _seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cost(work: Work, warm: bool = False, at_least: float = 0.7) -> Cost:
    """The median time after a warm-up, and how far this process's memory rose at its peak."""
    if not warm:
        work()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times = _megabytes("VmRSS"), [_seconds(work)]
    rise = _megabytes("VmHWM") - before
    while times[0] < _LONG and (len(times) < 3 or sum(times) < at_least):
        times.append(_seconds(work))
    return Cost(statistics.median(times), rise)
