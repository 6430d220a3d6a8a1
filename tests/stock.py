"""Models made with lava-dl alone, as its tutorials make them."""

import h5py
import numpy as np
import torch

from neurograph.door.slayer import MeanOnlyBatchNorm, cuba
from neurograph.evaluation.models import against_module
from neurograph.importers import imported
from neurograph.importers.given import as_graph, as_trains
from neurograph.network.emulator import emulate
from neurograph.targets.target import Input

CUBA = {"threshold": 1.25, "current_decay": 0.25, "voltage_decay": 0.1}
NORMED = CUBA | {"norm": MeanOnlyBatchNorm}


class Stock(torch.nn.Module):
    def __init__(self, *blocks):
        super().__init__()
        self.blocks = torch.nn.ModuleList(blocks)

    def forward(self, spikes):
        counts = []
        for block in self.blocks:
            spikes = block(spikes)
            counts.append(torch.mean(spikes).item())
        return spikes, torch.FloatTensor(counts)

    def export(self, path):
        with h5py.File(path, "w") as file:
            layers = file.create_group("layer")
            for number, block in enumerate(self.blocks):
                block.export_hdf5(layers.create_group(str(number)))
        return path


def spikes_of(*shape, seed=0, rate=0.3):
    return (np.random.default_rng(seed).random(shape) < rate).astype(np.float32)


def taught(model, spikes, longest_delay=4):
    """After a few of torch's own steps towards a firing rate, and with delays of several steps."""
    given = torch.from_numpy(spikes)
    model(given)
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(2):
        optimiser.zero_grad()
        (model(given)[0].mean(dim=-1) - 0.3).square().mean().backward()
        optimiser.step()
    for block in model.blocks:
        if getattr(block, "delay", None) is not None:
            block.delay.delay.data.uniform_(0, longest_delay)
    return model.eval()


def random_stock(seed, for_netx=False):
    """A model of random blocks and shapes, with its input. netx has no Pool, Average or Input."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)

    def between(low, high, count=None):
        found = random.integers(low, high + 1, count)
        return int(found) if count is None else tuple(found.tolist())

    def neurons():
        decays = {
            key: float(random.choice([1, 0.5, random.uniform(0.05, 1)])) for key in list(CUBA)[1:]
        }
        return (
            (NORMED if between(0, 2) == 0 else CUBA)
            | decays
            | {"threshold": random.uniform(0.3, 1.5)}
        )

    def options():
        flags = {key: bool(between(0, 1)) for key in ("delay", "delay_shift", "weight_norm")}
        return flags | {"weight_scale": 3}

    blocks, shape = [], (2, *between(7, 10, 2)) if seed % 2 else (between(5, 20),)
    if not for_netx and between(0, 1):
        blocks.append(cuba.Input(dict(CUBA), weight=1.5, bias=0.1 * between(0, 1)))
    if seed % 2:
        sliding = {key: between(1, 2, 2) for key in ("stride", "dilation")}
        sliding |= {"padding": between(0, 2, 2), "groups": between(1, 2)}
        blocks.append(cuba.Conv(neurons(), 2, 4, between(2, 3, 2), **sliding, **options()))
        blocks += [] if for_netx else [cuba.Pool(neurons(), 2, delay=bool(between(0, 1)))]
        blocks.append(cuba.Flatten())
    spikes = spikes_of(3, *shape, between(20, 30), seed=seed)
    width, hidden = Stock(*blocks)(torch.from_numpy(spikes))[0].shape[1], between(6, 14)
    blocks.append(cuba.Dense(neurons(), width, hidden, **options()))
    if between(0, 1):
        blocks.append(
            cuba.Recurrent(neurons(), hidden, hidden, **options() | {"weight_norm": False})
        )
    if not for_netx and between(0, 2) == 0:
        blocks.append(cuba.Affine(dict(CUBA), hidden, 6, dynamics=bool(between(0, 1))))
    else:
        blocks.append(cuba.Dense(neurons(), hidden, 6, **options()))
    blocks += [cuba.Average(3)] * (not for_netx and between(0, 1))
    return taught(Stock(*blocks), spikes), spikes


def output_of(model, spikes, graph=None, dt=None):
    """The network that `deploy` makes, and its output on the emulator."""
    trains, shape = as_trains(spikes)
    source = imported(model, trains, shape, as_graph(graph, len(trains)), dt)
    return source.network, emulate(source.network, trains, source.edges).output()


def compared(model, spikes, graph=None, file=None):
    """How `deploy` finds a module, or a file of it, to compare with that module."""
    trains, shape = as_trains(spikes)
    source = imported(model, trains, shape, as_graph(graph, len(trains)))
    network = imported(file, trains, shape).network if file else source.network
    given = Input(trains, source.edges)
    return against_module(source.module, emulate(network, *given), given)[1]
