"""A folder that runs a network on stock Lava, without neurograph."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.door import script
from neurograph.network import Network
from neurograph.support import files, ownership
from neurograph.support.limits import reserve
from neurograph.targets import layouts
from neurograph.targets.blueprint import blueprint
from neurograph.targets.lava import require_exact, synapses_a_node
from neurograph.targets.target import Input

_SYNAPSE_BYTES = 60  # while it is laid out


def lava_files(network: Network, given: Input, reported: np.ndarray) -> dict[str, bytes]:
    """The chip layout with that input. Its script writes the output at the places `reported`."""
    require_exact(network, given.trains, "chip")
    if network.uses_edges:
        size = _SYNAPSE_BYTES * synapses_a_node(network, *given).sum()
        reserve(size, "The synapses of this graph", "export a part of it with --limit")
    arranged = layouts.arrange(network, *given, "chip")
    circuit, parts = layouts.split_by_threshold(arranged.circuit)
    identity, outputs, first = np.eye(network.classes, dtype=np.int8), {}, 0
    for name in network.outputs:
        size, signs = network.populations[name].size, network.populations[name].signs
        weights, delays = identity * network.outputs.count(name), np.zeros(size, np.int64)
        if readout := network.readout:
            columns, first = np.s_[first : first + size], first + size
            weights, delays = readout.weights.T[columns].astype(np.int32), readout.lags[columns]
        to_classes = np.vstack([weights, -weights][:signs])
        for part, places in parts[name].items():
            own = places[places < len(to_classes)]
            outputs[part] = {
                "latency": circuit.populations[part].offset - 1,
                "to_classes": to_classes[own],
                "delays": delays[own % size],
            }
    contents = {
        "comment": ownership.STAMP.decode(),
        "steps": network.steps,
        "period": circuit.period,
        "latency": circuit.latency,
        "lead_in": circuit.lead_in,
        "voltage": network.reads_voltage,
        "copies": arranged.copies,
        "turns": arranged.turns,
        **blueprint(circuit),
        "sources": arranged.sources,
        "outputs": outputs,
        "reported": reported,
        "nodes": given.trains.nodes[reported],
    }
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if sparse.issparse(value):
            return {"csr": [value.data, value.indices, value.indptr], "shape": value.shape}
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return {"array": name}

    text = json.dumps(contents, indent=1, default=set_aside)
    return {
        "blueprint.json": text.encode(),
        "arrays.npz": files.to_npz(arrays),
        "run.py": Path(script.__file__).read_bytes(),
    }
