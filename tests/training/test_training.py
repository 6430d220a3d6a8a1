from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK, QUICK_PAPER, network_bytes

import neurograph
from neurograph import InputError
from neurograph.data import choose_split
from neurograph.data.graph import from_edges
from neurograph.training import in_spikes, method, precomputed
from neurograph.training.baselines import MODELS, train_baseline
from neurograph.training.recipe import load_recipe

LAPLACIAN = {"features.positions": "laplacian"}


def trained_bytes(graph, **options):
    return network_bytes(neurograph.train(graph, **{"changes": QUICK, **options}))


def test_the_default_recipe_learns_thresholds_that_differ(graph, trained):
    """A quick run moves them by few steps of their grid, so one run's may all land alike."""
    stored = neurograph.open_run(trained.folder)
    runs = [stored, *(neurograph.train(graph, changes=QUICK, seed=seed) for seed in (1, 2))]
    thresholds = np.array([run.network.populations["0.0"].threshold for run in runs])
    assert np.count_nonzero(np.ptp(thresholds, axis=1)) >= 2
    assert stored.report["accuracy"]["test"] > 0.9
    assert stored.report["events"]["input_spikes"] <= 96


@pytest.mark.parametrize(
    ("recipe", "module"), [("default", in_spikes), ("precomputed", precomputed)]
)
def test_a_recipe_trains_through_slayers_own_passes(graph, recipe, module, monkeypatch):
    def slow_model(*arguments, new_model=module.SpikingClassifier, **options):
        model = new_model(*arguments, **options)
        for block in model.blocks:
            block.fast = False
        return model

    monkeypatch.setattr(module, "SpikingClassifier", slow_model)
    changes = QUICK | {"training.epochs": 8}
    report = neurograph.run(graph, recipe=recipe, changes=changes, baselines=False).report
    assert report["accuracy"]["test"] > 0.85
    assert report["lava"]["spikes"] > 0 == report["lava"]["mismatched_spikes"]


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("spikinggcn", {"neurons.tau": 8, "neurons.weight_clip": 0.5}),
        ("spikinggcn-n", {"neurons.tau": 8}),
        ("drsgnn", {}),
        ("drsgnn", {"neurons.thresholds": "layer", "neurons.hidden": [12]}),
        ("drsgnn", {**LAPLACIAN, "features.integration": "layer"}),
        ("drsgnn", {**LAPLACIAN, "features.integration": "unlearnable"}),
        ("rolls", QUICK),
        ("precomputed", QUICK | {"search.new_nodes": True}),
        (
            "default",
            QUICK | {"neurons.hidden": [64], "neurons.threshold": 2, "neurons.thresholds": "layer"},
        ),
        ("default", QUICK | {"neurons.leak": 0.1, "teachers": []}),
    ],
)
def test_every_kind_of_network_learns_and_is_exact_on_lava(graph, recipe, changes):
    changes = changes if recipe == "default" else QUICK_PAPER | changes
    run = neurograph.run(graph, recipe=recipe, changes=changes, baselines=False)
    assert run.report["accuracy"]["test"] > 0.7
    assert run.report["lava"]["spikes"] > 0 == run.report["lava"]["mismatched_spikes"]
    assert run.report["lava"]["events"] == run.report["events"]
    assert neurograph.simulate(run, limit=8, layout="chip")["lava"]["mismatched_spikes"] == 0
    neurons, layer = run.classifier.recipe.neurons, run.network.populations["0.0"]
    weights = run.network.projections[0].weights
    assert np.abs(weights).max() <= (neurons.weight_clip or np.inf) / neurons.weight_unit + 1
    assert (run.test.spikes.min() < 0) == (recipe == "spikinggcn-n")
    assert neurons.thresholds == "neuron" or len(set(layer.threshold)) == 1


def test_the_seed_decides_the_network(graph):
    assert trained_bytes(graph) == trained_bytes(graph) != trained_bytes(graph, seed=1)


def test_test_labels_do_not_reach_the_network(graph):
    known = replace(graph, split=choose_split(graph, "20/10/70"))
    labels = graph.labels.copy()
    labels[known.split.test] = 0
    assert trained_bytes(known) == trained_bytes(replace(known, labels=labels))


def test_inductive_training_sees_no_test_node_or_edge(graph):
    known = replace(graph, split=choose_split(graph, "30/30/40"))
    test, features = known.split.test, graph.features.toarray()
    features[test] = 7 - features[test]
    extra = from_edges(test, (test + 1) % graph.nodes, graph.nodes)
    other = replace(
        known, features=type(graph.features)(features), adjacency=graph.adjacency.maximum(extra)
    )
    assert trained_bytes(known, inductive=True) == trained_bytes(other, inductive=True)
    assert trained_bytes(known) != trained_bytes(other)


@pytest.mark.parametrize(("device", "budget"), [("loihi1", 2.5e-9), ("rolls", 4.5e-11)])
def test_an_energy_budget_is_kept(graph, trained, device, budget):
    report = neurograph.train(
        graph, changes=QUICK, energy_budget=budget, energy_device=device
    ).report
    assert trained.report["energy"][device]["joules_per_node"] > budget
    assert report["energy"][device]["joules_per_node"] <= budget
    assert report["accuracy"]["test"] > 0.7


def test_an_impossible_budget_says_so(graph):
    with pytest.raises(InputError, match=r"No network.*the cheapest takes"):
        neurograph.train(graph, changes=QUICK | {"training.epochs": 2}, energy_budget=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_baselines_learn_and_count_their_operations(graph, name):
    split = choose_split(graph, "20/10/70")
    result = train_baseline(name, *method.visible(graph, split, False), 0).evaluate(graph, split)
    assert result["accuracy"]["test"] > 0.85
    degree = 1 + graph.adjacency.nnz / graph.nodes
    by_hand = {"sgc": 24 * 3 + 2 * degree * 3, "gcn": 24 * 16 + degree * 16 + 16 * 3 + degree * 3}
    assert result["macs"]["dense_features"] > result["macs"]["sparse_features"]
    assert name not in by_hand or result["macs"]["dense_features"] == pytest.approx(by_hand[name])


def test_recipes_inherit_and_take_their_papers_settings(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('base = "spikinggcn-n"\n[neurons]\nweight_clip = 1')
    recipe = load_recipe(path, "citeseer", {"training.epochs": 3})
    assert (recipe.steps, recipe.neurons.tau, recipe.neurons.threshold) == (400, 30, 0.6)
    assert (recipe.name, recipe.neurons.weight_clip, recipe.training.epochs) == ("mine", 1, 3)
    assert recipe.neurons.negative_factor


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("data", "recipe", "least"),
    [
        ("cora", "default", 0.83),
        ("cora", "spikinggcn", 0.797),
        ("citeseer", "default", 0.72),
    ],
)
def test_the_public_splits_are_accurate_and_exact_on_lava(data, recipe, least):
    run = neurograph.run(data, recipe=recipe, baselines=False)
    assert run.report["accuracy"]["test"] >= least
    assert (run.report["lava"]["nodes"], run.report["lava"]["mismatched_spikes"]) == (1000, 0)
    if (data, recipe) == ("cora", "default"):
        assert run.report["events"]["synaptic_ops"] <= 300
        assert run.report["energy"]["loihi1"]["joules_per_node"] <= 13e-9
        assert run.report["energy"]["loihi1"]["pipeline_joules_per_node"] <= 65e-9
        chip = neurograph.simulate(run, limit=200, layout="chip")["lava"]
        assert chip["spikes"] > 0 == chip["mismatched_spikes"]
