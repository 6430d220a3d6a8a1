"""Files that are labelled by the folder they are in: [train|val|test/]CLASS/FILE."""

from collections.abc import Collection
from pathlib import Path

from neurograph.data.table import Table, from_columns
from neurograph.support.errors import InputError


def listing(folder: Path) -> list[Path]:
    """Every file at any depth, in order. Hidden files and macOS's leftovers are skipped."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.is_file()
    )


def read_class_folders(
    folder: Path, paths: list[Path], parts: Collection[str], labelled: bool
) -> Table:
    """A row for each file. `parts` are the names that a part of the split may have."""
    places = [path.relative_to(folder).parts for path in paths]
    split = [each[0] if each[0].lower() in parts else None for each in places]
    split = split if len(set(split) - {None}) > 1 else [None] * len(split)
    folders = [each[bool(part) : -1] for each, part in zip(places, split, strict=True)]
    while len({each[:1] for each in folders if each}) == 1 and max(map(len, folders)) > 1:
        folders = [each[1:] for each in folders]  # one folder that wraps all the classes
    if labelled and not any(folders):
        raise InputError(f"{folder} has no folders of classes; put each file in that of its class.")
    columns = {
        "file": list(map("/".join, places)),
        "folder": [(*each, None)[0] for each in folders],
    }
    columns |= {"split": split} if any(split) else {}
    return from_columns(folder, columns, roles={"file": "id", "folder": "label"})
