"""Sweeps and active learning."""

import json
import os
import statistics
from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import QUICK_PAPER, ROOT, cli_json, toy_graph

import neurograph
from neurograph.data import UNLABELLED, choose_split
from neurograph.experiments.trials import run_tasks
from neurograph.training import active
from neurograph.training.recipe import load_recipe

GRAPH = ROOT / "tests/stored/graph"


@dataclass(frozen=True)
class Chore:
    outcome: str

    def identity(self):
        return self.outcome

    def run(self):
        if self.outcome == "die":
            os._exit(1)
        return {"value": int(self.outcome)}


def test_a_failed_or_dead_trial_loses_no_other(tmp_path):
    results = run_tasks([Chore(each) for each in ("1", "die", "raise", "2", "3")], tmp_path, 2)
    assert [each.get("value") for each in results] == [1, None, None, 2, 3]
    assert "died" in results[1]["error"] and "ValueError" in results[2]["error"]


def test_a_sweep_equals_single_runs_and_resumes(tmp_path):
    fixed = [f"--set={field}={value}" for field, value in QUICK_PAPER.items() if field != "steps"]
    command = (
        "sweep",
        GRAPH,
        "--recipe=drsgnn",
        "--recipe=sgc",
        "--set=steps=8,16",
        *fixed,
        "--out",
        tmp_path,
        "--jobs=1",
    )
    cli_json(*command, "--seeds=2", "--verify=5")
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "trials").iterdir()}
    assert len(written) == 6
    next(iter(written)).unlink()
    groups = cli_json(*command, "--seeds=2", "--verify=5")["groups"]
    assert sum(path.stat().st_mtime_ns != before for path, before in written.items()) == 1
    runs = [
        neurograph.train(GRAPH, recipe="drsgnn", changes=QUICK_PAPER, steps=16, seed=seed)
        for seed in (0, 1)
    ]
    ops = [run.report["events"]["synaptic_ops"] for run in runs]
    assert groups[1]["events.synaptic_ops"] == {
        "mean": statistics.fmean(ops),
        "deviation": statistics.stdev(ops),
    }
    assert groups[1]["lava.nodes"]["mean"] == 5
    assert len((tmp_path / "summary.csv").read_text().splitlines()) == 4
    assert (tmp_path / "frontier.png").read_bytes().startswith(b"\x89PNG")


def test_sigma_optimality_equals_trying_every_node():
    adjacency = toy_graph(30).adjacency.toarray().astype(float)
    precision = np.diag(adjacency.sum(axis=1) + active._GROUNDING) - adjacency

    def variance(known):
        free = np.setdiff1d(np.arange(30), known)
        return np.linalg.inv(precision[np.ix_(free, free)]).sum()

    known, pool = [0], np.arange(1, 25)
    for node, _ in zip(
        active.sigma_optimal(toy_graph(30).adjacency, np.array(known), pool), range(6), strict=False
    ):
        assert node == min(set(pool) - set(known), key=lambda each: variance([*known, each]))
        known.append(node)


@pytest.mark.parametrize(
    ("model", "how"),
    [("spikinggcn", "entropy"), ("drsgnn", "sigma"), ("gcn", "entropy"), ("gcn", "random")],
)
def test_a_curve_rises_and_uses_no_label_outside_its_budget(graph, model, how):
    split = choose_split(graph, "20/10/70")
    recipe = None if model == "gcn" else load_recipe(model, changes=QUICK_PAPER)
    nodes, curve = active.learning_curve(graph, split, recipe, how, 12, 0)
    assert len(set(nodes)) == len(curve) == 12 and not set(nodes) & set(split.test)
    assert curve[-1] > curve[0] + 0.2
    labels = np.zeros_like(graph.labels)
    labels[[*nodes, *split.test]] = graph.labels[[*nodes, *split.test]]
    assert active.learning_curve(replace(graph, labels=labels), split, recipe, how, 12, 0) == (
        nodes,
        curve,
    )


def test_the_active_command_writes_curves_and_their_areas(tmp_path):
    result = cli_json(
        "active", GRAPH, "--recipe=drsgnn", "--labels=4", "--seeds=2", "--jobs=1", "--out", tmp_path
    )
    assert [each["acquisition"] for each in result["curves"]] == ["sigma", "entropy", "random"]
    assert result["curves"][0]["area"]["mean"] == pytest.approx(
        np.mean(result["curves"][0]["accuracy"])
    )
    assert json.loads((tmp_path / "curves.json").read_text()) == result


@pytest.mark.parametrize("how", ["sigma", "entropy", "random"])
def test_suggestions_are_distinct_unlabelled_nodes(graph, how):
    partly = replace(graph, labels=np.where(np.arange(graph.nodes) < 12, graph.labels, UNLABELLED))
    ids = neurograph.suggest(partly, 7, model="gcn", acquisition=how)
    assert len(set(ids)) == 7 and min(map(int, ids)) >= 12
