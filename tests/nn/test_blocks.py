import numpy as np
import pytest
import torch
from helpers import seeds
from hypothesis import given, settings
from hypothesis import strategies as st

from neurograph.door import slayer
from neurograph.network.emulator import emulate
from neurograph.nn import Dense, Neurons, SpikingClassifier
from neurograph.spikes import encode
from neurograph.training.recipe import load_recipe

SETTINGS = [
    load_recipe("precomputed").neurons.model_copy(update={"threshold": 1.0}),
    Neurons(threshold=0.2, hidden=(9, 5), leak=0.1, current_decay=0.4, bias=True),
    Neurons(threshold=0.3, reset="subtract", leak=0.1, surrogate_width=0.4, surrogate_height=3),
    Neurons(threshold=0.05, tau=4, reset="subtract-before-leak", negative_factor=2, hidden=(6,)),
    Neurons(threshold=0.2, weight_bits=2, weight_range=0.2, thresholds="layer"),
]


def model_and_input(seed, neurons, integration="concatenate"):
    torch.manual_seed(seed)
    model = SpikingClassifier(30, 4, neurons, 4, integration)
    for block in model.branches[0]:
        block.threshold_gain.data.normal_(0, 0.3)
        block.synapse.weight.data.add_(0.4).mul_(1.5)
        block.clip()
    return model, encode(np.random.default_rng(seed).random((8, 30)) ** 3, 16, "bernoulli")


@pytest.mark.parametrize("neurons", SETTINGS)
@settings(max_examples=6)
@given(seeds, st.sampled_from(["concatenate", "layer", "unlearnable"]))
def test_kernels_slayer_and_emulator_agree(neurons, seed, integration):
    model, trains = model_and_input(seed, neurons, integration)
    direction, passes = torch.randn(8, 4, 16), []
    for fast in True, False:
        for block in model.blocks:
            block.fast = fast
        model.zero_grad()
        spikes = model(trains)
        (spikes * direction).sum().backward()
        passes.append((spikes, [p.grad.clone() for p in model.parameters() if p.requires_grad]))
    (spikes, gradients), (slayers_spikes, slayers_gradients) = passes
    assert spikes.abs().sum() > 0
    assert torch.equal(spikes, slayers_spikes)
    assert np.array_equal(emulate(model.export(16), trains).output(), spikes.detach().numpy())
    assert gradients[0].abs().max() > 0
    for ours, theirs in zip(gradients, slayers_gradients, strict=True):
        assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max() + 1e-4


def test_with_one_threshold_a_block_is_slayers_stock_block():
    torch.manual_seed(0)
    ours = Dense(30, 5, Neurons(threshold=0.5, leak=0.25, current_decay=0.5))
    cuba = {"threshold": 127 / 64, "current_decay": 0.5, "voltage_decay": 0.25}
    stock = slayer.CubaDense(cuba, 30, 5, delay_shift=False)
    stock.synapse.weight.data = ours.synapse.weight.data
    spikes = (torch.rand(6, 30, 20) < 0.3).float()
    assert isinstance(ours, slayer.CubaDense)
    assert stock(spikes).sum() > 20
    assert torch.equal(ours(spikes), stock(spikes))


def test_blocks_are_ordinary_modules_on_dense_tensors():
    model, trains = model_and_input(0, SETTINGS[1])
    dense = torch.from_numpy(trains.dense()).float().requires_grad_()
    copy = SpikingClassifier(30, 4, SETTINGS[1])
    copy.load_state_dict(model.state_dict())
    output = copy(dense)
    output.sum().backward()
    assert torch.equal(output, model(trains))
    assert dense.grad.abs().sum() > 0


def test_two_bits_give_four_weight_levels():
    block = Dense(200, 3, Neurons(weight_bits=2, weight_range=0.05, threshold=0.1))
    assert np.unique(block.weights().detach()).tolist() == [-256, -128, 0, 128]


def test_unlearnable_positions_are_added_to_the_output_as_they_are():
    model, trains = model_and_input(0, SETTINGS[2], "unlearnable")
    assert np.array_equal(model.branches[1](trains).detach().numpy(), trains.dense()[:, -4:])
    assert not model.export(16).projections[0].weights[:, -4:].any()
