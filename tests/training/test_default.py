"""What the default recipe promises on graphs that it was not designed on."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK, ROOT, seeds, toy_graph
from hypothesis import given, settings
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import neurograph
from neurograph.data import Graph, choose_split
from neurograph.data.graph import from_edges
from neurograph.kernels.propagation import normalised
from neurograph.training.imitation import grown, mixed
from neurograph.training.in_spikes import InSpikes


def noisy_graph(nodes=900, classes=3):
    """A node's own six measurements tell little about its class; its neighbours' together, much."""
    random = np.random.default_rng(11)
    labels, source = np.arange(nodes) % classes, random.integers(nodes, size=10 * nodes)
    alike = random.integers(nodes // classes, size=len(source)) * classes + labels[source]
    target = np.where(random.random(len(source)) < 0.55, alike, random.permutation(source))
    values = 0.3 * random.standard_normal((classes, 6))[labels] + random.standard_normal((nodes, 6))
    features = sparse.csr_matrix(values, dtype=np.float32)
    return Graph("noisy", from_edges(source, target, nodes), features, labels, ("a", "b", "c"))


def propagated(graph):
    smooth = normalised(graph.adjacency)
    return 10 * (smooth @ (smooth @ graph.features)).toarray()


def test_new_nodes_keep_up_with_logistic_regression_where_own_features_are_weak():
    whole = noisy_graph()
    old = whole.subgraph(np.arange(600))
    old = replace(old, split=choose_split(old, "30/20/50"))
    run, known = neurograph.run(old, baselines=False), old.split.train
    rival = LogisticRegression().fit(propagated(old)[known], old.labels[known])
    found = neurograph.predict(run, whole).classes == np.array(whole.class_names)[whole.labels]
    theirs = rival.score(propagated(whole)[600:], whole.labels[600:])
    assert found[600:].mean() >= theirs - 0.02  # which is the standard error of 300 nodes
    assert len(run.network.populations) == 3 and run.report["lava"]["passed"]
    assert neurograph.simulate(run, limit=20)["lava"]["passed"]


def test_a_node_without_edges_is_answered_by_its_own_features_through_every_hop(monkeypatch):
    graph, alone = toy_graph(), np.arange(300) % 10 == 0
    kept = sparse.diags((~alone).astype(np.float32))
    graph = replace(graph, adjacency=(kept @ graph.adjacency @ kept).tocsr().sorted_indices())
    monkeypatch.setattr(InSpikes, "enlarged", lambda own, _, plan: own.train(plan._replace(hops=2)))
    run = neurograph.run(graph, set=QUICK, baselines=False)
    assert len(run.network.populations) == 3 and run.report["lava"]["passed"]
    assert neurograph.simulate(run, limit=25)["lava"]["passed"]
    right = neurograph.predict(run, graph).classes == np.array(graph.class_names)[graph.labels]
    assert right[alone].mean() > 0.6


def test_inductive_training_is_training_on_the_graph_without_its_test_nodes(graph):
    known = replace(graph, split=choose_split(graph, "30/30/40"))
    run, test = neurograph.train(known, changes=QUICK, inductive=True), known.split.test
    assert run.classifier.recipe.search == neurograph.load_recipe("default", changes=QUICK).search
    found = neurograph.predict(run, graph).classes == np.array(graph.class_names)[graph.labels]
    assert found[test].mean() == run.report["accuracy"]["test"] > 0.9


@pytest.mark.parametrize("seed", [0, 7])
def test_the_tutorials_members_all_get_a_class(seed):
    files = ROOT / "docs/tutorial"
    reading = {"edges": files / "friendships.csv", "label": "group"}
    report = neurograph.train(files / "members.csv", reading=reading, seed=seed).report
    assert report["accuracy"]["test"] >= 0.9 and report["accuracy"]["undecided"] == 0
    assert np.diag(report["confusion"]).all()


@settings(max_examples=10)
@given(seeds)
def test_an_imitation_mixes_columns_and_keeps_who_links_to_whom(seed):
    graph = toy_graph(60, seed=seed % 100)
    values = np.arange(1, 61 * 24 - 23, dtype=np.float32).reshape(60, 24)
    graph = replace(graph, features=sparse.csr_matrix(values))
    random = np.random.default_rng(seed)
    made = grown(mixed(graph, random), graph.labels, random)
    found, members = made.features.toarray(), np.eye(3)[graph.labels]
    assert ((found - 1) % 24 == np.arange(24)).all() and 0.3 < np.mean(found == values) < 0.7
    before, after = (members.T @ each.adjacency @ members for each in (graph, made))
    assert np.array_equal(after, after[0, 0] / before[0, 0] * before) and after.sum() > before.sum()


def test_label_propagation_is_matched_where_features_tell_nothing_but_only_on_that_graph(tmp_path):
    whole = noisy_graph(450)
    values = np.random.default_rng(0).standard_normal((450, 3))
    whole = replace(whole, features=sparse.csr_matrix(values, dtype=np.float32))
    old = whole.subgraph(np.arange(400))
    report = neurograph.train(old, set={"deep": None}, out=tmp_path / "run").report
    rival = report["simple_baselines"]["label_propagation"]["test"]
    assert report["accuracy"]["test"] >= rival - 0.02 > 0.9
    names = np.array(whole.class_names)[whole.labels]
    assert np.mean(neurograph.predict(tmp_path / "run", whole).classes[400:] == names[400:]) > 0.85
    known = neurograph.open_run(tmp_path / "run").classifier.preprocessing.known
    drivers = [neurograph.explain(tmp_path / "run", node=node)["features"] for node in range(8)]
    assert "its identity" in {each["name"] for own in drivers for each in own}
    order = np.random.default_rng(1).permutation(400)
    other = replace(old, adjacency=old.adjacency[order][:, order])
    shuffled, stranger = (known.extended(e).features[:, 3:] for e in (old.subgraph(order), other))
    assert np.array_equal(shuffled.indices, order) and stranger.nnz == 0
