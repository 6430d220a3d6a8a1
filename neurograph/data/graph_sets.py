"""Many labelled graphs: from NetworkX, from PyTorch Geometric and in the TU format."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.assemble import Choices
from neurograph.data.attributes import Attributes
from neurograph.data.graph import from_edges
from neurograph.data.identities import Nodes
from neurograph.data.matrices import labels_for
from neurograph.data.numbers import Numbers
from neurograph.data.samples import Graphs
from neurograph.data.table import Table, from_records, key, make_table, read_text
from neurograph.data.targets import LABEL_NAMES
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve

TU_MARK = "*_graph_indicator.txt"
_AXES = ("x", "y", "z")


def _joined(
    sizes: Sequence[int] | np.ndarray,
    ends: np.ndarray,
    features: np.ndarray,
    positions: np.ndarray,
    **fields: Any,
) -> Graphs:
    """`ends` is (2, edges), with the nodes numbered through all the graphs."""
    name, starts = fields["name"], np.append(0, np.cumsum(sizes))
    if not min(sizes, default=0):
        raise InputError(f"{name}: graph {np.argmin([*sizes, 0])} has no nodes.")
    if len(features) != starts[-1] or np.isinf(features).any():
        raise InputError(f"{name}: each node needs one row of finite features.")
    if len(positions) != starts[-1] or positions.shape[1] > 3 or not np.isfinite(positions).all():
        raise InputError(f"{name}: give every node a position of 1 to 3 numbers, or give none.")
    owners = np.searchsorted(starts, ends, side="right")
    if ((owners[0] != owners[1]) | (owners[0] == 0) | (owners[0] == len(starts))).any():
        raise InputError(f"{name}: an edge names a node outside its graph.")
    return Graphs(
        starts=starts,
        adjacency=sparse.csr_matrix(from_edges(ends[0], ends[1], starts[-1]), dtype=bool),
        features=features.astype(np.float32),
        positions=positions.astype(np.float32),
        **fields,
    )


def _from_table(
    table: Table, sizes: Any, ends: np.ndarray, choices: Choices, **fields: Any
) -> Graphs:
    """The table has a row for each node. Its columns `x`, `y` and `z` are positions."""
    ignored = {key(name) for name in choices.ignore}
    axes = [at for name in _AXES if (at := table.find(name)) is not None and name not in ignored]
    axes = axes if len(axes) > 1 else []
    columns = [
        at
        for at, name in enumerate(table.names)
        if at and at not in axes and key(name) not in ignored
    ]
    attributes = Attributes(Nodes(table, None), np.repeat(fields["labels"], sizes), choices.known)
    attributes.add_columns(table, columns, np.arange(len(table)))
    features, names = attributes.matrix(table.origin)
    reserve(8 * np.prod(features.shape, dtype=float), "The nodes' features", "use fewer")
    positions = np.array([Numbers(table).require(at) for at in axes]).reshape(-1, len(table)).T
    notes = [f"Left out: {'; '.join(attributes.left_out)}."] * bool(attributes.left_out)
    fields.update(feature_names=names, notes=(*fields.get("notes", ()), *notes))
    return _joined(sizes, ends, features.toarray(), positions, **fields)


def from_networkx(graphs: Sequence[Any], choices: Choices, **fields: Any) -> Graphs:
    records: list[dict[str, Any]] = []
    ends = []
    for graph in graphs:
        number = {node: len(records) + place for place, node in enumerate(graph)}
        ends += [(number[source], number[target]) for source, target in graph.edges()]
        for node, values in graph.nodes(data=True):
            others = {name: value for name, value in values.items() if name != "pos"}
            records.append(
                {
                    "#": number[node],
                    **others,
                    **dict(zip(_AXES, values.get("pos", ()), strict=False)),
                }
            )
    table, sizes = (
        from_records(fields["name"], records or [{"#": 0}]),
        [len(graph) for graph in graphs],
    )
    if not min(sizes):
        raise InputError(f"{fields['name']}: graph {sizes.index(0)} has no nodes.")
    return _from_table(
        table, sizes, np.array(ends, dtype=np.int64).reshape(-1, 2).T, choices, **fields
    )


def _from_geometric(graphs: Sequence[Any], **fields: Any) -> Graphs:
    sizes = [graph.num_nodes for graph in graphs]

    def stacked(name: str) -> np.ndarray:
        blocks = [
            np.zeros((size, 0)) if graph.get(name) is None else np.c_[graph[name].cpu().numpy()]
            for graph, size in zip(graphs, sizes, strict=True)
        ]
        if len({block.shape[1] for block in blocks}) > 1:
            raise InputError(f"The graphs differ in the width of `{name}`.")
        return np.concatenate(blocks)

    ends = [
        graph.edge_index.cpu().numpy() + start
        for graph, start in zip(graphs, np.cumsum([0, *sizes]), strict=False)
        if graph.edge_index is not None
    ]
    return _joined(
        sizes, np.hstack([np.empty((2, 0), int), *ends]), stacked("x"), stacked("pos"), **fields
    )


def from_objects(graphs: Sequence[Any], label: Any, choices: Choices) -> Graphs:
    """`label` is an array, or names the attribute of each graph that holds its class."""
    geometric = hasattr(graphs[0], "edge_index")
    if label is None or isinstance(label, str):
        owned = [graph.to_dict() if geometric else graph.graph for graph in graphs]
        names = [n for n in ([label] if label else LABEL_NAMES) if any(n in each for each in owned)]
        label = (
            [np.squeeze(np.asarray(each.get(names[0], np.nan))) for each in owned]
            if names
            else None
        )
    labels, class_names = labels_for(label, len(graphs), "The list of graphs", choices.labelled)
    fields = {"name": "graphs", "labels": labels, "class_names": class_names}
    return (
        _from_geometric(graphs, **fields) if geometric else from_networkx(graphs, choices, **fields)
    )


def read_tu(indicator: Path, choices: Choices) -> Graphs:
    """Morris et al. 2020. Its nodes and graphs count from 1."""
    name = indicator.name.removesuffix(TU_MARK[1:])

    def part(suffix: str) -> np.ndarray | None:
        path = indicator.with_name(f"{name}_{suffix}.txt")
        if not path.exists():
            return None
        table = read_text(path, ",", header=False)
        return np.array([Numbers(table).require(at) for at in range(len(table.names))])

    owners, edges = np.ravel(part("graph_indicator")).astype(np.int64), part("A")  # type: ignore[arg-type]
    if edges is None or len(edges) != 2:
        raise InputError(f"{indicator.parent} needs {name}_A.txt, with two nodes a line.")
    if owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
        raise InputError(f"{indicator} must number the graphs from 1, in order.")
    columns: dict[str, Any] = {"#": np.arange(len(owners))}
    for kind, stem in ("node_labels", "kind"), ("node_attributes", "attribute"):
        found = part(kind)
        for number, values in enumerate(() if found is None else found, 1):
            if len(values) != len(owners):
                raise InputError(
                    f"{name}_{kind}.txt needs a line for each of {len(owners):,} nodes."
                )
            as_category = (
                np.char.add("k", values.astype(int).astype(str)) if stem == "kind" else values
            )
            columns[f"{stem} {number}"] = as_category
    labels, class_names = labels_for(part("graph_labels"), owners[-1], name, choices.labelled)
    return _from_table(
        make_table(str(indicator.parent), columns, columns.values()),
        np.bincount(owners)[1:],
        edges.astype(np.int64) - 1,
        choices,
        name=name,
        labels=labels,
        class_names=class_names,
        names=np.arange(1, owners[-1] + 1).astype(str),
    )
