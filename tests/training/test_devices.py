"""Choosing a device, and what happens when it fails."""

import numpy as np
import pytest
import torch
from helpers import QUICK

import neurograph
from neurograph.nn import Neurons, SpikingClassifier
from neurograph.spikes import encode
from neurograph.training import devices


@pytest.mark.parametrize(
    ("updates", "gpu_seconds", "same", "chosen"),
    [
        (1000, 0.1, True, "cuda"),
        (1000, 0.9, True, "cpu"),
        (1000, 0.1, False, "cpu"),
        (5, 0.1, True, "cpu"),
    ],
)
def test_the_gpu_is_chosen_only_if_faster_exact_and_worth_it(
    monkeypatch, updates, gpu_seconds, same, chosen
):
    trials = {"cpu": (1.0, torch.ones(2)), "cuda": (gpu_seconds, torch.ones(2) * same)}
    monkeypatch.setattr(devices, "_trial", lambda model, batch, device: trials[device.type])
    assert devices.faster_device(None, None, updates).type == chosen


def test_a_gpu_that_fails_leaves_the_model_as_it_was(monkeypatch):
    monkeypatch.setattr(devices, "GPU", torch.device("cuda:99"))
    model, trains = SpikingClassifier(9, 3, Neurons(threshold=0.1)), encode(np.ones((4, 9)), 8)
    before = model.spikes(trains)
    assert devices.faster_device(model, lambda: model(trains), 10**9).type == "cpu"
    assert before.any() and torch.equal(model.spikes(trains), before)
    assert all(each.grad is None for each in model.parameters())


@pytest.mark.parametrize("device", ["auto", "cuda:99"])
def test_a_gpu_that_is_listed_but_fails_ends_only_a_run_that_asked_for_it(
    graph, monkeypatch, device
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 100)
    monkeypatch.setattr("neurograph.training.method.torch_device", _listed)
    monkeypatch.setattr(devices, "GPU", torch.device("cuda:99"))
    monkeypatch.setattr(devices, "_WORTH_TRYING", 0)
    options = {"changes": QUICK, "device": device, "baselines": False}
    if device == "auto":
        assert neurograph.train(graph, **options).report["training"]["device"] == "cpu"
    else:
        with pytest.raises(neurograph.InputError, match=r"'cuda:99' failed \(.+\); use --device"):
            neurograph.train(graph, **options)


def _listed(name):
    return None if name == "auto" else devices.torch_device(name)
