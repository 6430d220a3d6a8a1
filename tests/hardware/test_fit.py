from dataclasses import replace

import numpy as np
import pytest
from helpers import chained, layer, random_edges, seeds, tangled_case
from hypothesis import given, settings
from scipy import sparse

from neurograph.hardware.fit import check_fit
from neurograph.hardware.load import Load, locality_order
from neurograph.hardware.packing import AXONS_IN, BITS, NEURONS, row_bits
from neurograph.hardware.profiles import load_profile
from neurograph.network import INPUT
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.spikes import encode
from neurograph.targets.layouts import arrange

# Intel's compiler, in lava-dl's netx tutorials: inputs, neurons, weight bits, the cores that it
# took, the neurons that its SynMem entries are for, and those entries.
PRINTOUTS = [
    (200, 256, 8, 3, 256, 16_200),  # Oxford
    (256, 200, 7, 2, 200, 16_128),
    (784, 128, 8, 3, 50, 12_544),  # MNIST
    (128, 64, 8, 1, 64, 2_688),
    (64, 10, 8, 1, 10, 256),
    (2560, 100, 3, 12, 100, 61_440),  # PilotNet
    (100, 50, 4, 1, 50, 1_300),
    (50, 10, 5, 1, 10, 150),
    (10, 1, 6, 1, 1, 10),
    (2560, 100, 4, 12, 100, 66_560),  # PilotNet's sigma-delta network
    (100, 50, 6, 1, 50, 1_500),
]


def limits(chip, **changes):
    found = load_profile(chip).limits
    values = {n: v and found.cores.model_copy(update={"value": v}) for n, v in changes.items()}
    return found.model_copy(update=values)


def fit(chip, *sizes, steps=32, levels=(-256, 254), thresholds=1, **fields):
    layers = []
    for inputs, neurons in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        vectors = {name: np.full(neurons, value) for name, value in fields.items()}
        threshold = 2 + 2 * (np.arange(neurons) % thresholds)
        layers.append(layer(np.resize(levels, (neurons, inputs)), threshold, 1, 4096, **vectors))
    return check_fit(chained(steps, layers), Load(), limits(chip))


def broken(result):
    return {each.limit: each for each in result.violations}


@pytest.mark.parametrize(("inputs", "neurons", "bits", "cores", "some", "entries"), PRINTOUTS)
def test_the_memory_rule_against_intels_printouts(inputs, neurons, bits, cores, some, entries):
    modelled = inputs * row_bits(some * (bits + 12.0), 64) / 64
    assert modelled == (entries if bits != 7 else pytest.approx(entries, rel=0.05))
    found = fit("loihi2", inputs, neurons, levels=(-(2**bits), 2))
    assert not found.violations and cores / 2 <= found.mapping.cores <= cores
    used = found.mapping.populations["0.0"].used
    assert used[:, BITS].max() <= 12_000 * 64
    assert used[0, BITS] == inputs * row_bits(used[0, NEURONS] * (bits + 12), 64)


def test_oxfords_count_is_a_lower_bound_of_its_five_cores():
    assert fit("loihi2", 200, 256, 200).cores == {"0.0": 2, "0.1": 2}


def test_coras_layer_fits_one_loihi_core_and_rolls_at_four_levels():
    for chip in "loihi1", "loihi2":
        assert (fit(chip, 1433, 7).cores, fit(chip, 1433, 7).violations) == ({"0.0": 1}, ())
    assert fit("loihi2", 1433, 7).mapping.populations["0.0"].used[0, BITS] == 4299 * 64
    assert list(broken(fit("rolls", 1433, 7))) == ["weight bits"]
    assert not fit("rolls", 1433, 7, levels=(-256, -128, 0, 128)).violations
    assert broken(fit("rolls", 1433, 50, levels=(-128, 128)))["neurons per core"].value == 50 * 6


def test_odin_has_three_bits_and_a_sign_for_each_source():
    assert not fit("odin", 200, 4, levels=(-14, 14)).violations  # the signs go by input
    assert broken(fit("odin", 200, 4, levels=(-16, 14)))["weight bits"].value == 4
    assert broken(fit("odin", 201, 4, levels=(-14, 14)))["axons in per core"].value == 402


def test_a_layer_is_split_over_as_many_cores_as_it_needs():
    # A core holds 2^20 / (1433 x 8) = 91 of these neurons, and 16 thresholds.
    assert fit("loihi1", 1433, 256, 7).cores == {"0.0": 3, "0.1": 1}
    assert fit("loihi1", 10, 64, thresholds=64).cores == {"0.0": 4}
    assert fit("loihi2", 10, 64, thresholds=64).cores == {"0.0": 64}  # a Process for each
    assert fit("loihi1", 10, 4, subtract=2).cores == {"0.0": 1, "0.0.clock": 1}


def test_every_broken_limit_is_listed_with_its_value_and_fix():
    found = broken(fit("loihi2", 20000, 3, 3, steps=200, subtract=2))
    assert set(found) == {"axons in per core", "synapse bits per core", "synaptic input bits"}
    interval = broken(fit("loihi2", 10, 3, steps=200, bias=2))["reset interval"]
    assert (interval.value, interval.fix) == (200, "train with --steps 256")
    assert found["axons in per core"].value > 20000
    assert broken(fit("loihi2", 10, 1500, thresholds=1500))["cores"].allowed == "at most 1,440"


def graph_load(network, edges, seed=0):
    rates = np.random.default_rng(seed).random((edges.nodes, network.inputs)) < 0.3
    trains = encode(rates.astype(np.float32), network.steps, "rate")
    activity = emulate(network, trains, edges)
    return Load.of(activity, trains, edges), trains, activity


@settings(max_examples=5)
@given(seeds)
def test_a_mapped_graph_is_the_circuit_that_lava_gets(seed):
    """Counted again, neuron by neuron, on the synapses that are deployed."""
    network, _, edges = tangled_case(seed, "subtract", nodes=70)
    kept = [p for p in network.projections if not hasattr(p, "gains") or p.source == "out"]
    *within, along = (replace(p, sparse=False) if hasattr(p, "sparse") else p for p in kept)
    network = replace(network, projections=(*within, replace(along, gains=np.full(3, 400))))
    load, trains, activity = graph_load(network, edges, seed)
    small = limits(
        "loihi1", neurons_per_core=40, axons_in_per_core=250, shared_weights=None, cores=9
    )
    mapping, wide = check_fit(network, load, small).mapping, arrange(network, trains, edges, "chip")
    fired = {name: each.raster().sum(axis=0).ravel() for name, each in activity.spikes.items()}
    fired[INPUT] = np.bincount(wide.sources[INPUT]["lines"], minlength=wide.sources[INPUT]["size"])
    messages, axons = 0, dict.fromkeys(network.populations, 0)
    for each in wide.circuit.synapses:
        cores, stored = mapping.populations[each.target].of, each.matrix.tocoo()
        homes = np.repeat(cores, stored.shape[0] // len(cores))
        core, source = np.unique([homes[stored.row], stored.col], axis=1)
        live = (source > 0) | (each.source != INPUT)
        messages += fired[each.source][source].sum()
        axons[each.target] += np.bincount(core[live], minlength=cores.max() + 1)
    assert mapping.messages * 70 == pytest.approx(messages)
    assert mapping.work.synaptic_ops.sum() == pytest.approx(activity.events.synaptic_ops)
    assert mapping.between_chips < mapping.between_cores <= mapping.messages
    for name, cores in mapping.populations.items():
        assert np.array_equal(cores.used[:, AXONS_IN], axons[name]) and cores.fill.max() <= 1
    assert mapping.chips == -(-mapping.cores // 9) > 1
    busy = replace(load, traffic=replace(load.traffic, spikes={n: np.ones(70) for n in fired}))
    assert check_fit(network, busy, small).mapping.between_chips > 0


def test_the_partition_keeps_neighbours_on_one_core(trained):
    """Sixteen cliques, whose nodes are numbered at random."""
    clique = np.random.default_rng(0).permutation(1024) // 64
    edges = Edges.of((clique[:, None] == clique) & ~np.eye(1024, dtype=bool))
    load, *_ = graph_load(trained.network, edges)
    small = limits("loihi2", neurons_per_core=3 * 64, spike_counters=None)
    mapping = check_fit(trained.network, load, small).mapping
    assert (mapping.cores, mapping.axons_between_cores, mapping.shared) == (16, 0, True)
    assert mapping.between_cores == pytest.approx(load.spikes[INPUT])


@pytest.mark.parametrize("kind", ["none", "loops", "star", "directed"])
def test_any_graph_has_an_order(kind, capfd):
    star = sparse.csr_matrix((np.ones(299), (np.zeros(299), np.arange(1, 300))), (300, 300))
    edges = {
        "none": Edges.of(star * 0),
        "loops": Edges.of(sparse.eye(300)),
        "star": Edges.of(star + star.T),
        "directed": random_edges(np.random.default_rng(0), 300),
    }
    assert sorted(locality_order(edges[kind])) == list(range(300))
    assert capfd.readouterr().out == ""  # METIS writes its complaints there


def test_a_large_graph_is_mapped_by_its_average_node(trained):
    def mapped(nodes, degree=0, most=0):
        load = Load(nodes, lines=10, degree=degree, most_degree=most)
        return check_fit(trained.network, load, limits("loihi1", shared_weights=None))

    # 4,096 axons in: 10 inputs, 3 resets and 3 for each edge. 1,024 neurons hold 341 recorders.
    assert mapped(900).cores == {"0.0": 3}  # the spike counters hold 2,700
    assert mapped(901).cores == {"0.0": 3, "0.0.recorder": 3}
    found = mapped(146_000, degree=5)
    assert (found.cores["0.0"], found.mapping.chips, found.violations) == (1000, 12, ())
    assert set(broken(mapped(2_000_000, degree=50, most=5000))) == {"cores", "axons in per core"}
