"""Which of some named arrays are the edges, the features, the labels and the split."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.graph import VALUED
from neurograph.data.readers.arrays import Arrays, as_matrix
from neurograph.data.schema.assembly import Parts
from neurograph.data.schema.draft import USUAL, Draft, plain, usual
from neurograph.data.schema.labels import PARTS, part_of
from neurograph.data.table import from_columns
from neurograph.support.errors import InputError
from neurograph.support.limits import within

_EDGES = ("adj(acency|_matrix|_t)?|network|net|a|edge_?index|edges?|edge_?list",)
_FEATURES = ("attr(ibutes|_matrix)?|(node[_-])?feat(s|ures?)?|x",)
_LABELS = ("labels", *USUAL["label"], "gnd|group|node-label|targets|graph_?labels?")
_PREFIX = "(?!edge|train|val|test).*[_/.]"


def _named(arrays: Arrays, patterns: Any, axes: int = 0) -> str | None:
    """The first array with such a name, perhaps after a prefix, and at least that many axes."""
    names = list(arrays)
    found = usual(names, [*patterns, *(f"{_PREFIX}({each})" for each in patterns)])
    return next((names[at] for at in found if not axes or arrays[names[at]]().ndim >= axes), None)


def edge_part(array: Any, name: str, origin: object, draft: Draft, **columns: Any) -> Any:
    """An adjacency matrix, or a table of edges from their pairs in rows or in columns."""
    rows, width = array.shape if array.ndim == 2 else (0, 2 * (not array.size))
    if rows == width and (sparse.issparse(array) or rows != 2 or "edge" not in name):
        draft.take(name, "edges")
        return as_matrix(array, f"The adjacency matrix of {origin}")
    if sparse.issparse(array) or not {rows, width} & {2, 3}:
        shapes = "a square adjacency matrix, or pairs of nodes"
        raise InputError(f"{origin}: '{name}' has shape {array.shape}; edges are {shapes}.")
    upright = (rows == 2 and (width != 2 or "index" in name)) or width not in (2, 3)
    roles = {f"{name}[0]": "source", f"{name}[1]": "target"}
    listed = zip([*roles, "weight"], array if upright else array.reshape(-1, width).T, strict=False)
    return from_columns(origin, dict(listed) | columns, where="edge {}".format, roles=roles)


def one_label(labels: Any, count: int | None, origin: object, draft: Draft) -> Any:
    """From labels or from one-hot rows. Where a node has several targets, rows stay lists."""
    labels = labels.toarray() if sparse.issparse(labels) else np.asarray(labels)
    if (labels := np.atleast_1d(np.squeeze(labels))).ndim == 2 and draft.task in VALUED:
        labels = list(labels.astype(float))
    elif labels.ndim == 2:
        if (marks := np.count_nonzero(labels, axis=1)).max() > 1:
            fix = "give it one, or for nodes add --task multilabel"
            raise InputError(f"{origin}: sample {marks.argmax()} has several labels; {fix}.")
        labels = np.where(marks > 0, labels.argmax(axis=1), np.nan)
    if count not in (None, len(labels)):
        samples = f"{count:,} {'nodes' if draft.of_nodes else draft.task or 'nodes'}"
        raise InputError(f"{origin} has {len(labels):,} labels for {samples}.")
    return labels


def _mask(array: np.ndarray, count: int, origin: str, draft: Draft) -> np.ndarray:
    """From a mask or from indices. Several splits may lie along either axis."""
    array, places = np.atleast_1d(np.squeeze(array)), np.arange(count) + draft.first
    binary = count in array.shape and bool(np.isin(array, (0, 1)).all())
    if array.ndim == 2:
        along = array.shape.index(count) if binary else np.argmax(array.shape)
        array = array[0] if along else array[:, 0]
        draft.notes.append(f"{origin} holds several splits, and the first is used.")
    if not binary and (array.dtype == bool or not np.isin(array, places).all()):
        raise InputError(f"{origin} is neither a mask of {count:,} samples nor their indices.")
    return (array if binary else np.isin(places, array)).astype(np.uint8)


def of_samples(arrays: Arrays, draft: Draft) -> list[str | None]:
    """The name of the labels, and then those of the split."""
    asked = (name for name in arrays if draft.role(name) == "label")
    split = (name for name in arrays if part_of(name) is not None or plain(name) == "split")
    return [next(asked, None) or _named(arrays, _LABELS), *split]


def sample_table(arrays: Arrays, count: int, origin: Any, draft: Draft, every: bool = False) -> Any:
    """The labels, the split, and the arrays that the user named or else `every` one that fits."""
    (label, *split), columns = of_samples(arrays, draft), dict[str, Any]({"#": np.arange(count)})
    roles = {"#": "rows"}
    for name, opened in arrays.items():
        role = draft.role(name)
        if role == "unused" or not (draft.labelled if name in (label, *split) else every or role):
            draft.leave([name], "another array")
        elif name == label:
            columns[name], roles[name] = one_label(opened(), count, origin, draft), "label"
        elif part_of(name) is not None and not role:
            columns[name] = _mask(opened(), count, f"'{name}' of {origin}", draft)
            roles[name] = "mask"
        else:
            with suppress(ValueError):  # it may be pickled, or ragged
                if (array := np.asarray(opened())).shape[:1] == (count,) and array.ndim <= 2:
                    columns[name] = array.ravel() if array.size == count else list(array)
                    roles[name] = "vector" * (array.size > count and array.dtype.kind in "iuf")
            draft.leave([name] * (name not in columns), "not one value a sample")
    return from_columns(origin, columns, where="sample {}".format, roles=roles)


def graph_parts(given: Arrays, origin: object, draft: Draft) -> Parts:
    arrays, draft.of_arrays = dict(given), True
    if all(ends := [_named(arrays, USUAL[end][:1], 1) for end in ("source", "target")]):
        arrays["edge_index"] = partial(np.stack, [arrays.pop(str(n))().ravel() for n in ends])
    matrix, links = _named(arrays, _FEATURES, 2), _named(arrays, _EDGES, 2)
    if not (matrix or links or "num_nodes" in arrays):
        raise InputError(f"{origin} has no array called adj, edge_index or features.")
    matrices = [matrix, "pos"] if draft.task == "graphs" and "pos" in arrays else [matrix]
    features = {n: as_matrix(arrays.pop(n)(), f"'{n}' of {origin}") for n in matrices if n}
    counts = [int(arrays.pop("num_nodes")().sum())] if "num_nodes" in arrays else []
    edges: Any = arrays.pop(links)() if links else None
    if links:
        weights, names = {}, list(arrays)
        if not sparse.issparse(edges) and (min(edges.shape) == 2 or len({*edges.shape}) > 1):
            draft.first *= bool(edges.size and edges.min() > 0)
            edges = edges - draft.first if draft.first else edges
            for name in {names[at] for at in draft.candidates(names, "weight")}:
                if arrays[name]().size == max(edges.shape):
                    weights[name] = arrays.pop(name)().ravel()
        edges = edge_part(edges, links, origin, draft, **weights)
    counts += [each.shape[0] for each in (*features.values(), edges) if sparse.issparse(each)]
    if not counts and (label := of_samples(arrays, draft)[0]):
        counts = [len(one_label(arrays[label](), None, origin, draft))]
    count = counts[0] if counts else 1 + max(int(np.max(each)) for each in edges.columns[:2])
    within(origin, nodes=count)
    return Parts(sample_table(arrays, count, origin, draft, not matrix), edges, features)


def image_arrays(given: Arrays) -> tuple[np.ndarray, Arrays] | None:
    """The pixels and the other arrays. `x_train`, `y_test` and the like are joined into a split."""
    arrays, found = dict(given), {}
    for part in () if _named(arrays, _EDGES) else ("", *PARTS):
        form = f"{{0}}_{part}|{part}_{{0}}" if part else "{0}"
        x = _named(arrays, [form.format("(images|x)")], 3)
        y = _named(arrays, [form.format("(labels|y)")])
        if x and not part:
            return arrays.pop(x)(), arrays
        if x:
            found[part] = arrays.pop(x)(), y and arrays.pop(y)()
    if not found:
        return None
    pixels, labels = zip(*found.values(), strict=True)
    arrays["split"] = lambda: np.repeat(list(found), list(map(len, pixels)))
    if all(each is not None for each in labels):
        arrays["labels"] = lambda: np.concatenate(labels)
    return np.concatenate(pixels), arrays
