"""Evaluating a trained network on its test nodes. This is where test labels are first read."""

from __future__ import annotations

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from neurograph import __version__
from neurograph.classifier import Classifier
from neurograph.data import Graph, Split
from neurograph.features.preprocessing import Rates
from neurograph.hardware.energy import Baseline, HostWork
from neurograph.hardware.profiles import Profile
from neurograph.network.emulator import emulate
from neurograph.network.events import activity_events
from neurograph.network.readout import accuracy
from neurograph.reports.comparison import own_baselines, price, verdict
from neurograph.reports.scores import scores

_PEAK_NODES = 256  # test nodes searched for the largest synaptic input


def data_summary(graph: Graph, split: Split, inductive: bool) -> dict[str, Any]:
    return {
        "name": graph.name,
        "nodes": graph.nodes,
        "edges": graph.edges,
        "features": graph.features.shape[1],
        "class_names": list(graph.class_names),
        "split": {part: len(nodes) for part, nodes in vars(split).items()},
        "inductive": inductive,
        "notes": list(graph.notes),
    }


def _graph_baselines(graph: Graph, trained: dict[str, Any]) -> dict[str, Baseline]:
    """SGC's classifier is a dense product with propagated features. From the raw graph it is
    cheaper to multiply the sparse features first and propagate the logits.
    """
    filled, degree = graph.features.nnz / graph.nodes, graph.adjacency.nnz / graph.nodes + 1
    sgc = Baseline(
        "SGC",
        trained["sgc"]["accuracy"]["test"] if trained else None,
        graph.features.shape[1] * graph.classes,
        (filled + 2 * degree) * graph.classes,
    )
    if not trained:
        return {"sgc": sgc}
    gcn = trained["gcn"]
    return {
        "sgc": sgc,
        "gcn": Baseline("GCN", gcn["accuracy"]["test"], None, gcn["macs"]["sparse_features"]),
    }


def summarise(
    classifier: Classifier,
    graph: Graph,
    split: Split,
    rates: Rates,
    profiles: dict[str, Profile],
    trained_baselines: dict[str, Any],
) -> dict[str, Any]:
    network, trains = classifier.network, classifier.encode(rates.values)
    test, labels = trains[split.test], graph.labels[split.test]
    activity = emulate(network, test)
    events = activity_events(network, test, activity)
    test_rates = rates.values[split.test]
    settings = classifier.preprocessing.settings
    # A budget looks at every input; the other scalings only at those that are not zero.
    scanned = network.inputs if settings.scaling == "budget" else test_rates.nnz / len(test)
    host = HostWork(rates.propagation_macs, scanned + events.input_spikes)
    baselines = _graph_baselines(graph, trained_baselines) | own_baselines(
        network, test_rates, labels, host
    )
    peak = max(np.abs(test[:_PEAK_NODES].drive(each[0].weights)).max() for each in network.branches)
    tested = scores(activity.output, labels)
    held = split.validation
    report = {
        "steps": network.steps,
        "confusion": tested.pop("confusion"),
        "accuracy": {
            **tested,
            "validation": accuracy(emulate(network, trains[held]).output, graph.labels[held]),
        },
        "network": {
            "inputs": network.inputs,
            "layers": {name: layer.neurons for name, layer in network.layers.items()},
            "weight_bits": classifier.recipe.neurons.weight_bits,
            "features": settings.model_dump(mode="json"),
            "clipped_rates": rates.clipped,
        },
        "events": asdict(events),
        **price(network, events, host, baselines, profiles, int(peak)),
        "versions": {
            "neurograph": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("lava-nc", "lava-dl", "torch", "numba", "numpy")},
        },
    }
    return {"verdict": verdict(report), **report}
