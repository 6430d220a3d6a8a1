"""Telling images and sets of graphs from a single graph, and handing them to their readers."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import graph_sets, images
from neurograph.data.assemble import Choices
from neurograph.data.class_folders import described, listing
from neurograph.data.markup import MARKUP, read_markup
from neurograph.data.samples import Samples
from neurograph.data.table import TABLE_SUFFIXES, as_text, read_table
from neurograph.data.targets import label_column
from neurograph.support.errors import InputError, reading
from neurograph.support.limits import reserve_archive

_GRAPH_FILES = r"edge|node|link|^ind\.|\.(npz|mat|gml|graphml|content)$"


def _sorted_into_folders(folder: Path, suffixes: tuple[str, ...]) -> bool:
    """A graph's own folder may hold some plots too, but it has files named for its parts."""
    if any(
        re.search(_GRAPH_FILES, path.name.lower()) and path.is_file() for path in folder.iterdir()
    ):
        return False
    return len({path.parent for path in listing(folder, suffixes)} - {folder}) > 1


def _label_file(label: Any) -> Any:
    """On the command line, the labels of an array are in a file of their own."""
    if not isinstance(label, str | Path):
        return label
    path = Path(label)
    with reading(path):
        if path.suffix.lower() not in TABLE_SUFFIXES:
            return np.load(path)
        table = read_table(path, "labels")
        return as_text(table.columns[label_column(table, None)]).to_pylist()


def _read_folder(folder: Path, choices: Choices) -> Samples | None:
    if indicator := next(folder.glob(graph_sets.TU_MARK), None):
        return graph_sets.read_tu(indicator, choices)
    if choices.task == "images" or (
        not choices.task and _sorted_into_folders(folder, images.PICTURES)
    ):
        return images.from_pictures(folder, choices.labelled)
    if choices.task == "graphs" or (not choices.task and _sorted_into_folders(folder, MARKUP)):
        return _read_graphs(folder, listing(folder, MARKUP), choices)
    return None


def _read_graphs(folder: Path, paths: list[Path], choices: Choices) -> Samples:
    if not paths:
        raise InputError(f"{folder} holds no graphs: no {' or '.join(MARKUP)} file, and no TU set.")
    fields = described(folder, paths, choices.labelled)
    return graph_sets.from_networkx(list(map(read_markup, paths)), choices, **fields)


def _read_file(path: Path, label: Any, choices: Choices) -> Samples | None:
    suffix = path.suffix.lower()
    if suffix in images.PICTURES:
        return images.from_pictures(path, choices.labelled)
    if suffix in MARKUP and choices.task == "graphs":
        return _read_graphs(path.parent, [path], choices)
    if suffix == ".npy":
        return images.from_array(
            path.stem, np.load(path, mmap_mode="r"), _label_file(label), choices.labelled
        )
    if suffix == ".npz":
        reserve_archive(path)
        with np.load(path) as archive:
            return images.from_archive(path.stem, archive, choices.labelled)
    return None


def read_samples(data: Any, label: Any, choices: Choices) -> Samples | None:
    """Images or a set of graphs, if that is what `data` is."""
    if isinstance(data, str | Path):
        path = Path(data)
        with reading(path):
            return (
                _read_folder(path, choices) if path.is_dir() else _read_file(path, label, choices)
            )
    if hasattr(data, "columns"):
        return None
    if getattr(data, "ndim", 0) > 2:
        return images.from_array("images", data, label, choices.labelled)
    is_graph = hasattr(data, "number_of_edges") or hasattr(data, "to_dict")
    if is_graph and choices.task == "graphs":
        return graph_sets.from_objects([data], label, choices)
    if isinstance(data, list | tuple) or (hasattr(data, "index_select") and hasattr(data, "get")):
        members = list(data)
        if not members:
            raise InputError("The list is empty.")
        if hasattr(members[0], "number_of_edges") or hasattr(members[0], "edge_index"):
            return graph_sets.from_objects(members, label, choices)
        return images.from_array("images", members, label, choices.labelled)
    return None
