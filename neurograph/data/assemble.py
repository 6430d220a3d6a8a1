"""A node table, its edges and its features, as a `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.attributes import SEPARATE, Attributes
from neurograph.data.graph import UNLABELLED, Graph, finish
from neurograph.data.identities import Nodes, id_column, looks_like_id
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, is_text, key
from neurograph.data.targets import (
    LABEL_NAMES,
    MASKS,
    categories,
    label_column,
    read_labels,
    read_parts,
)
from neurograph.errors import InputError
from neurograph.limits import within

_ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("id_1", "id_2"),
    ("node1", "node2"),
    ("u", "v"),
)
_SAMPLED_ENDS = 2000


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    labelled: bool = True  # False when predicting, which reads no labels
    known: tuple[str, ...] | None = None  # the feature names that a network was trained on


def _end_columns(edges: Table) -> tuple[int, int]:
    for source, target in (tuple(map(edges.find, pair)) for pair in _ENDS):
        if source is not None and target is not None:
            return source, target
    named = [
        index
        for index, name in enumerate(edges.names)
        if key(name) not in ("", "id", "index", "weight")
    ]
    if len(named) < 2:
        raise InputError(f"{edges.origin} needs two columns of node ids; {edges.listing}.")
    return named[0], named[1]


def _adjacency(edges: Table, nodes: Nodes, notes: list[str]) -> sparse.coo_matrix:
    ends, weight = _end_columns(edges), edges.find("weight", "weights")
    if nodes.holds(*(edges.names[end] for end in ends)):
        edges, weight = edges.with_header_as_row(), 2 if len(edges.names) == 3 else None
    within(edges.origin, edges=len(edges))
    source, target = (nodes.locate(edges, end) for end in ends)
    unused = [
        name for index, name in enumerate(edges.names) if index not in (*ends, weight) and name
    ]
    if unused:
        notes.append(f"Edge columns left out: {', '.join(unused)}. Only `weight` is used.")
    values = np.ones(len(edges), np.float32) if weight is None else Numbers(edges).require(weight)
    if (values < 0).any():
        problem = "the weight is negative. Weights are strengths; remove the edge or the column."
        raise edges.fault(int((values < 0).argmax()), problem)
    return sparse.coo_matrix((values, (source, target)), (len(nodes), len(nodes)))


def _in_node_order(matrix: sparse.spmatrix, nodes: Nodes, what: str) -> np.ndarray:
    """The matrix's row for each node: by id if the ids count from 0 or 1, else by table row."""
    if matrix.shape[0] != len(nodes):
        raise InputError(
            f"The {what} matrix has {matrix.shape[0]:,} rows, and {nodes.origin} {len(nodes):,}."
        )
    counted = (as_text(pa.array(np.arange(len(nodes)) + first)) for first in (0, 1))
    return np.arange(len(nodes)) if any(nodes.ids.equals(each) for each in counted) else nodes.order


def _restates(column: pa.Array, labels: np.ndarray) -> bool:
    """Whether the column is the labels under other names. A 0/1 feature may equal them honestly."""
    classes = labels.max() + 1
    if classes < 2 or not classes <= pc.count_distinct(column).as_py() <= 3 * classes:
        return False
    codes, names = categories(column)
    if classes == 2 and all(name.replace(".", "").isdecimal() for name in names):
        return False
    known = labels != UNLABELLED
    return (
        len(names) == classes == len(np.unique(codes[known] * classes + labels[known]))
        and len(set(codes[known])) == classes
    )


def _add_separate(features: Table, nodes: Nodes, attributes: Attributes) -> None:
    if len(features.names) in (2, 3) and nodes.holds(features.names[0]):
        features = features.with_header_as_row()
    second = features.columns[1] if len(features.names) > 1 else None
    one_row_a_node = pc.count_distinct(features.columns[0]).as_py() == len(features)
    if (
        second is not None
        and len(features.names) == 2
        and is_text(second)
        and pc.all(pc.starts_with(second, "[")).as_py()
    ):
        attributes.add_lists(SEPARATE, features, 1, nodes.locate(features, 0))
    elif (
        len(features.names) in (2, 3)
        and (not one_row_a_node or key(features.names[1]).startswith("feature"))
        and features.find("feature_2", "feature2", "feature_1", "feature1") is None
    ):
        attributes.add_triplets(features, nodes)
    else:
        if len(Nodes(features, 0)) < len(nodes):
            raise InputError(f"{features.origin} lacks a row for some of the {len(nodes):,} nodes.")
        attributes.add_columns(
            features, list(range(1, len(features.names))), nodes.locate(features, 0)
        )


def assemble(
    name: str,
    table: Table,
    edges: Table | sparse.spmatrix | None,
    features: Table | sparse.spmatrix | None,
    choices: Choices,
) -> Graph:
    if not len(table):
        raise InputError(f"{table.origin} has no rows.")
    within(table.origin, nodes=len(table))
    listed, table, endpoints = len(table), table.without_total(), None
    if isinstance(edges, Table):
        spaced = np.linspace(0, len(edges) - 1, min(len(edges), _SAMPLED_ENDS)).astype(int)
        endpoints = pa.concat_arrays(
            [as_text(edges.columns[end].take(spaced)) for end in _end_columns(edges)]
        )
    identifier = id_column(table, choices.id, endpoints)
    nodes = Nodes(table, identifier)
    called = "row numbers from 0" if identifier is None else repr(table.names[identifier])
    notes = [f"Node ids: {called}."]
    if len(table) < listed:
        notes.append("The last row is a total, and is left out.")

    labels, class_names, parts, reserved = np.full(len(table), UNLABELLED), (), None, {identifier}
    if choices.labelled:
        label = label_column(table, choices.label)
        labels, class_names = read_labels(table, label)  # type: ignore[assignment]
        parts, part_columns = read_parts(table)
        reserved |= {label, *part_columns}
        notes[0] += f" Classes: '{table.names[label]}'."
    elif choices.known is None:  # features go by position, so labels must still be kept out
        label_names = [choices.label] if choices.label else LABEL_NAMES
        reserved |= {table.find(*label_names), *map(table.find, ("split", *MASKS))}
    reserved |= {table.require(each, "--ignore") for each in choices.ignore}
    attributes, columns = Attributes(len(nodes), choices.known), []
    for index in (each for each in range(len(table.names)) if each not in reserved):
        if looks_like_id(table.names[index]):
            attributes.left_out.append(f"{table.names[index] or 'a nameless column'} (an id)")
        elif _restates(table.columns[index], labels):
            attributes.left_out.append(f"{table.names[index]} (it restates the classes)")
        else:
            columns.append(index)
    attributes.add_columns(table, columns, np.argsort(nodes.order))
    if isinstance(features, Table):
        _add_separate(features, nodes, attributes)
    elif features is not None:
        attributes.add_matrix(
            sparse.csr_matrix(features)[_in_node_order(features, nodes, "feature")]
        )
    matrix, names = attributes.matrix(table.origin)
    if attributes.left_out:
        notes.append(f"Left out: {'; '.join(attributes.left_out)}.")

    if edges is None:
        adjacency = sparse.coo_matrix((len(nodes), len(nodes)))
    elif isinstance(edges, Table):
        adjacency = _adjacency(edges, nodes, notes)
    else:
        rows = _in_node_order(edges, nodes, "adjacency")
        adjacency = sparse.csr_matrix(edges)[rows][:, rows]
    return finish(
        name,
        adjacency,
        matrix,
        labels[nodes.order],
        class_names,
        None if parts is None else parts[nodes.order],
        node_ids=nodes.ids.to_numpy(zero_copy_only=False),
        feature_names=names,
        notes=notes,
    )
