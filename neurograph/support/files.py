"""Writing files whole or not at all, and the one container that arrays are stored in."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from neurograph.support.errors import InputError
from neurograph.support.hashing import fingerprint
from neurograph.support.ownership import STAMP

FORMAT = 3
HIDDEN = ".neurograph"  # starts the name of every temporary file


def user_cache() -> Path:
    import platformdirs

    return Path(platformdirs.user_cache_dir("neurograph"))


def followed(path: Path) -> Path:
    """Where a symbolic link leads, so that writing changes the file and keeps the link."""
    return Path(os.path.realpath(path))


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """Create a folder. Whatever was created and is still empty goes if the block fails."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for each in new:
            with suppress(OSError):
                each.rmdir()
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block succeeds."""
    place = followed(path)
    temporary = place.parent / f"{HIDDEN}-{uuid.uuid4().hex[:8]}.{place.name[-50:]}"
    try:
        with made(place.parent):
            try:
                yield temporary
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
                temporary.replace(place)
            finally:
                temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write(contents: Mapping[Path, bytes]) -> None:
    """Write several files; none is replaced until all are on the disk."""
    if contents:
        (path, data), *others = contents.items()
        with replacing(path) as temporary:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            write(dict(others))


def to_json(values: Any) -> bytes:
    return json.dumps(values, indent=1, allow_nan=False).encode()


def to_npz(arrays: Mapping[str, Any]) -> bytes:
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = STAMP
    return buffer.getvalue()


def _checksum(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> str:
    layout = {name: (str(arrays[name].dtype), arrays[name].shape) for name in sorted(arrays)}
    return fingerprint(json.dumps([header, layout]), *(arrays[name] for name in layout))


def pack(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> bytes:
    """A safetensors file. Its metadata has the format's version, `header` and a checksum of all."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, **header}
    metadata = json.dumps({**header, "sha256": _checksum(arrays, header)})
    return save(arrays, {"neurograph": metadata})


def unpack(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    fix = "Restore it from a copy, or train again."
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["neurograph"])
            if (version := header["format"]) > FORMAT:
                raise InputError(
                    f"{path} has format {version}, and this neurograph reads up to "
                    f"{FORMAT}. Upgrade neurograph."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path} is missing, truncated or not neurograph's ({error}). {fix}"
        ) from error
    stored = header.pop("sha256", None)
    if (stored or version >= 3) and stored != _checksum(arrays, header):
        raise InputError(f"{path} is damaged: its contents do not match its checksum. {fix}")
    return arrays, header
