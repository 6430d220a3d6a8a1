"""Saved progress, so that interrupted training resumes to the same result."""

import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

from neurograph.support import files, progress
from neurograph.support.errors import InputError

Arrays = dict[str, np.ndarray]

INTERVAL_SECONDS = 5.0


class Checkpoint:
    """The state of each named stage of one job. With no path, it is only kept in memory."""

    def __init__(self, path: Path | None = None, job: str = "", overwrite: bool = False) -> None:
        self.path, self.job = path, job
        self._arrays: Arrays = {}
        self._written = time.monotonic()
        if path is None or not path.exists():
            return
        # Unfinished training of this same job resumes, also where it was begun with `overwrite`.
        with suppress(InputError) if overwrite else nullcontext():
            arrays, header = files.unpack(path)
            if header.get("job") != job:
                raise InputError(
                    f"{path.parent} holds unfinished training with other data or settings. "
                    "Repeat that command to finish it, choose another --out, or add --overwrite."
                )
            self._arrays = arrays
            progress.note(f"Resuming from {path}.")

    def get(self, stage: str) -> Arrays:
        prefix = f"{stage}/"
        return {k.removeprefix(prefix): v for k, v in self._arrays.items() if k.startswith(prefix)}

    def put(self, stage: str, arrays: Arrays) -> None:
        self._arrays.update({f"{stage}/{name}": array for name, array in arrays.items()})
        if self.path is not None and self.due:
            files.write({self.path: files.pack(self._arrays, {"job": self.job})})
            self._written = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._written >= INTERVAL_SECONDS
