"""Limits on size, checked before the memory is asked for."""

from __future__ import annotations

import zipfile
from pathlib import Path

import psutil

from neurograph.support.errors import InputError

LIMITS = {"nodes": 100_000_000, "edges": 1_000_000_000, "features": 10_000_000, "classes": 1_000}
LARGEST_SIDE = 64  # pixels; larger pictures are reduced as they are read
_TRIFLE = 2**25  # bytes that are not worth asking about


def within(origin: object, **sizes: int) -> None:
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise InputError(f"{origin} has {size:,} {name}; the limit is {LIMITS[name]:,}.")


def reserve(size: float, what: str, fix: str) -> None:
    """Refuse to go on if `size` bytes are more than the machine has free."""
    if size < _TRIFLE:
        return
    free = psutil.virtual_memory().available
    if size > free:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free; {fix}."
        )


def reserve_archive(path: Path) -> None:
    """The same for what a zip file unpacks to."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    reserve(3 * size, f"Unpacking {path}", "use a smaller file")
