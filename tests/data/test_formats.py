"""The same graph gives the same predictions, whatever it came in."""

import csv
import json
from dataclasses import replace

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, QUICK_PAPER, chained, cli, cli_json, layer, python
from scipy import io, sparse

import neurograph
from neurograph import InputError

TABLES = ["csv", "tsv", "parquet", "xlsx", "triplets", "json", "lists", "linqs", "frames"]
FORMATS = [*TABLES, "graphml", "gml", "networkx", "npz", "mat", "mtx", "pyg", "scipy"]


def frames(graph):
    """With the rows and edges shuffled, and ids that are not row numbers."""
    ids, names = np.array([f"n{i}" for i in range(graph.nodes)]), np.array(graph.class_names)
    words = {f"w{j}": column for j, column in enumerate(graph.features.toarray().T)}
    nodes = pd.DataFrame({"id": ids, **words, "label": names[graph.labels]})
    source, target = sparse.triu(graph.adjacency).nonzero()
    edges = pd.DataFrame({"source": ids[target], "target": ids[source]})
    return (each.sample(frac=1, random_state=0).reset_index(drop=True) for each in (nodes, edges))


def saved_as(kind, graph, folder):
    """The data and the options that `load` takes."""
    nodes, edges = frames(graph)
    names, bare = np.array(graph.class_names)[graph.labels], nodes[["id", "label"]]
    lists = {f"n{i}": row.indices.tolist() for i, row in enumerate(graph.features)}
    if kind in ("graphml", "gml", "networkx"):
        whole = networkx.from_pandas_edgelist(edges)
        whole.add_nodes_from(
            nodes.rename(columns={"label": "class"}).set_index("id").to_dict("index").items()
        )
        if kind == "networkx":
            return whole, {}
        getattr(networkx, f"write_{kind}")(whole, folder / f"graph.{kind}")
    elif kind == "xlsx":
        with pd.ExcelWriter(folder / "graph.xlsx") as book:
            edges.to_excel(book, sheet_name="Edges", index=False)
            nodes.to_excel(book, sheet_name="Nodes", index=False, startrow=2)
    elif kind == "parquet":
        nodes.to_parquet(folder / "nodes.parquet")
        edges.to_parquet(folder / "edges.parquet")
    elif kind == "linqs":
        nodes.to_csv(folder / "graph.content", sep="\t", header=False, index=False)
        edges.to_csv(folder / "graph.cites", sep="\t", header=False, index=False)
    elif kind == "npz":
        parts = {"adj": graph.adjacency, "attr": graph.features}
        arrays = {
            f"{k}_{a}": getattr(m, a)
            for k, m in parts.items()
            for a in ("data", "indices", "indptr", "shape")
        }
        np.savez(folder / "graph.npz", labels=names, pickled=np.array([{}]), **arrays)
    elif kind == "mat":
        io.savemat(
            folder / "graph.mat",
            {"Network": graph.adjacency, "Attributes": graph.features, "Label": graph.labels + 1},
        )
    elif kind == "mtx":
        io.mmwrite(folder / "edges.mtx", graph.adjacency)
        io.mmwrite(folder / "features.mtx", graph.features)
        pd.DataFrame({"label": names}).to_csv(folder / "nodes.csv", index=False)
    elif kind == "pyg":
        from torch_geometric.data import Data

        tensors = graph.features.toarray(), np.array(graph.adjacency.nonzero()), graph.labels
        return Data(
            **dict(zip(("x", "edge_index", "y"), map(torch.from_numpy, tensors), strict=True))
        ), {}
    elif kind == "scipy":
        return sparse.triu(graph.adjacency), {"features": graph.features, "label": names}
    elif kind == "frames":
        return nodes.set_index("id"), {"edges": edges}
    else:
        suffix, separator = ("tsv", "\t") if kind == "tsv" else ("csv", ",")
        table = {
            "triplets": bare,
            "json": bare,
            "lists": bare.assign(words=bare.id.map(lists).map(json.dumps)),
        }
        table.get(kind, nodes).to_csv(
            folder / f"nodes.{suffix}", sep=separator, index=kind == "csv"
        )
        edges.to_csv(folder / f"edges.{suffix}", sep=separator, index=False)
        if kind == "json":
            (folder / "words.json").write_text(json.dumps(lists))
        if kind == "triplets":
            rows = [(node, word, 1) for node, words in lists.items() for word in words]
            pd.DataFrame(rows + rows[:9], columns=["node", "word", "n"]).to_csv(
                folder / "features.csv", index=False
            )
    return folder, {}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_trains_the_same_network_and_predicts_the_same(graph, trained, tmp_path, kind):
    data, reading = saved_as(kind, graph, tmp_path)
    run = neurograph.train(data, reading=reading, changes=QUICK, split="20/10/70")
    expected = neurograph.predict(trained, graph).counts
    assert expected.any() and np.array_equal(run.test.spikes, trained.test.spikes)
    for network in run, trained:
        assert np.array_equal(neurograph.predict(network, data, **reading).counts, expected)


@pytest.fixture(scope="module")
def tabular(graph):
    nodes, edges = frames(graph)
    nodes["town"] = np.where(nodes.label == "ant", "Ely", np.where(nodes.w0 > 0, "Rye", "7"))
    return nodes, edges, neurograph.train(nodes, reading={"edges": edges}, changes=QUICK)


def test_predict_matches_columns_by_name_and_needs_no_labels(tabular):
    nodes, edges, run = tabular
    expected = neurograph.predict(run, nodes, edges=edges)
    changed = nodes.drop(columns="label").iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    found = neurograph.predict(run, changed, edges=edges)
    assert np.array_equal(found.counts, expected.counts)
    assert np.mean(nodes.set_index("id").label[found.ids] == found.classes) > 0.9
    with pytest.raises(InputError, match="lacks the column 'w3'"):
        neurograph.predict(run, nodes.drop(columns="w3"), edges=edges)


def test_one_new_node_gets_the_stored_scaling_and_categories(tabular):
    nodes, _, run = tabular
    everyone = neurograph.predict(run, nodes, force=True)
    alone = neurograph.predict(run, nodes[nodes.town == "7"].head(1), force=True)
    assert np.array_equal(alone.counts, everyone.counts[everyone.ids == alone.ids[0]])


def test_predict_on_lava_equals_the_emulator_which_needs_neither_torch_nor_lava(
    graph, folder, tmp_path
):
    (tmp_path / "data").mkdir()
    data, _ = saved_as("csv", graph, tmp_path / "data")
    script = (
        "import sys; from neurograph.cli import app\n"
        "app(sys.argv[1:], standalone_mode=False)\n"
        "print([name for name in ('torch', 'lava') if name in sys.modules])"
    )
    assert python(script, "predict", folder, data, "--to", tmp_path / "a.csv").endswith("[]\n")
    cli_json("predict", folder, data, "--to", tmp_path / "b.csv", "--backend=lava")
    rows = list(csv.DictReader((tmp_path / "a.csv").open()))
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert [row["id"] for row in rows[:2]] == ["n0", "n1"] and int(rows[0]["spikes_ant"]) > 0
    before = (data / "nodes.csv").read_bytes()
    assert cli("predict", folder, data, "--to", data / "nodes.csv").exit_code == 2
    assert (data / "nodes.csv").read_bytes() == before


@pytest.mark.parametrize(("weight", "status"), [(0, "silent"), (254, "tie")])
def test_a_tie_or_silence_is_not_a_class(graph, precomputed, weight, status):
    weights = np.full_like(precomputed.network.projections[0].weights, weight)
    flat = chained(32, [layer(weights, np.full(3, 99), 1, 0)])
    run = replace(precomputed, classifier=replace(precomputed.classifier, network=flat))
    found = neurograph.predict(run, graph)
    assert set(found.status) == {status} and set(found.classes) == {""}


@pytest.mark.parametrize("tied_by", ["positions", "identities"])
def test_a_network_that_is_tied_to_its_graph_says_so(graph, tied_by):
    nodes, edges = frames(graph)
    options = {"recipe": "drsgnn", "changes": QUICK_PAPER | {"features.positions": "laplacian"}}
    if tied_by == "identities":
        nodes, options = nodes[["id", "label"]], {"changes": QUICK}
    run = neurograph.train(nodes, reading={"edges": edges}, **options)
    assert run.report["accuracy"]["test"] > 0.8
    assert np.array_equal(
        neurograph.predict(run, nodes, edges=edges).counts[run.test.nodes], run.test.spikes.sum(2)
    )
    with pytest.raises(InputError, match="any graph but the one it was trained on"):
        neurograph.predict(run, nodes, edges=edges[5:])
