"""The bytes of a file that may be compressed or inside a zip file. Nothing is unpacked to disk."""

from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from neurograph.support.errors import reading
from neurograph.support.limits import reserve

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_CHUNK = 2**20
_LINE_BYTES = 48  # that a row costs, however short it is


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

    def _costs(self, growth: float) -> Iterator[float]:
        """The memory that reading takes or, where no header gives the size, the memory so far."""
        if self._inner == self.path:
            archive = self.archive
            size = archive.getinfo(self.member).file_size if archive else self.path.stat().st_size
            yield growth * size
            return
        with self._stream() as stream:
            lines = 0
            while chunk := stream.read(_CHUNK):
                lines += chunk.count(b"\n")
                yield growth * stream.tell() + _LINE_BYTES * lines

    @contextmanager
    def open(self, growth: float) -> Iterator[IO[bytes]]:
        """Refused unless there are `growth` bytes of memory for each byte after decompression.

        Whatever a parser raises inside the block becomes an `InputError` that names the file.
        """
        with self._stream() as stream:
            part = "" if self._inner == self.path else "only a part of "
            for cost in self._costs(growth) if growth else ():
                reserve(cost, f"Reading {part}{self}", "use a smaller file")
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


def walked(folder: Path) -> list[Path]:
    """Every file at any depth, in order. Hidden files and macOS's leftovers are skipped."""
    inside = {path: path.relative_to(folder).parts for path in folder.rglob("*") if path.is_file()}
    hidden = ".", "__MACOSX"
    return sorted(path for path in inside if not any(p.startswith(hidden) for p in inside[path]))
