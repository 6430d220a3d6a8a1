"""The Process graph for Loihi 2, on the simulator."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK_PAPER, assert_same_activity, chained, layer, random_case, random_edges

import neurograph
from neurograph.hardware import loihi2
from neurograph.hardware.loihi2 import ChipWave, SimulatedLoihi2
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate, trace
from neurograph.spikes import encode
from neurograph.targets.stock_ends import board_settings, input_adapter
from neurograph.targets.target import Input


def few_counters(monkeypatch):
    limits = loihi2._limits()
    few = {"spike_counters": limits.spike_counters.model_copy(update={"value": 5})}
    monkeypatch.setattr(loihi2, "_limits", lambda: limits.model_copy(update=few))


def on_graph(trained, nodes, steps):
    network, random = replace(trained.network, steps=steps), np.random.default_rng(0)
    rates = (random.random((nodes, network.inputs)) < 0.2).astype(np.float32)
    few = random_edges(random, nodes).weights.multiply(random.random((nodes, nodes)) < 0.05)
    return network, Input(encode(rates / 4, steps, "bernoulli"), Edges.of(few))


def test_a_graph_shares_its_weights_and_is_read_as_state(trained):
    network, given = on_graph(trained, 1000, 12)
    job = ChipWave(network, given, True, True).job()
    kinds = [each["process"] for each in job.blueprint["synapses"]]
    assert sorted(kinds) == ["Conv", "Sparse", "Sparse", "Sparse"]  # edges, reset and recorders
    assert job.sinks == () and [each[:2] for each in job.probes] == [("0.0.recorder", "v")]
    assert job.sources["input"]["image"] == (25, 40, network.inputs)
    assert input_adapter(job.sources["input"]) == ("PyToN3ConvAdapter", {"num_message_bits": 16})
    small = ChipWave(*on_graph(trained, 900, 12), True, False).job()
    assert small.sinks is None and input_adapter(small.sources["input"]) == ("PyToNxAdapter", {})


def test_recorders_and_shared_weights_keep_every_spike(trained, monkeypatch):
    """131 nodes overflow Lava's 8-bit geometry, and 25 steps are more than a recorder holds."""
    few_counters(monkeypatch)
    network, given = on_graph(trained, 131, 25)
    expected = emulate(network, *given)
    assert expected.spikes["0.0"].raster()[21:].any()
    assert_same_activity(SimulatedLoihi2().run(network, *given), expected)


def test_recorders_follow_nodes_that_run_one_at_a_time(monkeypatch):
    few_counters(monkeypatch)
    network, trains = random_case(3, "negative", 2)
    assert_same_activity(SimulatedLoihi2().run(network, trains), emulate(network, trains))


@pytest.mark.parametrize("recipe", ["spikinggcn", "spikinggcn-n", "drsgnn"])
def test_the_papers_recipes_fit_with_idle_steps_that_are_priced(graph, recipe):
    run = neurograph.train(graph, recipe=recipe, set=QUICK_PAPER)
    assert run.report["fit"]["loihi2"]["violations"] == []
    job = ChipWave(run.network, run.test.given, True, False).job()
    assert {e["arguments"]["reset_interval"] for e in job.blueprint["populations"].values()} == {64}
    plain, padded = (run.report["energy"][e]["pipeline_components"] for e in ("loihi1", "loihi2"))
    assert padded["neuron_updates"] / plain["neuron_updates"] == pytest.approx(64 / 41)
    assert neurograph.simulate(run, layout="chip", limit=8)["lava"]["passed"]


@pytest.mark.parametrize("sign", [1, -1])
def test_two_pulses_silence_a_membrane_that_one_would_not(sign):
    vectors = dict.fromkeys(
        ["subtract", "negative_threshold", "negative_subtract"], np.array([100])
    )
    network = chained(13, [layer(np.full((1, 18), sign * 254), [100], 1, 4096, **vectors)])
    trains = encode(np.array([[1.0] * 18, [0.1] * 18] * 2), 13, "rate")
    assert abs(trace(network, trains)["0.0"].voltage[-1]).max() > 2**15
    assert_same_activity(SimulatedLoihi2().run(network, trains), emulate(network, trains))


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({"PARTITION": "kp", "BOARD": "b1"}, {"SLURM": "1", "LOIHI_GEN": "N3B3"}),
        ({"NOSLURM": "1", "NXSDKHOST": "board", "LOIHI_GEN": "N3C1"}, {}),
    ],
)
def test_a_users_board_is_left_as_it_was_set(given, added):
    assert board_settings(given) == added
