"""A command's options as Python keywords: the same names, and the same values or Python's own."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from neurograph.support.errors import InputError

type Repeated = str | Path | Sequence[str | Path]  # an option that may be given more than once
type Pairs = Mapping[str, Any] | str | Sequence[str]  # a dict, or NAME=VALUE as it is typed

# The options that say how to read a user's own files.
READING = "edges", "features", "label", "id", "ignore", "column", "decimal", "task", "directed"


def several(given: Any) -> list[Any]:
    """One value stands for a list of it."""
    return [given] if isinstance(given, str | Path) else list(given or ())


def _assignment(text: str) -> tuple[str, Any]:
    """FIELD=VALUE, where the value is JSON or else plain text."""
    field, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"'{text}' is not FIELD=VALUE.")
    try:
        return field.strip(), json.loads(value)
    except ValueError:
        return field.strip(), value


def assignments(given: Pairs | None) -> dict[str, Any]:
    return dict(given if isinstance(given, Mapping) else map(_assignment, several(given)))


def _axis(text: str) -> tuple[str, list[Any]]:
    """FIELD=A,B,C or FIELD=[JSON list]."""
    field, values = _assignment(text)
    if isinstance(values, list):
        return field, values
    return field, [_assignment(f"={each}")[1] for each in text.partition("=")[2].split(",")]


def axes(given: Pairs | None) -> dict[str, list[Any]]:
    """The values that a sweep tries for each field."""
    if not isinstance(given, Mapping):
        return dict(map(_axis, several(given)))
    alone = str | Path | Mapping | int | float | None
    return {field: [e] if isinstance(e, alone) else list(e) for field, e in given.items()}


def as_reading(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `load`, from the `READING` options or from a dict of them in `reading`."""
    if unknown := sorted(keywords.keys() - {*READING, "columns", "reading"}):
        raise TypeError(f"There is no option '{unknown[0]}'.")
    found = dict(keywords)
    found = {**(found.pop("reading", None) or {}), **found}
    if roles := found.pop("column", None):
        typed = (each.rpartition("=")[::2] for each in several(roles))
        found["columns"] = dict(roles if isinstance(roles, Mapping) else typed)
    return found


def also[**P, R](**names: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Lets a function take a keyword under another name, as in `also(changes="set")`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **keywords: P.kwargs) -> R:
            for other in names.keys() & keywords.keys():
                if names[other] in keywords:
                    raise TypeError(f"'{other}' is another name for '{names[other]}'; give one.")
                keywords[names[other]] = keywords.pop(other)
            return function(*args, **keywords)

        return call

    return decorate
