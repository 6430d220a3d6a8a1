"""An edge table as an adjacency matrix."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.identities import Nodes
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, key
from neurograph.support.errors import InputError
from neurograph.support.limits import within

_ENDS = {"source": "target", "from": "to", "src": "dst", "id_1": "id_2", "node1": "node2", "u": "v"}
_NOT_ENDS = ("", "id", "index", "weight")
_SAMPLED_EDGES = 2000


def _named_ends(edges: Table) -> tuple[int, int] | None:
    for source, target in (map(edges.find, pair) for pair in _ENDS.items()):
        if source is not None and target is not None:
            return source, target
    return None


def _ends(edges: Table) -> tuple[int, int]:
    others = [index for index, name in enumerate(edges.names) if key(name) not in _NOT_ENDS]
    if len(others) < 2:
        raise InputError(f"{edges.origin} needs two columns of node ids; {edges.listing}.")
    return _named_ends(edges) or (others[0], others[1])


def some_endpoints(edges: Table) -> pa.Array:
    """Enough of the ids that the edges use to tell which node column they come from."""
    rows = np.linspace(0, len(edges) - 1, min(len(edges), _SAMPLED_EDGES)).astype(int)
    return pa.concat_arrays([as_text(edges.columns[end].take(rows)) for end in _ends(edges)])


def read_edges(edges: Table, nodes: Nodes, notes: list[str]) -> sparse.coo_matrix:
    ends, weight = _ends(edges), edges.find("weight", "weights")
    first_row = (edges.names[end] for end in ends)
    if edges.header_guessed and not _named_ends(edges) and any(map(nodes.holds, first_row)):
        edges, weight = edges.with_header_as_row(), 2 if len(edges.names) == 3 else None
        notes.append("The edge table has no header; its first row is an edge.")
    within(edges.origin, edges=len(edges))
    with ThreadPoolExecutor(len(ends)) as threads:
        source, target = threads.map(partial(nodes.locate, edges), ends)
    unused = [name for at, name in enumerate(edges.names) if name and at not in (*ends, weight)]
    if unused:
        notes.append(f"Edge columns left out: {', '.join(unused)}. Only `weight` is used.")
    values = np.ones(len(edges), bool) if weight is None else Numbers(edges).require(weight)
    if (values < 0).any():
        problem = "the weight is negative. Weights are strengths; remove the edge or the column."
        raise edges.fault((values < 0).argmax(), problem)
    return sparse.coo_matrix((values, (source, target)), (len(nodes), len(nodes)))
