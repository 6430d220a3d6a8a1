import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, toy_graph
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

import neurograph
from neurograph.data import Graph, choose_split
from neurograph.data import graph as graphs
from neurograph.reports import scores
from neurograph.training.method import Job, visible
from neurograph.training.simple_baselines import guesses


def measurements(nodes, rare, shift):
    """Columns of very different sizes, and edges that say nothing."""
    random = np.random.default_rng(0)
    labels = (np.arange(nodes) < rare).astype(int)
    values = (random.normal(size=(nodes, 5)) + shift * labels[:, None]) * 10.0 ** np.arange(5)
    edges = graphs.from_edges(*random.integers(nodes, size=(2, nodes)), nodes)
    return Graph("table", edges, sparse.csr_matrix(values, dtype="f"), labels, ("usual", "rare"))


def guessed(graph, split):
    job = Job(*visible(graph, split, False), neurograph.load_recipe("default"))
    found = guesses(job, (job.data, job.split), graph, split)
    return {name: each.predicted[: len(split.test)] for name, each in found}


def test_the_linear_baseline_agrees_with_scikit_learn():
    graph = measurements(600, 200, 0.8)
    split, values = choose_split(graph), StandardScaler().fit_transform(graph.features.toarray())
    model = LogisticRegression().fit(values[split.train], graph.labels[split.train])
    found = guessed(graph, split)
    assert np.mean(found["own_features"] == model.predict(values[split.test])) > 0.97
    assert not found["constant"].any()


def test_baselines_use_the_edges_and_no_test_label():
    graph = toy_graph()
    split, labels = choose_split(graph), graph.labels.copy()
    found = guessed(graph, split)
    right = {name: np.mean(each == labels[split.test]) for name, each in found.items()}
    assert right["propagated_features"] > right["own_features"] > 0.6
    assert right["label_propagation"] > 0.85
    labels[split.test] = 0
    for name, each in guessed(replace(graph, labels=labels), split).items():
        assert np.array_equal(each, found[name])


@pytest.mark.parametrize(
    ("rival", "words"),
    [(0.5, "beats both"), (0.88, "may be chance"), (0.9, "does not beat label propagation on")],
)
def test_the_comparison_is_in_plain_words(trained, rival, words):
    report = copy.deepcopy(trained.report)
    constant, *others = report["simple_baselines"].values()
    assert others[0]["validation"] == max(each["validation"] for each in others)
    assert constant["test"] == pytest.approx(1 / 3)
    report["score"] |= {"test": 0.9, "interval": [0.85, 0.95]}
    others[0] |= {"test": rival, "title": "label propagation"}
    assert words in " ".join(scores.against_baselines(report))


def test_a_class_that_is_never_found_is_named(trained):
    report = trained.report | {"confusion": [[9, 0, 0, 0], [9, 0, 0, 0], [0, 0, 9, 0]]}
    assert list(scores.against_baselines(report))[-1] == "It finds no test node of 'bee'."


@pytest.mark.parametrize("fixture", ["trained", "precomputed"])
def test_probabilities_give_the_class_and_the_reported_rankings(graph, fixture, request):
    run = request.getfixturevalue(fixture)
    found = neurograph.predict(run.folder, graph, probabilities=True)
    chances, answered = found.probabilities, found.classes != ""
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (np.array(graph.class_names)[chances.argmax(axis=1)] == found.classes)[answered].all()
    assert len(np.unique(chances, axis=0)) > len(np.unique(found.counts, axis=0))
    true, tested = np.eye(3)[run.test.labels], chances[run.test.nodes]
    assert run.report["roc_auc"]["test"] == pytest.approx(roc_auc_score(true, tested))
    precision = average_precision_score(true, tested)
    assert run.report["average_precision"]["test"] == pytest.approx(precision)


def test_the_command_adds_probabilities_and_replaces_its_own_file(graph, folder, tmp_path):
    data, out = tmp_path / "graph.npz", tmp_path / "out.csv"
    np.savez(data, adj=graph.adjacency.toarray(), features=graph.features.toarray())
    for _ in range(2):
        assert cli("predict", folder, data, "--to", out, "--probabilities").exit_code == 0
    assert list(pd.read_csv(out).columns[-3:]) == ["p_ant", "p_bee", "p_cat"]


def test_a_run_of_an_earlier_format_has_no_probabilities():
    stored = ROOT / "tests/stored"
    with pytest.raises(neurograph.InputError, match="train it again"):
        neurograph.predict(stored / "format1-default", stored / "graph", probabilities=True)


def test_a_rare_class_is_found():
    graph = measurements(2000, 36, 2)
    run = neurograph.train(graph, changes={"teachers": [{"epochs": 100}]}, split="25/25/50")
    (_, false, _), (missed, found, _) = run.report["confusion"]
    assert found > missed and false < 50
    answers = neurograph.predict(run, graph).classes[run.test.nodes]
    assert np.sum(answers == "rare") == found + false
