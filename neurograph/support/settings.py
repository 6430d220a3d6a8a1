"""Strict TOML settings, shared by recipes, device profiles and the list of data sets."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from neurograph.support.errors import InputError


class Settings(BaseModel):
    """Immutable, and an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def validate[S: BaseModel](model: type[S], values: dict[str, Any], origin: object) -> S:
    """Build `model`, or name every wrong field of `origin` in one message."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = (
            ".".join(map(str, fault["loc"]))
            + ": " * bool(fault["loc"])
            + ("unknown field" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise InputError(f"{origin}: {'; '.join(faults)}.") from error


def shipped(folder: str) -> dict[str, Path]:
    """The TOML files of a top-level folder by name. A wheel carries it inside the package."""
    package = Path(__file__).parents[1]
    root = package / "shipped" if (package / "shipped").is_dir() else package.parent
    return {path.stem: path for path in sorted((root / folder).glob("*.toml"))}


def locate(name: str | Path, folder: str, kind: str) -> Path:
    """A shipped file by its name, or the user's own by its path."""
    known = shipped(folder)
    path = known.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"Unknown {kind} '{name}'; give a TOML file or one of {', '.join(known)}.")
    return path
