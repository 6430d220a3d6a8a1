"""A node table, its edges and its features, as a `Graph`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from neurograph.data.graph import UNLABELLED, Graph, finish
from neurograph.data.schema import attributes, key
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.edges import possible_ends, read_edges
from neurograph.data.schema.identities import Nodes, id_column
from neurograph.data.schema.labels import read_labels, split_from
from neurograph.data.table import Table
from neurograph.support.limits import within


@dataclass
class Parts:
    """The edges and each set of features are a `Table` or a CSR matrix."""

    nodes: Table
    edges: Any
    features: dict[str, Any]


def as_graph(name: str, parts: Parts, draft: Draft) -> Graph:
    table = draft.body(parts.nodes)
    within(table.origin, nodes=len(table))
    labels, class_names, part, used = read_labels(table, draft)
    free = [at for at in range(len(table.names)) if at not in used]
    ends = possible_ends(parts.edges, draft).values() if isinstance(parts.edges, Table) else ()
    nodes = Nodes(table, identifier := id_column(table, free, list(ends), draft))
    draft.take("row numbers from 0" if identifier is None else table.names[identifier], "id")
    if repeats := len(table) - len(nodes):
        draft.notes.append(f"Rows that repeat another, and count once: {repeats:,}.")
    adjacency, parts.edges = read_edges(parts.edges, nodes, draft), None
    pa.default_memory_pool().release_unused()  # a table of edges is larger than their matrix
    free = [at for at in free if at != identifier]
    blocks = attributes.from_columns(table, free, nodes.order, draft)
    taken = {key(table.names[at]) for at in used}
    for title, features in parts.features.items():
        blocks += attributes.from_part(title, features, nodes, taken, draft)
    labels, part = labels[nodes.order], part[nodes.order]
    matrix, names = attributes.joined(blocks, np.where(part == 0, labels, UNLABELLED), draft)
    ids = None if nodes.numbered else nodes.ids.to_numpy(zero_copy_only=False)
    fields = {"labels": labels, "class_names": class_names, "split": split_from(part, labels)}
    fields |= {"node_ids": ids, "feature_names": names, **draft.done(table.origin)}
    return finish(name, adjacency, matrix, **fields)
