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
    """Read a `Graph`, `Images`, `Graphs` or `Ratings`. docs/data.md lists the formats.

    Args:
        data: A data set's name, a file, a folder or an object. By default, the digits graph.
        edges: A path, a frame or a matrix of edges.
        features: The same of features, in place of the node table's other columns.
        label: The column to predict, a list of several, or an array of labels.
        id: The column of node ids.
        ignore: Columns to leave out.
        columns: What other columns are, as {"zip": "category"}.
        decimal: The decimal mark, "." or ",", where it cannot be told.
        task: "regression" or "multilabel"; or "nodes", "images", "graphs" or "ratings".
        directed: Keep the edges' direction.
        trained: A run's Schema. Each column is then read as in training, and no labels are.
        known: Gives the ids of further nodes, to which edges may lead.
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
