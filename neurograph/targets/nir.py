"""The Neuromorphic Intermediate Representation, for other chips and frameworks."""

from __future__ import annotations

from typing import IO

import nir
import numpy as np

from neurograph.network import Network
from neurograph.network.populations import FULL_DECAY
from neurograph.support.errors import InputError
from neurograph.targets.netx import plain_chain

STEP_SECONDS = 1e-4  # the step that snnTorch assumes
# NIR has no infinite time constant. With this one, float32 rounds the share kept to exactly 1.
_NO_DECAY = 2.0**-30


def write_nir(network: Network, path: IO[bytes]) -> None:
    """Each layer is an Affine and a CubaLIF node, which forward Euler at `STEP_SECONDS` turns into
    the layer's equations without Lava's truncation, wrap and saturation.

    Each neuron's input is divided by its threshold, since readers take one threshold a layer.
    """
    nodes = [nir.Input(np.array([network.inputs]))]
    for projection, layer in plain_chain(network, "NIR"):
        ones = np.ones(layer.size)
        current, voltage = (
            ones * max(decay / FULL_DECAY, _NO_DECAY)
            for decay in (layer.current_decay, layer.voltage_decay)
        )
        if layer.bias is not None and layer.bias.any() and layer.current_decay != FULL_DECAY:
            raise InputError(
                "This network adds a bias after its synaptic current, and NIR's readers only "
                "before it. Train with neurons.bias = false or neurons.current_decay = 1."
            )
        bias = np.zeros(layer.size) if layer.bias is None else layer.bias
        weights, bias = projection.scaled / layer.threshold[:, None], bias / layer.threshold
        nodes.append(nir.Affine(weights.astype(np.float32), bias.astype(np.float32)))
        neurons = nir.CubaLIF(
            tau_syn=STEP_SECONDS / current,
            tau_mem=STEP_SECONDS / voltage,
            w_in=1 / current,
            r=1 / voltage,
            v_leak=0 * ones,
            v_reset=0 * ones,
            v_threshold=ones,
        )
        nodes.append(neurons)
    graph = nir.NIRGraph.from_list(*nodes, nir.Output(np.array([network.classes])))
    graph.metadata = {"steps": network.steps, "dt": STEP_SECONDS}
    nir.write(path, graph)
