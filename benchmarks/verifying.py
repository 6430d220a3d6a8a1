"""The time to verify a stock SLAYER network on 1,000 samples, with `deploy` and with stock Lava.

    python benchmarks/verifying.py [NETWORK...]

Both sides run the SLAYER model, run Lava in fixed point and compare the spikes. Stock Lava takes
the model's netx file and one sample after another, and compares the output. `deploy` compares every
layer, and also prices the network and stores the run. Imports and Numba's cache are warm.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import torch
from measure import machine

import neurograph
from neurograph.door.slayer import cuba
from neurograph.reports.markdown import fill_section, markdown_table

SAMPLES, STEPS = 1000, 32
CUBA = {"threshold": 1.25, "current_decay": 0.25, "voltage_decay": 0.1}
PLAIN = {"weight_scale": 2, "delay_shift": False}  # without which netx gives other spikes
NETWORKS = {
    "small": (
        (64,),
        lambda: [cuba.Dense(CUBA, 64, 128, **PLAIN), cuba.Dense(CUBA, 128, 10, **PLAIN)],
    ),
    "dense": (
        (200,),
        lambda: [cuba.Dense(CUBA, *e, **PLAIN) for e in ((200, 256), (256, 256), (256, 10))],
    ),
    "convolutional": (
        (2, 16, 16),
        lambda: [
            cuba.Conv(CUBA, 2, 8, 3, stride=2, padding=1, **PLAIN),
            cuba.Conv(CUBA, 8, 16, 3, stride=2, padding=1, **PLAIN),
            cuba.Flatten(),
            cuba.Dense(CUBA, 256, 10, **PLAIN),
        ],
    ),
}


def case(name: str) -> tuple[torch.nn.Sequential, np.ndarray]:
    shape, blocks = NETWORKS[name]
    torch.manual_seed(0)
    spikes = np.random.default_rng(0).random((SAMPLES, *shape, STEPS)) < 0.15
    return torch.nn.Sequential(*blocks()).eval(), spikes.astype(np.float32)


def with_neurograph(name: str, folder: Path) -> float:
    model, spikes = case(name)
    neurograph.deploy(model, spikes[:8])
    started = time.perf_counter()
    check = neurograph.deploy(model, spikes, out=folder / "run").report["lava"]
    assert check["passed"], check
    return time.perf_counter() - started


def with_stock_lava(name: str, folder: Path) -> float:
    import neurograph.door.runtime  # noqa: F401  (the repairs that Lava's imports need)

    # isort: split
    from lava.lib.dl import netx
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2SimCfg
    from lava.proc import io

    model, spikes = case(name)
    started = time.perf_counter()
    with torch.no_grad():
        wanted = torch.cat([model(each) for each in torch.from_numpy(spikes).split(100)]).numpy()
    with h5py.File(path := str(folder / "network.net"), "w") as file:
        for number, block in enumerate(model):
            block.export_hdf5(file.create_group(f"layer/{number}"))
    data = np.moveaxis(np.concatenate(spikes, axis=-1).T, 0, -1).astype(np.int8)  # (x, y, f, time)
    net = netx.hdf5.Network(path, input_shape=data.shape[:-1], reset_interval=STEPS, reset_offset=1)
    steps = SAMPLES * STEPS + len(net)
    source, sink = (
        io.source.RingBuffer(data=data),
        io.sink.RingBuffer(shape=net.out.shape, buffer=steps),
    )
    source.s_out.connect(net.inp)
    net.out.connect(sink.a_in)
    net.run(RunSteps(steps), Loihi2SimCfg(select_tag="fixed_pt"))
    found = sink.data.get()[:, len(net) :]
    net.stop()
    assert wanted.any() and np.array_equal(found, np.concatenate(wanted, axis=-1))
    return time.perf_counter() - started


def apart(side: str, name: str) -> float:
    """In a process of its own, since Lava forks."""
    done = subprocess.run(
        [sys.executable, __file__, side, name], check=True, stdout=subprocess.PIPE
    )
    return float(done.stdout.split()[-1])


SIDES = {"--neurograph": with_neurograph, "--stock": with_stock_lava}

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] in SIDES:
        with tempfile.TemporaryDirectory() as place:
            print(SIDES[sys.argv[1]](sys.argv[2], Path(place)))
        sys.exit()
    rows = []
    for network in sys.argv[1:] or NETWORKS:
        ours, stock = (apart(side, network) for side in SIDES)
        rows.append([network, f"{ours:.1f}", f"{stock:.0f}", f"**{stock / ours:.0f}x**"])
    table = markdown_table(["Network", "`deploy` (s)", "Stock Lava (s)", "Ratio"], rows)
    print(table := f"{table}\n\n{machine()}")
    if not sys.argv[1:]:
        fill_section(Path(__file__).parents[1] / "docs" / "networks.md", "verifying", table)
