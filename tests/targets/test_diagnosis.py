"""Each known cause of differing spikes, provoked."""

import h5py
import numpy as np
import pytest
import torch
from helpers import tangled_case
from stock import CUBA, Stock, compared, spikes_of

from neurograph import nn
from neurograph.door.slayer import cuba
from neurograph.network.emulator import emulate
from neurograph.reports.firing import diagnosis
from neurograph.targets.diagnosis import checked
from neurograph.targets.target import Emulator, Input

SPIKES = spikes_of(30, 40, 24)


def two_layers(neurons=CUBA, **options):
    torch.manual_seed(0)
    first = cuba.Dense(CUBA, 40, 30, weight_scale=4, delay_shift=options.pop("delay_shift", False))
    model = Stock(first, cuba.Dense(neurons, 30, 8, weight_scale=3, delay_shift=False, **options))
    model(torch.from_numpy(SPIKES))
    return model


def assert_cause(check, population, cause, words):
    first = check["first_difference"]
    assert (first["population"], first["cause"]) == (population, cause)
    assert words in " ".join(diagnosis(first))
    assert (first["v"]["found"] > first["threshold"]["found"]) == first["found"]
    return first


def test_a_file_of_a_model_without_those_faults_does_not_differ(tmp_path):
    model = two_layers()
    assert compared(model, SPIKES, file=model.export(tmp_path / "a.net"))["mismatched_spikes"] == 0


@pytest.mark.parametrize("ours", [False, True])
def test_overflow(ours):
    slow = {"threshold": 1, "current_decay": 1 / 4096, "voltage_decay": 1}
    block = (
        nn.Dense(200, 2, nn.Neurons(current_decay=0, leak=1)) if ours else cuba.Dense(slow, 200, 2)
    )
    block.fast = False
    block.synapse.weight.data.fill_(254 / 64)
    first = assert_cause(compared(block, np.ones((1, 200, 6))), "model", "overflow", "wraps")
    assert first["step"] == 2 and first["u"]["expected"] - first["u"]["found"] == 2**18


def test_weight_rounding():
    first = assert_cause(
        compared(two_layers(pre_hook_fx=None), SPIKES), "blocks.1", "weight rounding", "up to"
    )
    assert first["u"]["expected"] != first["u"]["found"]


def test_a_delay_shift(tmp_path):
    model = two_layers(delay_shift=True)
    check = compared(model, SPIKES, file=model.export(tmp_path / "a.net"))
    assert_cause(check, "layer 1", "delay shift", "1 step later")
    model = two_layers()
    model.blocks[1].delay_shift = True
    first = compared(model, SPIKES, file=model.export(tmp_path / "b.net"))["first_difference"]
    assert (first["population"], first["cause"]) == ("output", "delay shift")


@pytest.mark.parametrize(
    ("key", "words"), [("neuron/vThMant", "0.5 times"), ("weight", "same unit")]
)
def test_a_file_in_another_scale(key, words, tmp_path):
    model = two_layers()
    with h5py.File(model.export(tmp_path / "a.net"), "r+") as file:
        file[f"layer/1/{key}"][...] *= 2
    assert_cause(
        compared(model, SPIKES, file=tmp_path / "a.net"), "layer 1", "threshold scale", words
    )


def test_a_scale_or_a_threshold_that_float32_cannot_hold():
    odd = two_layers(CUBA | {"scale": 10, "current_decay": 1, "voltage_decay": 0})
    assert_cause(compared(odd, SPIKES), "blocks.1", "threshold scale", "power of two")
    block = cuba.Dense({"threshold": 128, "current_decay": 1, "voltage_decay": 0}, 64, 1)
    block.synapse.weight.data.fill_(1)
    assert_cause(compared(block, np.ones((1, 64, 4))), "model", "threshold scale", "equals")


def test_a_target_that_differs_shows_its_own_states():
    network, trains, edges = tangled_case(1, "subtract")

    class Weaker(Emulator):
        def states(self, network, given, name):
            found = super().states(network, given, name)
            return found._replace(u=found.u - 7)

    expected, found = (emulate(network, each, edges) for each in (trains, trains[::-1]))
    given, places = Input(trains, edges), np.arange(2)
    check = checked(Weaker(), found, expected, given, expected.output(places), places, None, None)
    first = check["first_difference"]
    assert first["u"]["expected"] - first["u"]["found"] == 7 and first["cause"] is None
