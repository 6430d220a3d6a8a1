"""lava-dl's network exchange format."""

import math
from dataclasses import replace
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from scipy import sparse

from neurograph.network import INPUT, Network, Population, Projection
from neurograph.network.populations import NEVER
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.targets.layouts import require_single_nodes

_INSTEAD = "use --format lava"
_NO_THRESHOLD, _LONGEST_DELAY = 2**18 - 1, 62  # as lava-dl writes the one and cuts the other


class Layer(NamedTuple):
    forward: Projection  # with dense weights
    recurrent: Projection | None
    population: Population


def chain(network: Network, file_format: str) -> list[Layer]:
    """The layers of a network whose neurons reset to zero, one layer after another."""
    require_single_nodes(network, file_format)
    layers, source = [], INPUT
    for name in network.depth:
        into = {each.source: _dense(each) for each in network.into(name)}
        if len(into) < len(network.into(name)) or into.keys() - {name} != {source}:
            raise InputError(
                f"This network has branches or cycles, which {file_format} cannot hold; {_INSTEAD}."
            )
        if into[source].windows:
            raise InputError(f"neurograph writes no convolutions to {file_format}; {_INSTEAD}.")
        if network.populations[name].subtract is not None:
            raise InputError(
                f"This network resets by subtraction, and {file_format} only to zero; {_INSTEAD} "
                'or `neurograph.NetworkProcess`, or train with neurons.reset = "zero".'
            )
        layers.append(Layer(into[source], into.get(name), network.populations[source := name]))
    weights = network.readout.weights if network.readout else np.eye(network.classes)
    if network.outputs != (source,) or not np.array_equal(
        weights, np.eye(layers[-1].population.size)
    ):
        raise InputError(f"Only the last layer can be the output in {file_format}; {_INSTEAD}.")
    return layers


def _dense(projection: Any) -> Projection:
    if not sparse.issparse(projection.weights):
        return projection
    reserve(8 * math.prod(projection.shape), "A sparse layer as a dense one", _INSTEAD)
    return replace(projection, weights=projection.weights.toarray())


def plain_chain(network: Network, file_format: str) -> list[tuple[Projection, Population]]:
    """The same, without recurrence, delays or voltages as outputs."""
    layers = chain(network, file_format)
    if network.readout or any(each.recurrent or each.forward.lags.any() for each in layers):
        raise InputError(
            f"neurograph writes no recurrence, delays or output voltages to {file_format}; use "
            "--format lava or netx."
        )
    return [(each.forward, each.population) for each in layers]


def _delays(network: Network, layer: Layer) -> np.ndarray | None:
    """Of each synapse. Without a bias, a late output is the same as a late input."""
    delays, name = layer.forward.lags, layer.forward.target
    late = network.readout.lags if network.readout and name in network.outputs else np.zeros(1, int)
    delays = np.broadcast_to(delays + late[:, None], layer.forward.shape)
    if layer.recurrent and (delays.any() or layer.recurrent.lags.any()):
        raise InputError(f"netx cannot run {name}, which is recurrent and has delays; {_INSTEAD}.")
    if (late.any() and layer.population.biases.any()) or delays.max() > _LONGEST_DELAY:
        raise InputError(f"netx cannot hold the delays of {name}; {_INSTEAD}.")
    if not delays.any():
        return None
    progress.note(
        f"Spikes into {name} are delayed, and no reset clears them. Run one sample at a time."
    )
    return delays


def write_netx(network: Network, path: IO[bytes]) -> None:
    layers = chain(network, "netx")
    with h5py.File(path, "w") as file:
        for depth, (projection, recurrent, layer) in enumerate(layers):
            for each in filter(None, (projection, recurrent)):
                if each.exponent:
                    raise InputError(
                        "netx drops a weight exponent; set neurons.weight_exponent = 0."
                    )
                if each.weights.max() <= 0:
                    raise InputError(f"Layer {depth} has no positive weight, which netx misreads.")
            shared = len(np.unique(layer.threshold)) == 1
            if not shared:
                progress.note(
                    f"Layer {depth} has a threshold for each neuron, which netx runs on the CPU "
                    "only. For a chip, use `simulate --backend loihi2` or train with "
                    'neurons.thresholds = "layer".'
                )
            threshold = np.where(layer.threshold < NEVER, layer.threshold, _NO_THRESHOLD)
            fields = {
                "type": np.array([b"dense_rec" if recurrent else b"dense"], dtype="S10"),
                "shape": [layer.size],
                "inFeatures": projection.shape[1],
                "outFeatures": layer.size,
                "weight": projection.weights,
                "weight_rec": recurrent and recurrent.weights,
                "delay": _delays(network, layers[depth]),
                "bias": layer.bias,
                "neuron/type": "CUBA",
                "neuron/iDecay": layer.current_decay,
                "neuron/vDecay": layer.voltage_decay,
                "neuron/vThMant": (threshold[0] if shared else threshold).astype(np.int32),
                "neuron/refDelay": 1,
                "neuron/gradedSpike": False,
            }
            for key, value in fields.items():
                if value is not None:
                    file[f"layer/{depth}/{key}"] = value
