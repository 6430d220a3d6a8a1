"""lava-dl's network exchange format."""

from __future__ import annotations

from typing import IO

import h5py
import numpy as np

from neurograph.network import INPUT, Network, Population, Projection
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.targets.layouts import require_single_nodes


def plain_chain(network: Network, file_format: str) -> list[tuple[Projection, Population]]:
    """The layers of a network that a feed-forward, reset-to-zero format can express."""
    require_single_nodes(network, file_format)
    instead = "use --format lava or `neurograph.NetworkProcess`"
    chain, source = [], INPUT
    for name in network.depth:
        projection, *others = network.into(name)
        if others or projection.source != source or not isinstance(projection, Projection):
            raise InputError(
                f"This network has branches or cycles, which {file_format} cannot hold; {instead}."
            )
        if projection.windows:
            raise InputError(f"neurograph writes no convolutions to {file_format}; {instead}.")
        if network.populations[name].subtract is not None:
            raise InputError(
                f"This network resets by subtraction, and {file_format} only to zero; {instead}, "
                'or train with neurons.reset = "zero".'
            )
        chain.append((projection, network.populations[source := name]))
    if network.outputs != (source,):
        raise InputError(f"Only the last layer can be the output in {file_format}; {instead}.")
    return chain


def write_netx(network: Network, path: IO[bytes]) -> None:
    layers = plain_chain(network, "netx")
    with h5py.File(path, "w") as file:
        for depth, (projection, layer) in enumerate(layers):
            if projection.exponent:
                raise InputError("netx drops a weight exponent; set neurons.weight_exponent = 0.")
            if projection.weights.max() <= 0:
                raise InputError(f"Layer {depth} has no positive weight, which netx misreads.")
            shared = len(np.unique(layer.threshold)) == 1
            if not shared:
                progress.note(
                    f"Layer {depth} has a threshold for each neuron, which netx runs on the CPU "
                    "only. For a chip, use `simulate --backend loihi2` or train with "
                    'neurons.thresholds = "layer".'
                )
            fields = {
                "type": np.array([b"dense"], dtype="S10"),
                "shape": [layer.size],
                "inFeatures": projection.shape[1],
                "outFeatures": layer.size,
                "weight": projection.weights,
                "bias": layer.bias,
                "neuron/type": "CUBA",
                "neuron/iDecay": layer.current_decay,
                "neuron/vDecay": layer.voltage_decay,
                "neuron/vThMant": (layer.threshold[0] if shared else layer.threshold).astype(
                    np.int32
                ),
                "neuron/refDelay": 1,
                "neuron/gradedSpike": False,
            }
            for key, value in fields.items():
                if value is not None:
                    file[f"layer/{depth}/{key}"] = value
