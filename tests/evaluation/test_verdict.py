import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, cli, cli_json, random_case, tangled_case

import neurograph
from neurograph.evaluation.comparison import price_activity
from neurograph.evaluation.repricing import devices_of, repriced
from neurograph.evaluation.verdict import Scored, fair_models
from neurograph.hardware.profiles import Devices
from neurograph.network.emulator import emulate
from neurograph.reports import decision, pareto
from neurograph.reports.wording import quantity

CHIP = """kind = "chip"
title = "My <chip> $x$"
[[constants]]
name = "Bench: 1"
synaptic_op = {{ value = {}, unit = "pJ", evidence = "primary", source = "lab" }}
step_time = {{ value = 1, unit = "ns", evidence = "primary", source = "lab" }}
static_power = {{ value = 1, unit = "mW", evidence = "primary", source = "lab" }}
[limits]
cores = {{ value = 1, unit = "cores", evidence = "primary", source = "lab" }}
neurons_per_core = {{ value = {}, unit = "neurons", evidence = "primary", source = "lab" }}
"""


def again(run, profiles=(), chip=None, **changes):
    report = run.report | changes
    return repriced(run.network, run.test, report, devices_of(report, profiles, chip))


def scored(run, **validation):
    baselines = run.report["baselines"]
    return {
        name: each | {"validation": validation.get(name, 0)} for name, each in baselines.items()
    }


def on_chip(run, tmp_path, joules, neurons=1000):
    """Against GPUs that have only our own weights to run."""
    (tmp_path / "mine.toml").write_text(CHIP.format(joules, neurons))
    return again(run, [tmp_path / "mine.toml"], "mine", baselines=scored(run, own_sparse=1))


@pytest.mark.parametrize("name", ["trained", "precomputed"])
def test_each_device_has_one_figure_and_pricing_again_gives_the_same(name, request):
    run = request.getfixturevalue(name)
    contest, energy = run.report["verdict"]["pipeline"], run.report["energy"]
    for side in "chip", "gpu":
        device = energy[contest[side]]
        assert contest[f"{side}_joules_per_node"] == device["pipeline_joules_per_node"]
        assert contest[f"{side}_range"] == device["pipeline_joules_per_node_range"]
    for device in energy.values():
        whole, (low, high) = (device[f"pipeline_joules_per_node{e}"] for e in ("", "_range"))
        assert sum(device["pipeline_components"].values()) / whole == pytest.approx(1)
        assert low <= whole <= high
        assert device["kind"] == "chip" or whole >= contest["gpu_joules_per_node"]
    assert all(energy["loihi1"]["pipeline_components"].values())
    assert again(neurograph.open_run(run.folder)) == run.report


def test_the_verdict_goes_either_way_or_is_too_close_to_call(trained, tmp_path):
    contest = on_chip(trained, tmp_path, 0)["verdict"]["pipeline"]
    assert (contest["chip"], contest["winner"]) == ("mine", "chip")
    level = contest["gpu_joules_per_node"] - contest["chip_joules_per_node"]
    level *= 1e12 / trained.report["events"]["synaptic_ops"]
    for joules, neurons, winner, words in (
        (level, 1000, "too close to call", "too close to call"),
        (100 * level, 1000, "gpu", "the GPU wins by"),
        (0, 899, "gpu", "does not fit"),
    ):
        report = on_chip(trained, tmp_path, joules, neurons)
        assert report["verdict"]["pipeline"]["winner"] == winner
        assert words in decision.decision(report)[0]
    assert (
        report["verdict"]["break_even"] is None and "does not fit" in decision.decision(report)[1]
    )
    assert [each.on_front for each in pareto.points([report], ["a"])] == [False, True]


def test_the_winner_changes_where_both_draw_the_same_power(trained, tmp_path):
    report = on_chip(trained, tmp_path, 10_000)
    even, contest = report["verdict"]["break_even"], report["verdict"]["query"]
    assert (even["winner_below"], even["for_want_of_speed"]) == ("chip", False)
    rate, watts = even["queries_per_second"], []
    for device in (report["energy"][contest[side]] for side in ("chip", "gpu")):
        waiting = 1 - rate * device["latency_seconds"]
        watts.append(rate * device["query"]["joules"] + waiting * device["query"]["idle_watts"])
    assert watts[0] == pytest.approx(watts[1]) and even["range"][0] < rate < even["range"][1]


def test_the_rival_is_chosen_on_validation(trained):
    scores = {"own_spiking": Scored(0.8, 0.5), "a": Scored(0.79, 0), "b": Scored(0.789, 1)}
    assert fair_models(scores | {"c": Scored()}) == (["own_spiking", "a"], "validation")
    report = again(trained, baselines=scored(trained, own_features=1, own_dense=1))
    assert report["verdict"]["pipeline"]["baseline"] == "own_features"
    report = again(trained, baselines=scored(trained))
    assert report["verdict"]["pipeline"]["baseline"] == "own_spiking"
    assert "No model without spikes is within a point" in " ".join(decision.caveats(report))


@pytest.mark.parametrize(("joules", "rival"), [(1e-3, "jetson_orin_nano"), (1e-12, "measured")])
def test_a_measurement_takes_the_place_of_its_cards_model(trained, joules, rival, tmp_path):
    batch = {"nodes": 300, "total_joules_per_node": joules, "above_idle_joules_per_node": 0}
    batches = {"own_sparse": {"full_batch": batch | {"seconds_per_call": 1e-5}}}
    measured = {"title": "NVIDIA H100 80GB HBM3", "idle_watts": 1, "baselines": batches}
    report = again(trained, measured_gpu=measured, baselines=scored(trained, own_sparse=1))
    assert report["energy"]["measured"]["pipeline_components"]["measured"] == pytest.approx(joules)
    assert "h100" not in decision.devices(report) and "a100" in decision.devices(report)
    assert (report["verdict"]["pipeline"]["gpu"], report["verdict"]["measured"]["gpu"]) == (
        rival,
        "measured",
    )
    assert "HBM3 (measured)" in " ".join([*decision.decision(report), *decision.caveats(report)])
    assert again(replace(trained, report=report)) == report


@pytest.mark.parametrize("on_graph", [True, False])
def test_a_network_is_priced_from_its_spikes_alone(on_graph):
    network, trains, edges = (
        tangled_case(1, "negative") if on_graph else (*random_case(1, "zero", 2), None)
    )
    prices = price_activity(emulate(network, trains, edges), trains, edges, Devices.load())
    verdict = json.loads(json.dumps(prices, allow_nan=False))["verdict"]
    assert verdict["judged_on"] is None and verdict["pipeline"]["baseline"].startswith("own_")
    assert (
        verdict["pipeline"]["chip_joules_per_node"] > prices["energy"]["loihi1"]["joules_per_node"]
    )


@pytest.mark.parametrize("stored", [None, "format1-drsgnn"])
def test_report_prices_a_stored_run_on_a_users_chip(folder, stored, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored" / stored, tmp_path / "old") if stored else folder
    (tmp_path / "mine.toml").write_text(CHIP.format(2, 1000))
    before = (folder / "report.json").read_bytes()
    options = "--profile", tmp_path / "mine.toml", "--energy-device"
    assert cli("report", folder, *options, "other").exit_code == 2
    result = cli_json("report", folder, *options, "mine")
    mine, contest = result["energy"]["mine"], result["verdict"]["pipeline"]
    assert mine["joules_per_node"] / result["events"]["synaptic_ops"] * 1e12 == pytest.approx(2)
    assert (contest["chip"], (folder / "report.json").read_bytes()) == ("mine", before)
    assert json.loads((folder / "repriced.json").read_text())["verdict"] == result["verdict"]
    rows = dict(csv.reader((folder / "report.csv").open(encoding="utf-8")))
    assert float(rows["energy.mine.pipeline_joules_per_node"]) == contest["chip_joules_per_node"]
    page = (folder / "report.html").read_text()
    assert "<chip>" not in page and page.count(quantity(contest["chip_joules_per_node"])) >= 4
    opening = page[page.index("<body") : page.index("<details")]
    assert "<table" not in opening and "My &lt;chip&gt;" in opening
    assert not re.search(r"<th scope=\"row\">ODIN(?! \(does not fit\))", page)
    old = json.loads(before)["energy"]["loihi1"]["joules_per_node"]
    assert result["energy"]["loihi1"]["joules_per_node"] == pytest.approx(old, rel=1e-12, abs=0)


def test_the_pareto_front_holds_what_nothing_beats(trained):
    def run(score, joules, name="toy"):
        report = json.loads(json.dumps(trained.report))
        report["score"]["test"], report["data"]["name"] = score, name
        report["energy"]["loihi1"]["pipeline_joules_per_node"] = joules
        report["verdict"]["pipeline"]["accuracy"] = None
        return report

    runs = [run(0.7, 1), run(0.9, 3), run(0.8, 4), run(0.6, 1), run(0.1, 9, "other")]
    found = pareto.points(runs, list("abcde"))
    assert np.array_equal([each.on_front for each in found], [1, 1, 0, 0, 1])
