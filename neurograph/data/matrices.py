"""Graphs that come as arrays: .npz, MATLAB, Matrix Market and objects in memory."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from neurograph.data.graph import UNLABELLED, Graph, finish, number_classes
from neurograph.kernels.csr import as_csr
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve, reserve_archive, within

MATRIX_SUFFIXES = (".mtx", ".npz", ".npy")
_NAMES = {
    "adjacency": "adj|adjacency|adj_matrix|network|net|a",
    "edges": "edge_index|edges?",
    "features": "attr|attr_matrix|attributes|features?|feats|feat|node_features|x",
    "labels": "labels|label|node_labels|y|gnd|group",
}
_MASKS = ("train_masks?", "val(id)?_masks?", "test_masks?")
_CSR = ("data", "indices", "indptr")
_NODE_BYTES = 200  # the least that a node costs on the way to a prediction


def checked(matrix: Any, origin: object) -> sparse.csr_matrix:
    """Any matrix as CSR. Sizes come first, and indices are checked because kernels trust them."""
    matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{origin} is not a matrix of real numbers.")
    _fits(origin, *matrix.shape)
    if not sparse.issparse(matrix):
        return as_csr(matrix)
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return sparse.csr_matrix(matrix, dtype=np.float32, copy=True)


def _fits(origin: object, rows: int, columns: int, entries: int = 0) -> None:
    within(origin, nodes=rows, features=columns * (rows != columns), edges=entries)
    reserve(_NODE_BYTES * rows + 24 * entries, f"{origin}", "use a smaller graph")


def read_matrix(path: Path) -> sparse.csr_matrix:
    """A file that holds one matrix."""
    if path.suffix.lower() == ".mtx":
        _fits(path, *io.mminfo(path)[:3])
        return checked(io.mmread(path), path)
    if path.suffix.lower() == ".npy":
        return checked(np.load(path, mmap_mode="r"), path)
    reserve_archive(path)
    return checked(sparse.load_npz(path), path)


def _named(arrays: Mapping[str, Any], pattern: str) -> Any:
    """The array called so, perhaps after a prefix, or the CSR matrix whose parts are."""
    for prefix in "", "(?!edge|train|val|test).*[_/.]":
        for name in arrays:
            if re.fullmatch(f"{prefix}({pattern})", name.lower()):
                found = arrays[name]  # a zip's text files come as bytes
                return np.loadtxt(found.splitlines()) if isinstance(found, bytes) else found
            if re.fullmatch(f"{prefix}({pattern})[_.]indptr", name.lower()):
                stem = name.removesuffix("indptr")
                shape = tuple(map(int, arrays[f"{stem}shape"]))
                return sparse.csr_matrix(tuple(arrays[stem + part] for part in _CSR), shape=shape)
    return None


def from_arrays(name: str, arrays: Mapping[str, Any], origin: object, labelled: bool) -> Graph:
    """Only the arrays that are needed are opened, so a pickled one beside them does no harm."""
    adjacency, edges, features, labels = (_named(arrays, pattern) for pattern in _NAMES.values())
    features = None if features is None else checked(features, f"The features of {origin}")
    if labels is None and labelled:
        raise InputError(
            f"{origin} has no array of labels, only {', '.join(list(arrays)[:12])}. Add one called "
            "`labels`, or give a node table and this file as its --edges."
        )
    labels, class_names = number_classes(_one_a_node(labels, origin)) if labelled else (None, ())
    nodes = next((each.shape[0] for each in (features, labels) if each is not None), 0)
    if adjacency is not None:
        adjacency = checked(adjacency, f"The adjacency matrix of {origin}")
    elif edges is not None:
        adjacency = _from_edge_list(edges, _named(arrays, "edge_weights?"), nodes, origin)
        del edges
    elif features is not None:
        adjacency = sparse.coo_matrix((nodes, nodes))
    else:
        raise InputError(f"{origin} has no array called adj, edge_index or features.")
    nodes = adjacency.shape[0]
    features = sparse.csr_matrix((nodes, 0), dtype=np.float32) if features is None else features
    labels = np.full(nodes, UNLABELLED) if labels is None else labels
    return finish(name, adjacency, features, labels, class_names, _parts(arrays, nodes, origin))


def _from_edge_list(edges: Any, weights: Any, nodes: int, origin: object) -> sparse.coo_matrix:
    ends = np.asarray(edges if np.shape(edges)[0] == 2 else np.transpose(edges))
    ends = ends if ends.dtype.kind == "i" else ends.astype(np.int64)
    nodes = nodes or int(ends.max()) + 1
    _fits(origin, nodes, 0, ends.shape[1])
    if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
        named = f"nodes {ends.min()} to {ends.max()}"
        raise InputError(f"{origin}: the edges name {named}, outside 0 to {nodes - 1}.")
    weights = np.ones(ends.shape[1], bool) if weights is None else np.ravel(weights)
    return sparse.coo_matrix((weights, tuple(ends)), (nodes, nodes))


def _parts(arrays: Mapping[str, Any], nodes: int, origin: object) -> np.ndarray:
    parts = np.full(nodes, -1)
    for part, pattern in enumerate(_MASKS):
        if (found := _named(arrays, pattern)) is not None:
            chosen = np.asarray(found, dtype=bool).reshape(nodes, -1)[:, 0]  # the first of several
            if (parts[chosen] >= 0).any():
                raise InputError(f"{origin}: a node is in two of the split's masks.")
            parts[chosen] = part
    return parts


def _one_a_node(labels: Any, origin: object) -> np.ndarray:
    labels = np.squeeze(labels.toarray() if sparse.issparse(labels) else np.asarray(labels))
    if labels.ndim != 2:
        return np.atleast_1d(labels)
    marks = np.count_nonzero(labels, axis=1)
    if marks.max() > 1:
        raise InputError(
            f"{origin}: node {marks.argmax()} has several labels; give each node one class."
        )
    return np.where(marks > 0, labels.argmax(axis=1), np.nan)


def labels_for(
    label: Any, count: int, origin: object, labelled: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class indices and names from an array of labels, which `predict` does without."""
    if not labelled:
        return np.full(count, UNLABELLED), ()
    if label is None or isinstance(label, str):
        raise InputError(f"{origin} has no labels; give an array or a file of them as the label.")
    return number_classes(_one_a_node(label, origin))


def read_arrays(path: Path, name: str, labelled: bool = True) -> Graph:
    if path.suffix.lower() == ".mat":
        if io.matlab.matfile_version(path)[0] > 1:
            raise InputError(f"{path} is in MATLAB's 7.3 format; save it again with -v7.")
        arrays = {key: value for key, value in io.loadmat(path).items() if not key.startswith("__")}
        return from_arrays(name, arrays, path, labelled)
    reserve_archive(path)
    with np.load(path) as archive:
        return from_arrays(name, archive, path, labelled)
