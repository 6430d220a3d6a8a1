"""What large graphs get, tried on small ones by lowering the limits."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK, seeds, toy_graph
from hypothesis import given, settings
from scipy import sparse

import neurograph
from neurograph.data import choose_split
from neurograph.data import graph as graphs
from neurograph.evaluation import evidence
from neurograph.features import Features, Preprocessing, preprocessing, scaling, views
from neurograph.features.cache import caching
from neurograph.kernels import csr
from neurograph.kernels.products import product
from neurograph.training import classifier, teacher
from neurograph.training.sampling import sample_nodes

BUDGET = Features(views=(0, 2, "pagerank"), standardise=True, scaling="budget", spikes=20)


def same(one, other):
    return one.nnz > 0 and one.shape == other.shape and (one != other).nnz == 0


def identical(one, other):
    parts = "indptr", "indices", "data"
    return all(np.array_equal(getattr(one, part), getattr(other, part)) for part in parts)


@settings(max_examples=20)
@given(seeds)
def test_chunks_build_the_matrix_that_scipy_builds(seed):
    random = np.random.default_rng(seed)
    dense = random.normal(size=(30, 7)) * (random.random((30, 7)) < random.uniform(0.2, 1))
    dense[random.integers(30)], dense[random.integers(30)] = np.arange(1, 8), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csr.chunks, "_CHUNK", int(random.integers(1, 300)))
        assert same(csr.as_csr(dense), sparse.csr_matrix(dense, dtype=np.float32))


@settings(max_examples=40)
@given(seeds)
def test_pairs_get_their_largest_weight_in_both_directions(seed):
    random = np.random.default_rng(seed)
    count = random.choice([0, 1, 2, 30, 200])
    first, second = random.integers(9, size=(2, count))
    weights = random.integers(random.choice([2, 5]), size=count) / 2
    expected = np.zeros((9, 9))
    np.maximum.at(expected, (first, second), weights * (first != second))
    expected = sparse.csr_matrix(np.maximum(expected, expected.T))
    assert identical(csr.symmetric(first, second, weights, 9), expected)


@settings(max_examples=20)
@given(seeds)
def test_rows_are_sorted_and_their_repeats_added(seed):
    random = np.random.default_rng(seed)
    columns = random.integers(random.choice([5, 9000]), size=60)
    starts = [0, *np.sort(random.integers(61, size=6)), 60]
    matrix = sparse.csr_matrix((random.integers(1, 9, 60), columns, starts), (7, 9000), np.float32)
    assert identical(csr.canonical(matrix), sparse.csr_matrix(matrix.toarray()))


@pytest.mark.parametrize("narrow", [True, False])
def test_features_from_the_disk_equal_those_in_memory(narrow, monkeypatch, tmp_path):
    graph, rows = toy_graph(features=90), np.array([250, 3, 77])
    fitted = Preprocessing.fit(graph, BUDGET)
    expected = fitted.rates(graph, 32).values
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(graphs, "LARGE", 100)
    monkeypatch.setattr(csr.chunks, "_CHUNK", 500)
    monkeypatch.setattr(views.Views, "narrow", narrow)
    with caching():
        assert same(fitted.rates(graph, 32).of(rows), expected[rows])
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.parametrize("features", [BUDGET, Features(positions="random-walk")])
def test_the_cache_computes_once_and_goes_by_content(features, monkeypatch, tmp_path):
    fitted = Preprocessing.fit(toy_graph(), features)
    expected, other = (fitted.rates(toy_graph(seed=seed), 32).values for seed in (0, 1))
    with caching(tmp_path):
        assert same(fitted.rates(toy_graph(), 32).values, expected)
        assert same(fitted.rates(toy_graph(seed=1), 32).values, other)
    for module in views, scaling:
        monkeypatch.setattr(module, "propagate", None)
    monkeypatch.setattr(preprocessing, "position_rates", None)
    with caching(tmp_path):
        assert same(fitted.rates(toy_graph(), 32).values, expected)


def test_a_cache_that_cannot_be_written_is_done_without(graph, tmp_path):
    (tmp_path / "file").touch()
    fitted = Preprocessing.fit(graph, BUDGET)
    with caching(tmp_path / "file" / "cache"):
        found = fitted.rates(graph, 32).values
    assert same(found, fitted.rates(graph, 32).values)


@pytest.mark.parametrize("fields", [{}, {"offset": 0.05}, {"scaling": "max", "views": (0, 1)}])
def test_dense_and_sparse_propagation_give_the_same_rates(graph, fields, monkeypatch):
    signed = replace(
        graph, features=graph.features.multiply(np.arange(24) % 5 - 1).tocsr().astype(np.float32)
    )
    signed.features.eliminate_zeros()
    fitted, found, surveys = Preprocessing.fit(signed, Features(**fields)), [], []
    monkeypatch.setattr(views.Views, "fill_up", lambda *_: True)
    for narrow in True, False:
        monkeypatch.setattr(views.Views, "narrow", narrow)
        found.append(fitted.rates(signed, 32))
        surveys.append(Preprocessing.fit(graph, Features(**fields)).rates(graph, 32).survey())
    assert np.allclose(*(each.values.toarray() for each in found), atol=1e-6)
    assert surveys[0] == pytest.approx(surveys[1]) and surveys[0][0] > 0


@pytest.mark.parametrize("width", [31, 32, 33, 64, 65, 100])
@pytest.mark.parametrize("large", [100, graphs.LARGE])
def test_blocks_of_some_columns_add_up_to_the_whole_product(width, large, monkeypatch):
    monkeypatch.setattr(graphs, "LARGE", large)
    monkeypatch.setattr(views.Views, "fill_up", lambda *_: True)
    graph = toy_graph(features=150)
    graph = replace(graph, features=graph.features / 8)
    kept = np.sort(np.random.default_rng(width).permutation(150)[:width])
    whole = Preprocessing.fit(graph, Features())
    fitted = replace(whole, view=whole.view[kept], column=kept, gain=whole.gain[kept])
    linked = graph.adjacency.toarray() + np.eye(graph.nodes)
    smooth = linked / np.sqrt(np.outer(*[linked.sum(axis=1)] * 2))
    expected = (smooth @ smooth @ graph.features.toarray())[:, kept]
    assert np.allclose(fitted.rates(graph, 32).values.toarray(), expected, atol=1e-6)
    with caching():
        assert np.allclose(fitted.rates(graph, 32).values.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(5, 0), (5, 3), (5, 72), (3, 5, 11)])
def test_a_product_takes_any_width_and_a_stack(shape):
    matrix = sparse.random(4, 5, 0.6, "csr", np.float32, 0)
    dense = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(product(matrix, dense), matrix.toarray() @ dense, rtol=1e-5)


def test_a_sample_has_labels_and_their_neighbours():
    graph = toy_graph(6000)
    split = choose_split(graph)
    nodes = sample_nodes(graph, split, 500, 0)
    assert len(np.unique(nodes)) == 500
    assert np.isin(nodes, split.train).sum() >= 150 and np.isin(nodes, split.validation).sum() >= 50
    assert graph.subgraph(nodes).edges > 3 * graph.subgraph(np.arange(500)).edges


@pytest.mark.parametrize(
    ("recipe", "inductive"), [("default", False), ("default", True), ("precomputed", False)]
)
def test_a_large_graph_is_learned_from_a_bounded_part(recipe, inductive, monkeypatch, tmp_path):
    graph, parts, ready = toy_graph(3000), [], teacher._Lesson.of
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(graphs, "LARGE", 500)
    monkeypatch.setattr(evidence, "MOST_SAMPLES", 100)
    monkeypatch.setattr(classifier, "_LARGEST_BATCH", 256)
    monkeypatch.setattr(
        teacher._Lesson, "of", lambda *each: parts.append(each[0][0]) or ready(*each)
    )
    options = {"recipe": recipe, "changes": QUICK, "inductive": inductive, "baselines": False}
    run = neurograph.open_run(neurograph.run(graph, out=tmp_path / "run", **options).folder)
    assert (
        len(run.test.given.trains) == 100 and neurograph.simulate(run, limit=30)["lava"]["passed"]
    )
    assert {part.nodes for part in parts} == {250} and len({part.digest for part in parts}) > 1
    assert run.report["accuracy"]["test"] > 0.8
    assert (run.report["lava"]["nodes"], run.report["lava"]["mismatched_spikes"]) == (100, 0)
    test, predicted = choose_split(graph).test, neurograph.predict(run, graph)
    right = predicted.classes[test] == np.array(graph.class_names)[graph.labels[test]]
    assert right.mean() == run.report["accuracy"]["test"]
    assert np.array_equal(predicted.counts[run.test.nodes], run.test.spikes.sum(axis=2))
