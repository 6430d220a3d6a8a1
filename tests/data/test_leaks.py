"""Test labels change nothing but the score, and a copy of the labels is no feature."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, QUICK_PAPER, network_bytes, seeds, toy_graph
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ring import said
from samples import TINY, bars, shapes, tastes

import neurograph

BRIEF = {"training.epochs": 2}
GRAPH = toy_graph(60, 6)
EDGES = np.transpose(GRAPH.adjacency.nonzero())
TRUE = np.array(["ant", "bee", "cat"], object)[GRAPH.labels]
SPLIT = np.array(["train", "test", "val", "train"])[np.arange(60) // 3 % 4]
NODES = pd.DataFrame(GRAPH.features.toarray(), columns=list("abcdef"))
OTHERS = ["ant", "bee", "cat", "ANT", "aardvark", "unknown", "-1", "0.5", "9"]


def nodes(labels):
    """`shelf` restates the true labels, so a look at the test rows would change the features."""
    frame = NODES.assign(shelf=GRAPH.labels * 7, split=SPLIT, label=labels)
    return neurograph.load(frame, edges=EDGES)


def images(labels, folder):
    np.savez(folder / "a.npz", images=bars(60)[0], labels=labels.astype(str), split=SPLIT)
    return neurograph.load(folder / "a.npz")


def graphs(labels):
    found = shapes(60)
    for graph, true, label, part in zip(found, TRUE, labels, SPLIT, strict=True):
        graph.graph.update(label=label, split=part)
        for _, values in graph.nodes(data=True):
            values["shelf"] = true.upper()
    return neurograph.load(found)


def ratings(labels):
    frame = tastes()[:60].assign(split=SPLIT)
    changed = [OTHERS.index(each) * 1.7 - 3 for each in labels]
    return neurograph.load(frame.assign(rating=np.where(SPLIT == "test", changed, frame.rating)))


@pytest.fixture(scope="module", params=["nodes", "images", "graphs", "ratings"])
def task(request, tmp_path_factory):
    """Trains on the data with those labels; and the run with the true ones."""
    name, folder = request.param, tmp_path_factory.mktemp("data")
    make = {"nodes": nodes, "graphs": graphs, "ratings": ratings}.get(
        name, lambda y: images(y, folder)
    )

    def train(labels):
        return neurograph.train(make(labels), changes=TINY.get(name, QUICK) | BRIEF)

    return train, train(TRUE)


@settings(max_examples=4)
@given(st.lists(st.sampled_from(OTHERS), min_size=13, max_size=13))
@example(["aardvark", "ANT", "0.5"] * 4 + ["-1"])
def test_test_labels_change_nothing_but_the_score(task, changed):
    (train, expected), labels = task, TRUE.copy()
    labels[np.flatnonzero(SPLIT == "test")[2:]] = changed
    run = train(labels)
    assert network_bytes(run) == network_bytes(expected)
    assert run.report["accuracy"]["validation"] == expected.report["accuracy"]["validation"]


def test_a_class_that_only_test_nodes_have_counts_as_wrong(tmp_path):
    labels = np.where(SPLIT == "test", "aardvark", TRUE)
    run = neurograph.train(nodes(labels), changes=QUICK | BRIEF, out=tmp_path, baselines=True)
    assert run.report["accuracy"]["test"] == 0 == run.report["baselines"]["gcn"]["accuracy"]
    assert sum(run.report["confusion"][3]) == 15 and neurograph.report(tmp_path)["files"]


@settings(max_examples=10)
@given(seeds, st.integers(2, 5))
def test_a_recoded_copy_of_the_label_is_caught(seed, classes):
    random = np.random.default_rng(seed)
    labels, known = random.permutation(np.arange(60) % classes), random.random(60) < 0.8
    copies = {
        "code": np.where(known, random.permutation(classes)[labels], -1),
        "word": np.array(list("vwxyz"))[labels],
        "price": np.where(random.random(60) < 0.8, labels * 2.5 + 0.1, np.nan),
    }
    frame = NODES.assign(label=np.where(known, labels, np.nan))
    one_hot = {f"is_{n}": labels == n for n in range(classes)}
    for columns in *({name: each} for name, each in copies.items()), one_hot:
        graph = neurograph.load(frame.assign(**columns))
        assert graph.feature_names == tuple("abcdef") and "restates the classes" in said(graph)
    kept = neurograph.load(frame.assign(**copies), columns={"code": "number"})
    assert kept.feature_names == (*"abcdef", "code")


def test_a_copy_inside_a_matrix_reaches_no_network():
    random = np.random.default_rng(0)
    labels, features = random.integers(3, size=150), random.normal(size=(150, 4))
    features[:, 2] = labels
    reading = {"features": features, "label": labels}
    run = neurograph.train(np.eye(150), reading=reading, recipe="drsgnn", changes=QUICK_PAPER)
    assert run.report["accuracy"]["test"] < 0.6 and "features:2" in str(run.report["data"]["notes"])
    found = neurograph.predict(run, np.eye(150), features=features).counts
    assert np.array_equal(found[run.test.nodes], run.test.spikes.sum(axis=2))


@pytest.mark.parametrize(("recipe", "changes"), [("default", QUICK), ("drsgnn", QUICK_PAPER)])
def test_the_unit_of_edge_weights_changes_nothing(recipe, changes):
    frame, weights = NODES.assign(label=TRUE), np.arange(len(EDGES)) % 7 + 1.0

    def train(*weights):
        reading = {"edges": np.column_stack([EDGES, *weights])}
        return neurograph.train(frame, reading=reading, recipe=recipe, changes=changes)

    plain, weighted = train(), train(weights)
    assert np.array_equal(train(weights * 0 + 0.001).test.spikes, plain.test.spikes)
    assert network_bytes(train(weights * 0.003)) == network_bytes(weighted)
    assert network_bytes(weighted) != network_bytes(plain) and plain.test.spikes.any()
    found = neurograph.predict(weighted, frame, edges=np.column_stack([EDGES, weights * 5000]))
    assert np.array_equal(found.counts[weighted.test.nodes], weighted.test.spikes.sum(axis=2))
