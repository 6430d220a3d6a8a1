"""Wire a trained network into your own Lava graph: python deploy/own_graph.py RUN_FOLDER

The nodes stream through it one at a time, so train the run with `--recipe precomputed`.
"""

import sys

import numpy as np

import neurograph

# Lava's own classes, imported with the repairs that they need from Python 3.11 on.
from neurograph.door.runtime import BufferSink, BufferSource, Loihi2SimCfg, RunSteps

run = neurograph.open_run(sys.argv[1])
network = neurograph.NetworkProcess(run.network)

# Ten nodes back to back, each padded to the period, then the latency in silence.
spikes = run.trains[:10].dense()
nodes, inputs, steps = spikes.shape
spikes = np.pad(spikes, ((0, 0), (0, 0), (0, network.period - steps)))
stream = np.pad(np.hstack(spikes), ((0, 0), (0, network.latency)))

source = BufferSource(data=stream.astype(np.int32))
sink = BufferSink(shape=network.s_out.shape, buffer=stream.shape[1])
source.s_out.connect(network.s_in)
network.s_out.connect(sink.a_in)
try:
    source.run(RunSteps(stream.shape[1]), Loihi2SimCfg(select_tag="fixed_pt"))
    lines = sink.data.get()[:, network.latency :]
finally:
    source.stop()

# Lines beyond the classes, if there are any, carry negative spikes.
signs = lines.reshape(-1, run.network.classes, nodes, network.period)[..., :steps]
output = (signs[0] - signs[1:].sum(axis=0)).transpose(1, 0, 2)
expected = run.test.spikes[:nodes]
print(f"{np.count_nonzero(output != expected)} of {np.count_nonzero(expected)} spikes differ")
