"""Networks that users bring: torch modules, netx files and NIR files, each made a `Network`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurograph.data import Graph
from neurograph.importers.convolution import Shape, with_axes
from neurograph.importers.given import edges_of
from neurograph.network import Network
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError, reading

if TYPE_CHECKING:
    from neurograph.importers.module import TorchModel
    from neurograph.importers.nir import NirModel


@dataclass(frozen=True)
class Imported:
    name: str
    network: Network
    notes: Sequence[str] = ()
    edges: Edges | None = None
    module: TorchModel | None = None
    floats: NirModel | None = None


def is_module(model: Any) -> bool:
    return hasattr(model, "named_modules")


def imported(
    model: Any,
    trains: SpikeTrains,
    shape: Shape,
    graph: Graph | Edges | None = None,
    step_seconds: float | None = None,
) -> Imported:
    """The network that a model is on that input. Only a module imports torch."""
    if isinstance(model, Network):
        found = Imported("Network", model)
    elif isinstance(model, str | Path):
        found = _read(Path(model), shape, trains.steps, step_seconds)
    elif is_module(model):
        from neurograph.importers.module import TorchModel, bound

        graph = bound(model, graph)
        module = TorchModel(model, shape, trains.steps)
        found = Imported(type(model).__name__, module.network, module=module)
    else:
        raise InputError(
            "The model must be a torch module, a Network, or the path of a netx or NIR file, and "
            f"not {type(model).__name__}."
        )
    if step_seconds is not None and not found.floats:
        raise InputError("Only a NIR graph has a step of so many seconds; leave out dt.")
    network = found.network
    if (math.prod(shape), trains.steps) != (network.inputs, network.steps):
        raise InputError(
            f"The network takes input of shape (samples, {network.inputs}, {network.steps}), not "
            f"{with_axes(shape).replace('steps', str(trains.steps))}."
        )
    if not network.uses_edges:
        return found
    if graph is None:
        raise InputError("This network has synapses along edges, so give it a graph.")
    if (edges := edges_of(graph)).nodes != len(trains):
        raise InputError(
            f"The graph has {edges.nodes:,} nodes, so the input must have shape ({edges.nodes}, "
            f"{network.inputs}, steps); it has {len(trains):,} samples."
        )
    return replace(found, edges=edges)


def _read(path: Path, shape: Shape, steps: int, step_seconds: float | None) -> Imported:
    import h5py

    if step_seconds is not None and not 0 < step_seconds < math.inf:
        raise InputError(f"dt must be a positive number of seconds, not {step_seconds}.")
    with reading(path), path.open("rb"):
        groups = set()
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                groups = set(file)
    if "layer" in groups:
        from neurograph.importers.netx import read_netx

        return Imported(path.name, *read_netx(path, shape, steps))
    if "node" not in groups:
        raise InputError(
            f"{path} is neither a netx nor a NIR file. For a torch model, load it in Python and "
            "call neurograph.deploy."
        )
    from neurograph.importers.nir import NirModel

    floats = NirModel(path, shape, steps, step_seconds)
    return Imported(path.name, floats.network, floats.notes, floats=floats)
