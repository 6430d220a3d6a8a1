"""lava-dl's network exchange format."""

from __future__ import annotations

from pathlib import Path

import h5py
import numpy as np

from neurograph.network import Layer, Network
from neurograph.support import progress
from neurograph.support.errors import InputError


def plain_chain(network: Network, file_format: str) -> tuple[Layer, ...]:
    """The layers of a network that a feed-forward, reset-to-zero format can express."""
    if len(network.branches) > 1:
        raise InputError(f"This network adds two branches' spikes, which {file_format} cannot.")
    if any(layer.windows for layer in network.layers.values()):
        raise InputError(
            f"neurograph writes no convolutions to {file_format}; use `neurograph.NetworkProcess`."
        )
    if any(layer.subtract is not None for layer in network.layers.values()):
        raise InputError(
            f"This network resets by subtraction, and {file_format} only to zero. "
            'Use `neurograph.NetworkProcess`, or train with neurons.reset = "zero".'
        )
    return network.branches[0]


def write_netx(network: Network, path: Path) -> None:
    layers = plain_chain(network, "netx")
    with h5py.File(path, "w") as file:
        for depth, layer in enumerate(layers):
            if layer.weights.max() <= 0:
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
                "shape": [layer.neurons],
                "inFeatures": layer.inputs,
                "outFeatures": layer.neurons,
                "weight": layer.weights,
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
