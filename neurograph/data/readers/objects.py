"""Frames, NetworkX graphs and PyTorch Geometric's objects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from neurograph.data.readers.arrays import Arrays, as_array, as_matrix
from neurograph.data.table import Table, cell, from_records, make_table, numbered
from neurograph.support.errors import InputError, reading

NODE, _SOURCE, _TARGET = "node id", "edge source", "edge target"
_OWN = ("node_default", "edge_default", "name", "mode")  # attributes that NetworkX itself sets


def from_frame(frame: Any, origin: str) -> Table:
    """Its index is a column too, unless it only counts the rows."""
    if frame.index.name is not None or type(frame.index).__name__ != "RangeIndex":
        frame = frame.reset_index(names=frame.index.name or "index")
    counted = list(frame.columns) == list(range(frame.shape[1])) and frame.shape[1] <= 3
    names = numbered(frame.shape[1]) if counted else frame.columns
    return make_table(origin, names, [values for _, values in frame.items()])


def as_part(value: Any, role: str) -> Any:
    """Given edges, features or labels, as a table or an array."""
    if role != "labels" and hasattr(value, "columns"):
        return value if isinstance(value, Table) else from_frame(value, f"The frame of {role}")
    array = as_array(value.columns[-1] if isinstance(value, Table) else value)
    return as_matrix(array, "The given features") if role == "features" else array


def from_networkx(graphs: Sequence[Any], origin: object, through: bool = False) -> dict:
    """The tables of nodes and edges. `through` counts the nodes through all the graphs."""
    nodes: list[dict] = []
    edges: list[dict] = []
    for graph in graphs:
        ids = {name: len(nodes) + at if through else str(name) for at, name in enumerate(graph)}
        node, edge = (graph.graph.get(f"{each}_default", {}) for each in ("node", "edge"))
        nodes += ({**node, **values, NODE: ids[n]} for n, values in graph.nodes(data=True))
        for source, target, values in graph.edges(data=True):
            edges.append({**edge, **values, _SOURCE: ids[source], _TARGET: ids[target]})
    roles = {NODE: "rows" if through else "id"}
    roles |= {"pos": "vector"} if through and any("pos" in each for each in nodes) else {}
    links = from_records(origin, edges, {_SOURCE: "source", _TARGET: "target"})
    links = replace(links, undirected=not graphs[0].is_directed())
    own = ((f"the graph's {n}", [cell(v)]) for n, v in graphs[0].graph.items() if n not in _OWN)
    others = {name: make_table(origin, [name], [value]) for name, value in own}
    return {"nodes": from_records(origin, nodes, roles), "edges": links, **others}


def from_geometric(data: Any) -> Arrays:
    if hasattr(data, "node_types") and (len(data.node_types) > 1 or len(data.edge_types) > 1):
        raise InputError("This HeteroData has several types; give its to_homogeneous() instead.")
    values = {name: value for store in data.stores for name, value in store.items()}
    return {name: cache(partial(as_array, value)) for name, value in values.items()}


def from_geometric_list(graphs: Sequence[Any], origin: str) -> tuple[Arrays, list[int]]:
    """The arrays of all the graphs as one, and their sizes."""
    from torch_geometric.data import Batch

    if len({frozenset(graph.keys()) - {"num_nodes"} for graph in graphs}) > 1:
        raise InputError(f"{origin}: every graph needs the same attributes.")
    with reading(origin):
        found = from_geometric(Batch.from_data_list(list(graphs)))
    sizes = [graph.num_nodes for graph in graphs]
    found["num_nodes"] = partial(as_array, sizes)
    return {name: each for name, each in found.items() if name not in ("batch", "ptr")}, sizes


def of_graphs(graphs: Sequence[Any]) -> Arrays:
    """The attributes of whole NetworkX graphs."""
    names = dict.fromkeys(name for graph in graphs for name in graph.graph)
    return {str(n): partial(np.array, [cell(g.graph.get(n)) for g in graphs]) for n in names}
