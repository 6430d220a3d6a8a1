"""Delays, sparse weights and readouts: by hand, and on the real Lava runtime."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_same_activity, python, random_layer
from scipy import sparse

from neurograph.network import INPUT, Network, Population, Projection, Readout
from neurograph.network.circuit import lower
from neurograph.network.emulator import emulate, states
from neurograph.network.populations import NEVER
from neurograph.spikes import encode
from neurograph.targets.blueprint import blueprint
from neurograph.targets.lava import Lava
from neurograph.targets.lava_folder import lava_files
from neurograph.targets.supervisor import lava_worker
from neurograph.targets.target import Input


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    with lava_worker():
        yield


def delayed_case(seed, kind, voltage=False):
    """Every shape of delay, on a cycle too, behind a bias that fires before the first step."""
    random, populations, projections = np.random.default_rng(seed), {}, []
    sizes = {INPUT: 8, "a": 5, "b": 4, "out": 4}
    for source, target, shape in (
        (INPUT, "a", (1, 8)),
        ("a", "b", (1, 1)),
        ("b", "b", (1, 4)),
        ("b", "out", (4, 1)),
        ("a", "out", (1, 5)),
    ):
        weights, skips, populations[target] = random_layer(
            random, sizes[source], sizes[target], kind, False
        )
        delays = random.integers(shape == (1, 1), 4, shape)
        weights = sparse.csr_matrix(weights) if skips else weights
        projections.append(Projection(source, target, weights, delays=delays))
    if kind == "zero":
        populations["a"] = Population(np.full(5, 40), 2000, 500, np.array([50, 0, 9, -9, 30]))
    if voltage:
        populations["out"] = Population(np.full(4, NEVER), 0, 700)
    readout = Readout(np.array([[1, 1, 0, 0], [0, 0, 2, -1]]), np.array([0, 1, 2, 0]), voltage)
    network = Network(8, populations, tuple(projections), ("out",), 12, readout=readout)
    return network, encode(random.random((4, 8)), 12, "bernoulli", seed=seed)


def test_a_delay_holds_a_spike_back():
    relays = Population(np.array([10, 10]), 4096, 4096)
    for delays, steps in ([[2]], [2, 2]), ([[1, 3]], [3, 1]), ([[1], [3]], [1, 3]):
        crossed = Projection(INPUT, "n", np.array([[0, 12], [12, 0]]), delays=np.array(delays))
        network, trains = (
            Network(2, {"n": relays}, (crossed,), ("n",), 4),
            encode([[1, 1]], 4, "once"),
        )
        for output in emulate(network, trains).output(), states(network, trains)["n"].spikes:
            assert output[0].nonzero()[1].tolist() == steps
        later = replace(network, readout=Readout(np.array([[1, 2]]), np.array([0, 1])))
        assert emulate(later, trains).output().sum() == 1 + 2 * (steps[1] < 3)


@pytest.mark.parametrize("layout", ["abreast", "chip"])
@pytest.mark.parametrize(("kind", "voltage"), [("zero", True), ("negative", False)])
def test_delays_and_readouts_equal_lava(kind, voltage, layout):
    cases = (delayed_case(seed, kind, voltage) for seed in range(len(layout), 99))
    network, trains = next(each for each in cases if emulate(*each).spikes["b"].matrix.nnz > 20)
    expected = emulate(network, trains)
    assert expected.output().any()
    assert_same_activity(Lava(layout).run(network, trains), expected)


@pytest.mark.parametrize("weight", [0, 12])
def test_one_delay_for_all_is_stored_only_where_there_is_a_synapse(weight):
    """Lava fills a whole matrix with a delay that is given as a number."""
    relays = Population(np.full(3000, 10), 4096, 4096)
    weights = sparse.identity(3000, np.int16, "csr") * weight
    late = Projection(INPUT, "n", weights, delays=np.array([[2]]))
    network, trains = Network(3000, {"n": relays}, (late,), ("n",), 4), encode([[1] * 3000], 4)
    circuit = lower(network)
    alike = replace(circuit, synapses=(replace(circuit.synapses[0], delay=2),))
    (made,) = blueprint(alike)["synapses"]
    assert made["arguments"]["delays"].nnz == 3000 if weight else made["process"] == "Sparse"
    found = Lava().run(network, trains)
    assert found.output().sum() == 6000 * bool(weight)
    assert_same_activity(found, emulate(network, trains))


def test_lavas_states_are_the_emulators():
    network, trains = delayed_case(2, "zero")
    found, expected = (
        Lava("serial").states(network, Input(trains), "a"),
        states(network, trains),
    )
    assert found.spikes.any() and all(map(np.array_equal, found, expected["a"], strict=False))


def test_an_exported_folder_waits_and_reads_voltages(tmp_path):
    network, trains = delayed_case(3, "zero", voltage=True)
    for name, data in lava_files(network, Input(trains), np.arange(4)).items():
        (tmp_path / name).write_bytes(data)
    python(tmp_path / "run.py", "out.npz", cwd=tmp_path)
    assert np.array_equal(
        np.load(tmp_path / "out.npz")["output"], emulate(network, trains).output()
    )
