"""Time neurograph beside its peers in one run, and write the tables of docs/speed.md.

    python benchmarks/speed.py [spiking] [lava] [features] [loading]

Run it on an otherwise idle machine. Each figure is a median after a warm-up.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch
from peers import PEERS
from scipy import sparse

import neurograph
from neurograph.data import choose_split
from neurograph.features import Features, Preprocessing
from neurograph.features.positions import random_walk
from neurograph.network.emulator import emulate
from neurograph.nn import Neurons, SpikingClassifier
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.spikes import encode
from neurograph.targets.lava import run_on_lava
from neurograph.training.loop import Examples, Trainer
from neurograph.training.recipe import Training

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
BATCH, NODES = 64, 1000
# Data set, steps and hidden layers.
CASES = [
    ("cora", 200, ()),
    ("cora", 32, ()),
    ("cora", 32, (256,)),
    ("coauthor_physics", 32, ()),
    ("amazon_photo", 32, ()),
    ("amazon_photo", 32, (256,)),
]


def median_seconds(work: Callable[[], object], at_least: float = 1.5, repeats: int = 3) -> float:
    work()
    times: list[float] = []
    while len(times) < repeats or sum(times) < at_least:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@cache
def task(name: str) -> tuple[sparse.csr_matrix, np.ndarray, sparse.csr_matrix]:
    """min(S^2 X, 1) of up to 512 training nodes, their labels, and that of the test nodes."""
    graph = neurograph.load(name)
    split, rates = choose_split(graph), Preprocessing.fit(graph, Features()).rates(graph, 1).values
    train = split.train[:512]
    return (
        rates[train],
        np.eye(graph.classes, dtype=np.float32)[graph.labels[train]],
        rates[split.test[:NODES]],
    )


def our_model(name: str, hidden: tuple[int, ...], thresholds: str = "neuron") -> SpikingClassifier:
    torch.manual_seed(0)
    rates, targets, _ = task(name)
    settings = Neurons(hidden=hidden, leak=0.1, thresholds=thresholds)
    return SpikingClassifier(rates.shape[1], targets.shape[1], settings)


def time_ours(name: str, steps: int, hidden: tuple[int, ...]) -> tuple[float, float]:
    rates, targets, test = task(name)
    model = our_model(name, hidden)
    trainer = Trainer(model, Training(loss="mse-rate", batch_size=BATCH, learning_rate=0.002))
    epoch = median_seconds(
        lambda: trainer.epoch(Examples(encode(rates, steps, "bernoulli"), targets), 0)
    )
    network = model.export(steps)
    return epoch, median_seconds(
        lambda: emulate(network, encode(test, steps, "bernoulli")).output.sum(axis=2).argmax(axis=1)
    )


def time_peer(peer: type, name: str, steps: int, hidden: tuple[int, ...]) -> tuple[float, float]:
    rates, targets, test = task(name)
    rates, targets, test = map(torch.from_numpy, (rates.toarray(), targets, test.toarray()))
    model = peer([rates.shape[1], *hidden, targets.shape[1]], steps)
    optimiser = torch.optim.Adam(model.parameters(), 0.002)

    def epoch() -> None:
        for batch in torch.randperm(len(rates)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(model(rates[batch]), targets[batch]).backward()
            optimiser.step()

    @torch.no_grad()
    def infer(size: int) -> None:
        for batch in test.split(size):
            model(batch).argmax(dim=1)

    training = median_seconds(epoch, 0.5)
    model.eval()
    return training, min(median_seconds(partial(infer, size), 0, 2) for size in (16, BATCH))


def spiking() -> str:
    rows = []
    for name, steps, hidden in CASES:
        ours = time_ours(name, steps, hidden)
        theirs = [time_peer(peer, name, steps, hidden) for peer in PEERS.values()]
        case = f"{name}, T={steps}" + "".join(f", {size} hidden" for size in hidden)
        for stage, mine, *others in zip(("epoch", "inference"), ours, *theirs, strict=True):
            times = (f"{seconds * 1e3:,.1f}" for seconds in (mine, *others))
            rows.append([case, stage, *times, f"**{min(others) / mine:.1f}x**"])
            print(*rows[-1], file=sys.stderr)
    return markdown_table(
        ["Case", "Stage", "neurograph (ms)", *PEERS, "Ratio to the fastest"], rows
    )


def lava() -> str:
    network, rows = our_model("cora", (), "fixed").export(32), []
    for nodes in NODES, 10 * NODES:
        trains = encode(sparse.vstack([task("cora")[2]] * (nodes // NODES)), 32, "bernoulli")
        ours = median_seconds(partial(run_on_lava, network, trains))
        started = time.perf_counter()
        stock = run_on_lava(network, trains, "chip").output
        theirs = time.perf_counter() - started
        differing = np.count_nonzero(stock != run_on_lava(network, trains).output)
        spikes = f"{differing} of {stock.sum():,}"
        rows.append(
            [f"{nodes:,}", f"{ours:.2f}", f"{theirs:.1f}", f"**{theirs / ours:.1f}x**", spikes]
        )
        print(*rows[-1], file=sys.stderr)
    return markdown_table(
        ["Nodes", "Abreast (s)", "One at a time (s)", "Ratio", "Spikes that differ"], rows
    )


def _feature_rows(name: str) -> Iterator[list[str]]:
    from torch_geometric import transforms
    from torch_geometric.data import Data

    graph = neurograph.load(name)
    edges = torch.from_numpy(np.vstack(graph.adjacency.nonzero()).astype(np.int64))
    data = Data(x=torch.from_numpy(graph.features.toarray()), edge_index=edges)
    pairs = {
        "two hops": (
            lambda: Preprocessing.fit(graph, Features()).rates(graph, 1),
            transforms.SIGN(2),
        ),
        "8 random-walk steps": (
            lambda: random_walk(graph.adjacency, 8),
            transforms.AddRandomWalkPE(8),
        ),
    }
    for stage, (ours, theirs) in pairs.items():
        mine, other = median_seconds(ours), median_seconds(partial(theirs, data), 0, 1)
        yield [name, stage, f"{mine * 1e3:,.1f}", f"{other * 1e3:,.1f}", f"**{other / mine:.1f}x**"]


def features() -> str:
    rows = [row for name in ("cora", "citeseer") for row in _feature_rows(name)]
    return markdown_table(
        ["Graph", "Stage", "neurograph (ms)", "PyTorch Geometric (ms)", "Ratio"], rows
    )


def loading() -> str:
    """A million edges among 100,000 nodes, from CSV files to a symmetric adjacency matrix."""
    random, rows = np.random.default_rng(0), []
    for kind, prefix in ("numbers", ""), ("text", "user"):
        ids = np.char.add(prefix, random.permutation(100_000).astype(str))
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "nodes.csv"), Path(folder, "edges.csv")
            nodes = {
                "id": ids,
                "x": random.random(len(ids)),
                "label": random.integers(5, size=len(ids)),
            }
            pd.DataFrame(nodes).to_csv(paths[0], index=False)
            pd.DataFrame(random.choice(ids, (10**6, 2)), columns=["source", "target"]).to_csv(
                paths[1], index=False
            )
            ours = median_seconds(partial(neurograph.load, folder))
            parser = sum(median_seconds(partial(pd.read_csv, path), 0.5) for path in paths)
        rows.append([kind, f"{ours * 1e3:,.0f}", f"{parser * 1e3:,.0f}", f"{ours / parser:.1f}x"])
    return markdown_table(
        ["Ids", "neurograph.load (ms)", "pandas.read_csv alone (ms)", "Time taken"], rows
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (spiking, lava, features, loading)}
    machine = f"Measured on {psutil.cpu_count()} cores with torch {torch.__version__}."
    for part in sys.argv[1:] or parts:
        table = f"{parts[part]()}\n\n{machine}"
        print(table)
        fill_section(PAGE, part, table)
