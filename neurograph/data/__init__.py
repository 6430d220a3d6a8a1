"""Graphs, their readers and their splits."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurograph.data.datasets import BUILT_IN, DATASETS, load_named
from neurograph.data.graph import UNLABELLED, Graph, Split
from neurograph.data.splits import choose_split
from neurograph.errors import InputError

__all__ = ["UNLABELLED", "Graph", "Split", "choose_split", "load"]


def load(
    data: Any = None,
    *,
    edges: Any = None,
    features: Any = None,
    label: Any = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    labelled: bool = True,
    feature_names: tuple[str, ...] | None = None,
) -> Graph:
    """A graph from a data set's name, a file, a folder or an object; docs/data.md lists them.

    With no data, the built-in digits graph. `edges` and `features` go with a node table, and are
    paths, frames or matrices. `label`, `id` and `ignore` name its columns; for an adjacency matrix,
    `label` is an array. `predict` sets `labelled` to False and asks for its own `feature_names`.
    """
    name = BUILT_IN if data is None else data.lower() if isinstance(data, str) else None
    if isinstance(data, Graph) or name == BUILT_IN or name in DATASETS:
        if any(each is not None for each in (edges, features, label, id)) or ignore:
            raise InputError(
                "Edges, features and column names go with a node table, not a whole graph."
            )
        return load_named(name) if name else data
    if isinstance(data, str | Path) and not Path(data).exists():
        names = ", ".join([BUILT_IN, *DATASETS])
        raise InputError(f"'{data}' is neither a file, a folder nor one of the data sets {names}.")

    from neurograph.data.assemble import Choices
    from neurograph.data.sources import read

    column = label if isinstance(label, str) else None
    ignored = [ignore] if isinstance(ignore, str) else ignore
    return read(data, edges, features, label, Choices(column, id, ignored, labelled, feature_names))
