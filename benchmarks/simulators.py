"""A trained one-layer graph network in other simulators. Building the network is not timed."""

import statistics
import tempfile

import numpy as np
from measure import seconds

from neurograph.network import INPUT, Network
from neurograph.targets.layouts import arrange
from neurograph.targets.target import Input


def _wiring(network: Network, given: Input):
    """The lines that fire, their synapses, those along the edges, and each neuron's threshold."""
    wide, (population,) = arrange(network, *given, "abreast"), network.populations.values()
    first = next(each for each in wide.circuit.synapses if each.source == INPUT)
    along = next(each for each in wide.circuit.synapses if each.along_edges)
    inputs, edges = ((each.weights * 2.0**each.exponent).tocoo() for each in (first, along))
    return wide.sources[INPUT], inputs, edges, np.tile(population.threshold, len(given.trains))


def brian2(network: Network, given: Input) -> float:
    """As a C++ program, by its own clock around the steps. It has no leak and no integers."""
    import brian2 as b

    source, inputs, edges, thresholds = _wiring(network, given)
    with tempfile.TemporaryDirectory() as folder:
        b.set_device("cpp_standalone", build_on_run=False)
        b.device.reinit()
        b.device.activate(build_on_run=False)
        b.defaultclock.dt = b.ms
        lines = b.SpikeGeneratorGroup(source["size"], source["lines"], source["times"] * b.ms)
        model = "v : 1\nlevel : 1 (constant)\nfired : integer"
        reset = "v -= level; fired += 1"
        neurons = b.NeuronGroup(len(thresholds), model, threshold="v > level", reset=reset)
        neurons.level, parts = thresholds, [lines, neurons]
        for senders, matrix in (lines, inputs), (neurons, edges):
            parts.append(b.Synapses(senders, neurons, "w : 1 (constant)", on_pre="v += w"))
            order = np.argsort(matrix.col, kind="stable")
            parts[-1].connect(i=matrix.col[order], j=matrix.row[order])
            parts[-1].w = matrix.data[order]
        b.Network(parts).run((network.steps + 1) * b.ms)
        b.device.build(folder, run=False)
        times = []
        for _ in range(5):
            b.device.run(with_output=False)
            times.append(b.device._last_run_time)
        assert neurons.fired[:].any()
    return statistics.median(times)


def superneuromat(network: Network, given: Input) -> float:
    """With sparse weights. SciPy sums the input for it, and its neurons reset to zero."""
    from superneuromat import SNN

    _, inputs, edges, thresholds = _wiring(network, given)
    snn, inputs, ones = SNN(), inputs.tocsr(), np.ones(inputs.shape[1])
    for threshold in thresholds.tolist():
        snn.create_neuron(threshold, leak=0.0)
    for synapse in zip(edges.col.tolist(), edges.row.tolist(), edges.data.tolist(), strict=True):
        snn.create_synapse(*synapse)
    snn.manual_setup = True
    snn.setup(sparse=True)
    snn.setup_input_spikes(network.steps)

    def run() -> None:
        snn._internal_states[:], snn._spikes, snn.spike_train = 0, 0 * snn._spikes, []
        snn._input_spikes[0] = inputs @ ones
        snn.simulate(network.steps, use="cpu")
        assert snn.spike_train[0].any()

    return seconds(run)


SIMULATORS = {"Brian2, C++": brian2, "SuperNeuroMAT": superneuromat}
