"""Deep networks: where neighbours differ, along directed edges, and on whole graphs."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, cli, seeds, toy_graph
from hypothesis import given, settings
from samples import rings_and_stars
from scipy import sparse

import neurograph
from neurograph.data import Graph
from neurograph.data.graph import from_edges, one_way
from neurograph.features import Levels
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.spikes import encode
from neurograph.training.counting import Counts, Lesson
from neurograph.training.deep import homophily
from neurograph.training.recipe import Deep

SHALLOW = {"deep.layers": [2], "deep.epochs": 60}


@settings(max_examples=5, deadline=None)
@given(seeds)
def test_layers_that_take_turns_fire_the_counts_that_were_trained(seed):
    graph, random = toy_graph(40, seed=seed % 100), np.random.default_rng(seed)
    edges = Edges.of_arcs(one_way(sparse.random(40, 40, 0.1, random_state=random, dtype="f")))
    levels, relations = Levels.fit(graph), [("forward", "backward"), ("normalised",)]
    torch.manual_seed(seed)
    lesson = Lesson(levels.fired(graph), edges, relations, np.zeros((40, 3), np.float32))
    counts = Counts(lesson, levels, Deep(neurons=8, window=12))
    timed, model = replace(levels, ticks=12 * np.arange(4)), counts.network().bind(edges)
    trains = encode(timed.rates(graph, 48).values, 48, "listed")
    found = emulate(model.export(48), trains, edges)
    assert found.output().any() and np.array_equal(found.output(), model.spikes(trains))
    for depth in range(4):
        assert not found.spikes[f"0.{depth}"].raster()[: 12 * depth].any()
    # A held neuron leaks a little, which carries a few over a threshold.
    error = np.abs(48 * found.decide().rates - counts()[0].detach().numpy())
    assert np.median(error) < 0.2


def test_homophily_is_1_within_classes_0_by_chance_and_negative_across_them():
    labels, nodes = np.arange(400) % 2, np.arange(400)
    random, features = np.random.default_rng(0), sparse.csr_matrix((400, 1), dtype=np.float32)
    ends = {1: (nodes + 2) % 400, -1: (nodes + 1) % 400, 0: random.permutation(400)}
    for expected, others in ends.items():
        graph = Graph("g", from_edges(nodes, others, 400), features, labels, ("a", "b"))
        assert homophily(graph) == pytest.approx(expected, abs=0.1)


def test_the_default_goes_deep_where_a_class_is_differing_from_the_neighbours():
    """A node's class is whether its colour is that of most of its neighbours."""
    random, nodes = np.random.default_rng(3), 500
    adjacency = nx.to_scipy_sparse_array(nx.random_regular_graph(3, nodes, seed=3), dtype="f")
    colour = random.integers(2, size=nodes)
    labels = ((adjacency @ colour >= 2) == colour).astype(int)
    features = sparse.csr_matrix(np.eye(2, dtype="f")[colour])
    graph = Graph("xor", sparse.csr_matrix(adjacency), features, labels, ("no", "yes"))
    run = neurograph.run(graph, changes=QUICK | SHALLOW, baselines=False)
    assert run.report["accuracy"]["test"] > 0.95 and run.report["lava"]["passed"]
    assert max(each["test"] for each in run.report["simple_baselines"].values()) < 0.8
    assert "clock" in run.network.populations and run.report["host_operations"]["propagation"] == 0


def test_direction_is_learned_stored_and_kept_for_new_nodes(tmp_path):
    """A node's class is the colour of the node that it points to."""
    random, names = np.random.default_rng(5), np.array([f"n{number}" for number in range(330)])
    colour, target = random.integers(2, size=330), random.integers(300, size=330)
    nodes = pd.DataFrame({"id": names, "colour": np.array(["red", "blue"])[colour]})
    nodes["label"] = np.array(["to red", "to blue"])[colour[target]]
    edges = pd.DataFrame({"source": names, "target": names[target]})
    for name, rows in ("old", np.s_[:300]), ("new", np.s_[300:]):
        (tmp_path / name).mkdir()
        nodes[rows].to_csv(tmp_path / name / "nodes.csv", index=False)
        edges[rows].to_csv(tmp_path / name / "edges.csv", index=False)
    fields = [f"--set={name}={value}" for name, value in SHALLOW.items()]
    cli(
        "train",
        tmp_path / "old",
        "--directed",
        "--set=teachers=[]",
        *fields,
        "--out",
        tmp_path / "run",
    )
    run = neurograph.open_run(tmp_path / "run")
    relations = {getattr(each, "relation", None) for each in run.network.projections}
    assert run.report["accuracy"]["test"] > 0.95 and relations == {None, "forward", "backward"}
    assert neurograph.simulate(run, limit=10)["lava"]["passed"]
    new = neurograph.predict(run, tmp_path / "new")
    assert np.mean(new.classes == nodes.set_index("id").label[new.ids]) > 0.9
    turned = edges[:300].rename(columns={"source": "target", "target": "source"})
    found = neurograph.predict(run, nodes[:300], edges=turned)
    assert np.mean(found.classes == nodes.set_index("id").label[found.ids]) < 0.75


@pytest.mark.parametrize("suffix", ["graphml", "gml", "net", "sif", "edgelist"])
def test_each_graph_format_keeps_direction(tmp_path, suffix):
    graph = nx.DiGraph([("b", "a"), ("a", "c"), ("c", "b"), ("c", "a")])
    path = tmp_path / f"g.{suffix}"
    nodes = pd.DataFrame({"id": [*"abc"], "label": [*"xyx"]})
    if suffix == "sif":
        path.write_text("".join(f"{source} to {target}\n" for source, target in graph.edges))
    else:
        getattr(nx, f"write_{suffix.replace('net', 'pajek')}")(graph, path)
    found = neurograph.load(nodes, edges=path, directed=True)
    assert {tuple(found.ids[[*each]]) for each in zip(*found.arcs.nonzero(), strict=True)} == {
        *graph.edges
    }


def test_direction_is_refused_where_there_is_none_or_it_would_be_ignored(graph):
    for data, label in (nx.karate_club_graph(), "club"), ("digits", None):
        with pytest.raises(neurograph.InputError, match="direction"):
            neurograph.load(data, label=label, directed=True)
    directed = replace(graph, arcs=sparse.triu(graph.adjacency).tocsr())
    with pytest.raises(neurograph.InputError, match="ignores direction"):
        neurograph.train(directed, recipe="precomputed")


def test_whole_graphs_are_pooled_in_spikes_and_each_is_answered_by_itself(tmp_path):
    graphs = rings_and_stars(60, 0)
    run = neurograph.run(
        graphs, changes={"deep.layers": [1], "deep.epochs": 40}, out=tmp_path / "r"
    )
    report, new = run.report, rings_and_stars(10, 1)
    assert report["accuracy"]["test"] == 1 and report["lava"]["passed"]
    assert report["network"]["host_layer"] is None and report["events"]["edge_synaptic_ops"] > 0
    neurons = sum(each.size for each in run.network.populations.values())
    nodes = 1 + np.mean([len(each) for each in graphs])
    assert report["events"]["neuron_updates"] == pytest.approx(nodes * neurons * report["steps"])
    together, alone = (neurograph.predict(tmp_path / "r", each) for each in (new, new[3:4]))
    assert together.classes.tolist() == ["star", "ring"] * 5
    assert np.array_equal(together.counts[3:4], alone.counts)
