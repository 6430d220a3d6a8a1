"""A node table, its edges and its features, as a `Graph`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.graph import UNLABELLED, Graph, finish
from neurograph.data.schema import FEATURES, SEPARATE, attributes, key
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.edges import possible_ends, read_edges
from neurograph.data.schema.identities import Nodes, id_column
from neurograph.data.schema.labels import read_labels, split_from
from neurograph.data.table import Table
from neurograph.support.errors import InputError
from neurograph.support.limits import within


@dataclass
class Parts:
    """The edges and the features are each a `Table`, a CSR matrix or None."""

    nodes: Table
    edges: Any = None
    features: Any = None
    matrix_name: str = SEPARATE


def body(whole: Table, draft: Draft) -> Table:
    """The rows that are samples."""
    if not len(whole := draft.headed(whole)):
        raise InputError(f"{whole.origin} has no rows.")
    if len(table := whole.without_total()) < len(whole):
        draft.notes.append("The last row is a total, and is left out.")
    return table


def _adjacency(parts: Parts, nodes: Nodes, draft: Draft) -> sparse.spmatrix:
    edges, parts.edges = parts.edges, None  # a table of edges is larger than their matrix
    if edges is None:
        return sparse.coo_matrix((len(nodes), len(nodes)))
    if isinstance(edges, Table):
        ignored = {name for name, role in draft.asked.items() if role == "unused"}
        return read_edges(edges, nodes, draft, ignored - set(map(key, parts.nodes.names)))
    rows = nodes.rows_of(edges.shape[0], "adjacency")
    return edges if rows is None else edges[rows][:, rows]


def assemble(name: str, parts: Parts, draft: Draft) -> Graph:
    table = body(parts.nodes, draft)
    within(table.origin, nodes=len(table))
    answers, part, used = read_labels(table, draft)
    stored = {key(each.name) for each in draft.trained.columns if each.role in FEATURES}
    free = [at for at in range(len(table.names)) if at not in used]
    if "rows" in table.roles.values():
        identifier = draft.find(table, "id") if "id" in draft.asked.values() else None
    else:
        ends = possible_ends(parts.edges, draft) if isinstance(parts.edges, Table) else {}
        others = [
            at
            for at in free
            if key(table.names[at]) not in stored and draft.role(table.names[at]) not in FEATURES
        ]
        identifier = id_column(table, others, list(ends.values()), draft)
    nodes = Nodes(table, identifier)
    draft.take("row numbers from 0" if identifier is None else table.names[identifier], "id")
    if repeats := len(table) - len(nodes):
        draft.notes.append(f"Rows that repeat another, and count once: {repeats:,}.")
    adjacency = _adjacency(parts, nodes, draft)
    pa.default_memory_pool().release_unused()
    free = [at for at in free if at != identifier and table.roles.get(table.names[at]) != "rows"]
    blocks = attributes.from_columns(table, free, nodes.order, draft)
    if isinstance(features := parts.features, Table):
        blocks += attributes.from_file(
            features, nodes, {key(table.names[at]) for at in used}, draft
        )
    elif features is not None:
        rows = nodes.rows_of(features.shape[0], "feature")
        blocks.append(
            attributes.from_matrix(features if rows is None else features[rows], parts.matrix_name)
        )
    labels, part = answers["labels"][nodes.order], part[nodes.order]
    matrix, names = attributes.joined(blocks, np.where(part == 0, labels, UNLABELLED), draft)
    answers |= {"labels": labels, "split": split_from(part, labels, bool(answers.get("split")))}
    ids = None if nodes.numbered else nodes.ids.to_numpy(zero_copy_only=False)
    fields = {"node_ids": ids, "feature_names": names, **answers, **draft.done(table.origin)}
    return finish(name, adjacency, matrix, **fields)
