"""Propagated features on disk, named by a hash of all that went into them."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from filelock import FileLock

from neurograph.data import Data, Graph
from neurograph.support import files
from neurograph.support.errors import InputError

_SPARE_DISK = 2**32  # bytes that are left free for results

Compute = Callable[[], Sequence[np.ndarray]]


def _save(file: IO[bytes], arrays: Sequence[np.ndarray]) -> None:
    for array in arrays:
        np.lib.format.write_array(file, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
    file.flush()


def _mapped(file: IO[bytes]) -> list[np.ndarray]:
    """The arrays take memory only where they are read, and only for as long as they are kept."""
    arrays, start, end = [], 0, file.seek(0, 2)
    while start < end:
        file.seek(start + np.lib.format.MAGIC_LEN)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        start, size = file.tell(), math.prod(shape) * dtype.itemsize
        arrays.append(
            np.asarray(np.memmap(file, dtype, "c", start, shape))
            if size
            else np.empty(shape, dtype)
        )
        start += size
    return arrays


@dataclass
class _Cache:
    folder: Path | None
    nameless: dict[str, IO[bytes]] = field(default_factory=dict)  # these end with the process

    def fetch(self, key: str, compute: Compute) -> Sequence[np.ndarray]:
        if self.folder is None:
            if key not in self.nameless:
                arrays = compute()
                files.user_cache().mkdir(parents=True, exist_ok=True)
                file = tempfile.TemporaryFile(dir=files.user_cache())  # noqa: SIM115
                _save(file, arrays)
                self.nameless[key] = file
            return _mapped(self.nameless[key])
        path = self.folder / f"{key[:32]}.arrays"
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # others wait for the first to compute it
            if not path.exists():
                if shutil.disk_usage(self.folder).free < _SPARE_DISK:
                    return compute()
                with files.replacing(path) as temporary, temporary.open("wb") as new:
                    _save(new, compute())
        with path.open("rb") as stored:
            return _mapped(stored)


_CACHE: ContextVar[_Cache | None] = ContextVar("cache", default=None)


@contextmanager
def caching(folder: Path | None = None) -> Iterator[None]:
    """Inside this block features are computed once. With no folder they go to nameless files in the
    user's cache folder, unless a block around this one has a folder.
    """
    cache = _Cache(folder) if folder else _CACHE.get() or _Cache(None)
    token = _CACHE.set(cache)
    try:
        yield
    finally:
        _CACHE.reset(token)
        for file in () if _CACHE.get() is cache else cache.nameless.values():
            file.close()


def caching_if_large(data: Data) -> AbstractContextManager[None]:
    if not (isinstance(data, Graph) and data.large):
        return nullcontext()
    pa.default_memory_pool().release_unused()  # what reading its tables left behind
    return caching()


def is_caching() -> bool:
    return _CACHE.get() is not None


def cached(key: Callable[[], str], compute: Compute) -> Sequence[np.ndarray]:
    cache = _CACHE.get()
    if cache is None:
        return compute()
    try:
        return cache.fetch(key(), compute)
    except OSError as error:
        if cache.folder:  # it only saves time, and a distant worker may not have it
            return compute()
        raise InputError(
            f"Cannot keep propagated features in {files.user_cache()}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder with room."
        ) from error
