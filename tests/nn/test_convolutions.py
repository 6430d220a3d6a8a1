from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import assert_same_activity, seeds
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from neurograph import InputError
from neurograph.door import slayer
from neurograph.network.circuit import lower
from neurograph.network.emulator import emulate
from neurograph.nn import Conv, Neurons, SpikingClassifier, Windows, fast
from neurograph.spikes import encode
from neurograph.spikes import trains as spike_trains
from neurograph.targets.lava import Lava

sides = st.integers(3, 8)
windows = st.builds(
    Windows,
    sides,
    sides,
    st.integers(1, 4),
    st.integers(2, 3),
    st.integers(1, 3),
    st.integers(0, 1),
)


def model_and_rates(seed, first, convolutional=True):
    torch.manual_seed(seed)
    layers = [(first, 5), (Windows(*first.grid, 5, 3, 1, 1), 3)] if convolutional else []
    neurons = Neurons(threshold=0.3, hidden=(40,), leak=0.1, bias=True)
    model = SpikingClassifier(first.inputs, 4, neurons, convolutions=layers)
    for block in model.blocks:
        block.bias.data.normal_(0.1, 0.1)
    return model, np.random.default_rng(seed).random((6, first.inputs)).astype(np.float32) ** 3


@settings(max_examples=25)
@given(seeds, windows, st.sampled_from([1, 9, 72]))
def test_windows_equal_torch_and_their_unrolled_matrix(seed, view, filters):
    random = np.random.default_rng(seed)
    spikes = random.choice([-1, 0, 0, 1], (2, 3, view.inputs)).astype(np.int8)
    weights = random.integers(-256, 255, (filters, view.size))
    drive = view.drive(spikes, weights)
    by_torch = fast.product(torch.tensor(spikes).float(), torch.tensor(weights).float(), view)
    assert drive.any() and np.array_equal(drive, by_torch.numpy())
    assert np.array_equal(drive, spikes @ view.unrolled(weights).toarray().T)


@pytest.mark.parametrize("convolutional", [True, False])
@settings(max_examples=5)
@given(seeds, windows)
def test_every_kernel_gives_slayers_spikes_and_gradients(convolutional, seed, view):
    model, values = model_and_rates(seed, view, convolutional)
    trains, direction, passes = encode(values, 8, "if"), torch.randn(6, 4, 8), []
    learned = [each for each in model.parameters() if each.requires_grad]
    for few, compiled in (0, False), (0, True), (2, True):
        rates = torch.tensor(values, requires_grad=True)
        for block in model.blocks:
            block.fast = compiled
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fast, "FEW_SPIKES", few)
            patch.setattr(spike_trains, "MANY_SPIKES", few)
            spikes = model(replace(trains, differentiable=rates))
            assert np.array_equal(
                emulate(model.export(8), trains).output(), spikes.detach().numpy()
            )
        passes.append((spikes, torch.autograd.grad(spikes, [rates, *learned], direction)))
    (slayers_spikes, slayers_gradients), *others = passes
    assume(slayers_spikes.any() and slayers_gradients[0].any())
    for spikes, gradients in others:
        assert torch.equal(spikes, slayers_spikes)
        for ours, theirs in zip(gradients, slayers_gradients, strict=True):
            assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max() + 1e-5


def test_a_conv_block_is_slayers_stock_block():
    torch.manual_seed(0)
    ours = Conv(Windows(7, 6, 2, 3, 2, 1), 4, Neurons(threshold=0.5, thresholds="layer"))
    cuba = {"threshold": 127 / 64, "current_decay": 1, "voltage_decay": 0}
    stock = slayer.CubaConv(cuba, 2, 4, 3, stride=2, padding=1, delay_shift=False)
    stock.synapse.weight.data = ours.synapse.weight.data
    spikes = (torch.rand(3, 2, 7, 6, 10) < 0.4).float()
    assert isinstance(ours, slayer.CubaConv) and stock(spikes).sum() > 50
    assert torch.equal(ours(spikes), stock(spikes))
    with pytest.raises(InputError, match="one threshold"):
        Conv(Windows(7, 6, 2), 4, Neurons())


@pytest.mark.parametrize("layout", ["abreast", "chip"])
def test_convolutions_are_exact_on_stock_conv_processes(layout):
    model, rates = model_and_rates(0, Windows(9, 7, 2, 3, 2, 1))
    network, trains = model.export(8), encode(rates, 8)
    expected = emulate(network, trains)
    assert all(each.matrix.nnz for each in expected.spikes.values())
    assert_same_activity(Lava(layout).run(network, trains), expected)


def test_a_spike_costs_one_operation_for_each_window_and_filter():
    model, _ = model_and_rates(0, Windows(3, 3, 1, 3, 1, 1))
    fan_out = lower(model.export(8)).synapses[0].fan_out
    assert fan_out.tolist() == [5 * windows for windows in (4, 6, 4, 6, 9, 6, 4, 6, 4)]


def test_the_if_encoder_is_an_integrate_and_fire_neuron():
    rates = np.arange(65, dtype=np.float32)[None] / 64
    membrane, expected = np.zeros_like(rates), []
    for _ in range(20):
        membrane += rates
        expected.append(membrane >= 1)
        membrane[expected[-1]] = 0
    assert np.array_equal(encode(rates, 20, "if").raster(), expected)
