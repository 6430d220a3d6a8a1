"""A `Graph`, `Graphs` or `Images` from the parts that a reader gave."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.graph import UNLABELLED, VALUED, Graph, check_values, finish, undirected
from neurograph.data.readers.arrays import as_array
from neurograph.data.samples import Graphs, Images
from neurograph.data.schema import attributes, key
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.edges import possible_ends, read_edges
from neurograph.data.schema.identities import Nodes, id_column
from neurograph.data.schema.labels import read_labels, read_parts, split_from
from neurograph.data.schema.links import read_links
from neurograph.data.schema.values import read_values
from neurograph.data.table import Table
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve, within

_MOST_CHANNELS = 4


@dataclass
class Parts:
    """The edges and each set of features are a `Table` or a CSR matrix."""

    nodes: Table
    edges: Any
    features: dict[str, Any]


def _targets(table: Table, draft: Draft) -> tuple[Any, np.ndarray, tuple, np.ndarray, list[int]]:
    """`Graph.values`, and then what `read_labels` gives."""
    if draft.task not in VALUED:
        return None, *read_labels(table, draft)
    (parts, used), (values, names, own) = read_parts(table, draft), read_values(table, draft)
    known = np.zeros(len(table), bool) if values is None else ~np.isnan(values).all(axis=1)
    return values, np.where(known, 0, UNLABELLED), names, parts, [*used, *own]


def as_graph(name: str, parts: Parts, draft: Draft) -> Graph:
    table = draft.body(parts.nodes)
    within(table.origin, nodes=len(table))
    values, labels, class_names, part, used = _targets(table, draft)
    free = [at for at in range(len(table.names)) if at not in used]
    ends = possible_ends(parts.edges, draft).values() if isinstance(parts.edges, Table) else ()
    nodes = Nodes(table, identifier := id_column(table, free, list(ends), draft))
    draft.take("row numbers from 0" if identifier is None else table.names[identifier], "id")
    if repeats := len(table) - len(nodes):
        draft.notes.append(f"Rows that repeat another, and count once: {repeats:,}.")
    if (links := read_links(parts.edges, list(ends), nodes, draft)) is None:
        adjacency, parts.edges = read_edges(parts.edges, nodes, draft), None
    else:
        adjacency = links[: len(nodes), : len(nodes)]
    pa.default_memory_pool().release_unused()  # a table of edges is larger than their matrix
    free = [at for at in free if at != identifier]
    blocks = attributes.from_columns(table, free, nodes.order, draft)
    taken = {key(table.names[at]) for at in used}
    for title, features in parts.features.items():
        blocks += attributes.from_part(title, features, nodes, taken, draft)
    labels, part = labels[nodes.order], part[nodes.order]
    matrix, names = attributes.joined(blocks, np.where(part == 0, labels, UNLABELLED), draft)
    ids = None if nodes.numbered else nodes.ids.to_numpy(zero_copy_only=False)
    fields: dict = {"labels": labels, "class_names": class_names, "split": split_from(part, labels)}
    fields |= {"node_ids": ids, "links": links, "feature_names": names, **draft.done(table.origin)}
    if draft.task in VALUED:
        fields |= {"task": draft.task, "values": None if values is None else values[nodes.order]}
    graph = finish(name, adjacency, matrix, **fields)
    check_values(graph, np.arange(graph.nodes), "nodes")
    return graph


def _with_channels(pixels: np.ndarray, origin: object) -> np.ndarray:
    """(images, height, width, channels), from that, torch's order or no channels."""
    if pixels.ndim not in (3, 4) or pixels.dtype.kind not in "biuf" or not pixels.size:
        wanted = "images are numbers of shape (images, height, width), with or without channels"
        raise InputError(f"{origin} is {pixels.dtype} of shape {pixels.shape}; {wanted}.")
    if pixels.ndim == 3:
        pixels = pixels[..., None]
    elif pixels.shape[1] < pixels.shape[3] and pixels.shape[3] > _MOST_CHANNELS:
        pixels = pixels.transpose(0, 2, 3, 1)
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        first = np.isfinite(pixels).all(axis=(1, 2, 3)).argmin()
        raise InputError(f"{origin}: image {first} holds missing or infinite values.")
    return pixels.view(np.uint8) if pixels.dtype == bool else pixels


def _fields(samples: Table, draft: Draft) -> tuple[dict[str, Any], np.ndarray]:
    """With them come the labels of the training samples."""
    labels, class_names, parts, used = read_labels(samples, draft)
    fields = {"labels": labels, "class_names": class_names, "split": split_from(parts, labels)}
    for at, name in enumerate(samples.names):
        if samples.roles.get(name) == "id":
            fields["names"] = samples.columns[at].cast("string").to_numpy(zero_copy_only=False)
        elif at not in used and samples.roles.get(name) != "rows":
            draft.leave([name], "beside the labels")
    return fields, np.where(parts == 0, labels, UNLABELLED)


def as_images(name: str, images: Any, samples: Table, draft: Draft) -> Images:
    """An array of images, or a list of them that may differ in size."""
    if isinstance(images, list | tuple):
        pixels = np.fromiter((_with_channels(as_array(i)[None], name)[0] for i in images), object)
        pixels = np.stack(list(pixels)) if len({each.shape for each in pixels}) == 1 else pixels
    else:
        pixels = _with_channels(as_array(images), name)
    return Images(name=name, pixels=pixels, **_fields(samples, draft)[0], **draft.done(name))


def as_graphs(name: str, parts: Parts, sizes: Any, samples: Table, draft: Draft) -> Graphs:
    """`parts` are of all the graphs as one. A position is `pos`, or `x`, `y` and perhaps `z`."""
    starts, (fields, training) = np.append(0, np.cumsum(sizes)), _fields(samples, draft)
    if not min(sizes):
        raise InputError(f"{name}: graph {np.argmin(sizes)} has no nodes.")
    table, nodes = parts.nodes, Nodes(parts.nodes, None)
    adjacency = sparse.csr_matrix(undirected(read_edges(parts.edges, nodes, draft)), dtype=bool)
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    if (np.repeat(owner, np.diff(adjacency.indptr)) != owner[adjacency.indices]).any():
        raise InputError(f"{name}: an edge names a node outside its graph.")
    blocks = attributes.from_columns(table, range(len(table.names)), np.s_[:], draft)
    for title, matrix in parts.features.items():
        blocks += attributes.from_part(title, matrix, nodes, set(), draft)
    free = {key(b.column.name): b for b in blocks if not draft.role(b.column.name)}
    axes = [free[axis] for axis in "xyz" if axis in free and free[axis].column.role == "number"]
    axes = [free["pos"]] if "pos" in free else axes * (len(axes) > 1)
    places = [each.values.toarray() if each.values.ndim > 1 else each.values for each in axes]
    positions = np.column_stack([np.empty((len(table), 0), np.float32), *places])
    if positions.shape[1] > 3 or not np.isfinite(positions).all():
        raise InputError(f"{name}: give every node a position of 1 to 3 numbers, or give none.")
    for each in axes:
        draft.take(each.column.name, "position")
    blocks = [block for block in blocks if not any(block is each for each in axes)]
    features, names = attributes.joined(blocks, training[owner], draft)
    reserve(8 * np.prod(features.shape, dtype=float), "The nodes' features", "use fewer")
    if np.isinf(features.data).any():
        raise InputError(f"{name}: the features hold infinite values.")
    fields |= {"starts": starts, "adjacency": adjacency, "positions": positions}
    fields |= {"features": features.toarray(), "feature_names": names}
    return Graphs(name=name, **fields, **draft.done(name))
