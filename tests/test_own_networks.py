"""`deploy`, `fit`, `trace` and `explain`, as a user calls them."""

from types import SimpleNamespace

import nbformat
import networkx as nx
import numpy as np
import pytest
import torch
from helpers import ROOT, chained, cli, cli_json, layer
from nbclient import NotebookClient
from stock import CUBA, Stock, output_of, spikes_of

import neurograph
from neurograph import InputError, nn
from neurograph.door.slayer import cuba
from neurograph.evaluation.attribution import Margin, cut, silenced
from neurograph.hardware.energy import dynamic_joules
from neurograph.hardware.profiles import load_profile
from neurograph.importers.given import as_graph
from neurograph.network.emulator import emulate
from neurograph.spikes import listed
from neurograph.training import checkpoint

LABELS = np.arange(120) % 3
SPIKES = spikes_of(
    120, 12, 10, rate=np.where(np.arange(12) % 3 == LABELS[:, None], 0.5, 0.2)[..., None]
)


def test_a_file_becomes_an_ordinary_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    model = Stock(cuba.Dense(CUBA, 12, 9, 3), cuba.Dense(CUBA, 9, 3, 3, delay=True))
    neurograph.fit(model, SPIKES, LABELS, epochs=6, learning_rate=0.05)
    np.save("spikes.npy", SPIKES)
    np.savetxt("labels.txt", LABELS, "%d")
    given = model.export("model.net"), "--input", "spikes.npy", "--labels", "labels.txt"
    report = cli_json("deploy", *given, "--out", "run")
    assert report["lava"]["passed"] and report["lava"]["nodes"] == 120
    assert report["accuracy"]["test"] > 0.7 and report["energy"]["loihi1"]["joules_per_node"] > 0
    assert sum(each["energy_share"] for each in report["populations"].values()) == pytest.approx(1)
    again = cli_json("simulate", "run", "--backend", "emulator", "--limit", 7)
    assert again["emulator"]["passed"] and again["emulator"]["nodes"] == 7
    assert cli_json("export", "run", "--to", "again.net")["steps"] == 10
    assert "already holds a run" in cli("deploy", *given, "--out", "run").stderr


def test_silence_fails_and_dead_and_saturated_neurons_are_counted(tmp_path):
    first = layer(np.array([[20, 0], [0, 20], [-20, -20]]), np.full(3, 10), 4096, 4096)
    network = chained(10, [first, layer(np.array([[0, 0, 20]]), np.array([10]), 4096, 4096)])
    spikes = np.ones((2, 2, 10))
    spikes[:, 1, ::2] = 0
    run = neurograph.deploy(network, spikes, out=tmp_path)
    assert "no output neuron fired" in run.report["lava"]["fault"] and "FAILED" in repr(run)
    hidden = neurograph.open_run(tmp_path).report["populations"]["0.0"]
    assert (hidden["rate"], hidden["dead"], hidden["saturated"]) == (0.5, 1, 1)
    assert cli("simulate", tmp_path, "--backend", "emulator").exit_code == 1


@pytest.mark.parametrize(
    ("spikes", "labels", "message"),
    [
        (SPIKES.transpose(0, 2, 1), None, r"shape \(samples, 12, 10\), not \(samples, 10, 12\)"),
        (SPIKES[0], None, r"\(samples, inputs, steps\)"),
        (SPIKES / 2, None, "0 or 1"),
        (SPIKES, LABELS[1:], r"shape \(120,\)"),
        (SPIKES, LABELS + 1, "from 0 to 2"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(spikes, labels, message, tmp_path):
    network = chained(10, [layer(np.full((3, 12), 2), np.full(3, 10), 4096, 0)])
    with pytest.raises(InputError, match=message):
        neurograph.deploy(network, spikes, labels, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_graph_without_labels_is_taken_in_each_form_and_keeps_its_order():
    graph = nx.DiGraph()
    graph.add_nodes_from("cab")
    graph.add_edges_from(["ca", "bc", "ab", "ba"])
    index, matrix = torch.tensor([[0, 2, 1, 2], [1, 0, 2, 1]]), [[0, 1, 0], [0, 0, 1], [1, 1, 0]]
    for given in graph, index, SimpleNamespace(edge_index=index), np.array(matrix):
        assert as_graph(given, 3).weights.toarray().tolist() == matrix
    with pytest.raises(InputError, match="from 0 to 2"):
        as_graph(index + 1, 3)


def recurrent_model():
    torch.manual_seed(0)
    neurons = nn.Neurons(threshold=0.2, leak=0.2)
    return torch.nn.Sequential(
        nn.Recurrent(12, 16, neurons), torch.nn.Dropout(0.1), nn.Dense(16, 3, neurons)
    )


def joules(model):
    network, _ = output_of(model, SPIKES)
    events = emulate(network, listed(SPIKES.transpose(2, 0, 1))).events / len(SPIKES)
    return dynamic_joules(events, load_profile("loihi1"))


def test_fit_stops_early_and_keeps_to_a_budget():
    free, thrifty = recurrent_model(), recurrent_model()
    history = neurograph.fit(free, SPIKES, LABELS, patience=4)
    assert history.kept_score > 0.85 and len(history.loss) == history.kept_epoch + 5 < 200
    budget = 0.92 * joules(free)
    assert neurograph.fit(thrifty, SPIKES, LABELS, epochs=25, energy_budget=budget).kept_score > 0.8
    assert joules(thrifty) <= budget
    with pytest.raises(InputError, match="Even without a spike"):
        neurograph.fit(thrifty, SPIKES, LABELS, energy_budget=1e-12)


def test_fit_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    whole, resumed, calls = recurrent_model(), recurrent_model(), []

    def loss(output, labels):
        calls.append(len(labels))
        if len(calls) == 7:
            raise KeyboardInterrupt
        return torch.nn.functional.cross_entropy(8 * output.mean(-1), labels)

    with pytest.raises(KeyboardInterrupt):
        neurograph.fit(recurrent_model(), SPIKES, LABELS, out=tmp_path, epochs=5, loss=loss)
    neurograph.fit(resumed, SPIKES, LABELS, out=tmp_path, epochs=5, loss=loss)
    assert len(calls) == 7 + 4
    neurograph.fit(whole, SPIKES, LABELS, epochs=5, loss=loss)
    assert all(map(torch.equal, whole.parameters(), resumed.parameters(), strict=False))


def test_traces_hold_the_runs_spikes_and_their_states(trained):
    nodes = trained.test.nodes[[5, 2]]
    traces = neurograph.trace(trained, nodes)
    name = trained.network.outputs[0]
    spikes, u, v = traces[name]
    assert spikes.any() and np.array_equal(spikes, trained.test.spikes[[5, 2]])
    assert np.array_equal(spikes, v > trained.network.populations[name].threshold[:, None])
    assert np.array_equal(u, v)  # which is how a subtractive reset is built
    with pytest.raises(InputError, match="no sample 999"):
        neurograph.trace(trained, 999)


def test_removing_what_explain_names_costs_more_than_removing_at_random(folder, trained, graph):
    """On the whole graph, and two at a time; `explain` tries one at a time on a part of it."""
    given, task, random = trained.test.given, trained.classifier.task, np.random.default_rng(0)
    columns = np.append(trained.classifier.preprocessing.column, [-1] * 4)
    falls = []
    for node in trained.test.nodes[:30].tolist():
        found = neurograph.explain(folder, graph, node, top=2)
        whole = emulate(trained.network, *given).decide().take([node])
        margin = Margin(task, whole)

        def fall(changed, margin=margin, node=node, whole=whole):
            return margin(whole.rates[0]) - margin(
                emulate(trained.network, *changed).decide().rates[node]
            )

        features = [int(each["name"].split()[1]) for each in found["features"]]
        own = np.unique(columns[given.trains[[node]].counts()[1] > 0])[1:]
        neighbours = [int(each["name"]) for each in found["neighbours"]]
        around = given.edges.weights[:, node].nonzero()[0]
        falls.append(
            [
                fall(silenced(given, node, np.isin(columns, e)))
                for e in (features, random.choice(own, len(features), False))
            ]
            + [
                fall(cut(given, e, node))
                for e in (neighbours, random.choice(around, len(neighbours), False))
            ]
        )
    features, some_features, neighbours, some_neighbours = np.mean(falls, axis=0)
    assert features > 1.3 * max(some_features, 0) and neighbours > 1.3 * max(some_neighbours, 0)


def test_the_worked_example_runs_in_a_kernel(tmp_path):
    notebook = nbformat.read(ROOT / "docs/own_network.ipynb", 4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [e["data"] for cell in notebook.cells for e in cell.get("outputs", ()) if "data" in e]
    (card,) = (each["text/html"] for each in shown if "text/html" in each)
    assert "ran on Lava: 0 of" in card and "Share of energy" in card
    assert sum("image/png" in each for each in shown) == 2
    (page,) = tmp_path.rglob("report.html")
    assert "Why this answer" in page.read_text() and "Saturated" in page.read_text()
    assert neurograph.open_run(page.parent).report["accuracy"]["test"] > 0.75
