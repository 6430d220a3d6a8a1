"""The GPU's kernels, on a card if there is one, and always in Triton's interpreter and compiler."""

import gc
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import QUICK, ROOT, python, random_case
from scipy import sparse

import neurograph
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate, keep, parameter_table
from neurograph.nn import Conv, Dense, GraphConv, Neurons, Windows, along_edges, export, fast
from neurograph.spikes import encode

triton = pytest.importorskip("triton")
from neurograph.kernels import gpu, gpu_edges  # noqa: E402

on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def assert_close(expected, found, tolerance=1e-4):
    for ours, theirs in zip(expected, found, strict=True):
        assert 0 < ours.abs().max() < np.inf
        assert (ours - theirs.cpu()).abs().max() <= tolerance * ours.abs().max()


def passes(function, arrays, device):
    """The function's outputs, and the arrays' gradients for a random direction of those."""
    leaves = [torch.tensor(each, device=device).float().requires_grad_() for each in arrays]
    outputs, random = function(*leaves), torch.Generator().manual_seed(0)
    directions = [torch.randn(each.shape, generator=random).to(device) for each in outputs]
    gradients = torch.autograd.grad(outputs, leaves, directions)
    return [each.detach().cpu() for each in outputs], [each.cpu() for each in gradients]


def compare(on_cpu, on_gpu, arrays, device):
    (expected, gradients), (found, gpu_gradients) = (
        passes(on_cpu, arrays, "cpu"),
        passes(on_gpu, arrays, device),
    )
    assert all(map(torch.equal, expected, found, strict=False)) and expected[0].any()
    assert_close(gradients, gpu_gradients)
    return expected[0]


def check_neurons(device, rounds):
    fired = set()
    for seed, kind in enumerate(["zero", "subtract", "negative"] * rounds):
        network, trains = random_case(seed, kind, 1, extreme=seed % 2)
        layer = network.populations["0.0"]
        drive = np.tile(trains.drive(network.projections[0].weights), (1, 20, 1))  # two blocks
        keeps = keep(layer.current_decay), keep(layer.voltage_decay)

        def through(dynamics, keeps=keeps):
            def function(given, table):
                voltage = given.clone()
                return dynamics.apply(voltage, table, keeps, (0.7, 2.0)), voltage

            return function

        arrays = drive, parameter_table(layer)
        spikes = compare(through(fast.Dynamics), through(gpu.Dynamics), arrays, device)
        fired |= set(spikes.unique().tolist())
    assert fired == {-1, 0, 1}


def awkward_edges(random, nodes):
    """Directed, with stored zeros, an isolated node, a hub that hears and one that is heard.

    Weights in eighths put many synapses halfway between two levels.
    """
    weights = random.integers(1, 12, (nodes, nodes)) / 8
    linked = random.random(weights.shape) < 4 / nodes
    linked[1], linked[:, 2] = True, True
    linked[0] = linked[:, 0] = False
    matrix = sparse.csr_matrix(weights * linked)
    matrix.data[::17] = 0
    return Edges.of(matrix)


def check_edges(device, nodes, steps, widths):
    for seed, channels in enumerate(widths):
        random, subtracts = np.random.default_rng(seed), seed % 2 == 0
        relation = ("summed", "normalised")[seed % 3 == 1]
        route = along_edges.Route(awkward_edges(random, nodes), relation, "")
        assert all(each.hubs for each in gpu_edges.held(route.coefficients, torch.device(device)))
        gains = np.append(8, random.integers(-150, 400, channels - 1))
        table = np.zeros((5, channels))
        table[0], table[3] = 2 * random.integers(50, 300, channels), np.inf
        table[1 + subtracts] = table[0] if subtracts else random.integers(-20, 20, channels)
        keeps = keep(int(random.integers(1, 900))), 0.0 if subtracts else keep(300)
        block = SimpleNamespace(keeps=keeps, settings=Neurons(surrogate_width=0.5))
        drive = random.integers(-300, 500, (steps - 2 * subtracts, nodes, channels))

        def recurrence(kernels, others=(block, route, steps)):
            return lambda *leaves: kernels.Recurrence.apply(*leaves, *others)

        def delivery(kernels, route=route):
            return lambda *leaves: [kernels.Delivery.apply(*leaves, route)]

        compare(recurrence(along_edges), recurrence(gpu_edges), (drive, table, gains), device)
        signed = random.choice([-1, 0, 0, 1], (2, nodes, channels))
        compare(delivery(along_edges), delivery(gpu_edges), (signed, gains), device)
    matrix, dense = route.coefficients[:5], torch.randn(nodes, 3)
    product = gpu_edges.Tiles.of(matrix, device) @ dense.to(device)
    assert_close([torch.from_numpy(matrix @ dense.numpy())], [product])
    doubled = gpu_edges.Tiles.of(matrix, device).holding(2 * matrix.data) @ dense.to(device)
    assert torch.equal(doubled, 2 * product)


def test_interpreted_kernels_fire_the_cpus_spikes():
    code = "from kernels.test_gpu import *; check_neurons('cpu', 1); check_edges('cpu', 75, 4, [33, 3])"  # noqa: E501
    python(code, env={**os.environ, "TRITON_INTERPRET": "1"}, cwd=ROOT / "tests")


@pytest.mark.parametrize(
    "name", ["integrate", "backpropagate", "send", "send_back", "advance", "retreat"]
)
def test_kernels_compile_for_an_h100_without_nvcc(name):
    from triton.backends.compiler import GPUTarget

    kernel = getattr(gpu, name, None) or getattr(gpu_edges, name)
    values = {"steps": 2, "block": gpu.BLOCK, "rows": gpu_edges.ROWS, "width": 4, "channels": 3}
    constants = {each.name: values[each.name] for each in kernel.params if each.is_constexpr}
    kinds = dict.fromkeys(["keep_u", "keep_v", "sharpness", "peak"], "fp32")
    kinds |= dict.fromkeys(["size", "width", "number", "span", "steps", "hubs"], "i32")
    kinds |= {"slots": "*i32", "columns": "*i32"} | dict.fromkeys(constants, "constexpr")
    if name in ("integrate", "advance"):
        kinds |= {"keep_u": "i32", "keep_v": "i32", "state": "*i32"}
    signature = {argument: kinds.get(argument, "*fp32") for argument in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"].startswith(b"\x7fELF")


def test_a_graph_is_sent_to_a_device_once_and_leaves_it_with_its_matrix():
    matrix, device = sparse.eye(3, format="csr"), torch.device("cpu")
    assert gpu_edges.held(matrix, device) is gpu_edges.held(matrix, device)
    key = id(matrix), device
    del matrix
    gc.collect()
    assert key not in gpu_edges._HELD


@pytest.mark.parametrize(("encoder", "power"), [("once", 1), ("bernoulli", 12), ("rate", 1)])
def test_input_reaches_a_gpu_as_the_same_sums(encoder, power):
    random, device = np.random.default_rng(0), "cuda" if torch.cuda.is_available() else "cpu"
    rates = random.random((9, 20)) ** power * (random.random((9, 20)) < 0.6)
    rates[-1] = 0
    trains = encode(rates, 5, encoder)
    compare(
        lambda weights: [fast.InputSynapses.apply(weights, trains)],
        lambda weights: [fast.copied_input(weights, trains)],
        [random.integers(-256, 256, (4, 20))],
        device,
    )


@on_a_card
def test_kernels_on_a_card_fire_the_cpus_spikes():
    check_neurons("cuda", 8)
    check_edges("cuda", 3000, 12, [7, 1, 16, 24, 32, 70])


@on_a_card
def test_a_deep_network_on_a_card_is_the_cpus_and_repeats_itself():
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    edges, trains = awkward_edges(random, 2000), encode(random.random((2000, 36)), 12, "rate")
    blocks = torch.nn.Sequential(
        Conv(Windows(6, 6, 1, 3, 1, 1), 2, Neurons(thresholds="layer", threshold=0.3)),
        Dense(72, 20, Neurons(threshold=0.3)),
        GraphConv(20, 24, graph=edges, gain=0.4),
        *(GraphConv(24, 24, graph=edges, gain=0.2, input_gain=0.7) for _ in range(4)),
    )
    direction, found = torch.randn(2000, 24, 12), []
    for device in "cpu", "cuda", "cuda":
        learned = [each for each in blocks.to(device).parameters() if each.requires_grad]
        spikes = blocks(trains)
        found.append([spikes.cpu(), *torch.autograd.grad(spikes, learned, direction.to(device))])
    expected = emulate(export(blocks, steps=12), trains, edges).output()
    assert expected.any() and all(np.array_equal(expected, each[0].detach()) for each in found)
    assert_close(found[0], found[1], 2e-3)  # cuDNN rounds a convolution's gradient to TF32
    assert all(map(torch.equal, found[1][2:], found[2][2:], strict=False))


@on_a_card
@pytest.mark.parametrize("kind", ["default", "precomputed", "deep"])
def test_a_network_trained_on_a_card_verifies_on_lava(graph, kind):
    options = {"recipe": kind, "changes": QUICK}
    if kind == "deep":
        graph = replace(graph, arcs=sparse.triu(graph.adjacency, format="csr"))
        options = {"changes": QUICK | {"deep.layers": [2]}}
    report = neurograph.run(graph, device="cuda", baselines=False, **options).report
    assert report["training"]["device"] == "cuda" and report["accuracy"]["test"] > 0.7
    assert report["lava"]["spikes"] > 0 == report["lava"]["mismatched_spikes"]
