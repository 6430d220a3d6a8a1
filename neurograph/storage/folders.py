"""The folder of a run: its files' names, and who may write there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from neurograph.support import files, ownership
from neurograph.support.errors import InputError

NETWORK, TEST, REPORT = "network.safetensors", "test.safetensors", "report.json"
CHECKPOINT = "checkpoint.safetensors"
PAGES = {
    "report.html": ownership.PAGE,
    "report.csv": ownership.REPORT_CSV,
    "repriced.json": ownership.REPORT_JSON,
}
_PARTS = {NETWORK: ownership.ARRAYS, TEST: ownership.ARRAYS, REPORT: ownership.REPORT_JSON}


def holds_run(folder: Path) -> bool:
    """Two of the three files say so, so that a run with one damaged file is still a run."""
    return sum(ownership.is_ours(folder / name, mark) for name, mark in _PARTS.items()) > 1


def spare(path: Path, pattern: bytes, overwrite: bool | None = None) -> None:
    """Refuse an output that would replace part of a run, or a user's file.

    `overwrite` is None for a file that the user did not name, which no option gives up.
    """
    place = files.followed(path)
    if place.name in (*_PARTS, CHECKPOINT) and holds_run(place.parent):
        raise InputError(f"{path} belongs to a run; choose another name.")
    fix = "move it" if overwrite is None else "add --overwrite"
    ownership.spare(path, pattern, f"{fix}, or write somewhere else", bool(overwrite))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder and be its only writer. The lock ends with the process."""
    lock = FileLock(folder / f"{files.HIDDEN}.lock", timeout=0)
    with ExitStack() as held:
        try:
            held.enter_context(files.made(folder))
            held.enter_context(lock)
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
            with suppress(OSError):
                Path(lock.lock_file).unlink()


@contextmanager
def claim(folder: Path, overwrite: bool = False) -> Iterator[None]:
    """Lock a folder for a run. `overwrite` gives up an earlier run there, and nothing else."""
    with locked(folder):
        parts = {} if holds_run(folder) else _PARTS
        for name, mark in {**parts, CHECKPOINT: ownership.ARRAYS}.items():
            ownership.spare(folder / name, mark, "move it, or choose another --out")
        if not overwrite and any(ownership.is_ours(folder / n, _PARTS[n]) for n in (NETWORK, TEST)):
            raise InputError(
                f"{folder} already holds a run; choose another --out or add --overwrite."
            )
        for name in *_PARTS, CHECKPOINT:
            for unfinished in folder.glob(f"{files.HIDDEN}-*.{name}"):  # of a killed process
                unfinished.unlink()
        yield
