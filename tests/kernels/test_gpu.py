"""The GPU's kernels, on a card if there is one, and always in Triton's interpreter and compiler."""

import os
from importlib.metadata import version

import numpy as np
import pytest
import torch
from helpers import QUICK, ROOT, python, random_case

import neurograph
from neurograph.network.emulator import keep, parameter_table
from neurograph.nn import Neurons, SpikingClassifier, fast
from neurograph.spikes import encode
from neurograph.training import devices

pytest.importorskip("triton")
modern = pytest.mark.skipif(version("triton") < "3", reason="needs Triton 3's tools")
on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def check_kernels(device):
    from neurograph.kernels import gpu

    fired = set()
    for seed, kind in enumerate(["zero", "subtract", "negative"] * 4):
        network, trains = random_case(seed, kind, 1, extreme=seed >= 6)
        layer = network.populations["0.0"]
        drive = np.tile(
            trains.drive(network.projections[0].weights), (1, 20, 1)
        )  # more than one block
        keeps, passes = (keep(layer.current_decay), keep(layer.voltage_decay)), []
        direction = torch.from_numpy(np.random.default_rng(seed).normal(size=drive.shape)).float()
        for dynamics, where in (fast.Dynamics, "cpu"), (gpu.Dynamics, device):
            leaves = [
                torch.tensor(each, dtype=torch.float32, device=where, requires_grad=True)
                for each in (drive, parameter_table(layer))
            ]
            voltage = leaves[0].clone()
            spikes = dynamics.apply(voltage, leaves[1], keeps, (0.7, 2.0))
            spikes.backward(direction.to(where))
            passes.append(
                [each.detach().cpu() for each in (spikes, voltage, *(leaf.grad for leaf in leaves))]
            )
        (spikes, voltage, *gradients), (gpu_spikes, gpu_voltage, *gpu_gradients) = passes
        fired |= set(spikes.unique().tolist())
        assert torch.equal(spikes, gpu_spikes) and torch.equal(voltage, gpu_voltage)
        for ours, theirs in zip(gradients, gpu_gradients, strict=True):
            assert 0 < ours.abs().max() < np.inf
            assert (ours - theirs).abs().max() <= 1e-4 * ours.abs().max()
    assert fired == {-1, 0, 1}


@modern
def test_interpreted_kernels_fire_the_cpus_spikes():
    code = "from kernels import test_gpu; test_gpu.check_kernels('cpu')"
    python(code, env={**os.environ, "TRITON_INTERPRET": "1"}, cwd=ROOT / "tests")


@modern
@pytest.mark.parametrize("name", ["integrate", "backpropagate"])
def test_kernels_compile_for_an_h100_without_nvcc(name, monkeypatch, tmp_path):
    import triton
    from triton.backends.compiler import GPUTarget

    from neurograph.kernels import gpu

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, constants = getattr(gpu, name), {"steps": 32, "block": gpu.BLOCK}
    kinds = dict.fromkeys(["keep_u", "keep_v", "sharpness", "peak"], "fp32")
    kinds |= {"size": "i32", "width": "i32"} | dict.fromkeys(constants, "constexpr")
    signature = {argument: kinds.get(argument, "*fp32") for argument in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"].startswith(b"\x7fELF")


@on_a_card
def test_kernels_on_a_card_fire_the_cpus_spikes():
    check_kernels("cuda")


@on_a_card
@pytest.mark.parametrize("recipe", ["default", "precomputed"])
def test_a_network_trained_on_a_card_verifies_on_lava(graph, recipe):
    report = neurograph.run(
        graph, recipe=recipe, changes=QUICK, device="cuda", baselines=False
    ).report
    assert report["training"]["device"] == "cuda" and report["accuracy"]["test"] > 0.7
    assert report["lava"]["spikes"] > 0 == report["lava"]["mismatched_spikes"]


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


def test_a_gpu_that_fails_leaves_the_model_as_it_was():
    model, trains = SpikingClassifier(9, 3, Neurons(threshold=0.1)), encode(np.ones((4, 9)), 8)
    before = model.spikes(trains)
    assert devices.faster_device(model, lambda: trains, 10**9, "cuda:99").type == "cpu"
    assert before.any() and torch.equal(model.spikes(trains), before)
    assert all(each.grad is None for each in model.parameters())
