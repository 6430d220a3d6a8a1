"""The `ind.NAME.*` files of Yang et al. 2016, with their public split."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.graph import UNLABELLED, Graph, Split, from_edges
from neurograph.support.errors import InputError

_PICKLES = ("y", "allx", "ally", "tx", "ty", "graph")
_VALIDATION_NODES = 500


class _PlanetoidUnpickler(pickle.Unpickler):
    """Builds the six types that Planetoid files hold and refuses every other."""

    ALLOWED = {  # noqa: RUF012
        ("numpy", "dtype"): np.dtype,
        ("numpy", "ndarray"): np.ndarray,
        ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
        ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
        ("collections", "defaultdict"): collections.defaultdict,
        ("__builtin__", "list"): list,
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")
        return self.ALLOWED[module, name]


def _unpickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _PlanetoidUnpickler(file, encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"{path} is not a Planetoid file: {error}.") from error


def read_planetoid(folder: Path, name: str) -> Graph:
    y, allx, ally, tx, ty, neighbours = (_unpickle(folder / f"ind.{name}.{p}") for p in _PICKLES)
    test = np.loadtxt(folder / f"ind.{name}.test.index", dtype=np.int64)
    # Row i of the files is node `rows[i]`. Citeseer skips 15 ids, which keep only their edges.
    rows = np.concatenate([np.arange(allx.shape[0]), test])
    nodes = max(len(neighbours), int(rows.max()) + 1)
    place = sparse.identity(nodes, format="csc")[:, rows].tocsr()
    labels = np.full(nodes, UNLABELLED)
    labels[rows] = np.vstack([ally, ty]).argmax(axis=1)
    source = np.repeat(list(neighbours), [len(ends) for ends in neighbours.values()])
    return Graph(
        name=name,
        adjacency=from_edges(source, np.concatenate(list(neighbours.values())), nodes),
        features=(place @ sparse.vstack([allx, tx])).astype(np.float32).sorted_indices(),
        labels=labels,
        class_names=tuple(str(index) for index in range(ty.shape[1])),
        split=Split(np.arange(len(y)), len(y) + np.arange(_VALIDATION_NODES), np.sort(test)),
    )
