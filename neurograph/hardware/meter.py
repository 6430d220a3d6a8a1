"""Measuring a GPU's energy with NVML's counter, which covers the whole card and not the host."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

WINDOW_SECONDS = 0.5
_BURST_SECONDS = 0.003  # of work that is queued at a time

Work = Callable[[], object]


@dataclass(frozen=True)
class Meter:
    """`joules` reads the counter; `synchronise` waits for queued work to end."""

    joules: Callable[[], float]
    synchronise: Callable[[], None]
    window: float = WINDOW_SECONDS

    def seconds(self, work: Work, calls: int = 10) -> float:
        """Roughly what one call takes when calls follow each other, after a warm-up."""
        work()
        self.synchronise()
        started = time.perf_counter()
        for _ in range(calls):
            work()
        self.synchronise()
        return (time.perf_counter() - started) / calls

    def _refreshed(self) -> float:
        """The counter moves only every 20 to 100 ms, so a window starts and ends when it does."""
        stale, limit = self.joules(), time.perf_counter() + 1
        while (fresh := self.joules()) == stale:
            if time.perf_counter() > limit:
                raise RuntimeError("its energy counter stands still")
        return fresh

    def _watts_and_seconds(self, work: Work) -> tuple[float, float]:
        """The power under that work, and the time of a call. A thread reads the counter."""
        calls, burst = 0, int(_BURST_SECONDS / self.seconds(work)) + 1

        def reading(wait: float) -> tuple[float, float, int]:
            time.sleep(wait)
            return self._refreshed(), time.perf_counter(), calls

        with ThreadPoolExecutor(1) as reader:  # the first wait lets the power settle
            first, last = (reader.submit(reading, self.window * share) for share in (0.5, 1))
            while not last.done():
                for _ in range(burst):
                    work()
                    calls += 1
                self.synchronise()
        joules, seconds, done = (b - a for a, b in zip(first.result(), last.result(), strict=True))
        return joules / seconds, seconds / max(done, 1)

    def idle_watts(self) -> float:
        """With the CUDA context alive."""
        return self._watts_and_seconds(lambda: time.sleep(self.window / 100))[0]

    def measure(self, work: Work, nodes: int, idle_watts: float) -> dict[str, float]:
        """One call of `work` classifies `nodes`, and calls follow each other without a pause."""
        watts, seconds = self._watts_and_seconds(work)
        return {
            "total_joules_per_node": watts * seconds / nodes,
            "above_idle_joules_per_node": max(watts - idle_watts, 0) * seconds / nodes,
            "seconds_per_call": seconds,
        }


@contextmanager
def gpu_meter() -> Iterator[Meter | None]:
    """A meter on torch's current GPU, or None if that counts no energy (before Volta)."""
    import pynvml
    import torch

    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    pynvml.nvmlInit()
    try:
        # CUDA and NVML may number the cards differently.
        handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{card.uuid}")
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
