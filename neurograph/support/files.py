"""Writing files whole or not at all, and the one container that arrays are stored in."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from neurograph.support.errors import InputError

FORMAT = 3


def user_cache() -> Path:
    import pooch

    return Path(pooch.os_cache("neurograph"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if temporary.exists():
            temporary.unlink()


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


def pack(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> bytes:
    """A safetensors file, with the format's version and `header` as JSON in its metadata."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return save(contiguous, {"neurograph": json.dumps({"format": FORMAT, **header})})


def unpack(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["neurograph"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {header['format']}, and this neurograph reads up to "
                    f"{FORMAT}. Upgrade neurograph."
                )
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path} is missing, truncated or not neurograph's ({error}). "
            "Restore it from a copy, or train again."
        ) from error
