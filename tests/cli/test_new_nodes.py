"""New nodes that are given with only their own rows and edges."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cli, cli_json, toy_graph
from scipy import sparse

import neurograph

NEW = ["n7", "n100", "n203"]


@pytest.fixture(scope="module")
def frames():
    graph, random = toy_graph(), np.random.default_rng(0)
    ids, links = np.array([f"n{n}" for n in range(300)]), sparse.triu(graph.adjacency).tocoo()
    nodes = pd.DataFrame(graph.features.toarray()).add_prefix("w")
    edges = pd.DataFrame({"source": ids[links.row], "target": ids[links.col]})
    edges.loc[len(edges)] = NEW[:2]
    edges["weight"] = random.choice([10, 30, 30, 90], len(edges))
    nodes.insert(0, "name", ids)
    return nodes.assign(label=graph.labels), edges


def touching(frames, ids):
    nodes, edges = frames
    return nodes["name"].isin(ids), edges["source"].isin(ids) | edges["target"].isin(ids)


@pytest.fixture(scope="module")
def run(frames, tmp_path_factory):
    (nodes, edges), (new, own) = frames, touching(frames, NEW)
    graph = neurograph.load(nodes[~new], edges=edges[~own])
    return neurograph.train(graph, changes=QUICK, out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    ("ids", "backend"), [(NEW, "emulator"), (NEW, "lava"), ([*NEW, "n8"], "emulator")]
)
def test_they_get_the_answers_of_the_whole_graph(frames, run, ids, backend):
    (nodes, edges), (new, own) = frames, touching(frames, ids)
    whole = neurograph.predict(run, nodes, edges=edges, probabilities=True)
    rows = nodes[new].drop(columns="label")
    options = {"edges": edges[own], "probabilities": True, "backend": backend}
    few = neurograph.predict(run.folder, rows, **options)
    assert sorted(few.ids) == sorted(ids) and few.counts.any()
    assert np.array_equal(few.counts, whole.counts[new])
    assert few.probabilities == pytest.approx(whole.probabilities[new], rel=1e-9)


def test_one_node_by_the_command_and_an_edge_to_nowhere(frames, run, tmp_path):
    (nodes, _), out = frames, tmp_path / "out.csv"
    nodes[7:8].to_csv(tmp_path / "nodes.csv", index=False)
    given = run.folder, tmp_path / "nodes.csv", "--edges", tmp_path / "edges.csv", "--to", out
    (tmp_path / "edges.csv").write_text("source,target\nn7,n1\nn4,n7\nn7,n10\n")
    assert cli("predict", *given).exit_code == 0
    assert pd.read_csv(out)[["id", "class", "status"]].values.tolist() == [["n7", 1, "ok"]]
    (tmp_path / "edges.csv").write_text("source,target\nn7,n1\nn7,n999\n")
    error = cli_json("predict", *given, code=2)["error"]
    assert "'n999' is not in" in error and "or the training graph" in error
