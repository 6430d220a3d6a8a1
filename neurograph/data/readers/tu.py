"""Sets of graphs in the format of Morris et al. 2020. Nodes and graphs count from 1."""

from typing import Any

import numpy as np

from neurograph.data.readers.objects import Members
from neurograph.data.table import Table, from_columns
from neurograph.support.compressed import File
from neurograph.support.errors import InputError

MARK = "_graph_indicator"


def read_tu(indicator: File, files: list[File]) -> tuple[Members, Table]:
    """The graphs, and a table with a row for each."""
    import pandas as pd

    name = indicator.stem.removesuffix(MARK)
    parts = {file.stem.removeprefix(f"{name}_"): file for file in files}

    def part(kind: str, rows: int | None, dtype: type) -> np.ndarray:
        if kind not in parts:
            return np.empty((0, 0), dtype)
        with (file := parts.pop(kind)).open(4) as stream:
            values = pd.read_csv(stream, header=None, dtype=dtype).to_numpy().T
        if rows not in (None, values.shape[1]):
            raise InputError(f"{file} needs {rows:,} lines, and has {values.shape[1]:,}.")
        return values

    owners, edges = part(MARK[1:], None, int)[0], part("A", None, int)
    if len(edges) != 2:
        raise InputError(f"{indicator.path.parent} needs {name}_A.txt, with two nodes a line.")
    if owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
        raise InputError(f"{indicator} must number the graphs from 1, in order.")
    kinds = enumerate(part("node_labels", len(owners), int), 1)
    columns: dict[str, Any] = {f"kind {n}": np.char.add("k", each.astype(str)) for n, each in kinds}
    roles = dict.fromkeys(columns, "category")
    values = enumerate(part("node_attributes", len(owners), float), 1)
    columns = {"#": np.arange(len(owners)), **columns, **{f"attribute {n}": v for n, v in values}}
    graphs = {"id": np.arange(owners[-1]) + 1}
    graphs |= zip(["label"], part("graph_labels", owners[-1], str), strict=False)
    nodes, unused = from_columns(name, columns, roles=roles), [f.path.name for f in parts.values()]
    members = Members(nodes, np.bincount(owners)[1:], edges - 1, unused)
    return members, from_columns(name, graphs, roles={"id": "id", "label": "label"})
