"""Graphs, images and ratings, their readers and their splits."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from neurograph.data.datasets import BUILT_IN, DATASETS, load_named
from neurograph.data.graph import OF_NODES, UNLABELLED, Graph, Split
from neurograph.data.samples import Graphs, Images, Ratings, Samples
from neurograph.data.schema import Schema
from neurograph.data.splits import choose_split
from neurograph.support.errors import InputError

__all__ = ["UNLABELLED", "Data", "Graph", "Graphs", "Images", "Ratings", "Samples", "Split"]
__all__ += ["Schema", "choose_split", "load"]

Data = Graph | Samples
TASKS = (*OF_NODES, *(kind.task for kind in (Images, Graphs, Ratings)))


def load(
    data: Any = None,
    *,
    edges: Any = None,
    features: Any = None,
    label: Any = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    task: str | None = None,
    directed: bool = False,
    trained: Schema | None = None,
    known: Callable[[], Sequence[str]] | None = None,
) -> Any:
    """A `Graph`, `Images`, `Graphs` or `Ratings` from a data set's name, a file, a folder or an
    object; docs/data.md and docs/tasks.md list them. With no data, the built-in digits graph.

    `edges` and `features` are paths, frames or matrices. `label`, `id` and `ignore` name columns,
    and `label` may be an array, or a list of names for several labels or numbers a node.
    `columns` gives other roles by name, as {"zip": "category"}.
    `decimal` and `task` settle what cannot be told, and `directed` keeps the edges' direction.
    With a run's `trained` Schema, no labels are read, and each column is read as it was in
    training. Edges may then lead to the `known` nodes.
    """
    if task is not None and task not in TASKS:
        raise InputError(f"Unknown task '{task}'; choose from {', '.join(TASKS)}.")
    name = BUILT_IN if data is None else data.lower() if isinstance(data, str) else None
    if isinstance(data, Data) or name == BUILT_IN or name in DATASETS:
        if any(each is not None for each in (edges, features, label, id)) or ignore or columns:
            raise InputError("Edges, features and column names go with files, not a whole graph.")
        found = load_named(name) if name else data
    elif isinstance(data, str | Path) and not Path(data).exists():
        names = ", ".join([BUILT_IN, *DATASETS])
        raise InputError(f"'{data}' is neither a file, a folder nor one of the data sets {names}.")
    else:
        from neurograph.data.schema.draft import Draft
        from neurograph.data.sources import read

        named = _names(label)
        given = {"edges": edges, "features": features, "labels": None if named else label}
        given = {role: each for role, each in given.items() if each is not None}
        asked = dict.fromkeys([ignore] if isinstance(ignore, str) else ignore, "unused")
        asked |= dict.fromkeys(named, "label") | ({} if id is None else {id: "id"})
        asked |= columns or {}
        found = read(data, Draft(asked, given, decimal, task, trained, known, directed))
    if (trained.directed if trained else directed) and getattr(found, "arcs", None) is None:
        raise InputError(
            f"The edges of {found.name} have no direction. --directed goes with one graph, "
            "read from your own files or objects."
        )
    # To predict, no labels are read, so any graph will do for any task of nodes.
    if task not in (None, found.task) and not (trained and {task, found.task} <= {*OF_NODES}):
        raise InputError(f"{found.name} holds {held(found.task)}, where {held(task)} are needed.")
    return found


def held(task: str) -> str:
    """What the data of a task is, as a plural."""
    return {"regression": "nodes with numbers", "multilabel": "nodes with several labels"}.get(
        task, task
    )


def _names(label: Any) -> list[str]:
    """The columns that `label` names. Text that repeats is the labels themselves."""
    if isinstance(label, str):
        return [] if Path(label).suffix and Path(label).is_file() else [label]
    texts = isinstance(label, list | tuple) and all(isinstance(each, str) for each in label)
    return list(label) if texts and len({*label}) == len(label) else []
