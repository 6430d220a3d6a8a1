"""Everything here runs on the real Lava runtime."""

import re

import numpy as np
import psutil
import pytest
from helpers import (
    QUICK_PAPER,
    ROOT,
    assert_same_activity,
    chained,
    cli,
    cli_json,
    layer,
    network_bytes,
    python,
    random_case,
    seeds,
    tangled_case,
    with_weights,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import neurograph
from neurograph.network.emulator import emulate, trace
from neurograph.spikes import encode
from neurograph.targets import lava
from neurograph.targets.lava import Lava

KINDS = ["zero", "subtract", "negative"]


def assert_equals_lava(network, trains, layout, edges=None):
    expected = emulate(network, trains, edges)
    assume(expected.output().any())
    assert_same_activity(Lava(layout).run(network, trains, edges), expected)


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seeds, st.integers(1, 3), st.integers(1, 2))
def test_the_emulator_equals_lava_abreast(kind, extreme, seed, depth, branches):
    assert_equals_lava(*random_case(seed, kind, depth, extreme, branches), "abreast")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seeds, st.integers(1, 2))
def test_the_emulator_equals_lava_one_node_at_a_time(kind, seed, depth):
    assert_equals_lava(*random_case(seed, kind, depth), "chip")


@pytest.mark.parametrize(
    ("layout", "on_graph"), [("abreast", True), ("chip", True), ("abreast", False), ("chip", False)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_cycles_shortcuts_and_edges_equal_lava(kind, layout, on_graph):
    network, trains, edges = next(
        case
        for case in (tangled_case(seed, kind, on_graph) for seed in range(len(layout), 99))
        if all(each.matrix.nnz for each in emulate(*case).spikes.values())
    )
    assert_same_activity(Lava(layout).run(network, trains, edges), emulate(network, trains, edges))


@pytest.mark.parametrize("kind", ["subtract", "negative"])
def test_waves_of_a_graph_replay_what_crosses_their_boundary(kind, monkeypatch):
    case, waves, run = tangled_case(1, kind), [], lava.LavaWorker.run
    monkeypatch.setattr(lava, "_WAVE_SYNAPSES", 1000)
    monkeypatch.setattr(lava.LavaWorker, "run", lambda *a: waves.append(a[1]) or run(*a))
    assert_same_activity(Lava().run(*case), emulate(*case))
    assert len(waves) > 1 and any(
        len(each["lines"])
        for wave in waves
        for name, each in wave.sources.items()
        if name.endswith("outside")
    )
    assert {each["process"] for each in waves[0].blueprint["populations"].values()} == {"LIF"}


def test_wrap_and_saturation_happen_and_match():
    weights = np.repeat([[254], [-256], [-20]], 100, axis=1)
    network = chained(24, [layer(weights, np.full(3, 2**17 - 1), 1, 0)])
    trains = encode(np.ones((1, 100)), 24)
    spikes, voltage = trace(network, trains)["0.0"]
    assert voltage.min() == (1 - 2**23) / 64 and voltage.max() == (2**23 - 1) / 64
    assert spikes[:, 0, 1].any()  # only a wrapped current can fire a neuron with no positive weight
    assert np.array_equal(Lava().run(network, trains).output(), spikes.transpose(1, 2, 0))


def test_a_membrane_beyond_the_flush_is_refused_on_the_chip_layout():
    only = layer(np.full((1, 100), 254), np.array([2]), 1, 4096, subtract=np.array([2]))
    with pytest.raises(neurograph.InputError, match="abreast"):
        Lava("chip").run(chained(4, [only]), encode(np.ones((2, 100)), 4))


def test_waves_and_wholly_silent_input_change_nothing(monkeypatch):
    network, trains = random_case(3, "zero", 1)
    monkeypatch.setattr(lava, "_WAVE_SYNAPSES", 40)
    assert emulate(network, trains).output().any()
    assert np.array_equal(Lava().run(network, trains).output(), emulate(network, trains).output())


def test_memory_does_not_grow_with_the_waves(monkeypatch):
    only = layer(np.full((100, 200), 2), np.full(100, 50), 4096, 0)
    run, sizes = lava.LavaWorker.run, []

    def measured(worker, *arguments):
        records = run(worker, *arguments)
        sizes.append(psutil.Process(worker._process.pid).memory_info().rss)
        return records

    monkeypatch.setattr(lava.LavaWorker, "run", measured)
    monkeypatch.setattr(lava.layouts, "shared", lambda *_: False)
    monkeypatch.setattr(lava, "_WAVE_SYNAPSES", 4_000_000)  # over 20 MB of them
    assert Lava().run(chained(2, [only]), encode(np.ones((2400, 200)), 2)).output().any()
    assert len(sizes) >= 12 and sizes[10] - sizes[2] < 80e6


@pytest.mark.parametrize("layout", ["abreast", "chip"])
@pytest.mark.parametrize("name", ["trained", "precomputed"])
def test_a_trained_network_matches_with_the_same_event_counts(name, layout, request, tmp_path):
    trained = request.getfixturevalue(name)
    folder = trained.save(tmp_path).folder
    result = cli_json("simulate", folder, "--layout", layout)
    assert result["lava"]["nodes"] == 210 and result["lava"]["spikes"] > 300
    assert result["lava"]["mismatched_spikes"] == 0
    assert result["events"] == trained.report["events"]
    assert neurograph.open_run(folder).report["lava"] == result["lava"]


@pytest.mark.parametrize("backend", ["lava", "emulator"])
def test_one_wrong_weight_fails_verification(folder, trained, backend):
    weights = trained.network.projections[0].weights.copy()
    weights[0, trained.trains.counts()[1].argmax()] ^= 64
    (folder / "network.safetensors").write_bytes(network_bytes(with_weights(trained, weights)))
    check = cli_json("simulate", folder, "--backend", backend, code=1)[backend]
    assert (
        check["mismatched_spikes"] > 0
        and check["first_difference"]["class"] == 0
        and not check["passed"]
    )
    assert "MISMATCH" in cli("simulate", folder, "--backend", backend).stdout


def test_stock_netx_gives_our_spikes_with_the_lines_in_the_docs(precomputed_folder, tmp_path):
    folder = precomputed_folder
    cli_json("export", folder, "--to", tmp_path / "network.net")
    cli_json(
        "simulate",
        folder,
        "--backend=emulator",
        "--limit=25",
        "--save-spikes",
        tmp_path / "spikes.npz",
    )
    vectors = np.load(tmp_path / "spikes.npz")
    assert vectors["output"].shape == (25, 3, 32) and vectors["output"].sum() > 100
    assert vectors["input"].dtype == np.int8 and vectors["labels"].shape == (25,)
    lines = re.search(
        r"```python\n([^`]*netx\.hdf5[^`]*)```", (ROOT / "docs/deployment.md").read_text()
    )[1]
    python(f"{lines}\nnp.save('found', output)", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "found.npy"), vectors["output"])


@pytest.mark.parametrize("recipe", ["precomputed", "spikinggcn-n"])
def test_the_exported_process_runs_in_a_users_own_graph(graph, precomputed_folder, recipe):
    folder = precomputed_folder
    if recipe != "precomputed":
        neurograph.train(graph, recipe=recipe, changes=QUICK_PAPER, out=folder, overwrite=True)
    printed = python(ROOT / "deploy/own_graph.py", folder)
    assert re.search(r"^0 of [1-9]\d+ spikes differ", printed)


def test_the_loihi_example_runs_on_the_simulator_and_names_what_a_chip_needs(folder):
    assert "0 spikes differ" in python(ROOT / "deploy/loihi2.py", folder, "--simulate", "--limit=5")
    result = cli("simulate", folder, "--backend", "loihi2")
    assert result.exit_code == 2 and "nxcore" in result.stderr


def test_a_network_process_names_the_recipe_that_it_can_carry(trained):
    code = "import sys, neurograph as n\ntry: n.NetworkProcess(n.open_run(sys.argv[1]).network)\n"
    printed = python(code + "except n.InputError as error: print(error)", trained.folder)
    assert "--recipe precomputed" in printed
