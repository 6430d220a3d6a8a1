"""A circuit as connected stock Lava Processes."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from neurograph.door import runtime as lava
from neurograph.network.circuit import INPUT, Circuit, Population, Projection

_WEIGHT_UNITS = 6  # the bias exponent that puts a bias in weight units
_MAX_MANTISSA = 2**12 - 1


def build(circuit: Circuit, spikes_in: Any, *, graded: bool = False) -> dict[str, Any]:
    """Connect the circuit to the port `spikes_in`; return the Processes by name.

    A population's Process has the population's name.
    `graded` makes the simulator multiply by the spike vector in place of slicing the matrix,
    which gives the same sums and is faster for a wide `Sparse`.
    """
    processes = {name: _neurons(each, circuit.period) for name, each in circuit.populations.items()}
    for each in circuit.projections:
        synapses = processes[f"{each.source} to {each.target}"] = _synapses(each, graded)
        source = spikes_in if each.source == INPUT else processes[each.source].s_out
        (source.reshape(synapses.s_in.shape) if each.windows else source).connect(synapses.s_in)
        drive = synapses.a_out.flatten() if each.windows else synapses.a_out
        drive.connect(processes[each.target].a_in)
    return processes


def _neurons(population: Population, period: int) -> Any:
    threshold = population.threshold.astype(np.int32)
    halved = int(np.abs(population.bias).max() > _MAX_MANTISSA)  # only ever even biases
    return lava.LIFReset(
        shape=(population.size,),
        du=int(population.current_decay) - 1,  # Lava adds one
        dv=int(population.voltage_decay),
        # Lava's CPU model compares with a vector too; see `split_by_threshold` for a chip.
        vth=int(threshold[0]) if (threshold == threshold[0]).all() else threshold,
        bias_mant=(population.bias >> halved).astype(np.int32),
        bias_exp=_WEIGHT_UNITS + halved,
        reset_interval=int(period),
        reset_offset=population.offset,
    )


def _synapses(projection: Projection, graded: bool) -> Any:
    if windows := projection.windows:
        filters = projection.weights.reshape(-1, windows.kernel, windows.kernel, windows.channels)
        return lava.convolution()(
            weight=filters[:, ::-1, ::-1].astype(np.int32),  # Lava convolves; torch correlates
            input_shape=tuple(windows[:3]),
            stride=windows.stride,
            padding=windows.padding,
        )
    return (lava.Sparse if sparse.issparse(projection.weights) else lava.Dense)(
        weights=projection.weights.astype(np.int32),
        weight_exp=projection.exponent,
        sign_mode=lava.SignMode.MIXED,
        num_message_bits=8 * graded,
    )
