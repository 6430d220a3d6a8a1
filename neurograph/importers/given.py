"""The spikes, labels and graph that a user gives with a network."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data import UNLABELLED, Graph, load
from neurograph.importers.convolution import Shape
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains, listed
from neurograph.support.errors import InputError, reading
from neurograph.support.limits import reserve


def _array(given: Any, key: str) -> np.ndarray:
    """From an array, a tensor or a file. An .npz file holds it under `key`."""
    if not isinstance(given, str | Path):
        return np.asarray(given.detach().cpu().float() if hasattr(given, "detach") else given)
    with reading(given):
        if Path(given).suffix == ".npz":
            with np.load(given) as arrays:
                return arrays[key]
        if Path(given).suffix == ".npy":
            return np.load(given, mmap_mode="r")
        lines = Path(given).read_text().split()
        return np.array(lines[lines[0][0].isalpha() :], float)  # without a header


def as_trains(spikes: Any) -> tuple[SpikeTrains, Shape]:
    """With them comes the shape of one sample at one step."""
    if isinstance(spikes, SpikeTrains):
        return replace(spikes, differentiable=None), (spikes.inputs,)
    values = _array(spikes, "input")
    if values.ndim < 3 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            "Spikes are numbers of shape (samples, inputs, steps), or (samples, channels, height, "
            f"width, steps), and these are {values.dtype} of shape {values.shape}."
        )
    reserve(3 * values.size, "These spikes", "give fewer samples")
    fired = values != 0
    if (odd := values != fired).any():
        raise InputError(
            f"Spikes are 0 or 1, and these hold {values[odd][0]:g}. neurograph.spikes.encode makes "
            "spikes from rates."
        )
    shape = values.shape[1:-1]
    return listed(fired.reshape(len(values), math.prod(shape), -1).transpose(2, 0, 1)), shape


def as_labels(labels: Any, samples: int, classes: int) -> np.ndarray:
    values = _array(labels, "labels")
    if values.shape != (samples,):
        raise InputError(f"The labels must have shape ({samples},), not {values.shape}.")
    if values.dtype.kind not in "biuf" or not np.isin(values, np.arange(UNLABELLED, classes)).all():
        raise InputError(
            f"The network has {classes} outputs, so a label is a whole number from 0 to "
            f"{classes - 1}, or {UNLABELLED} for a sample without one."
        )
    if (values == UNLABELLED).all():
        raise InputError("No sample has a label.")
    return values.astype(np.int64)


def as_graph(graph: Any, nodes: int) -> Graph | Edges | None:
    """An object's nodes keep their order, and need neither labels nor features."""
    if graph is None or isinstance(graph, Graph | Edges):
        return graph
    if hasattr(graph, "adj") and hasattr(graph, "nodes"):
        import networkx

        return Edges.of(networkx.to_scipy_sparse_array(graph))
    weights, graph = getattr(graph, "edge_weight", None), getattr(graph, "edge_index", graph)
    if np.ndim(graph) == 2 and np.shape(graph)[0] == 2 and np.shape(graph) != (nodes, nodes):
        ends = np.asarray(graph)
        if ends.dtype.kind not in "iu" or not ((ends >= 0) & (ends < nodes)).all():
            raise InputError(f"The edge index must hold node numbers from 0 to {nodes - 1}.")
        values = np.ones(ends.shape[1]) if weights is None else np.asarray(weights)
        return Edges.of(sparse.csr_matrix((values, tuple(ends)), (nodes, nodes)))
    if np.ndim(graph) == 2:
        return Edges.of(graph)
    if not isinstance(loaded := load(graph), Graph):
        raise InputError(f"{loaded.name} is not one graph of nodes.")
    return loaded


def edges_of(graph: Graph | Edges) -> Edges:
    return graph if isinstance(graph, Edges) else Edges.of_graph(graph)
