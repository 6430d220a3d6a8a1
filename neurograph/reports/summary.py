"""Evaluating a trained network on its test nodes. This is where test labels are first read."""

from __future__ import annotations

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from neurograph import __version__
from neurograph.classifier import Classifier
from neurograph.data import Data, Graph, Ratings, Split
from neurograph.features import Preprocessing
from neurograph.features.rates import Rates
from neurograph.hardware.energy import Baseline, HostWork
from neurograph.hardware.profiles import Profile
from neurograph.network.emulator import first_drive
from neurograph.network.readout import rmse
from neurograph.reports.comparison import own_baselines, price, verdict
from neurograph.reports.outcome import outcome
from neurograph.reports.scores import scores

_PEAK_NODES = 256  # test nodes searched for the largest synaptic input


def data_summary(graph: Data, split: Split, inductive: bool) -> dict[str, Any]:
    return {
        "name": graph.name,
        "task": graph.task,
        **graph.sizes,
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
    graph: Data,
    split: Split,
    rates: Rates,
    profiles: dict[str, Profile],
    trained_baselines: dict[str, Any],
) -> dict[str, Any]:
    network, inputs, labels = classifier.network, classifier.preprocessing, graph.labels[split.test]
    test, held = (outcome(classifier, rates, rows) for rows in (split.test, split.validation))
    # Of node features, only a budget looks at the inputs that are zero.
    features = inputs.settings if isinstance(inputs, Preprocessing) else None
    scanned = test.filled.sum() if features and features.scaling != "budget" else network.inputs
    propagation, clipped = rates.survey()
    layer = rates.layer_macs + rates.shared_macs / len(labels)
    host = HostWork(propagation, float(scanned + test.events.input_spikes), layer)
    baselines = _graph_baselines(graph, trained_baselines) if isinstance(graph, Graph) else {}
    plain = float(np.mean(test.plain_classes == labels))
    baselines |= own_baselines(network, test.filled, plain, host)
    some = split.test[:_PEAK_NODES]
    trains = classifier.encode(rates.of(some), some)
    peak = max(np.abs(first_drive(trains, each[0])).max() for each in network.branches)
    tested = scores(test.classes, labels, graph.classes)
    report = {
        "steps": network.steps,
        "confusion": tested.pop("confusion"),
        "accuracy": {
            **tested,
            "validation": float(np.mean(held.classes == graph.labels[split.validation])),
        },
        "network": {
            "inputs": network.inputs,
            "layers": {name: layer.neurons for name, layer in network.layers.items()},
            "weight_bits": classifier.recipe.neurons.weight_bits,
            **({"features": features.model_dump(mode="json")} if features else {}),
            "host_layer": rates.layer,
            "clipped_rates": clipped,
        },
        "events": asdict(test.events),
        **price(network, test.events, host, baselines, profiles, int(peak)),
        "versions": {
            "neurograph": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("lava-nc", "lava-dl", "torch", "numba", "numpy")},
        },
    }
    if isinstance(graph, Ratings):
        true = graph.values[split.test]
        report["rmse"] = {
            "test": rmse(test.ratings, true),
            "validation": rmse(held.ratings, graph.values[split.validation]),
            "training_mean": rmse(graph.values[split.train].mean(), true),
        }
    return {"verdict": verdict(report), **report}
