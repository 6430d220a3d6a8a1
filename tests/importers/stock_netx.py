"""Runs netx files on stock Lava, one sample a run: python stock_netx.py FILE...

Beside each file is FILE.npy, its input; FILE.out.npy gets the last layer's spikes.
"""

import sys

import numpy as np

import neurograph.door.runtime
import neurograph.door.slayer  # noqa: F401  (the repairs that Lava's imports need)

# isort: split
from lava.lib.dl import netx
from lava.magma.core.run_conditions import RunSteps
from lava.magma.core.run_configs import Loihi2SimCfg
from lava.proc import io


def run(path, sample):
    steps, data = sample.shape[-1], np.moveaxis(sample.T, 0, -1)  # Lava's images are (x, y, f)
    net = netx.hdf5.Network(path, input_shape=data.shape[:-1], reset_interval=256, reset_offset=1)
    source = io.source.RingBuffer(data=np.concatenate([data, 0 * data], axis=-1).astype(int))
    sink = io.sink.RingBuffer(shape=net.out.shape, buffer=steps + len(net))
    source.s_out.connect(net.inp)
    net.out.connect(sink.a_in)
    net.run(RunSteps(steps + len(net)), Loihi2SimCfg(select_tag="fixed_pt"))
    output = sink.data.get()[:, len(net) :]
    net.stop()
    return output


for name in sys.argv[1:]:
    np.save(f"{name}.out.npy", [run(name, each) for each in np.load(f"{name}.npy")])
