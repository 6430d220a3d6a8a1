"""Which of some named arrays are the edges, the features, the labels and the split."""

from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.readers.arrays import Arrays, as_matrix
from neurograph.data.schema.draft import USUAL, Draft, usual
from neurograph.data.schema.labels import part_of
from neurograph.data.schema.nodes import Parts
from neurograph.data.table import Table, from_columns
from neurograph.support.errors import InputError

EDGES = ("adj(acency|_matrix|_t)?|network|net|a", "edge_?index|edges?|edge_?list")
_FEATURES = ("attr(ibutes|_matrix)?|(node[_-])?feat(s|ures?)?|x",)
_LABELS = (*USUAL["label"], "gnd|group|node-label|targets")
_PREFIX = "(?!edge|train|val|test).*[_/.]"


def named(
    arrays: Arrays, patterns: tuple[str, ...], axes: int = 0, prefixed: bool = True
) -> str | None:
    """The first array with such a name, perhaps after a prefix, and at least that many axes."""
    names = list(arrays)
    found = usual(names, [*patterns, *(f"{_PREFIX}({each})" for each in patterns if prefixed)])
    return next((names[at] for at in found if not axes or arrays[names[at]]().ndim >= axes), None)


def edge_part(
    array: Any, name: str, origin: object, columns: dict[str, Any] = {}, first: int = 0
) -> Any:  # noqa: B006
    """An adjacency matrix, or a table of edges from their pairs in rows or in columns."""
    rows, width = array.shape if array.ndim == 2 else (0, 2 * (not array.size))
    listed = not sparse.issparse(array) and (rows != width or (rows == 2 and "edge" in name))
    if not listed and rows == width:
        return as_matrix(array, f"The adjacency matrix of {origin}")
    if not listed or not {rows, width} & {2, 3}:
        shapes = "a square adjacency matrix, or pairs of nodes"
        raise InputError(f"{origin}: '{name}' has shape {array.shape}; edges are {shapes}.")
    upright = (rows == 2 and (width != 2 or "index" in name)) or width not in (2, 3)
    source, target, *weight = array if upright else array.reshape(-1, width).T
    ends = {
        f"{name}[0]": source - first if first else source,
        f"{name}[1]": target - first if first else target,
    }
    roles = dict(zip(ends, ("source", "target"), strict=True))
    columns = {**ends, **({"weight": weight[0]} if weight else {}), **columns}
    return from_columns(origin, columns, where=lambda row: f"edge {row}", roles=roles)


def one_label(labels: Any, origin: object) -> np.ndarray:
    labels = np.squeeze(labels.toarray() if sparse.issparse(labels) else labels)
    if labels.ndim != 2:
        return np.atleast_1d(labels)
    marks = np.count_nonzero(labels, axis=1)
    if marks.max() > 1:
        raise InputError(
            f"{origin}: sample {marks.argmax()} has several labels; give it one class."
        )
    return np.where(marks > 0, labels.argmax(axis=1), np.nan)


def _mask(array: np.ndarray, count: int, first: int, origin: str, draft: Draft) -> np.ndarray:
    """From a mask or from indices. Several splits may lie along either axis."""
    array = np.atleast_1d(np.squeeze(array))
    binary = count in array.shape and bool(np.isin(array, (0, 1)).all())
    if array.ndim == 2:
        along = array.shape.index(count) if binary else np.argmax(array.shape)
        array = array[0] if along else array[:, 0]
        draft.notes.append(f"{origin} holds several splits, and the first is used.")
    if binary:
        return array.astype(np.uint8)
    if array.dtype == bool or not np.isin(array - first, np.arange(count)).all():
        raise InputError(f"{origin} is neither a mask of {count:,} samples nor their indices.")
    return np.isin(np.arange(count), array - first).astype(np.uint8)


def sample_table(
    arrays: Arrays, count: int, origin: object, draft: Draft, every: bool = False, first: int = 0
) -> Table:
    """The labels, the split, and the arrays that the user named or else `every` one that fits.

    `arrays` are those that are still unused. Only the needed ones are opened.
    """
    names = list(arrays)
    label = next((name for name in names if draft.role(name) == "label"), None) or named(
        arrays, _LABELS
    )
    if draft.labelled and label is None:
        others = f", only {', '.join(names[:12])}" * bool(names)
        raise InputError(f"{origin} has no labels{others}. Give their array or file as the label.")
    columns: dict[str, Any] = {"#": np.arange(count)}
    roles = {"#": "rows", **({label: "label"} if label else {})}
    for name in names:
        role = draft.role(name)
        if not draft.labelled and (name == label or part_of(name) is not None):
            draft.leave(name, "not needed to predict")
        elif name == label:
            columns[name] = one_label(arrays[name](), origin)
            if len(columns[name]) != count:
                raise InputError(
                    f"{origin} has {len(columns[name]):,} labels for {count:,} {draft.task or 'nodes'}."
                )
        elif part_of(name) is not None and not role:
            columns[name] = _mask(arrays[name](), count, first, f"'{name}' of {origin}", draft)
            roles[name] = "mask"
        elif role == "unused" or not (every or role or name == "split"):
            draft.leave(name, "another array")
        elif (
            sparse.issparse(array := arrays[name]())
            or array.shape[:1] != (count,)
            or array.ndim > 2
        ):
            draft.leave(name, "not one value a sample")
        else:
            columns[name] = array.ravel() if array.size == count else list(array)
            roles |= {name: "vector"} if array.size > count and array.dtype.kind in "iuf" else {}
    return from_columns(origin, columns, where=lambda row: f"sample {row}", roles=roles)


def graph_parts(given: Arrays, origin: object, draft: Draft, first: int = 0) -> Parts:
    """`first` is the number of the first node, in edges and indices."""
    arrays, draft.by_position = dict(given), True
    matrix, links = named(arrays, _FEATURES, 2), named(arrays, EDGES, 2)
    features = as_matrix(arrays.pop(matrix)(), f"'{matrix}' of {origin}") if matrix else None
    edges = arrays.pop(links)() if links else None
    counts = [int(arrays.pop("num_nodes")().sum())] if "num_nodes" in arrays else []
    if edges is not None:
        size, names = max(edges.shape), list(arrays)
        weights = {
            names[at]: np.squeeze(arrays[names[at]]()) for at in draft.candidates(names, "weight")
        }
        weights = {
            name: each
            for name, each in weights.items()
            if each.shape == (size,) and edges.shape[0] != edges.shape[1]
        }
        first *= bool(edges.size and edges.min() > 0) or edges.shape[0] == edges.shape[1]
        edges = edge_part(edges, str(links), origin, weights, first)
        arrays = {name: each for name, each in arrays.items() if name not in weights}
        if not isinstance(edges, Table):
            draft.take(str(links), "edges")
    elif features is None:
        raise InputError(f"{origin} has no array called adj, edge_index or features.")
    counts += [each.shape[0] for each in (features, edges) if sparse.issparse(each)]
    if not counts and (label := named(arrays, _LABELS)):
        counts = [len(one_label(arrays[label](), origin))]
    count = counts[0] if counts else 1 + max(int(np.max(each)) for each in edges.columns[:2])
    table = sample_table(arrays, count, origin, draft, features is None, first)
    return Parts(table, edges, features, matrix or "")
