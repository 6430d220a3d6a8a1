"""The bytes of a file that may be compressed or inside a zip file. Nothing is unpacked to disk."""

from __future__ import annotations

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from neurograph.support.errors import reading
from neurograph.support.limits import reserve

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 2**20


@dataclass(frozen=True)
class File:
    path: Path  # of an archive's member, the archive's path and then its own
    archive: ZipFile | None = None
    member: str = ""

    def __str__(self) -> str:
        return str(self.path)

    @property
    def _inner(self) -> Path:
        return self.path.with_suffix("") if self.path.suffix.lower() in _OPENERS else self.path

    @property
    def stem(self) -> str:
        return self._inner.stem

    @property
    def suffix(self) -> str:
        """In lower case, and of what is inside: `.csv` for `edges.CSV.gz`."""
        return self._inner.suffix.lower()

    @property
    def plain(self) -> bool:
        """Whether a library can open `path` itself."""
        return self.archive is None and self._inner == self.path

    def beside(self, suffix: str) -> File | None:
        """The file of the same name with another suffix."""
        files = listed(self.path.parent) if self.archive is None else _members(self.archive)
        wanted = self.path.parent, self.stem, suffix
        return next((f for f in files if (f.path.parent, f.stem, f.suffix) == wanted), None)

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes]]:
        with (
            reading(self),
            self.archive.open(self.member) if self.archive else self.path.open("rb") as stored,
            _OPENERS.get(self.path.suffix.lower(), nullcontext)(stored) as stream,
        ):
            yield stream

    def _sizes(self) -> Iterator[int]:
        """The size after decompression or, where no header can be trusted, the size so far."""
        if self._inner == self.path:
            archive = self.archive
            yield archive.getinfo(self.member).file_size if archive else self.path.stat().st_size
            return
        with self._stream() as stream:
            while stream.read(_CHUNK):
                yield stream.tell()

    @contextmanager
    def open(self, growth: float) -> Iterator[IO[bytes]]:
        """Refused unless there are `growth` bytes of memory for each byte after decompression.

        Whatever a parser raises inside the block becomes an `InputError` that names the file.
        """
        with self._stream() as stream:
            for size in self._sizes() if growth else ():
                reserve(growth * size, f"Reading {size:,} bytes of {self}", "use a smaller file")
            yield stream


def _members(archive: ZipFile) -> list[File]:
    home = Path(archive.filename or "")
    names = (name for name in sorted(archive.namelist()) if not name.endswith("/"))
    return [File(home / name.lstrip("/"), archive, name) for name in names]


def listed(place: Path) -> list[File]:
    """The files of a folder, or of a zip file at any depth."""
    with reading(place):
        if place.is_dir():
            return [File(path) for path in sorted(place.iterdir()) if path.is_file()]
        return _members(ZipFile(place))


def reserve_archive(stream: IO[bytes], origin: object, growth: float) -> None:
    """For a zip file that a library unpacks whole."""
    size = sum(member.file_size for member in ZipFile(stream).infolist())
    reserve(growth * size, f"Unpacking {origin}", "use a smaller file")
