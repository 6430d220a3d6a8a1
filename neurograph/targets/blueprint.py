"""A circuit as the names, arguments and wiring of stock Lava Processes, for `door.script`."""

from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy import sparse

from neurograph.network.circuit import Circuit, Compartments, Synapses

_WEIGHT_UNITS = 6  # the bias exponent that puts a bias in weight units
_MAX_MANTISSA = 2**12 - 1


class Process(TypedDict):
    process: str
    arguments: dict[str, Any]


class Neurons(Process):
    size: int


class Connection(Process):
    source: str
    target: str


class Source(TypedDict):
    """The line and the step of each spike that the host sends."""

    size: int
    lines: np.ndarray
    times: np.ndarray
    image: NotRequired[tuple[int, ...]]  # the shape of the lines, where convolutions read them
    value: NotRequired[int]  # of each spike, if they are graded


class Blueprint(TypedDict):
    populations: dict[str, Neurons]
    synapses: list[Connection]


def blueprint(circuit: Circuit, *, graded: bool = False) -> Blueprint:
    """`graded` makes the simulator multiply by the spike vector in place of slicing the matrix,
    which gives the same sums and is faster for a wide `Sparse`.
    """
    return {
        "populations": {
            name: _neurons(each, circuit) for name, each in circuit.populations.items()
        },
        "synapses": [
            {"source": each.source, "target": each.target, **_synapses(each, graded)}
            for each in circuit.synapses
        ],
    }


def _neurons(population: Compartments, circuit: Circuit) -> Neurons:
    threshold = population.threshold.astype(np.int32)
    halved = int(np.abs(population.bias).max() > _MAX_MANTISSA)  # only ever even biases
    arguments = {
        "du": int(population.current_decay) - 1,  # Lava adds one
        "dv": int(population.voltage_decay),
        # Lava's CPU model compares with a vector too; see `split_by_threshold` for a chip.
        "vth": int(threshold[0]) if (threshold == threshold[0]).all() else threshold,
        "bias_mant": (population.bias >> halved).astype(np.int32),
        "bias_exp": _WEIGHT_UNITS + halved,
    }
    if circuit.resets:
        arguments |= {"reset_interval": int(circuit.period), "reset_offset": int(population.offset)}
    process = "LIFReset" if circuit.resets else "LIF"
    return {"process": process, "size": population.size, "arguments": arguments}


def _synapses(synapses: Synapses, graded: bool) -> Process:
    weights = synapses.weights.astype(np.int32)
    if windows := synapses.windows:
        filters = weights.reshape(-1, windows.kernel, windows.kernel, windows.channels)
        shape = {
            "weight": filters[:, ::-1, ::-1].copy(),  # Lava convolves; torch correlates
            "input_shape": tuple(windows[:3]),
            "stride": windows.stride,
            "padding": windows.padding,
        }
        return {"process": "Conv", "arguments": shape}
    arguments: dict[str, Any] = {
        "weights": weights,
        "weight_exp": synapses.exponent,
        "num_message_bits": 8 * graded,
    }
    if synapses.copies > 1:
        arguments |= {"copies": synapses.copies, "delays": np.atleast_2d(synapses.delay)}
        return {"process": "SharedSparse", "arguments": arguments}
    if np.any(delays := synapses.delay):
        weights = arguments["weights"] = sparse.csr_matrix(weights)
        weights.eliminate_zeros()  # Lava fails on a stored zero that has a delay
        # Lava would spread one number over every pair of neurons, connected or not.
        delays = sparse.csr_matrix((weights != 0).multiply(delays), dtype=np.int64)
        delays.eliminate_zeros()
        if delays.nnz:
            return {"process": "DelaySparse", "arguments": arguments | {"delays": delays}}
    return {"process": "Sparse" if sparse.issparse(weights) else "Dense", "arguments": arguments}
