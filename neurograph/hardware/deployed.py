"""The circuit that is sent to a chip: the network's own, its recorders, and what it shares."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Limits
from neurograph.network import INPUT, Network
from neurograph.network.circuit import Circuit, Compartments, Synapses, lower
from neurograph.network.populations import FULL_DECAY, MAX_THRESHOLD

RECORDER = ".recorder"
# A recorder's voltage halves each step, and a spike adds 64 x 2^14 to it. So it is a shift register
# of the last spikes, with the newest in this bit. A larger weight would exceed a synaptic input.
NEWEST_BIT, _WEIGHT, _EXPONENT = 20, 128, 7
RECORDED_STEPS = NEWEST_BIT + 1


def deployed(
    network: Network, nodes: int, limits: Limits | None, read: Iterable[str] | None = None
) -> Circuit:
    """One node's circuit. The host is to `read` the spikes of the outputs, or of those populations.

    Where a chip has too few spike counters for that, recorders hold the spikes as state.
    """
    circuit = lower(network, padded=bool(limits and limits.reset_interval_base))
    names = list(dict.fromkeys(network.outputs if read is None else read))
    copies = nodes if network.uses_edges else 1
    return with_recorders(circuit, names if needs_recorders(circuit, names, copies, limits) else [])


def needs_recorders(circuit: Circuit, names: list[str], copies: int, limits: Limits | None) -> bool:
    neurons = copies * sum(circuit.populations[name].size for name in names)
    return bool(limits and limits.spike_counters and neurons > limits.spike_counters.value)


def with_recorders(circuit: Circuit, names: list[str]) -> Circuit:
    """One for each neuron of those populations."""
    populations, synapses = dict(circuit.populations), list(circuit.synapses)
    for name in names:
        ones, offset = np.ones(populations[name].size, np.int64), populations[name].offset + 1
        recorders = Compartments(
            ones * MAX_THRESHOLD, 0 * ones, FULL_DECAY, FULL_DECAY // 2, offset
        )
        populations[name + RECORDER] = recorders
        weights = sparse.diags(ones * _WEIGHT, dtype=np.int64).tocsr()
        synapses.append(Synapses(name, name + RECORDER, weights, _EXPONENT))
    return replace(circuit, populations=populations, synapses=tuple(synapses))


def recorded(circuit: Circuit) -> list[str]:
    return [name for name in circuit.populations if name + RECORDER in circuit.populations]


def values_read(network: Network, load: Load, circuit: Circuit) -> float:
    """The spikes or states that the host reads for one sample's answer."""
    held, reads = recorded(circuit), math.ceil(circuit.period / RECORDED_STEPS)
    return network.classes * (network.ties == "membrane") + sum(
        reads * circuit.populations[name].size
        if name in held
        else load.spikes.get(name, 0) * load.nodes_per_sample
        for name in dict.fromkeys(network.outputs)
    )


def shareable(circuit: Circuit) -> list[Synapses]:
    """The dense synapses that all of a graph's nodes could share, as a 1 x 1 convolution.

    Lava's convolution has no exponent. The host can send graded spikes in its place, if all the
    input's synapses have the same one. Each end must be one Process, and so have one threshold.
    """
    whole = {INPUT, *(n for n, each in circuit.populations.items() if not np.ptp(each.threshold))}
    dense = [
        each
        for each in circuit.synapses
        if isinstance(each.weights, np.ndarray) and not each.windows
        if {each.source, each.target} <= whole
    ]
    first = [each for each in circuit.synapses if each.source == INPUT]
    alike = len({each.exponent for each in first}) == 1
    alike = alike and len(first) == sum(each.source == INPUT for each in dense)
    return [each for each in dense if (alike if each.source == INPUT else not each.exponent)]
