"""Files that are labelled by the folder they are in: [train|val|test/]CLASS/FILE."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from neurograph.data.graph import UNLABELLED, split_from
from neurograph.data.table import make_table
from neurograph.data.targets import PARTS, read_labels
from neurograph.support.errors import InputError


def listing(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Every such file at any depth, in order. Hidden files and macOS's leftovers are skipped."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.is_file()
    )


def described(folder: Path, paths: list[Path], labelled: bool) -> dict[str, Any]:
    """The `name`, `names`, `labels`, `class_names`, `split` and `notes` of `Samples`."""
    places = [path.relative_to(folder) for path in paths]
    fields = {
        "name": folder.resolve().name,
        "names": np.array([place.as_posix() for place in places], dtype=object),
    }
    if not labelled:
        return {**fields, "labels": np.full(len(paths), UNLABELLED), "class_names": ()}
    parts = np.array([PARTS.get(place.parts[0].lower(), -1) for place in places])
    parts = parts if (parts == 0).any() and len(set(parts) - {-1}) > 1 else np.full_like(parts, -1)
    folders = [place.parts[int(part >= 0) : -1] for place, part in zip(places, parts, strict=True)]
    while len({each[:1] for each in folders if each}) == 1 and max(map(len, folders)) > 1:
        folders = [each[1:] for each in folders]  # one folder that wraps all the classes
    if not any(folders):
        raise InputError(
            f"{folder} has no folders of classes; put each file in one named for its class."
        )
    column = pa.array([each[0] if each else None for each in folders], pa.string())
    labels, class_names = read_labels(
        make_table(str(folder), ["folder", "row"], [column, parts]), 0
    )
    loose = np.count_nonzero(labels == UNLABELLED)
    notes = (f"Files outside a class's folder, which have no label: {loose:,}.",) * bool(loose)
    split = split_from(parts, labels)
    return {**fields, "labels": labels, "class_names": class_names, "split": split, "notes": notes}
