"""The folder of a run: its files' names, and who may write there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from neurograph.support.errors import InputError

NETWORK, TEST, REPORT = "network.safetensors", "test.safetensors", "report.json"
CHECKPOINT, PAGES = "checkpoint.safetensors", ("report.html", "report.csv")


def spare_runs(path: Path) -> None:
    """Refuse an output file that would replace part of a stored run."""
    if path.name in (NETWORK, TEST, REPORT) and (path.parent / NETWORK).exists():
        raise InputError(f"{path} belongs to a run; choose another name.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder and be its only writer. The lock ends with the process."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}; wait, or choose another --out."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(folder: Path, overwrite: bool = False) -> Iterator[None]:
    with locked(folder):
        if not overwrite and any(
            (folder / name).exists() for name in (NETWORK, TEST, REPORT, *PAGES)
        ):
            raise InputError(
                f"{folder} already holds a run; choose another --out or add --overwrite."
            )
        yield
