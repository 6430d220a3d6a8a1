"""Edges from new nodes to those of the graph that a network was trained on."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.graph import one_way, undirected
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.edges import read_edges
from neurograph.data.schema.identities import Nodes, found_in
from neurograph.data.table import Table, from_columns


def read_links(edges: Any, ends: list[pa.Array], nodes: Nodes, draft: Draft) -> Any:
    """`Graph.links`; or None if the nodes are a graph of their own. `ends` may be the edges' ends.

    They are one if they have all the ends, or half of the training graph's ids.
    """
    if draft.known is None or nodes.numbered or not isinstance(edges, Table):
        return None
    if sum(found_in(each, nodes.ids).all() for each in ends) > 1:
        return None
    known = pa.array(draft.known(), pa.string())
    replaced = found_in(known, nodes.ids)
    if 2 * replaced.sum() >= len(known):
        return None
    ids = pa.concat_arrays([nodes.ids, known.filter(~replaced)])
    both = Nodes(from_columns(f"{nodes.origin} or the training graph", {"id": ids}), 0)
    found = sparse.coo_matrix(read_edges(edges, both, draft))
    places = np.concatenate([np.arange(len(nodes)), len(nodes) + np.flatnonzero(~replaced)])
    source, target = (places[both.order[each]] for each in (found.row, found.col))
    size = len(nodes) + len(known)
    links = sparse.coo_matrix((found.data, (source, target)), (size, size))
    return one_way(links) if draft.directed else undirected(links)
