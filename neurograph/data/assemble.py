"""A node table, its edges and its features, as a `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from neurograph.data import cells, targets
from neurograph.data.attributes import Attributes, kinds_of
from neurograph.data.edges import read_edges, some_endpoints
from neurograph.data.graph import UNLABELLED, Graph, finish
from neurograph.data.identities import Nodes, id_column
from neurograph.data.table import Table, key, release_tables
from neurograph.support.errors import InputError
from neurograph.support.limits import within

Part: TypeAlias = Table | sparse.csr_matrix | None


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    labelled: bool = True  # False when predicting, which reads no labels
    known: tuple[str, ...] | None = None  # the feature names that a network was trained on
    task: str | None = None


class Answers(NamedTuple):
    """By table row."""

    labels: np.ndarray
    class_names: tuple[str, ...]
    parts: np.ndarray | None
    columns: list[str]  # that these came from, the label's first


def _answers(table: Table, choices: Choices) -> Answers:
    if choices.labelled:
        label = targets.label_column(table, choices.label)
        parts, columns = targets.read_parts(table)
        names = [table.names[index] for index in (label, *columns)]
        return Answers(*targets.read_labels(table, label), parts, names)
    names = []
    if choices.known is None:  # features go by position, so labels must still be kept out
        found = table.find(*([choices.label] if choices.label else targets.LABEL_NAMES))
        names = ["split", *targets.MASKS, *([] if found is None else [table.names[found]])]
    return Answers(np.full(len(table), UNLABELLED), (), None, names)


def assemble(name: str, whole: Table, edges: Part, features: Part, choices: Choices) -> Graph:
    if not len(whole):
        raise InputError(f"{whole.origin} has no rows.")
    within(whole.origin, nodes=len(whole))
    table = whole.without_total()
    answers = _answers(table, choices)
    reserved = {key(column) for column in answers.columns}
    if choices.id is None:
        endpoints = some_endpoints(edges) if isinstance(edges, Table) else None
        identifier = id_column(table, endpoints, reserved | set(kinds_of(choices.known or ())))
    else:
        identifier = table.require(choices.id, "--id")
    nodes = Nodes(table, identifier)
    ids = "row numbers from 0" if identifier is None else repr(table.names[identifier])
    notes = [
        f"Node ids: {ids}." + (f" Classes: '{answers.columns[0]}'." if choices.labelled else "")
    ]
    if len(table) < len(whole):
        notes.append("The last row is a total, and is left out.")

    for column in choices.ignore:
        if not isinstance(features, Table) or features.find(column) is None:
            table.require(column, "--ignore")
        reserved.add(key(column))
    edge_notes: list[str] = []
    adjacency = _adjacency(edges, nodes, edge_notes)
    del edges  # a table of edges is larger than their matrix
    release_tables()
    attributes = Attributes(nodes, answers.labels[nodes.order], choices.known)
    columns = [
        at for at, each in enumerate(table.names) if at != identifier and key(each) not in reserved
    ]
    attributes.add_columns(table, columns, np.argsort(nodes.order))
    if isinstance(features, Table):
        attributes.add_file(features, reserved)
    elif features is not None:
        rows = nodes.rows_of(features, "feature")
        features = features if (np.diff(rows) == 1).all() else features[rows]
        attributes.add_block(cells.SEPARATE, cells.matrix_names(features), features)
    matrix, names = attributes.matrix(table.origin)
    if attributes.left_out:
        notes.append(f"Left out: {'; '.join(attributes.left_out)}.")

    return finish(
        name,
        adjacency,
        matrix,
        attributes.labels,
        answers.class_names,
        None if answers.parts is None else answers.parts[nodes.order],
        node_ids=nodes.ids.to_numpy(zero_copy_only=False),
        feature_names=names,
        notes=notes + edge_notes,
    )


def _adjacency(edges: Part, nodes: Nodes, notes: list[str]) -> sparse.spmatrix:
    if edges is None:
        return sparse.coo_matrix((len(nodes), len(nodes)))
    if isinstance(edges, Table):
        return read_edges(edges, nodes, notes)
    rows = nodes.rows_of(edges, "adjacency")
    return edges[rows][:, rows] if edges.shape[1] == len(nodes) else edges
