"""Limits on size, checked before the memory is asked for."""

import psutil

from neurograph.support.errors import InputError

LIMITS = {"nodes": 100_000_000, "edges": 1_000_000_000, "features": 10_000_000, "classes": 1_000}
LARGEST_SIDE = 64  # pixels; larger pictures are reduced as they are read
_TRIFLE = 2**25  # bytes that are not worth asking about


def within(origin: object, **sizes: int) -> None:
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise InputError(f"{origin} has {size:,} {name}; the limit is {LIMITS[name]:,}.")


def free_memory() -> int:
    """The bytes that the machine has free, or that `ulimit -v` leaves to this process."""
    free, process = psutil.virtual_memory().available, psutil.Process()
    allowed = process.rlimit(psutil.RLIMIT_AS)[0] if psutil.LINUX else -1
    return free if allowed < 0 else max(min(free, allowed - process.memory_info().vms), 0)


def reserve(size: float, what: str, fix: str) -> None:
    """Refuse to go on if `size` bytes are more than the machine has free."""
    if size >= _TRIFLE and size > (free := free_memory()):
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free; {fix}."
        )
