from dataclasses import replace

import numpy as np
import pytest
from helpers import seeds, toy_graph
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from neurograph.data.graph import from_edges
from neurograph.features import Features, Preprocessing
from neurograph.features.positions import laplacian, position_rates, random_walk
from neurograph.kernels.budget import Block, apportion
from neurograph.kernels.csr import sparse_product
from neurograph.kernels.products import product


def rates(graph, **fields):
    return Preprocessing.fit(graph, Features(**fields)).rates(graph, 32).values.toarray()


def smoothing(graph):
    looped = graph.adjacency.toarray() + np.eye(graph.nodes)
    return looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))


def scattered_graph():
    """Two components of different kinds and three isolated nodes."""
    ring = from_edges(np.arange(9), (np.arange(9) + 1) % 9, 12)
    return sparse.block_diag([toy_graph(45).adjacency, ring], format="csr")


def test_rates_are_two_hops_clipped_at_one(graph):
    counts = replace(graph, features=graph.features * 3)
    expected = smoothing(graph) @ smoothing(graph) @ counts.features.toarray()
    assert expected.max() > 1
    assert np.allclose(rates(counts), np.minimum(expected, 1), atol=1e-6)
    assert np.allclose(rates(counts, scaling="max"), expected / expected.max(axis=0), atol=1e-6)
    assert np.allclose(rates(counts, offset=0.05), np.minimum(expected + 0.05, 1), atol=1e-6)


def test_a_signed_feature_becomes_two_inputs_after_propagation(graph):
    signed = np.random.default_rng(0).uniform(-1, 1, (graph.nodes, 2))
    found = rates(replace(graph, features=sparse.csr_matrix(signed, dtype=np.float32)), views=(1,))
    assert np.allclose(found[:, :2] - found[:, 2:], smoothing(graph) @ signed, atol=1e-6)
    assert not (found[:, :2] * found[:, 2:]).any()


def test_standardised_rates_ignore_units_and_constant_columns(graph):
    random = np.random.default_rng(0)
    columns = np.hstack(
        [graph.features.toarray(), random.integers(1, 90, (300, 2)), np.full((300, 1), 5)]
    )
    columns[::7, -2] = np.nan
    rescaled = columns * 2.0 ** random.integers(-9, 9, columns.shape[1]) + 4096 * (
        np.arange(27) == 26
    )
    found = [
        rates(
            replace(graph, features=sparse.csr_matrix(each, dtype=np.float32)),
            standardise=True,
            scaling="budget",
        )
        for each in (columns, rescaled)
    ]
    assert np.array_equal(*found)
    assert not found[0][:, 26].any() and found[0][:, 25].any()


@settings(max_examples=30)
@given(seeds, st.integers(1, 60), st.integers(1, 40))
def test_a_budget_is_proportional_never_overspent_and_never_clipped(seed, spikes, block):
    random = np.random.default_rng(seed)
    values = (random.standard_normal((6, 40)) ** 3 * (random.random((6, 40)) < 0.5)).astype(
        np.float32
    )
    groups = (np.arange(at, min(at + block, 40)) for at in range(0, 40, block))
    blocks = (Block(values, each, np.ones(len(each), np.float32), each) for each in groups)
    counts = apportion(blocks, np.arange(6), 40, spikes, 8).toarray()
    for row, given_ in zip(np.maximum(values, 0), counts, strict=True):
        assert given_.sum() == spikes or (given_.sum() < spikes and given_.max() == 8)
        assert given_.max() <= 8 and not given_[row == 0].any()
        # One scale rounds every value to its count.
        some = row > 0
        assert ((given_[some] - 0.5) / row[some]).max() <= (
            (given_[some] + 0.5) / row[some]
        ).min() * 1.0001


@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 8, 45, 5000]))
def test_both_products_equal_scipys(seed, width):
    left = sparse.random(20, 30, 0.2, "csr", np.float32, seed)
    right = sparse.random(30, width, 0.1, "csr", np.float32, seed + 1)
    found = sparse_product(left, right)
    assert found.has_canonical_format
    assert np.allclose(found.toarray(), (left @ right).toarray(), atol=1e-6)
    assert np.allclose(product(left, right.toarray()), found.toarray(), atol=1e-6)


@pytest.mark.parametrize("size", [1, 4, 7])
def test_random_walk_positions_are_return_chances(size):
    adjacency = scattered_graph()
    walk = adjacency.toarray() / np.maximum(adjacency.toarray().sum(axis=1, keepdims=True), 1)
    expected = [np.diag(np.linalg.matrix_power(walk, power)) for power in range(1, size + 1)]
    assert np.allclose(random_walk(adjacency, size), np.transpose(expected), atol=1e-6)


def test_laplacian_positions_skip_each_components_trivial_vector():
    adjacency = scattered_graph()
    degree = adjacency.toarray().sum(axis=1)
    scale = np.maximum(degree, 1) ** -0.5
    matrix = np.diag(degree > 0) - adjacency.toarray() * np.outer(scale, scale)
    values = np.linalg.eigvalsh(matrix)
    vectors = laplacian(adjacency, 5)
    assert np.allclose(matrix @ vectors, vectors * values[values > 1e-6][:5], atol=1e-4)
    assert np.allclose(vectors.max(axis=0), 1) and not vectors[-3:].any()
    found = position_rates(adjacency, "laplacian", 5)
    assert np.allclose(found[:, 5:] - found[:, :5], vectors)


@pytest.mark.parametrize("edges", [0, 1])
def test_positions_of_a_graph_too_small_for_them_are_padded(edges):
    adjacency = from_edges(np.zeros(edges, int), np.ones(edges, int), 3)
    assert np.count_nonzero(laplacian(adjacency, 4).any(axis=0)) == edges


@given(seeds, st.integers(1, 150))
def test_a_budget_goes_to_the_strongest_claims_among_many_inputs(seed, spikes):
    values = np.random.default_rng(seed).integers(-3, 40, (1, 500)).astype(np.float32) ** 3
    inputs = np.arange(500)
    block = Block(values, inputs, np.ones(500, np.float32), inputs)
    claims = (values[0, :, None] / (np.arange(32, dtype=np.float32) + 0.5)).ravel()
    winners = np.argsort(-claims, kind="stable")[:spikes] // 32
    counts = apportion([block], np.arange(1), 500, spikes, 32).toarray()[0]
    assert np.array_equal(counts, np.bincount(winners, minlength=500))
