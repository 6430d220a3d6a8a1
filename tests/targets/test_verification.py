"""Each way in which the check on Lava can fail."""

import json
from dataclasses import replace

import numpy as np
from helpers import cli, cli_json, tangled_case, with_weights

import neurograph
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts
from neurograph.spikes import listed
from neurograph.targets.verify import verify


def checked(**changes):
    expected = emulate(*tangled_case(1, "subtract"))
    found = replace(expected, **{name: change(expected) for name, change in changes.items()})
    return verify(found, expected, expected.output()[:2], np.arange(2))


def test_a_hidden_spike_of_an_untested_node_is_compared():
    def flipped(activity):
        raster = activity.spikes["b"].raster()
        raster[4, 7, 2] ^= 1
        return activity.spikes | {"b": listed(raster)}

    assert checked()["passed"]
    check = checked(spikes=flipped)
    assert (check["mismatched_spikes"], check["passed"]) == (1, False)
    where = [check["first_difference"][key] for key in ("population", "node", "class", "step")]
    assert where == ["b", 7, 2, 4]


def test_other_membranes_or_events_fail():
    assert "membranes" in checked(membrane=lambda each: each.membrane + 1 / 64)["fault"]
    assert "messages" in checked(events=lambda each: each.events + EventCounts(messages=1))["fault"]


def test_a_network_that_never_fires_fails(trained, tmp_path):
    silent = with_weights(trained, 0 * trained.network.projections[0].weights)
    replace(silent, test=replace(silent.test, spikes=0 * silent.test.spikes)).save(tmp_path)
    check = cli_json("simulate", tmp_path, code=1)["lava"]
    assert check["mismatched_spikes"] == 0 and "no output neuron fired" in check["fault"]


def test_a_report_that_priced_other_events_fails(folder):
    report = json.loads((folder / "report.json").read_text())
    report["events"]["edge_synaptic_ops"] *= 0.9
    (folder / "report.json").write_text(json.dumps(report))
    result = cli("simulate", folder)
    assert result.exit_code == 1 and "edge_synaptic_ops" in result.stdout


def test_a_limit_runs_just_those_nodes_of_a_graph(trained, folder, tmp_path):
    vectors = tmp_path / "spikes.npz"
    check = neurograph.simulate(folder, limit=20, save_spikes=vectors)["lava"]
    assert check["passed"] and check["nodes"] == 20
    assert check["populations"]["0.0"]["spikes"] == trained.test.spikes[:20].sum() > 0
    assert np.array_equal(np.load(vectors)["nodes"], trained.test.nodes[:20])
