"""Graphs, images and ratings, their readers and their splits."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurograph.data.datasets import BUILT_IN, DATASETS, load_named
from neurograph.data.graph import UNLABELLED, Graph, Split
from neurograph.data.samples import Graphs, Images, Ratings, Samples
from neurograph.data.splits import choose_split
from neurograph.support.errors import InputError

__all__ = [
    "UNLABELLED",
    "Data",
    "Graph",
    "Graphs",
    "Images",
    "Ratings",
    "Samples",
    "Split",
    "choose_split",
    "load",
]

Data = Graph | Samples
TASKS = tuple(kind.task for kind in (Graph, Images, Graphs, Ratings))


def load(
    data: Any = None,
    *,
    edges: Any = None,
    features: Any = None,
    label: Any = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    task: str | None = None,
    labelled: bool = True,
    feature_names: tuple[str, ...] | None = None,
) -> Any:
    """A `Graph`, `Images`, `Graphs` or `Ratings` from a data set's name, a file, a folder or an
    object; docs/data.md and docs/tasks.md list them.

    With no data, the built-in digits graph. `edges` and `features` go with a node table, and are
    paths, frames or matrices. `label`, `id` and `ignore` name its columns; for arrays, `label` is
    an array. `task` says what the data holds, where that cannot be told. `predict` sets `labelled`
    to False and asks for its own `feature_names`.
    """
    if task is not None and task not in TASKS:
        raise InputError(f"Unknown task '{task}'; choose from {', '.join(TASKS)}.")
    name = BUILT_IN if data is None else data.lower() if isinstance(data, str) else None
    if isinstance(data, Data) or name == BUILT_IN or name in DATASETS:
        if any(each is not None for each in (edges, features, label, id)) or ignore:
            raise InputError(
                "Edges, features and column names go with a node table, not a whole graph."
            )
        return _of_task(load_named(name) if name else data, task)
    if isinstance(data, str | Path) and not Path(data).exists():
        names = ", ".join([BUILT_IN, *DATASETS])
        raise InputError(f"'{data}' is neither a file, a folder nor one of the data sets {names}.")

    from neurograph.data.assemble import Choices
    from neurograph.data.sources import read
    from neurograph.data.table import release_tables

    column = label if isinstance(label, str) else None
    ignored = [ignore] if isinstance(ignore, str) else ignore
    choices = Choices(column, id, ignored, labelled, feature_names, task)
    found = read(data, edges, features, label, choices)
    release_tables()
    return _of_task(found, task)


def _of_task(found: Data, task: str | None) -> Data:
    if task not in (None, found.task):
        raise InputError(f"{found.name} holds {found.task}, where {task} are needed.")
    return found
