"""The tables of docs/precomputed.md."""

from statistics import geometric_mean

from bench import DOCS, GRAPHS, PLANETOID, PUBLISHED, Bench, cell, count, lava_line, mean

import neurograph
from neurograph.data import choose_split
from neurograph.experiments.sweeping import Trial
from neurograph.features import Features, Preprocessing
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.reports.wording import quantity
from neurograph.spikes import encode

PAGE = DOCS / "precomputed.md"
EVERY_NODE = 10**9
ABLATIONS = {
    "None": {},
    "No teacher": {"teachers": []},
    "S²X as the only view": {"search.views": [[2]]},
    "No gain for each feature": {"search.gains": False},
    "Raw features": {"features.standardise": False},
    "Bernoulli encoder": {"encoder": "bernoulli"},
    "Fixed thresholds": {"neurons.thresholds": "fixed"},
    "8 steps": {"steps": 8},
    "24 spikes": {"features.spikes": 24, "neurons.threshold": 8},
    "Four weight levels (`rolls`)": {"neurons.weight_bits": 2},
}


def spikinggcn_ops(data: str) -> float:
    """SpikingGCN's synaptic operations a test node at T=200, counting its input synapses only."""
    graph = neurograph.load(data)
    rates = Preprocessing.fit(graph, Features()).rates(graph, 200).values[choose_split(graph).test]
    return encode(rates, 200, "bernoulli").counts()[0].mean() * graph.classes


def _trial(data: str, changes: dict, inductive: bool = False, verify: int = 0) -> Trial:
    changes = changes | {"search.new_nodes": inductive}
    return Trial(data, "precomputed", changes=changes, inductive=inductive, verify=verify)


def _transductive(bench: Bench) -> dict:
    return bench.means({data: _trial(data, {}, verify=EVERY_NODE) for data in GRAPHS})


def accuracy(bench: Bench) -> None:
    found = _transductive(bench)
    unseen = bench.means({data: _trial(data, {}, inductive=True) for data in GRAPHS})
    gcn = bench.means({data: Trial(data, "gcn", inductive=True) for data in GRAPHS})
    rows = [
        [
            data,
            published,
            f"**{cell(found[data])}**",
            cell(found[data], key="teacher.test"),
            f"**{cell(unseen[data])}**",
            cell(unseen[data], key="teacher.test"),
            cell(gcn[data]),
        ]
        for data, published in zip(GRAPHS, PUBLISHED["zhao_table1"]["drsgnn"], strict=True)
    ]
    header = [
        "Graph",
        "DRSGNN, published",
        "Transductive",
        "Its teacher",
        "Inductive",
        "Its teacher",
        "GCN, inductive",
    ]
    fill_section(PAGE, "accuracy", f"{markdown_table(header, rows)}\n\n{lava_line(found)}")


def savings(bench: Bench) -> None:
    rows, ratios = [], []
    for data, found in _transductive(bench).items():
        ours, theirs = mean(found, "events.synaptic_ops"), spikinggcn_ops(data)
        ratios += [theirs / ours] if ours else []
        joules = quantity(mean(found, "energy.loihi1.joules_per_node"))
        rows.append([data, count(ours), count(theirs), joules])
    header = ["Graph", "Synaptic operations", "SpikingGCN's", "Loihi 1"]
    closing = (
        f"In the geometric mean over {len(ratios)} graphs that is "
        f"**{geometric_mean(ratios):.0f}x** fewer synaptic operations."
    )
    fill_section(PAGE, "savings", f"{markdown_table(header, rows)}\n\n{closing}")


def ablation(bench: Bench) -> None:
    graphs = [
        (PLANETOID[0], False),
        (PLANETOID[0], True),
        (PLANETOID[1], False),
        ("blogcatalog", True),
    ]
    trials = {
        (name, data, inductive): _trial(data, changes, inductive)
        for data, inductive in graphs
        for name, changes in ABLATIONS.items()
    }
    found = bench.means(trials, 3)
    rows = [[name, *(cell(found[(name, *graph)]) for graph in graphs)] for name in ABLATIONS]
    header = ["Change", *(data + ", inductive" * inductive for data, inductive in graphs)]
    fill_section(PAGE, "ablation", markdown_table(header, rows))
