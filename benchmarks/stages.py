"""Each stage from files to a report, beside its fastest peer."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measure import Contest, contest
from spiking import Job
from torch_geometric import io, transforms, utils
from torch_geometric.data import Data

import neurograph
from neurograph.data import Graph, choose_split
from neurograph.data.datasets import DATASETS, find
from neurograph.features import Features, Preprocessing
from neurograph.features.positions import random_walk
from neurograph.kernels.csr import as_csr
from neurograph.nn import Windows

TRAINED, TESTED = 512, 1000
_PEER_WALK_NODES = 8000  # AddRandomWalkPE's matrix powers fill up, and outgrow the memory
_PEER_PREDICT_NODES = 200_000
PYG = "PyTorch Geometric"

Row = tuple[str, Contest]


def _peer_load(source: str | Path) -> Data:
    if source in DATASETS:
        folder, dataset = find(source), DATASETS[source]
        if dataset.format == "planetoid":
            return io.read_planetoid_data(os.fspath(folder), source)
        return io.read_npz(folder / next(iter(dataset.files)))
    nodes, edges = (
        pd.read_csv(source / f"{name}.csv", engine="pyarrow") for name in ("nodes", "edges")
    )
    return Data(
        x=torch.from_numpy(np.load(source / "features.npy")),
        y=torch.tensor(nodes.label.to_numpy()),
        edge_index=utils.to_undirected(torch.tensor(edges.to_numpy().T), num_nodes=len(nodes)),
    )


def node_job(graph: Graph, steps: int) -> Job:
    split, rates = choose_split(graph), Preprocessing.fit(graph, Features()).rates(graph, 1)
    train = split.train[:TRAINED]
    targets = np.eye(graph.classes, dtype=np.float32)[graph.labels[train]]
    return Job(rates.of(train), targets, rates.of(split.test[:TESTED]), steps)


def image_job() -> Job:
    """The network of the recipe `images`."""
    images, recipe = neurograph.load("mnist"), neurograph.load_recipe("images")
    rates, shape, layers = as_csr(images.pixels[:TESTED].reshape(TESTED, -1) / 255), (28, 28, 1), []
    for each in recipe.images.convolutions:
        layers.append((Windows(*shape, each.kernel, each.stride, each.kernel // 2), each.filters))
        shape = (*layers[-1][0].grid, each.filters)
    targets = np.eye(10, dtype=np.float32)[images.labels[:TRAINED]]
    return Job(rates[:TRAINED], targets, rates, recipe.steps, recipe.neurons.hidden, tuple(layers))


def _predict_and_report(graph: Graph, data: Data, job: Job) -> Iterator[Row]:
    changes = {"steps": job.steps, "training.updates": 1}
    with tempfile.TemporaryDirectory() as folder:
        run = neurograph.train(graph, recipe="spikinggcn", set=changes, out=folder)

        @torch.no_grad()
        def predict(peer: torch.nn.Module) -> None:
            values = transforms.SIGN(2)(data).x2
            for batch in values.split(job.batch):
                signed = (
                    batch if batch.shape[1] == job.test.shape[1] else torch.cat([batch, -batch], 1)
                )
                peer(signed).argmax(dim=1)

        theirs = {}
        if graph.nodes <= _PEER_PREDICT_NODES:
            peer = job.theirs()["SpikingJelly"].eval()
            theirs["SIGN, SpikingJelly"] = partial(predict, peer)
        yield "predict", contest(partial(neurograph.predict, run, graph), theirs, warm=True)
        yield "report", contest(partial(neurograph.report, run), {})


def graph_rows(source: str | Path) -> Iterator[Row]:
    graph, data = neurograph.load(source), _peer_load(source)
    load = partial(neurograph.load, source)
    yield "load", contest(load, {PYG: partial(_peer_load, source)}, warm=True, fresh=True)
    hops = partial(Preprocessing.fit(graph, Features()).rates, graph, 1)
    yield "propagate", contest(hops, {PYG: partial(transforms.SIGN(2), data)}, fresh=True)
    length = 4 if graph.large else 8
    walks = {PYG: partial(transforms.AddRandomWalkPE(length), data)}
    random_walk(graph.adjacency[:9, :9], length)  # compiles it
    ours = partial(random_walk, graph.adjacency, length)
    positions = contest(ours, walks if graph.nodes <= _PEER_WALK_NODES else {}, warm=True)
    yield f"positions, {length} steps", positions
    yield from _predict_and_report(graph, data, node_job(graph, 32))
