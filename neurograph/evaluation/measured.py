"""The GPU baselines as workloads for the energy meter: FP32, with their data on the card."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy import sparse

from neurograph.data import Graph
from neurograph.evaluation.rate_model import class_scores
from neurograph.hardware.meter import Meter
from neurograph.network import EdgeProjection, Network
from neurograph.network.edges import Edges
from neurograph.support import progress

if TYPE_CHECKING:
    from neurograph.training.baselines import Learning

Workload = tuple[Callable[[], object], int]  # a call, and the nodes that it classifies

_MOST_NODES = 4096  # in a full batch, which is dense
_MOST_VALUES = 2**29  # of any dense input


def workloads(
    network: Network,
    rates: sparse.csr_matrix,
    graph: Graph,
    trained: dict[str, Learning],
    device: str,
) -> dict[str, dict[str, Workload]]:
    from neurograph.training.baselines import as_tensor

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    # Everything is on the card before the meter starts.
    edges, held = Edges.of(graph.adjacency), dict[int, Any]()
    for each in network.projections:
        if isinstance(each, EdgeProjection):
            matrix = as_tensor(edges.coefficients(each.relation).T.tocsr()).to(device)
            held[id(each)] = matrix, tensor(each.gains)
        else:
            held[id(each)] = None, tensor(each.scaled.T)
    vectors = {
        id(vector): tensor(vector)
        for each in network.populations.values()
        for vector in (each.threshold, each.bias)
        if vector is not None
    }

    def multiply(projection: object, values: torch.Tensor) -> torch.Tensor:
        matrix, weights = held[id(projection)]
        return values @ weights if matrix is None else matrix @ values * weights

    def ours(given: torch.Tensor) -> Workload:
        def call() -> object:
            return class_scores(network, given, multiply, lambda v: vectors[id(v)]).argmax(dim=1)

        return call, given.shape[0]

    def linear(given: torch.Tensor) -> Workload:
        return lambda: (given @ first).argmax(dim=1), len(given)

    inputs = trained["sgc"].inputs_of(graph, device)
    first = trained["sgc"].model.first.detach().to(device)
    found: dict[str, dict[str, Workload]] = {"sgc": {}, "own_dense": {}, "own_sparse": {}}
    for batch, size in ("batch_1", 1), ("full_batch", _MOST_NODES):
        smoothed = inputs.hop[:size] @ inputs.hop @ inputs.matrix
        found["sgc"][batch] = linear(tensor(smoothed.toarray()))
        if network.uses_edges and size == 1:
            continue
        some = rates if network.uses_edges else rates[:size]
        found["own_sparse"][batch] = ours(as_tensor(some).to(device))
        if some.shape[0] * some.shape[1] <= _MOST_VALUES:
            found["own_dense"][batch] = ours(tensor(some.toarray()))
    gcn = trained["gcn"].model.to(device).eval()
    # A GCN has no batch of one: it takes the whole graph.
    found["gcn"] = {"full_batch": (lambda: gcn(inputs).argmax(dim=1), graph.nodes)}
    return found


@torch.no_grad()
def measure(meter: Meter, jobs: dict[str, dict[str, Workload]]) -> dict[str, Any]:
    idle = meter.idle_watts()
    results: dict[str, dict[str, dict[str, float]]] = {name: {} for name in jobs}
    with progress.bar("Measuring the GPU", sum(map(len, jobs.values()))) as advance:
        for name, batches in jobs.items():
            for batch, (work, nodes) in batches.items():
                results[name][batch] = {"nodes": nodes, **meter.measure(work, nodes, idle)}
                advance(1)
    return {"basis": "measured", "idle_watts": idle, "baselines": results}
