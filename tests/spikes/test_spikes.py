import numba
import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import neurograph
from neurograph.kernels.raster import Raster
from neurograph.spikes import SpikeTrains, encode


def some_rates(seed, nodes=9, inputs=20):
    random = np.random.default_rng(seed)
    return random.random((nodes, inputs)) * (random.random((nodes, inputs)) < 0.5)


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.5, 0.97])
def test_bernoulli_spikes_are_independent_draws_at_the_rate(rate):
    spikes = encode(np.full((400, 25), rate), 50, "bernoulli").dense().astype(bool)
    by_step = spikes.sum(axis=(0, 1))
    assert stats.binomtest(int(by_step.sum()), spikes.size, rate).pvalue > 1e-3
    assert stats.chisquare(by_step).pvalue > 1e-3
    for axis in range(3):
        assert abs(np.corrcoef(spikes.ravel(), np.roll(spikes, 1, axis).ravel())[0, 1]) < 0.01


def split_mix(state):
    state %= 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        state = (state ^ state >> shift) * factor % 2**64
    return state


@given(seeds)
def test_the_bernoulli_stream_is_the_one_that_stored_runs_used(seed):
    rates, golden = np.random.default_rng(seed).random(30, np.float32) ** 3, 0x9E3779B97F4A7C15
    key, expected = split_mix(split_mix(seed + golden) + 7 * golden), []
    uniform = (((split_mix(key + n * golden) >> 12) + 0.5) / 2**52 for n in range(9999))
    for source, rate in enumerate(rates.tolist()):
        step = -1
        while (step := step + 1 + int(np.log(next(uniform)) / np.log1p(-rate))) < 40:
            expected.append((source, step))
    events = encode(rates[None], 40, "bernoulli", seed=seed, nodes=[7]).events()
    assert list(zip(events.input, events.step, strict=True)) == expected


def test_the_rate_encoder_spreads_rounded_counts_evenly():
    spikes = encode([[0, 0.05, 0.125, 0.26, 0.5, 1]], 8).dense()[0]
    assert [np.flatnonzero(row).tolist() for row in spikes] == [
        [],
        [],
        [4],
        [2, 6],
        [1, 3, 5, 7],
        [*range(8)],
    ]


@pytest.mark.parametrize("encoder", ["bernoulli", "rate"])
def test_rates_of_zero_and_one_are_exact(encoder):
    assert encode([[0, 1, 1e-30]], 300, encoder).dense().sum(axis=2).tolist() == [[0, 300, 0]]


@settings(max_examples=25)
@given(seeds, st.permutations(range(9)), st.integers(1, 9))
def test_a_nodes_spikes_ignore_batch_order_and_company(seed, order, size):
    rates, order = some_rates(seed), np.array(order)
    trains = encode(rates, 12, "bernoulli", seed=seed)
    expected = trains.dense()[order]
    assert np.array_equal(
        np.concatenate([b.dense() for b in trains[order].batches(size)]), expected
    )
    alone = encode(rates[order[:size]], 12, "bernoulli", seed=seed, nodes=order[:size])
    assert np.array_equal(alone.dense(), expected[:size])
    assert not np.array_equal(
        encode(rates, 12, "bernoulli", seed=seed + 1).dense()[order], expected
    )


@pytest.mark.parametrize("as_raster", [False, True])
@settings(max_examples=25)
@given(seeds, st.sampled_from([1, 7, 8, 20, 70, 150]), st.sampled_from(["bernoulli", "rate"]))
def test_both_kernels_equal_dense_products_on_any_thread_count(as_raster, seed, neurons, encoder):
    random = np.random.default_rng(seed)
    nodes, inputs, steps = random.integers(1, [200, 80, 14]).tolist()
    trains = encode(some_rates(seed, nodes, inputs), steps, encoder, seed=seed)
    spikes = Raster(trains.raster()) if as_raster else trains
    weights = random.integers(-256, 255, (neurons, inputs))
    gradient = random.standard_normal((steps, nodes, neurons)).astype(np.float32)
    results = []
    for threads in 1, numba.config.NUMBA_NUM_THREADS:
        numba.set_num_threads(threads)
        assert np.array_equal(
            spikes.drive(weights), np.einsum("oi,nit->tno", weights, trains.dense())
        )
        results.append(spikes.weight_gradient(gradient))
    assert np.array_equal(*results)
    assert np.allclose(results[0], np.einsum("tno,nit->oi", gradient, trains.dense()), atol=1e-3)


@pytest.mark.parametrize(
    ("rate", "nodes", "neurons", "form"),
    [
        (0.02, 9, 256, SpikeTrains),
        (0.5, 9, 8, Raster),
        (0.5, 900, 256, Raster),
        (0.5, 900, 8, SpikeTrains),  # the raster would be far larger than the layer's state
    ],
)
def test_density_chooses_between_events_and_a_raster(rate, nodes, neurons, form):
    assert isinstance(encode(np.full((nodes, 700), rate), 32).fastest_form(neurons), form)


@pytest.mark.parametrize("rate", [-0.1, 1.1, np.nan])
def test_rates_outside_the_unit_interval_are_refused(rate):
    with pytest.raises(neurograph.InputError, match="between 0 and 1"):
        encode([[rate]], 4)


@pytest.mark.parametrize("signs", [1, -1, np.resize([1, -1], 60)])
def test_the_error_bound_holds_against_sampling_and_is_not_empty(signs):
    random = np.random.default_rng(0)
    weights, rates = random.random(60) * signs, random.random(60) * 0.1
    sums = encode([rates] * 50, 2000, "bernoulli").dense().transpose(0, 2, 1) @ weights
    for epsilon in 1, 2, 4:
        bound = neurograph.error_bound(weights, rates, epsilon)
        assert np.mean(sums < weights @ rates - epsilon) <= bound.below < 0.8
        assert np.mean(sums > weights @ rates + epsilon) <= bound.above < 0.8


def test_the_error_bound_is_the_papers_for_positive_weights():
    # sigma = 0.5 + 1 and the largest weight is 2.
    assert neurograph.error_bound([1, 2], [0.5, 0.25], 3) == pytest.approx(
        (np.exp(-3), np.exp(-9 / 7))
    )


@pytest.mark.parametrize("encoder", ["once", "listed"])
def test_a_listed_spike_counts_once_whatever_its_rate(encoder):
    random = np.random.default_rng(0)
    rates = random.random((40, 12)) * (random.random((40, 12)) < 0.4)
    trains = encode(rates, 3, encoder).trimmed()
    raster, weights = trains.raster(), random.integers(-9, 9, (5, trains.inputs))
    gradient = random.integers(-9, 9, (trains.steps, 40, 5)).astype(np.float32)
    assert raster.sum() == np.count_nonzero(rates)
    for rows in np.arange(40), np.arange(40)[::-1]:
        some, own = trains[rows], raster[:, rows]
        assert np.array_equal(some.totals(), own.sum(axis=(0, 1)))
        assert np.array_equal(some.drive(weights), own @ weights.T)
        assert np.array_equal(
            some.weight_gradient(gradient), np.einsum("tnc,tni->ci", gradient, own)
        )
