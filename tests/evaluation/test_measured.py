"""The GPU's energy meter, and the workloads that it measures."""

import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import QUICK

import neurograph
from neurograph.data import choose_split
from neurograph.evaluation import measured
from neurograph.hardware.meter import Meter, gpu_meter
from neurograph.training.baselines import train_baseline

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def rivals(graph):
    split = choose_split(graph, "20/10/70")
    return {name: train_baseline(name, graph, split, 0) for name in ("sgc", "gcn")}


def test_the_meter_separates_work_from_idle_power():
    """The counter is a model: 10 W always, and 2 J a call."""
    calls = []
    meter = Meter(lambda: 10 * time.perf_counter() + 2 * len(calls), lambda: None, window=0.2)
    idle = meter.idle_watts()
    found = meter.measure(lambda: calls.append(time.sleep(0.001)), 4, idle)
    assert idle == pytest.approx(10, rel=0.2)
    assert found["above_idle_joules_per_node"] == pytest.approx(0.5, rel=0.1)
    waiting = found["total_joules_per_node"] - found["above_idle_joules_per_node"]
    assert waiting == pytest.approx(idle * found["seconds_per_call"] / 4)
    assert found["seconds_per_call"] > 0.0009


def test_the_meter_finds_its_card_by_uuid_where_nvml_numbers_it_otherwise(monkeypatch):
    library = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetHandleByUUID=["GPU-other", "GPU-ours"].index,
        nvmlDeviceGetTotalEnergyConsumption=[5000, 7000].__getitem__,
    )
    monkeypatch.setitem(sys.modules, "pynvml", library)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="ours"))
    with gpu_meter() as meter:
        assert meter.joules() == 7


def test_a_run_on_the_cpu_leaves_the_gpu_alone(monkeypatch):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device", asked.append)
    for device in "cpu", "cuda:1", "auto":
        assert measured.measure_gpu(None, None, None, {}, device) is None
    assert asked == ["cuda:1", "cuda"]


@pytest.mark.parametrize("name", ["trained", "precomputed"])
def test_every_form_of_a_workload_classifies(graph, rivals, name, request):
    trained = request.getfixturevalue(name)
    rates = trained.classifier.trains(trained.classifier.rates(graph), np.arange(300)).mean_rates()
    jobs = measured.workloads(trained.network, rates, graph, rivals, DEVICE)
    prepare = measured.captured if DEVICE == "cuda" else lambda work: work
    assert set(jobs) == {"sgc", "gcn", "own_sparse", "own_dense"}
    with torch.no_grad():
        for calls, nodes in (batches["full_batch"] for batches in jobs.values()):
            for build in calls.values():
                classes = prepare(build())().cpu().numpy()
                assert nodes == 300 and np.mean(classes == graph.labels) > 0.85
    result = measured.measure(Meter(time.perf_counter, lambda: None, window=0.002), jobs)
    assert result["baselines"]["gcn"]["batch_1"]["nodes"] == 1


def test_a_query_gives_its_node_the_scores_of_the_whole_graph(rivals):
    for each in rivals.values():
        near, hop = measured.query(each.inputs.hop), each.inputs.hop
        part = SimpleNamespace(
            times=type(each.inputs.times)(each.inputs.matrix[near]),
            smooth=type(each.inputs.smooth)(hop[near][:, near]),
        )
        assert 1 < len(near) < 100
        assert torch.allclose(each.logits(part)[0], each.logits(each.inputs)[near[0]], atol=1e-5)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_a_card_is_measured(graph):
    found = neurograph.train(graph, changes=QUICK, baselines=True).report["measured_gpu"]
    assert found["title"] == torch.cuda.get_device_name() and 1 < found["idle_watts"] < 1000
    assert 1e-6 < found["baselines"]["gcn"]["batch_1"]["seconds_per_call"] < 1
