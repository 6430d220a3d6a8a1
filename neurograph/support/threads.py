"""Defaults for the threads of torch, Numba and BLAS, which read them when they are imported."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
# An idle thread of GNU OpenMP spins 300,000 times, for milliseconds, on a core that another
# process needs. A few hundred spins still bridge the gap from one kernel to the next.
_WAITING = {"OMP_WAIT_POLICY": "passive", "GOMP_SPINCOUNT": "500"}
_BLAS_WAITING = "16"  # 2^16 cycles, in place of 2^28


def _quotas(root: Path) -> Iterator[float]:
    """The cores' worth of time that each control group above this process allows, if limited."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            for group in Path(name[1:]), *Path(name[1:]).parents:
                folder = root / "sys/fs/cgroup" / controllers / group
                with suppress(OSError, ValueError):  # "max" is no limit, and neither is -1
                    text = " ".join((folder / file).read_text() for file in files)
                    quota, period = map(int, text.split())
                    yield quota / period if quota > 0 else math.inf


def _visible() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cores(root: Path = Path("/")) -> int:
    """Those that this process may use, under `taskset`, Slurm or a container's limit."""
    return math.ceil(min([_visible(), *_quotas(root)]))


def set_defaults() -> None:
    """Whatever the user has set stays. The libraries see an affinity, but not a quota."""
    if not _WAITING.keys() & os.environ.keys():
        os.environ.update(_WAITING)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_WAITING)
    # Numba refuses a count that changes once its threads run.
    if (allowed := cores()) < _visible() and "numba" not in sys.modules:
        count = os.environ.get(COUNTS[0], "")
        for name in COUNTS:
            os.environ.setdefault(name, count if count.isdecimal() else str(allowed))
