"""Measuring a GPU's energy with NVML's counter, which covers the whole card and not the host."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

WINDOW_SECONDS = 5.0  # the counter refreshes only every 20 to 100 ms
REPEATS = 3


@dataclass(frozen=True)
class Meter:
    """`joules` reads the counter; `synchronise` waits for queued work to end."""

    joules: Callable[[], float]
    synchronise: Callable[[], None]
    window: float = WINDOW_SECONDS

    def _watts_and_rate(self, work: Callable[[], object]) -> tuple[float, float]:
        self.synchronise()
        before, started, calls = self.joules(), time.perf_counter(), 0
        while time.perf_counter() - started < self.window:
            work()
            calls += 1
        self.synchronise()
        seconds = time.perf_counter() - started
        return (self.joules() - before) / seconds, calls / seconds

    def idle_watts(self) -> float:
        """With the CUDA context alive."""
        return self._watts_and_rate(lambda: time.sleep(self.window / 100))[0]

    def measure(
        self, work: Callable[[], object], nodes: int, idle_watts: float
    ) -> dict[str, float]:
        """The median of several windows, after a warm-up. One call of `work` classifies `nodes`."""
        for _ in range(10):
            work()
        windows = [self._watts_and_rate(work) for _ in range(REPEATS)]
        return {
            "total_joules_per_node": statistics.median(w / (r * nodes) for w, r in windows),
            "above_idle_joules_per_node": statistics.median(
                (w - idle_watts) / (r * nodes) for w, r in windows
            ),
        }


@contextmanager
def gpu_meter() -> Iterator[Meter | None]:
    """A meter on torch's current GPU, or None without one that counts energy (Volta or newer)."""
    import pynvml
    import torch

    if not torch.cuda.is_available():
        yield None
        return
    pynvml.nvmlInit()
    try:
        # torch maps its device number to NVML's, which CUDA_VISIBLE_DEVICES does not renumber.
        handle = pynvml.nvmlDeviceGetHandleByIndex(torch.cuda._get_nvml_device_index(None))
        try:
            pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
        except pynvml.NVMLError_NotSupported:
            yield None
        else:
            yield Meter(
                lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000,
                torch.cuda.synchronize,
            )
    finally:
        pynvml.nvmlShutdown()
