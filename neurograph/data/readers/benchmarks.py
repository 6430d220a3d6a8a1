"""The folders of the public benchmarks: Planetoid, OGB, TU, MNIST and MovieLens."""

import collections
import pickle
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.graph import UNLABELLED, Graph, Split, from_edges
from neurograph.data.readers.arrays import Arrays
from neurograph.data.readers.text import read_text
from neurograph.data.samples import Images
from neurograph.data.table import Table, from_columns, make_table
from neurograph.support.compressed import File
from neurograph.support.errors import InputError

TU_MARK = "_graph_indicator"
_PICKLED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


class _PlanetoidUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _PICKLED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")
        return _PICKLED[module, name]


def read_planetoid(folder: Path, name: str) -> Graph:
    """The `ind.NAME.*` files of Yang et al. 2016. Their public split has 500 validation nodes."""

    def part(suffix: str) -> Any:
        with File(folder / f"ind.{name}.{suffix}").open(3) as stream:
            return _PlanetoidUnpickler(stream, encoding="latin1").load()

    y, allx, ally, tx, ty, neighbours = map(part, ("y", "allx", "ally", "tx", "ty", "graph"))
    test = np.loadtxt(folder / f"ind.{name}.test.index", dtype=np.int64)
    # Row i of the files is node `rows[i]`. Citeseer skips 15 ids, which keep only their edges.
    rows = np.concatenate([np.arange(allx.shape[0]), test])
    nodes = max(len(neighbours), int(rows.max()) + 1)
    place = sparse.identity(nodes, format="csc")[:, rows].tocsr()
    features = (place @ sparse.vstack([allx, tx])).astype(np.float32).sorted_indices()
    labels = np.full(nodes, UNLABELLED)
    labels[rows] = np.vstack([ally, ty]).argmax(axis=1)
    source = np.repeat(list(neighbours), [len(ends) for ends in neighbours.values()])
    adjacency = from_edges(source, np.concatenate(list(neighbours.values())), nodes)
    split = Split(np.arange(len(y)), len(y) + np.arange(500), np.sort(test))
    return Graph(name, adjacency, features, labels, tuple(map(str, range(ty.shape[1]))), split)


def _grid(file: File, dtype: type | None = None, rows: int | None = None) -> np.ndarray:
    import pandas as pd

    with file.open(4) as stream:
        values = pd.read_csv(stream, header=None, dtype=dtype).to_numpy()
    if rows not in (None, len(values)):
        raise InputError(f"{file} needs {rows:,} lines, and has {len(values):,}.")
    return values


def read_ogb(folder: Path) -> Arrays:
    """An unpacked node-property set. Of several splits, the first by name."""
    paths = [*folder.glob("raw/*.csv.gz"), *sorted(folder.glob("split/*/*.csv.gz"), reverse=True)]
    types = {file: np.float32 if "feat" in file.stem else None for file in map(File, paths)}
    return {file.stem: cache(partial(_grid, file, dtype)) for file, dtype in types.items()}


def read_tu(name: str, files: list[File]) -> tuple[dict[str, Table], np.ndarray, list[File]]:
    """Morris et al. 2020: the nodes, edges and graphs; each graph's size; and the other files."""
    parts = {file.stem.removeprefix(f"{name}_"): file for file in files}

    def part(kind: str, dtype: type, rows: int | None = None) -> np.ndarray:
        return _grid(parts.pop(kind), dtype, rows).T if kind in parts else np.empty((0, 0))

    owners, ends = part(TU_MARK[1:], int)[0], part("A", int) - 1
    if len(ends) != 2 or owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
        raise InputError(f"{name}_A.txt needs two nodes a line, and graphs go in order from 1.")
    kinds = enumerate(part("node_labels", int, len(owners)), 1)
    columns: dict[str, Any] = {f"kind {n}": np.char.add("k", each.astype(str)) for n, each in kinds}
    roles = {"#": "rows", **dict.fromkeys(columns, "category")}
    values = enumerate(part("node_attributes", float, len(owners)), 1)
    columns = {"#": np.arange(len(owners)), **columns, **{f"attribute {n}": v for n, v in values}}
    graphs = {"id": np.arange(owners[-1]) + 1}
    graphs |= zip(["label"], part("graph_labels", str, owners[-1]), strict=False)
    tables = {
        "nodes": from_columns(name, columns, roles=roles),
        "edges": make_table(f"{name}_A.txt", ["source", "target"], list(ends)),
        "graphs": from_columns(name, graphs, roles={"id": "id", "label": "label"}),
    }
    return tables, np.bincount(owners)[1:], list(parts.values())


def read_mnist(folder: Path, name: str) -> Images:
    """The last twelfth of the training images is for validation, which is the usual 5,000."""

    def idx(stem: str) -> np.ndarray:  # 0, 0, 8 for bytes, the number of axes, their sizes, data
        with File(folder / f"{stem}-ubyte.gz").open(0) as stream:
            shape = np.frombuffer(stream.read(4 * stream.read(4)[3]), ">u4")
            return np.frombuffer(stream.read(int(np.prod(shape))), np.uint8).reshape(shape)

    pixels = np.concatenate([idx("train-images-idx3"), idx("t10k-images-idx3")])[..., None]
    train, test = idx("train-labels-idx1"), idx("t10k-labels-idx1")
    digits, labels = np.unique(np.append(train, test), return_inverse=True)
    split = Split(*np.split(np.arange(len(labels)), [len(train) - len(train) // 12, len(train)]))
    classes = tuple(map(str, digits))
    return Images(name=name, pixels=pixels, labels=labels, class_names=classes, split=split)


def read_movielens(folder: Path) -> Table:
    """MovieLens 100K with its u1 split. Every twentieth rating of u1.base is for validation."""
    base, test = (read_text(File(folder / f"u1.{part}"), "\t", False) for part in ("base", "test"))
    parts = np.append(np.where(np.arange(len(base)) % 20, "train", "val"), ["test"] * len(test))
    columns = [pa.concat_arrays([base.columns[at], test.columns[at]]) for at in range(3)]
    return make_table(folder, ["user", "item", "rating", "split"], [*columns, parts])
