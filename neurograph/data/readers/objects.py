"""Frames, NetworkX graphs and PyTorch Geometric's objects."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurograph.data.readers.arrays import Arrays, as_array, as_matrix
from neurograph.data.table import Table, from_columns, from_records, make_table
from neurograph.support.errors import InputError

NODE, _ENDS = "node id", ("edge source", "edge target")


class Members(NamedTuple):
    """Many graphs as one."""

    nodes: Table  # its first column counts the rows
    sizes: Any  # the nodes of each graph
    ends: np.ndarray  # (2, edges), with the nodes numbered through all the graphs
    unused: Sequence[str]
    features: Any = None


def from_frame(frame: Any, origin: str) -> Table:
    """Its index is a column too, unless it only counts the rows."""
    if frame.index.name is not None or type(frame.index).__name__ != "RangeIndex":
        frame = frame.reset_index(names=frame.index.name or "index")
    counted = list(frame.columns) == list(range(frame.shape[1])) and frame.shape[1] <= 3
    names = [f"column {n + 1}" for n in frame.columns] if counted else frame.columns
    return make_table(origin, names, [values for _, values in frame.items()])


def from_networkx(graph: Any, origin: object) -> dict[str, Table]:
    node, edge = (graph.graph.get(f"{each}_default", {}) for each in ("node", "edge"))
    nodes = [{**node, **values, NODE: str(name)} for name, values in graph.nodes(data=True)]
    edges = [
        {**edge, **values, _ENDS[0]: str(u), _ENDS[1]: str(v)}
        for u, v, values in graph.edges(data=True)
    ]
    return {
        "nodes": from_records(origin, nodes, {NODE: "id"}),
        "edges": from_records(origin, edges, dict(zip(_ENDS, ("source", "target"), strict=True))),
    }


def from_geometric(data: Any) -> Arrays:
    if hasattr(data, "node_types") and (len(data.node_types) > 1 or len(data.edge_types) > 1):
        raise InputError("This HeteroData has several types; give its to_homogeneous() instead.")
    values = {name: value for store in data.stores for name, value in store.items()}
    return {name: cache(partial(as_array, value)) for name, value in values.items()}


def networkx_members(graphs: Sequence[Any], origin: str) -> Members:
    records: list[dict[str, Any]] = []
    ends, unused = [], set()
    for graph in graphs:
        number = {node: len(records) + place for place, node in enumerate(graph)}
        for source, target, values in graph.edges(data=True):
            ends.append((number[source], number[target]))
            unused.update(values)
        for node, values in graph.nodes(data=True):
            record = {"#": number[node], **graph.graph.get("node_default", {}), **values}
            records.append(record | dict(zip("xyz", record.pop("pos", ()), strict=False)))
    pairs = np.array(ends, dtype=np.int64).reshape(-1, 2).T
    table = from_records(origin, records, {"#": "rows"})
    return Members(table, list(map(len, graphs)), pairs, sorted(map(str, unused)))


def geometric_members(graphs: Sequence[Any], origin: str, of_graphs: Sequence[str]) -> Members:
    """`of_graphs` names the attributes that are read elsewhere. Without `x`, the others count."""
    sizes, first = [graph.num_nodes for graph in graphs], graphs[0]

    def stacked(name: str) -> np.ndarray:
        blocks = [as_array(graph.get(name, ())) for graph in graphs]
        blocks = [each.toarray() if sparse.issparse(each) else each for each in blocks]
        if [len(each) for each in blocks] != sizes or len({b.shape[1:] for b in blocks}) > 1:
            raise InputError(f"{origin}: each node needs a `{name}` of one width.")
        return np.concatenate(blocks).reshape(sum(sizes), -1)

    def pairs(graph: Any) -> np.ndarray:
        edges = as_array(graph.get(links, np.empty((2, 0), int)))
        return (
            edges
            if links == "edge_index" and not sparse.issparse(edges)
            else np.array(edges.nonzero())
        )

    links = next((name for name in ("adj_t", "adj") if name in first), "edge_index")
    ends = [
        pairs(graph) + start for graph, start in zip(graphs, np.cumsum([0, *sizes]), strict=False)
    ]
    others = sorted({*first.keys()} - {"x", "pos", "num_nodes", links, *of_graphs})
    used = [] if "x" in first else [name for name in others if first.is_node_attr(name)]
    columns: dict[str, Any] = {"#": np.arange(sum(sizes))}
    for name, values in zip(used, map(stacked, used), strict=True):
        columns[name] = values[:, 0] if values.shape[1] == 1 else list(values)
    positions = stacked("pos").T if "pos" in first else ()
    if len(positions) > 3:
        raise InputError(f"{origin}: give every node a position of 1 to 3 numbers, or give none.")
    columns |= zip("xyz", positions, strict=False)
    table = from_columns(origin, columns, roles=dict.fromkeys("xyz"[: len(positions)], "position"))
    features = as_matrix(stacked("x"), origin) if "x" in first else None
    return Members(table, sizes, np.hstack(ends), [n for n in others if n not in used], features)
