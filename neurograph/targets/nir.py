"""The Neuromorphic Intermediate Representation, for other chips and frameworks."""

from typing import IO

import nir
import numpy as np

from neurograph.network import Network
from neurograph.network.populations import FULL_DECAY
from neurograph.support.errors import InputError
from neurograph.targets.netx import plain_chain

STEP_SECONDS = 1e-4  # snnTorch's step is fixed at this; Norse's is 1e-3 unless it is told
_STEPS = 1e-12, 1e3  # beyond these, the time constants leave the range of float32
# NIR has no infinite time constant. With this one, float32 rounds the share kept to exactly 1.
_NO_DECAY = 2.0**-30


def write_nir(network: Network, path: IO[bytes], dt: float = STEP_SECONDS) -> None:
    """Each layer is an Affine and a CubaLIF node, which forward Euler at steps of `dt` turns into
    the layer's equations without Lava's truncation, wrap and saturation.

    Each neuron's input is divided by its threshold, since readers take one threshold a layer.
    """
    if not _STEPS[0] <= dt <= _STEPS[1]:
        raise InputError(
            f"The time step must be from {_STEPS[0]} to {_STEPS[1]} seconds, not {dt}."
        )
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
            tau_syn=dt / current,
            tau_mem=dt / voltage,
            w_in=1 / current,
            r=1 / voltage,
            v_leak=0 * ones,
            v_reset=0 * ones,
            v_threshold=ones,
        )
        nodes.append(neurons)
    graph = nir.NIRGraph.from_list(*nodes, nir.Output(np.array([network.classes])))
    graph.metadata = {"steps": network.steps, "dt": dt}
    nir.write(path, graph)
