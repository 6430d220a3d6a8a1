"""Everything here runs on the real Lava runtime."""

import re
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from helpers import QUICK_PAPER, ROOT, cli, cli_json, python, random_case, seeds
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import neurograph
from neurograph.network import Layer, Network
from neurograph.network.emulator import emulate, trace
from neurograph.spikes import encode
from neurograph.targets import lava
from neurograph.targets.lava import run_on_lava

KINDS = ["zero", "subtract", "negative"]


def assert_equals_lava(network, trains, layout):
    expected = emulate(network, trains)
    assume(expected.output.any())
    found = run_on_lava(network, trains, layout)
    assert np.array_equal(found.output, expected.output)
    assert found.fired.keys() == expected.fired.keys()
    for name, counts in expected.fired.items():
        assert np.array_equal(found.fired[name], counts)


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(seeds, st.integers(1, 3), st.integers(1, 2))
def test_the_emulator_equals_lava_abreast(kind, extreme, seed, depth, branches):
    assert_equals_lava(*random_case(seed, kind, depth, extreme, branches), "abreast")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(seeds, st.integers(1, 2))
def test_the_emulator_equals_lava_one_node_at_a_time(kind, seed, depth):
    assert_equals_lava(*random_case(seed, kind, depth), "chip")


def test_wrap_and_saturation_happen_and_match():
    weights = np.repeat([[254], [-256], [-20]], 100, axis=1)
    network = Network(((Layer(weights, np.full(3, 2**17 - 1), 1, 0),),), 24)
    trains = encode(np.ones((1, 100)), 24)
    spikes, voltage = trace(network, trains)["0.0"]
    assert voltage.min() == (1 - 2**23) / 64 and voltage.max() == (2**23 - 1) / 64
    assert spikes[:, 0, 1].any()  # only a wrapped current can fire a neuron with no positive weight
    assert np.array_equal(run_on_lava(network, trains).output, spikes.transpose(1, 2, 0))


def test_a_membrane_beyond_the_flush_is_refused_on_the_chip_layout():
    layer = Layer(np.full((1, 100), 254), np.array([2]), 1, 4096, subtract=np.array([2]))
    with pytest.raises(neurograph.InputError, match="abreast"):
        run_on_lava(Network(((layer,),), 4), encode(np.ones((2, 100)), 4), "chip")


def test_waves_and_wholly_silent_input_change_nothing(monkeypatch):
    network, trains = random_case(3, "zero", 1)
    monkeypatch.setattr(lava, "_WAVE_SYNAPSES", 40)
    assert emulate(network, trains).output.any()
    assert np.array_equal(run_on_lava(network, trains).output, emulate(network, trains).output)


def test_memory_does_not_grow_with_the_waves(monkeypatch):
    layer = Layer(np.full((100, 200), 2), np.full(100, 50), 4096, 0)
    run, sizes = lava.LavaWorker.run, []

    def measured(worker, *arguments):
        records = run(worker, *arguments)
        sizes.append(psutil.Process(worker._process.pid).memory_info().rss)
        return records

    monkeypatch.setattr(lava.LavaWorker, "run", measured)
    monkeypatch.setattr(lava, "_WAVE_SYNAPSES", 4_000_000)  # over 20 MB of them
    assert run_on_lava(Network(((layer,),), 2), encode(np.ones((2400, 200)), 2)).output.any()
    assert len(sizes) >= 12 and sizes[10] - sizes[2] < 80e6


@pytest.mark.parametrize("layout", ["abreast", "chip"])
def test_a_trained_network_matches_with_the_same_event_counts(folder, trained, layout):
    result = cli_json("simulate", folder, "--layout", layout)
    assert result["lava"]["nodes"] == 210 and result["lava"]["spikes"] > 1000
    assert result["lava"]["mismatched_spikes"] == 0
    assert result["events"] == trained.report["events"]
    assert neurograph.open_run(folder).report["lava"] == result["lava"]


@pytest.mark.parametrize("backend", ["lava", "emulator"])
def test_one_wrong_weight_fails_verification(folder, trained, backend):
    layer = trained.network.branches[0][0]
    weights = layer.weights.copy()
    weights[0, trained.trains.counts()[1].argmax()] ^= 64
    wrong = replace(trained.classifier, network=Network(((replace(layer, weights=weights),),), 32))
    (folder / "network.safetensors").write_bytes(wrong.to_bytes())
    check = cli_json("simulate", folder, "--backend", backend, code=1)[backend]
    assert check["mismatched_spikes"] > 0 and check["first_difference"]["class"] == 0
    assert "MISMATCH" in cli("simulate", folder, "--backend", backend).stdout


def test_stock_netx_gives_our_spikes_with_the_lines_in_the_docs(folder, tmp_path):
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
    # From Python 3.11 on, Lava cannot be imported without the repairs.
    repaired = "import neurograph.door.runtime, neurograph.door.slayer\n" * (
        sys.version_info >= (3, 11)
    )
    python(f"{repaired}{lines}\nnp.save('found', output)", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "found.npy"), vectors["output"])


@pytest.mark.parametrize("recipe", ["default", "spikinggcn-n"])
def test_the_exported_process_runs_in_a_users_own_graph(graph, folder, recipe):
    if recipe != "default":
        neurograph.train(graph, recipe=recipe, changes=QUICK_PAPER, out=folder, overwrite=True)
    printed = python(ROOT / "deploy/own_graph.py", folder)
    assert re.search(r"^0 of [1-9]\d+ spikes differ", printed)


def test_the_loihi_example_runs_on_the_simulator_and_names_what_a_chip_needs(folder):
    assert "0 spikes differ" in python(ROOT / "deploy/loihi2.py", folder, "--simulate", "--limit=5")
    result = cli("simulate", folder, "--backend", "loihi2")
    assert result.exit_code == 2 and "nxcore" in result.stderr
