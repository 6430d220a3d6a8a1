"""The block whose synapses are a graph's edges."""

import numpy as np
import pytest
import torch
from helpers import random_edges, seeds, tangled_case
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from neurograph import InputError, nn
from neurograph.door import slayer
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.nn import along_edges
from neurograph.spikes import encode
from neurograph.targets.target import Input

SETTINGS = [
    nn.Neurons(reset="subtract", weight_exponent=1, threshold=0.5, surrogate_width=0.5),
    nn.Neurons(reset="subtract", threshold=0.4, leak=0.1, thresholds="layer"),
    nn.Neurons(reset="subtract-before-leak", threshold=0.1, tau=4),
    nn.Neurons(threshold=0.5, leak=0.2, current_decay=0.5),
]


def stack(seed, neurons):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    edges = random_edges(random, 10)
    blocks = torch.nn.Sequential(
        nn.GraphConv(12, 6, neurons, edges),
        nn.Dense(6, 5, nn.Neurons(threshold=0.3)),
        nn.GraphConv(5, 3, neurons, edges, gain=0.3, relation="summed"),
        nn.GraphConv(3, 3, neurons, edges, gain=-0.2, input_gain=0.7),
    )
    for block in blocks:
        block.threshold_gain.data.normal_(0, 0.2)
        block.synapse.weight.data.add_(0.4)
        block.clip()
    blocks[0].edge_gain.data.normal_(0.3, 0.5)
    return blocks, encode(random.random((10, 12)) ** 2, 9, "bernoulli", seed=seed), edges


@pytest.mark.parametrize("neurons", SETTINGS)
@settings(max_examples=4)
@given(seeds)
def test_kernels_slayer_and_emulator_agree_in_a_stack(neurons, seed):
    blocks, trains, edges = stack(seed, neurons)
    direction, passes = torch.randn(10, 3, 9), []
    learned = [each for each in blocks.parameters() if each.requires_grad]
    for fast in True, False:
        for block in blocks:
            block.fast = fast
        spikes = blocks(trains)
        loss = (spikes * direction).sum() + blocks[0].rates(trains).square().sum()
        passes.append((spikes, torch.autograd.grad(loss, learned)))
    (spikes, gradients), (slayers_spikes, slayers_gradients) = passes
    assume(spikes.any())
    assert torch.equal(spikes, slayers_spikes)
    activity = emulate(nn.export(blocks, steps=9), trains, edges)
    assert np.array_equal(activity.output(), spikes.detach().numpy())
    assert activity.events.edge_synaptic_ops > 0
    for ours, theirs in zip(gradients, slayers_gradients, strict=True):
        assert theirs.abs().max() > 0
        assert (ours - theirs).abs().max() <= 1e-3 * theirs.abs().max()


def test_it_is_a_slayer_block_that_takes_tensors_and_any_graph(graph):
    torch.manual_seed(0)
    block = nn.GraphConv(24, 3)
    spikes = (torch.rand(graph.nodes, 24, 8) < 0.5).float().requires_grad_()
    assert isinstance(block, slayer.CubaDense)
    with pytest.raises(InputError, match="Bind"):
        block(spikes)
    block.synapse.weight.data.abs_()
    linked, apart = block.bind(graph)(spikes), block.bind(0 * graph.adjacency)(spikes)
    linked.sum().backward()
    assert linked.sum() > apart.sum() > 0 and spikes.grad.any()


def test_spike_counts_approach_personalised_pagerank(graph):
    torch.manual_seed(0)
    block = nn.GraphConv(24, 3, graph=graph, gain=0.5)
    block.synapse.weight.data.uniform_(-0.5, 4)
    trains = encode(graph.features, 60, "once")
    drive = graph.features @ block.weights().detach().numpy().T * 2 / 508
    smooth, expected = block.edges.coefficients("normalised"), 0 * drive
    for _ in range(30):  # a neuron keeps half a spike on average
        expected = np.maximum(drive + 0.5 * smooth @ expected - 0.5, 0)
    counts = block(trains).sum(dim=2).detach().numpy()
    assert expected.mean() > 2 and np.abs(counts - expected).mean() < 0.35


@settings(max_examples=15)
@given(seeds, st.sampled_from(["zero", "subtract", "negative"]))
def test_a_part_and_a_part_of_that_fire_as_in_the_whole_graph(seed, kind):
    network, trains, edges = tangled_case(seed, kind, nodes=14)
    whole, rows = emulate(network, trains, edges), np.random.default_rng(seed).permutation(14)[:8]
    assume(whole.events.edge_synaptic_ops)
    (part,) = Input(trains, edges).parts(network, [rows])
    (inner,) = part.parts(network, [np.array([5, 1, 2])])
    for given_part, own in (part, rows), (inner, rows[[5, 1, 2]]):
        for name, spikes in emulate(network, *given_part).spikes.items():
            assert np.array_equal(spikes.raster(), whole.spikes[name][own].raster())


@pytest.mark.parametrize("neurons", [1, 3, 7, 10, 24, 40, 70])
def test_reading_all_spikes_delivers_what_their_events_do(neurons):
    """Weights in eighths put many synapses halfway between two levels; some are clipped."""
    random = np.random.default_rng(neurons)
    weights = random.integers(12, size=(300, 300)) / 8 * (random.random((300, 300)) < 0.9)
    route = along_edges.Route(Edges.of(weights), "summed", "")
    gains = np.float32(np.append(8, random.integers(-400, 400, neurons - 1)))
    spikes = random.choice(np.int8([-1, 0, 1, 1]), (300, neurons))
    expected, found = np.ones((2, 300, neurons), np.float32)
    route.edges.deliver(gains, "summed", spikes, None, expected)
    route.deliver(gains, spikes, 0, found)
    assert not along_edges._events_are_faster(spikes, route.edges.weights.nnz)
    assert np.array_equal(found, expected) and np.ptp(found) > 0
