"""The GPU baselines under the energy meter: FP32, from features on the card to classes on it.

Each is replayed as a CUDA graph, with its matrices in whichever form runs fastest.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from neurograph.data import Graph, Split
from neurograph.evaluation.rate_model import class_scores
from neurograph.hardware.meter import Meter, Work, gpu_meter
from neurograph.network import EdgeProjection, Network
from neurograph.network.edges import Edges
from neurograph.support import progress
from neurograph.training.devices import cause

if TYPE_CHECKING:
    from neurograph.training.baselines import Learning, Model
    from neurograph.training.method import Candidate

Form = Callable[[sparse.csr_matrix, str], Any]  # puts a matrix on a device, to be used with @

_MOST_VALUES = 2**27  # of a dense matrix
_HOPS = 2  # that SGC and GCN reach


class Workload(NamedTuple):
    """Calls that give the classes of the same nodes, by the form of their matrices."""

    calls: dict[str, Callable[[], Work]]  # each puts its data on the device and returns the call
    nodes: int


def dense(matrix: sparse.csr_matrix | np.ndarray, device: str) -> torch.Tensor:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return torch.tensor(values, dtype=torch.float32, device=device).contiguous()


def csr(matrix: sparse.csr_matrix, device: str) -> torch.Tensor:
    starts, columns, values = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # torch calls its CSR tensors a beta
        return torch.sparse_csr_tensor(starts, columns, values.float(), matrix.shape).to(device)


def tiles(matrix: sparse.csr_matrix, device: str) -> Any:
    from neurograph.kernels.gpu_edges import Tiles

    return Tiles.of(matrix, device)


def _sparse_forms(device: str) -> dict[str, Form]:
    return {"csr": csr} if device == "cpu" else {"csr": csr, "tiles": tiles}


def _rival(
    model: Model, features: sparse.csr_matrix, hop: sparse.csr_matrix, device: str, form: Form
) -> Work:
    model, given, smooth = (
        copy.deepcopy(model).to(device).eval(),
        *(form(each, device) for each in (features, hop)),
    )
    inputs = SimpleNamespace(times=lambda weights, _: given @ weights, smooth=smooth.__matmul__)
    return lambda: model(inputs).argmax(dim=1)


def query(hop: sparse.csr_matrix) -> np.ndarray:
    """A node whose neighbourhood is of the median size, then the others that its answer needs."""
    linked = sparse.csr_matrix(hop, dtype=bool)
    node = np.argsort(linked @ np.diff(hop.indptr), kind="stable")[hop.shape[0] // 2]
    reached = np.array([node])
    for _ in range(_HOPS):
        reached = np.union1d(reached, hop[reached].indices)
    return np.append(node, reached[reached != node])


def _rival_workloads(trained: Learning, graph: Graph, device: str) -> dict[str, Workload]:
    inputs, found = trained.inputs_of(graph), {}
    near = query(inputs.hop)
    for batch, nodes, features, hop in (
        ("batch_1", 1, inputs.matrix[near], inputs.hop[near][:, near]),
        ("full_batch", graph.nodes, inputs.matrix, inputs.hop),
    ):
        small = hop.shape[0] * max(features.shape) <= _MOST_VALUES
        forms = _sparse_forms(device) | ({"dense": dense} if small else {})
        build = partial(_rival, trained.model, features, hop, device)
        found[batch] = Workload({name: partial(build, f) for name, f in forms.items()}, nodes)
    return found


def _own(
    network: Network, rates: sparse.csr_matrix, edges: Edges, device: str, given: Form, form: Form
) -> Work:
    """The rates take the form `given`."""
    inputs, held = given(rates, device), dict[int, Any]()
    for each in network.projections:
        if isinstance(each, EdgeProjection):
            matrix = form(edges.coefficients(each.relation).T.tocsr(), device)
            held[id(each)] = matrix, dense(each.gains, device)
        else:
            held[id(each)] = None, dense(each.scaled.T, device)
    vectors = {
        id(vector): dense(vector, device)
        for each in network.populations.values()
        for vector in (each.threshold, each.bias)
        if vector is not None
    }

    def multiply(projection: object, values: torch.Tensor) -> torch.Tensor:
        matrix, weights = held[id(projection)]
        return values @ weights if matrix is None else matrix @ values * weights

    return lambda: class_scores(network, inputs, multiply, lambda v: vectors[id(v)]).argmax(dim=1)


def workloads(
    network: Network,
    rates: sparse.csr_matrix,
    graph: Graph,
    trained: dict[str, Learning],
    device: str,
) -> dict[str, dict[str, Workload]]:
    """`full_batch` is all the rows at once, and `batch_1` one query."""
    found = {name: _rival_workloads(each, graph, device) for name, each in trained.items()}
    edges, forms = Edges.of(graph.adjacency), _sparse_forms(device)
    # Along edges, a node's answer may depend on the whole graph.
    batches = {"full_batch": rates} | ({} if network.uses_edges else {"batch_1": rates[:1]})
    for batch, some in batches.items():
        build, nodes = partial(_own, network, some, edges, device), some.shape[0]
        calls = {name: partial(build, form, form) for name, form in forms.items()}
        found.setdefault("own_sparse", {})[batch] = Workload(dict(calls), nodes)
        if nodes * some.shape[1] <= _MOST_VALUES:
            calls = {name: partial(build, dense, form) for name, form in forms.items()}
            found.setdefault("own_dense", {})[batch] = Workload(dict(calls), nodes)
    return found


def captured(work: Work) -> Work:
    """The same kernels as a CUDA graph, which one call launches."""
    graph, aside = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):  # whatever is set up on first use must not be captured
        work()
        aside.synchronize()
        graph.capture_begin()
        try:
            result = work()
        finally:
            graph.capture_end()

    def replay(_keeps_its_tensors: Work = work) -> object:
        graph.replay()
        return result

    return replay


@torch.no_grad()
def measure(
    meter: Meter,
    jobs: dict[str, dict[str, Workload]],
    prepare: Callable[[Work], Work] = lambda work: work,
) -> dict[str, Any]:
    idle = meter.idle_watts()
    results: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in jobs}
    with progress.bar("Measuring the GPU", sum(map(len, jobs.values()))) as advance:
        for name, batches in jobs.items():
            for batch, (calls, nodes) in batches.items():
                ready = {form: prepare(build()) for form, build in calls.items()}
                _, form = min((meter.seconds(work), form) for form, work in ready.items())
                figures = meter.measure(ready[form], nodes, idle)
                results[name][batch] = {"nodes": nodes, "form": form, **figures}
                advance(1)
    return {"basis": "measured", "idle_watts": idle, "baselines": results}


def measure_gpu(
    chosen: Candidate, graph: Graph, split: Split, trained: dict[str, Learning], device: str
) -> dict[str, Any] | None:
    """None unless `device`, as the user gave it, allows a GPU that counts its energy."""
    if device.startswith("cpu") or not torch.cuda.is_available():
        return None
    try:
        with torch.cuda.device("cuda" if device == "auto" else device), gpu_meter() as meter:
            if meter is None:
                return None
            trains = next(chosen.classifier.batches(chosen.rates, split.test))
            jobs = workloads(chosen.classifier.network, trains.mean_rates(), graph, trained, "cuda")
            return {"title": torch.cuda.get_device_name(), **measure(meter, jobs, captured)}
    except Exception as error:  # a driver's failure must not cost the trained network
        progress.note(f"The GPU's energy could not be measured ({cause(error)}).")
        return None
