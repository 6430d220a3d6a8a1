import time

import numpy as np
import pytest
import torch
from helpers import QUICK, ROOT, chained, layer

import neurograph
from neurograph import InputError
from neurograph.data import choose_split
from neurograph.evaluation import comparison, measured
from neurograph.hardware.energy import Placement, chip_energy
from neurograph.hardware.fit import Load, check_fit
from neurograph.hardware.meter import Meter
from neurograph.hardware.profiles import citations, load_profile, load_profiles
from neurograph.network.events import EventCounts
from neurograph.training.baselines import train_baseline

# SpikingGCN on a Cora node, worked out by hand.
CORA = EventCounts(
    input_spikes=3600, synaptic_ops=25200, neuron_updates=1400, output_spikes=135, messages=3600
)


def fit(chip, *sizes, steps=32, levels=(-256, 254), thresholds=1, **fields):
    layers = []
    for inputs, neurons in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        vectors = {name: np.full(neurons, value) for name, value in fields.items()}
        threshold = 2 + 2 * (np.arange(neurons) % thresholds)
        layers.append(layer(np.resize(levels, (neurons, inputs)), threshold, 1, 4096, **vectors))
    return check_fit(chained(steps, layers), Load(), load_profile(chip).limits)


def broken(result):
    return {each.limit: each for each in result.violations}


def test_the_shipped_profiles_cite_every_constant():
    profiles = load_profiles()
    assert set(profiles) == {
        "rolls",
        "loihi1",
        "loihi2",
        "truenorth",
        "spinnaker",
        "odin",
        "titan_rtx",
        "a100",
        "h100",
    }
    for profile in profiles.values():
        assert len(citations(profile)) >= 2
    assert "proxy" in profiles["loihi2"].title
    assert profiles["titan_rtx"].joules_per_mac * 10031 == pytest.approx(0.344e-6, rel=0.01)


def test_energy_equals_the_figures_worked_out_by_hand():
    loihi = chip_energy(load_profile("loihi1"), CORA, Placement(200, 1), 1e-6)
    parts = {"synaptic_ops": 0.5947e-6, "neuron_updates": 0.1134e-6, "spike_traffic": 0.00612e-6}
    assert loihi["components"] == pytest.approx(parts, rel=1e-3)
    assert loihi["joules_per_node_range"] == pytest.approx([0.714e-6, 1.405e-6], rel=1e-3)
    assert loihi["pipeline_joules_per_node"] == pytest.approx(1.714e-6, rel=1e-3)
    calibrated = loihi["constant_sets"][1]
    assert calibrated["latency_seconds"] == pytest.approx(291e-6, rel=0.01)
    assert calibrated["static_joules_whole_chip"] == pytest.approx(0.104 * 291e-6, rel=0.01)
    assert calibrated["static_joules_cores_used"] == pytest.approx(0.104 * 291e-6 / 128, rel=0.01)
    rolls = chip_energy(load_profile("rolls"), CORA, Placement(200, 1), 0)
    assert rolls["joules_per_node"] == pytest.approx(3735 * 3.7e-12, rel=1e-9)
    assert rolls["static_joules_whole_chip"] == pytest.approx(800e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("synaptic_op =", "synaptic_opp =", "synaptic_opp: unknown field"),
        ("value = 8.43", "value = -8.43", "synaptic_op.value"),
        ('"pJ"', '"ns"', "synaptic_op.unit"),
        ('"chip"', '"asic"', "kind"),
    ],
)
def test_a_faulty_profile_names_the_field(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text((ROOT / "hw_models/odin.toml").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        load_profile(path)


def test_a_users_chip_is_priced(graph, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((ROOT / "hw_models/odin.toml").read_text().replace("8.43", "2"))
    report = neurograph.train(graph, changes=QUICK, profiles=[path]).report
    assert report["energy"]["mine"]["joules_per_node"] / report["events"][
        "synaptic_ops"
    ] * 1e12 == pytest.approx(2)


def test_coras_layer_fits_one_loihi_core_and_rolls_at_four_levels():
    for chip in "loihi1", "loihi2":
        assert (fit(chip, 1433, 7).cores, fit(chip, 1433, 7).violations) == ({"0.0": 1}, ())
    assert list(broken(fit("rolls", 1433, 7))) == ["weight bits"]
    assert not fit("rolls", 1433, 7, levels=(-256, -128, 0, 128)).violations
    assert broken(fit("rolls", 1433, 50, levels=(-128, 128)))["neurons"].value == 50 * 6


def test_a_layer_is_split_over_as_many_cores_as_it_needs():
    # A core holds 2^20 / (1433 x 8) = 91 of these neurons, and 16 thresholds.
    assert fit("loihi1", 1433, 256, 7).cores == {"0.0": 3, "0.1": 1}
    result = fit("loihi1", 10, 64, thresholds=64)
    assert (result.cores, result.violations) == ({"0.0": 4}, ())


def test_every_broken_limit_is_listed_with_its_value_and_fix():
    found = broken(fit("loihi2", 20000, 3, steps=200, subtract=2))
    assert set(found) == {"axons in per core", "reset interval", "synaptic input bits"}
    assert (found["reset interval"].value, found["reset interval"].fix) == (
        201,
        "train with --steps 255",
    )
    assert found["axons in per core"].value > 20000
    assert "cores" in broken(fit("loihi1", 4096, 4200))


def test_a_graph_takes_a_copy_of_its_neurons_for_each_node(trained):
    def cores(nodes, lines, degree):
        load = Load(0, np.full(nodes, lines), np.full(nodes, degree))
        found = check_fit(trained.network, load, load_profile("loihi1").limits)
        return sum(found.cores.values()), set(broken(found))

    assert cores(3000, 0, 0) == (9, set())  # 3 neurons a node, 1,024 a core
    assert cores(4096, 10, 5) == (10 + 3 * 5 + 3, set())  # 4,096 axons in, with the 3 resets
    assert cores(40960, 10, 5) == (280, {"cores"})
    assert "axons in per core" in cores(10, 10, 5000)[1]


def test_the_nodes_of_a_graph_share_its_barriers():
    alone, shared = (
        chip_energy(load_profile("loihi1"), EventCounts(), Placement(12, 256, nodes), 0)
        for nodes in (1, 1000)
    )
    assert alone["latency_seconds"] == pytest.approx(shared["latency_seconds"])
    assert shared["static_joules_whole_chip"] == pytest.approx(2 * 0.029 * 12 * 113e-9 / 1000)


def test_the_verdict_takes_the_cheapest_fair_baseline_and_can_go_either_way(precomputed):
    report = precomputed.report
    found = report["verdict"]["classifier"]
    assert (found["winner"], found["gpu"], found["baseline"]) == ("gpu", "h100", "own_sparse")
    weaker = {**report["baselines"]["own_sparse"], "accuracy": 0.5}
    cheap_chip = {**report["energy"]["loihi1"], "joules_per_node": 1e-15}
    found = comparison._contest(
        report["energy"] | {"loihi1": cheap_chip},
        report["baselines"] | {"own_sparse": weaker},
        report["accuracy"]["test"],
        "joules_per_node",
    )
    assert (found["winner"], found["baseline"]) == ("chip", "own_dense")
    assert found["cheapest_at_any_accuracy"]["baseline"] == "own_sparse"


def test_the_meter_separates_work_from_idle_power():
    """The counter is a model: 10 W always, and 2 J a call."""
    calls = []
    meter = Meter(lambda: 10 * time.perf_counter() + 2 * len(calls), lambda: None, window=0.2)
    idle = meter.idle_watts()
    found = meter.measure(lambda: calls.append(time.sleep(0.01)), 4, idle)
    assert idle == pytest.approx(10, rel=0.2)
    assert found["above_idle_joules_per_node"] == pytest.approx(0.5, rel=0.02)
    assert found["total_joules_per_node"] > 0.5 + 0.02


@pytest.mark.parametrize("name", ["trained", "precomputed"])
def test_the_gpu_workloads_classify_and_reach_the_page(graph, name, request, tmp_path):
    trained = request.getfixturevalue(name)
    rates = trained.classifier.trains(trained.classifier.rates(graph), np.arange(300)).mean_rates()
    split = choose_split(graph, "20/10/70")
    baselines = {name: train_baseline(name, graph, split, 0) for name in ("sgc", "gcn")}
    jobs = measured.workloads(trained.network, rates, graph, baselines, "cpu")
    with torch.no_grad():
        for batches in jobs.values():
            work, nodes = batches["full_batch"]
            assert nodes == 300 and np.mean(work().numpy() == graph.labels) > 0.85
    del jobs["gcn"]
    result = measured.measure(Meter(time.perf_counter, lambda: None, window=0.01), jobs)
    assert result["baselines"]["sgc"]["batch_1"]["nodes"] == 1
    run = neurograph.open_run(trained.folder)
    run.report["measured_gpu"] = {"title": "Test card", **result}
    neurograph.report(run, to=tmp_path / "page.html")
    assert "<b>Measured</b> on the Test card" in (tmp_path / "page.html").read_text()
