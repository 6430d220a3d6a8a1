import numpy as np
import pytest
from helpers import chained, layer, random_case, tangled_case

from neurograph import InputError
from neurograph.network import INPUT, EdgeProjection, Network, Population, Projection
from neurograph.network.edges import Edges
from neurograph.network.emulator import Integrator, classify, emulate, keep, trace
from neurograph.spikes import encode
from neurograph.tasks.readout import STATUSES, UNDECIDED, decide


def one_neuron(weight, steps, current_decay, voltage_decay, **vectors):
    vectors = {name: np.array([value]) for name, value in vectors.items()}
    only = layer(
        np.array([[weight]]), current_decay=current_decay, voltage_decay=voltage_decay, **vectors
    )
    return chained(steps, [only]), encode([[1]], steps)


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
    events = emulate(network, trains).events
    # 5 input spikes, 2 twin spikes and 2 clock spikes each reach both neurons, for 5 + 1 steps.
    assert (events.input_spikes, events.synaptic_ops) == (5, 2 * (5 + 2 + 2))
    assert (events.neuron_updates, events.output_spikes) == (6 * (2 + 2), 2 + 2)


@pytest.mark.parametrize(("sparse", "expected"), [(False, 12), (True, 4)])
def test_zero_weights_count_where_they_are_stored(sparse, expected):
    only = layer(np.array([[2], [0], [0]]), np.full(3, 99), 4096, 0, sparse=sparse)
    network, trains = chained(4, [only]), encode([[1]], 4)
    assert emulate(network, trains).events.synaptic_ops == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": np.array([[3]])}, "even"),
        ({"weights": np.array([[256]])}, "-256 to 254"),
        ({"threshold": np.array([1.5])}, "integers"),
        ({"threshold": np.array([2**17 + 1])}, "131072"),
        ({"threshold": np.array([2, 2])}, "shape"),
        ({"current_decay": -1}, "0 to 4096"),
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
        chained(4, [layer(**good | changes)])


def test_counts_decide_then_timing_and_a_tie_is_never_right():
    output = np.array(
        [[[1, 0, 0], [0, 1, 1]], [[0, 0, 1], [0, 1, 0]], [[0, 1, 0], [0, 1, 0]], [[0] * 3] * 2]
    )
    decision = decide(output)
    assert decision.classes.tolist() == [1, 1, UNDECIDED, UNDECIDED]
    assert STATUSES[decision.status].tolist() == ["ok", "timing", "tie", "silent"]
    assert np.mean(decision.classes == np.array([1, 1, 0, 0])) == 0.5


def test_membranes_give_every_node_a_class():
    output = np.array([[[1], [0]], [[1], [1]], [[0], [0]], [[0], [0]]])
    decision = decide(output, np.array([[0, 0.9], [0.1, 0.2], [-3, -2], [0, 0]]))
    assert decision.classes.tolist() == [0, 1, 1, 0]
    assert STATUSES[decision.status].tolist() == ["ok", "membrane", "membrane", "membrane"]


def relay(**changes):
    """One neuron a node, which fires whenever it gets more than 10 in a step."""
    parts = {
        "inputs": 1,
        "populations": {"n": Population(np.array([10]), 4096, 4096)},
        "projections": (
            Projection(INPUT, "n", np.array([[12]])),
            EdgeProjection("n", "n", np.array([18])),
        ),
        "outputs": ("n",),
        "steps": 4,
    }
    return Network(**parts | changes)


def test_a_spike_crosses_one_edge_a_step():
    # On the path 0-1-2, each edge weighs 18 / sqrt(1 x 2), rounded to 12.
    edges = Edges.of(np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]))
    trains = encode([[1], [0], [0]], 4, "once")
    spikes, voltage = trace(relay(), trains, edges)["n"]
    assert spikes[:, :, 0].tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert voltage[3, 1, 0] == 24
    events = emulate(relay(), trains, edges).events
    assert (events.edge_synaptic_ops, events.synaptic_ops) == (1 + 2 + 2 + 2, 8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": ("m",)}, "no population 'm'"),
        ({"inputs": 2}, "has shape"),
        ({"projections": (EdgeProjection("n", "n", np.array([18])),)}, "no input reaches n"),
        ({"ties": "membrane"}, "resets by subtraction"),
    ],
)
def test_a_network_that_cannot_run_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        relay(**changes)


def test_a_graph_network_needs_its_edges():
    with pytest.raises(InputError, match="needs the edges"):
        emulate(relay(), encode([[1]], 4))


@pytest.mark.parametrize("kind", ["zero", "subtract", "negative"])
@pytest.mark.parametrize("seed", range(4))
def test_classifying_gives_the_decision_of_a_recorded_run(kind, seed):
    cases = tangled_case(seed, kind, seed % 2, 70), random_case(seed, kind, 2, branches=2)
    for case in cases:
        for found, expected in zip(classify(*case), emulate(*case).decide(), strict=True):
            assert np.array_equal(found, expected) and found.dtype == expected.dtype


@pytest.mark.parametrize("decay", [0, 1, 7, 1234, 4095, 4096])
def test_a_current_decays_as_in_64_bits_even_where_it_has_overflowed(decay):
    table = np.array([[1.0], [0], [0], [np.inf], [0]])
    integrate = Integrator(table, (keep(decay), 0), nodes=5000)
    random = np.random.default_rng(decay)
    integrate.state[0] = before = random.integers(-(2**31), 2**31, 5000) >> np.arange(5000) % 31
    integrate(np.zeros((1, 5000, 1), np.float32))
    kept = np.sign(before) * (np.abs(before) * (4096 - decay) >> 12)
    assert np.array_equal(
        integrate.state[0], kept - 2**24 * (kept > 2**23) + 2**24 * (kept <= -(2**23))
    )
