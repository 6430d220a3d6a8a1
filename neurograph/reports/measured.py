"""The GPU baselines as workloads for the energy meter: FP32, with their data on the card."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from scipy import sparse

from neurograph.data import Graph
from neurograph.hardware.meter import Meter
from neurograph.network import Network
from neurograph.support import progress

if TYPE_CHECKING:
    from neurograph.training.baselines import Learning

Workload = tuple[Callable[[], object], int]  # a call, and the nodes that it classifies

_MOST_NODES = 4096  # in a full batch, which is dense


def workloads(
    network: Network,
    rates: sparse.csr_matrix,
    graph: Graph,
    trained: dict[str, Learning],
    device: str,
) -> dict[str, dict[str, Workload]]:
    from neurograph.training.baselines import as_tensor

    chains = [
        [
            torch.tensor(layer.weights.T / layer.threshold, dtype=torch.float32, device=device)
            for layer in layers
        ]
        for layers in network.branches
    ]

    def classify(inputs: torch.Tensor, chains: list[list[torch.Tensor]]) -> Workload:
        def call() -> torch.Tensor:
            outputs = []
            for first, *later in chains:
                values = inputs @ first
                for weights in later:
                    values = values.relu() @ weights
                outputs.append(values)
            return sum(outputs[1:], outputs[0]).argmax(dim=1)

        return call, inputs.shape[0]

    inputs = trained["sgc"].inputs_of(graph, device)
    linear = [[trained["sgc"].model.first.detach().to(device)]]
    found: dict[str, dict[str, Workload]] = {"sgc": {}, "own_dense": {}, "own_sparse": {}}
    for batch, size in ("batch_1", 1), ("full_batch", _MOST_NODES):
        smoothed = inputs.hop[:size] @ inputs.hop @ inputs.matrix
        found["sgc"][batch] = classify(torch.tensor(smoothed.toarray(), device=device), linear)
        found["own_dense"][batch] = classify(
            torch.tensor(rates[:size].toarray(), device=device), chains
        )
        found["own_sparse"][batch] = classify(as_tensor(rates[:size]).to(device), chains)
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
