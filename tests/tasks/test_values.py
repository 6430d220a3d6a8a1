"""Regression, and several labels a node."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import cli, cli_json, network_bytes, toy_graph
from sklearn.metrics import average_precision_score, r2_score

import neurograph
from neurograph import InputError, load

TEACHER = {"epochs": 60, "neighbour_weights": True, "hops": 0, "dropout": 0, "node_dropout": 0}
QUICK = {"teachers": [TEACHER], "training.epochs": 200, "neurons.hidden": [16]}
TAGS = ["warm", "=wet", "windy"]
TASKS = {
    "regression": {"label": "price", "task": "regression", "ignore": TAGS},
    "multilabel": {"label": TAGS, "ignore": ["price"]},
}


@pytest.fixture(scope="module")
def frames():
    random, adjacency = np.random.default_rng(0), toy_graph().adjacency
    x = random.normal(size=(300, 3))
    near = adjacency @ x / 5
    nodes = pd.DataFrame({"id": range(300), "a": x[:, 0], "b": 50 * x[:, 1], "c": x[:, 2] + 9})
    nodes["price"] = 2e5 + 3e4 * (x[:, 0] + near[:, 1])
    nodes[TAGS] = (x + near > [0, 0.5, 1]).astype(float)
    nodes.loc[5, ["price", *TAGS]] = nodes.loc[6, "warm"] = np.nan
    return nodes, pd.DataFrame(dict(zip(("source", "target"), adjacency.nonzero(), strict=True)))


@pytest.fixture(scope="module")
def files(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    for name, frame in zip(("nodes", "edges"), frames, strict=True):
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def runs(files, tmp_path_factory):
    return {
        name: neurograph.train(files, reading=each, changes=QUICK, out=tmp_path_factory.mktemp("r"))
        for name, each in TASKS.items()
    }


def test_numbers_come_back_in_the_users_unit(runs, frames, files, tmp_path):
    run, out = runs["regression"], tmp_path / "out.csv"
    for _ in range(2):
        assert cli("predict", run.folder, files, "--to", out).exit_code == 0
    rows, found = run.test.nodes, pd.read_csv(out)["predicted_price"]
    score = r2_score(frames[0]["price"][rows], found[rows])
    assert run.report["r2"]["test"] == pytest.approx(score)
    assert score > max(0.8, run.report["simple_baselines"]["own_features"]["test"])
    assert cli("predict", run.folder, files, "--to", out, "--probabilities").exit_code == 2


def test_each_label_gets_an_answer_and_a_probability(runs, frames, files):
    run = runs["multilabel"]
    found = neurograph.predict(run.folder, files, probabilities=True)
    true = frames[0][TAGS].to_numpy()
    rows = [row for row in run.test.nodes if not np.isnan(true[row]).any()]
    score = average_precision_score(true[rows], found.probabilities[rows])
    assert run.report["average_precision"]["test"] == pytest.approx(score, abs=0.01)
    assert score > 0.85 and np.mean(found.values[rows] == true[rows]) > 0.85
    assert found.classes[found.values.all(axis=1)][0] == "warm;=wet;windy"
    assert {"predicted_=wet", "p_=wet"} <= set(found.columns())


@pytest.mark.parametrize(
    ("task", "metric"), [("regression", "r2"), ("multilabel", "average_precision")]
)
def test_a_run_is_exact_on_lava_and_can_be_reported_and_exported(runs, task, metric, tmp_path):
    run = runs[task]
    result = cli_json("simulate", run.folder)
    assert result["lava"]["passed"] and result["lava"]["spikes"] > 0
    assert result[metric]["test"] == pytest.approx(run.report[metric]["test"])
    neurograph.report(run.folder, to=tmp_path / "page.html")
    assert run.classifier.task.shown(result[metric]["test"]) in (tmp_path / "page.html").read_text()
    neurograph.export(run.folder, tmp_path / "lava", "lava")
    assert (tmp_path / "lava/run.py").is_file()


@pytest.mark.parametrize("task", TASKS)
def test_test_values_change_nothing_that_is_stored(files, task):
    graph = load(files, **TASKS[task])
    split = neurograph.data.choose_split(graph)
    values = graph.values.copy()
    values[split.test] = 1 - values[split.test]
    changes = QUICK | {"training.epochs": 3, "teachers": [{"epochs": 5}]}
    first, second = (
        neurograph.train(replace(graph, values=each, split=split), changes=changes)
        for each in (graph.values, values)
    )
    assert network_bytes(first) == network_bytes(second)


@pytest.mark.parametrize("task", TASKS)
def test_the_precomputed_recipe_learns_them_too(files, task, tmp_path):
    changes = {"teachers": QUICK["teachers"], "training.epochs": 60}
    run = neurograph.train(files, reading=TASKS[task], recipe="precomputed", changes=changes)
    assert not run.network.uses_edges and run.report["score"]["test"] > 0.7
    assert neurograph.export(run, tmp_path / "network.nir", "nir")["steps"] == run.network.steps


def test_targets_may_be_arrays_or_sets(frames):
    (nodes, edges), graph = frames, toy_graph()
    true = nodes[TAGS].to_numpy()
    given = load(graph.adjacency, features=graph.features, label=true, task="multilabel")
    assert np.array_equal(given.values, true, equal_nan=True)
    price = nodes["price"].to_numpy()
    given = load(nodes[["id", "a"]], edges=edges, label=price, task="regression")
    assert np.array_equal(given.values[:, 0], price, equal_nan=True)
    tagged = nodes[["id", "a"]].assign(genre=["jazz;pop", "pop", "folk"] * 100)
    given = load(tagged, edges=edges, label="genre", task="multilabel")
    assert given.class_names == ("pop", "folk", "jazz") and given.values[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("column", "flags", "message"),
    [
        (["low", "high"] * 150, ["--task=regression"], "holds text such as 'low'"),
        ([3.5] * 300, ["--task=regression"], "'t' is always 3.5"),
        ([None] * 300, ["--task=regression"], "'t' is never set"),
        (np.linspace(0, 1, 300), [], "Add --task regression"),
        ([0] * 300, ["--label=warm"], "'t' is never set"),
        ([0] * 299 + [1], ["--label=warm"], "never set among the training nodes"),
        ([0, 1, 2] * 100, ["--label=warm"], "each of several labels is 0 or 1"),
        ([0, 1] * 150, ["--label=cold"], "no column 'cold'"),
    ],
)
def test_bad_targets_get_a_clear_error(frames, files, tmp_path, column, flags, message):
    split = ["train"] * 200 + ["val", "test"] * 50
    frames[0].assign(t=column, split=split).to_csv(tmp_path / "nodes.csv", index=False)
    given = tmp_path / "nodes.csv", "--edges", files / "edges.csv", "--label=t", *flags
    assert message in cli_json("train", *given, "--out", tmp_path / "run", code=2)["error"]


def test_active_learning_needs_classes(files, tmp_path):
    with pytest.raises(InputError, match="nodes with numbers"):
        neurograph.active(files, out=tmp_path, reading=TASKS["regression"])
