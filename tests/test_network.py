import numpy as np
import pytest

from neurograph import InputError
from neurograph.network import Layer, Network
from neurograph.network.emulator import emulate, trace
from neurograph.network.events import activity_events
from neurograph.network.readout import UNDECIDED, accuracy, decide
from neurograph.spikes import encode


def one_neuron(weight, steps, current_decay, voltage_decay, **vectors):
    vectors = {name: np.array([value]) for name, value in vectors.items()}
    layer = Layer(
        np.array([[weight]]), current_decay=current_decay, voltage_decay=voltage_decay, **vectors
    )
    return Network(((layer,),), steps), encode([[1]], steps)


def traces(*arguments, **vectors):
    return [each.ravel().tolist() for each in trace(*one_neuron(*arguments, **vectors))["0.0"]]


def test_a_neuron_fires_only_above_its_threshold_and_resets_to_zero():
    assert traces(10, 6, 4096, 0, threshold=20) == [[0, 0, 1, 0, 0, 1], [10, 20, 30, 10, 20, 30]]


def test_both_decays_and_the_bias():
    # u halves: 8, 12, 14. v keeps a quarter: 8 + 1, 2.25 + 12 + 1, 3.8125 + 14 + 1.
    assert traces(8, 3, 2048, 3072, threshold=99, bias=1)[1] == [9, 15.25, 18.8125]


def test_a_subtractive_reset_keeps_the_rest():
    # Half leaks each step: 16, 24, then 12 + 16 - 20, then 4 + 16, then 10 + 16.
    assert traces(16, 5, 2048, 4096, threshold=20, subtract=20) == [
        [0, 1, 0, 0, 1],
        [16, 24, 8, 20, 26],
    ]


def test_negative_spikes_mirror_positive_ones():
    vectors = {"threshold": 2, "subtract": 2, "negative_threshold": 20, "negative_subtract": 20}
    assert traces(-16, 5, 2048, 4096, **vectors) == [[0, -1, 0, 0, -1], [-16, -24, -8, -20, -26]]


def test_events_include_the_twin_the_feedback_and_the_clock():
    vectors = {"threshold": 2, "subtract": 2, "negative_threshold": 20, "negative_subtract": 20}
    network, trains = one_neuron(-16, 5, 2048, 4096, **vectors)
    events = activity_events(network, trains, emulate(network, trains))
    # 5 input spikes, 2 twin spikes and 2 clock spikes each reach both neurons, for 5 + 1 steps.
    assert (events.input_spikes, events.synaptic_ops) == (5, 2 * (5 + 2 + 2))
    assert (events.neuron_updates, events.output_spikes) == (6 * (2 + 2), 2 + 2)


@pytest.mark.parametrize(("sparse", "expected"), [(False, 12), (True, 4)])
def test_zero_weights_count_where_they_are_stored(sparse, expected):
    layer = Layer(np.array([[2], [0], [0]]), np.full(3, 99), 4096, 0, sparse=sparse)
    network, trains = Network(((layer,),), 4), encode([[1]], 4)
    assert activity_events(network, trains, emulate(network, trains)).synaptic_ops == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": np.array([[3]])}, "even"),
        ({"weights": np.array([[256]])}, "-256 to 254"),
        ({"threshold": np.array([1.5])}, "integers"),
        ({"threshold": np.array([2**17])}, "131071"),
        ({"threshold": np.array([2, 2])}, "shape"),
        ({"current_decay": 0}, "1 to 4096"),
        ({"subtract": np.array([258])}, "multiples of 4"),
    ],
)
def test_what_lava_would_silently_change_is_refused(changes, message):
    good = {
        "weights": np.array([[2]]),
        "threshold": np.array([2]),
        "current_decay": 1,
        "voltage_decay": 4096,
    }
    with pytest.raises(InputError, match=message):
        Layer(**good | changes)


def test_counts_decide_then_timing_and_a_tie_is_never_right():
    output = np.array(
        [[[1, 0, 0], [0, 1, 1]], [[0, 0, 1], [0, 1, 0]], [[0, 1, 0], [0, 1, 0]], [[0] * 3] * 2]
    )
    decision = decide(output)
    assert decision.classes.tolist() == [1, 1, UNDECIDED, UNDECIDED]
    assert decision.silent.tolist() == [False, False, False, True]
    assert accuracy(output, np.array([1, 1, 0, 0])) == 0.5
