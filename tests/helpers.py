import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from scipy import sparse
from typer.testing import CliRunner

from neurograph.cli import app
from neurograph.data import Graph
from neurograph.data.graph import from_edges
from neurograph.network import INPUT, EdgeProjection, Network, Population, Projection
from neurograph.network.edges import Edges
from neurograph.network.populations import feedback_exponent
from neurograph.spikes import encode
from neurograph.storage.contents import pack_classifier

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("NEUROGRAPH_DATA", ""))
QUICK = {
    "teachers": [{"epochs": 30}],
    "search.doublings": 0,
    "training.epochs": 25,
    "training.batch_size": 64,
}
QUICK_FLAGS = [f"--set={field}={json.dumps(value)}" for field, value in QUICK.items()]
QUICK_PAPER = {"steps": 40, "training.epochs": 25, "training.learning_rate": 0.03}


def toy_graph(nodes=300, features=24, classes=3, seed=0):
    """Communities whose members favour their own third of the words."""
    random = np.random.default_rng(seed)
    labels = np.arange(nodes) % classes
    source = random.integers(nodes, size=3 * nodes)
    inside = random.integers(nodes // classes, size=len(source)) * classes + labels[source]
    target = np.where(random.random(len(source)) < 0.85, inside, random.permutation(source))
    chance = np.where(np.arange(features) % classes == labels[:, None], 0.35, 0.08)
    words = sparse.csr_matrix(random.random(chance.shape) < chance, dtype=np.float32)
    names = ("ant", "bee", "cat", "dog", "eel")[:classes]
    return Graph("toy", from_edges(source, target, nodes), words, labels, names)


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def cli_json(*arguments, code=0):
    result = cli(*arguments, "--json")
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)


def python(code, *arguments, **options):
    """Run a script in a new interpreter, and return what it printed."""
    command = [sys.executable, *(["-c", code] if isinstance(code, str) else [code]), *arguments]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def network_bytes(run):
    return pack_classifier(run.classifier)


def layer(weights, threshold, current_decay, voltage_decay, sparse=False, **vectors):
    return weights, sparse, Population(threshold, current_decay, voltage_decay, **vectors)


def chained(steps, *chains):
    """The network whose branches are those lists of `layer`s."""
    populations, projections, outputs = {}, [], []
    for number, chain in enumerate(chains):
        source = INPUT
        for depth, (weights, skips_zeros, population) in enumerate(chain):
            populations[name := f"{number}.{depth}"] = population
            projections.append(Projection(source, name, weights, sparse=skips_zeros))
            source = name
        outputs.append(source)
    inputs = projections[0].shape[1]
    return Network(inputs, populations, tuple(projections), tuple(outputs), steps)


def with_weights(run, weights):
    """The run with other weights in its first projection."""
    first, *others = run.network.projections
    network = replace(run.network, projections=(replace(first, weights=weights), *others))
    return replace(run, classifier=replace(run.classifier, network=network))


def assert_same_activity(found, expected):
    assert found.spikes.keys() == expected.spikes.keys()
    for name, trains in expected.spikes.items():
        assert np.array_equal(found.spikes[name].raster(), trains.raster()), name
    assert found.events == expected.events
    assert np.array_equal(found.membrane, expected.membrane)


def random_layer(random, inputs, neurons, kind, extreme):
    largest = 127 if extreme else 40
    weights = 2 * random.integers(-largest // 2, largest + 1, (neurons, inputs))
    if extreme:
        weights[0], weights[-1] = 254, -254 if kind == "negative" else -256
    weights[random.random(weights.shape) < 0.2] = 0
    shared = {"weights": weights, "sparse": bool(random.integers(2))}
    decays = random.choice([1, 1, 4096, *random.integers(1, 4096, 3)], 2).tolist()
    if kind == "zero":
        highest = 2**17 if extreme else 300
        return layer(
            threshold=random.choice([1, *random.integers(1, highest, 2)], neurons),
            bias=random.integers(-20, 20, neurons) * (200 if extreme else 1),
            current_decay=decays[0],
            voltage_decay=decays[1] - 1 + random.integers(2).item(),
            **shared,
        )
    highest = 16256 if extreme else 600
    grid = 2 << feedback_exponent(highest)
    names = ["threshold", "subtract"] + ["negative_threshold", "negative_subtract"] * (
        kind == "negative"
    )
    vectors = {name: grid * random.integers(1, highest // grid + 1, neurons) for name in names}
    return layer(current_decay=decays[0], voltage_decay=4096, **vectors, **shared)


def random_case(seed, kind, depth, extreme=False, branches=1):
    """A network and its input. The first node is silent and the second fires everywhere."""
    random = np.random.default_rng(seed)
    inputs, steps = 150 if extreme else 12, int(random.integers(6, 25))
    sizes = [inputs, *random.integers(2, 10, depth - 1), 3]
    chains = tuple(
        tuple(random_layer(random, *sizes[d : d + 2], kind, extreme) for d in range(depth))
        for _ in range(branches)
    )
    rates = random.random((6, inputs)) * (random.random((6, inputs)) < 0.6)
    rates[0], rates[1] = 0, 1
    return chained(steps, *chains), encode(rates, steps, "bernoulli", seed=seed)


def random_edges(random, nodes):
    """Weighted and directed, with an isolated first node."""
    adjacency = random.uniform(0.2, 2, (nodes, nodes)) * (random.random((nodes, nodes)) < 0.35)
    adjacency[0] = adjacency[:, 0] = 0
    return Edges.of(adjacency)


def tangled_case(seed, kind, on_graph=True, nodes=9):
    """A network with a cycle through two populations, a shortcut that needs a delay and, on a
    graph, edges within and between populations. With it come its input and those edges.
    """
    random = np.random.default_rng(seed)
    populations, projections = {}, []
    sizes = {INPUT: 8, "a": 4, "b": 4, "c": 5, "out": 3}
    for source, target in (
        (INPUT, "a"),
        ("a", "b"),
        ("b", "c"),
        ("c", "b"),
        ("c", "out"),
        ("a", "out"),
    ):
        weights, skips, population = random_layer(random, sizes[source], sizes[target], kind, False)
        populations[target] = replace(population, bias=None)
        projections.append(Projection(source, target, weights, int(random.integers(3)), skips))
    for source, target in [("a", "a"), ("a", "b"), ("out", "out")] * on_graph:
        gains = random.integers(-150, 400, sizes[source])
        relation = ("summed", "normalised")[random.integers(2)]
        projections.append(EdgeProjection(source, target, gains, relation))
    ties = "membrane" if on_graph and kind == "subtract" else "timing"
    network = Network(8, populations, tuple(projections), ("out",), 11, ties)
    trains = encode(random.random((nodes, 8)), 11, "bernoulli", seed=seed)
    return network, trains, random_edges(random, nodes) if on_graph else None


seeds = st.integers(0, 2**31)
kinds = st.sampled_from(["zero", "subtract", "negative"])
