"""Evaluating a trained network on all the data, with the test labels."""

from __future__ import annotations

import platform
import statistics
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import TYPE_CHECKING

from neurograph import __version__
from neurograph.data import Data, Graph, Graphs, Split
from neurograph.data.graph import fingerprint
from neurograph.evaluation import rivals
from neurograph.evaluation.comparison import gpu_models, price
from neurograph.evaluation.evidence import Evidence, evidence_of
from neurograph.evaluation.outcome import outcome
from neurograph.evaluation.populations import firing, sampled
from neurograph.evaluation.report import DataSummary, NetworkSummary, Results
from neurograph.evaluation.stages import HostWork, Job, Raw
from neurograph.evaluation.verdict import OURS, Scored
from neurograph.features import Levels, Preprocessing
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Devices
from neurograph.hardware.roofline import WORD
from neurograph.support import progress
from neurograph.training.classifier import Classifier

if TYPE_CHECKING:
    from neurograph.training.method import Candidate, Method


def data_summary(graph: Data, split: Split, inductive: bool) -> DataSummary:
    return {
        "name": graph.name,
        "task": graph.task,
        **graph.sizes,  # type: ignore[typeddict-item]
        "class_names": list(graph.class_names),
        "split": {part: len(nodes) for part, nodes in vars(split).items()},
        "inductive": inductive,
        "notes": list(graph.notes),
    }


def evaluate(
    method: Method,
    chosen: Candidate,
    data: Data,
    split: Split,
    devices: Devices,
    baselines: bool,
) -> tuple[Classifier, Evidence, Results]:
    stopwatch, classifier = method.job.stopwatch, chosen.classifier
    seen, known, calibrated = method.job.data, method.job.split.validation, None
    if len(data.labels) > len(seen.labels):
        if isinstance(
            data, Graph
        ):  # hidden test nodes are no neighbours for the calibration either
            alone = outcome(classifier, chosen.rates, classifier.edges(seen), known)
            calibrated = classifier.task.calibrated(
                alone.decision.take(alone.places(known)), seen, known
            )
        with stopwatch("features"):
            chosen = replace(chosen, rates=classifier.rates(data))
    trained, measured, task = {}, None, method.job.task
    with stopwatch("baselines"):
        simple = rivals.simple_baselines(method, data, split)
    if isinstance(data, Graph):
        if baselines and data.nodes > rivals.MOST_NODES:
            progress.note(f"GCN and SGC are trained only up to {rivals.MOST_NODES:,} nodes.")
        elif baselines and task.exclusive:
            with stopwatch("baselines"):
                trained = rivals.train_rivals(method.job)
                from neurograph.evaluation.measured import measure_gpu  # which imports torch

                measured = measure_gpu(chosen, data, split, trained, method.job.device)
    with stopwatch("evaluate"):
        teacher = None
        if method.teachers and isinstance(data, Graph):
            taught = task.chosen(method.teachers(data))
            parts = {"validation": split.validation, "test": split.test}
            teacher = {p: task.measure(taught[r], task.truth(data, r)) for p, r in parts.items()}
        network, rates, edges = classifier.network, chosen.rates, classifier.edges(data)
        test = outcome(classifier, rates, edges, split.test)
        held = test if network.uses_edges else outcome(classifier, rates, edges, split.validation)
        tested, validated = test.places(split.test), held.places(split.validation)
        decisions = test.decision.take(tested), held.decision.take(validated)
        task = calibrated or classifier.task.calibrated(decisions[1], data, split.validation)
        classifier = replace(classifier, calibration=task.calibration)
        scores = task.scores(*decisions, data, split)
        propagation, clipped = rates.survey()
        load = replace(test.load, nodes=data.nodes) if isinstance(data, Graph) else test.load
        scanned = test.filled if rates.scanned is None else rates.scanned * load.nodes_per_sample
        layer = rates.layer_macs + rates.shared_macs / len(split.test)
        host = HostWork(propagation, float(scanned + test.events.input_spikes), layer)
        job = Job(network, test.events, load, host, _raw(data, load, scanned, network.inputs))
        plain = Scored(
            task.measure(held.plain[validated], task.truth(data, split.validation)),
            task.measure(test.plain[tested], task.truth(data, split.test)),
        )
        scored = rivals.rival_scores(data, split, simple, trained)
        scored[OURS] = Scored(scores["score"]["validation"], scores["score"]["test"])
        scored |= {"own_dense": plain, "own_sparse": plain}
        models = gpu_models(job, test.dense_macs, test.sparse_macs, scored)
        results: Results = {
            "steps": network.steps,
            **scores,
            "simple_baselines": simple,
            "network": _network_summary(classifier, rates.layer, clipped),
            "events": asdict(test.events),
            **price(job, models, devices, measured),  # type: ignore[typeddict-item]
            "measured_gpu": measured,
            "training": {
                "seconds_per_epoch": statistics.median(chosen.history.seconds),
                "device": str(method.device),
                "history": vars(chosen.history),
            },
            "versions": versions(),
        }
        if teacher:
            results["teacher"] = teacher
        evidence = evidence_of(chosen, data, edges, split.test, test.activity)
        results["populations"] = firing(test.activity or sampled(network, evidence), devices)
    if clipped:
        progress.note(f"{clipped:.2%} of the rates exceed 1 and are clipped.")
    return _tied(classifier, data), evidence, results


def _raw(data: Data, load: Load, scanned: float, inputs: int) -> Raw:
    if isinstance(data, Graph):
        return Raw.of(data.features, data.nodes, data.adjacency.nnz)
    if isinstance(data, Graphs):  # a sample's own edges are part of it
        raw = Raw.of(data.features, len(data.labels))
        if load.degree:
            return raw._replace(degree=load.degree, nodes=load.nodes_per_sample)
        return raw._replace(bytes=raw.bytes + WORD * data.adjacency.nnz / len(data.labels))
    return Raw(scanned, WORD * scanned, inputs)


def _network_summary(classifier: Classifier, layer: str | None, clipped: float) -> NetworkSummary:
    network, inputs = classifier.network, classifier.preprocessing
    summary: NetworkSummary = {
        "inputs": network.inputs,
        "layers": {name: each.size for name, each in network.populations.items()},
        "uses_edges": network.uses_edges,
        "weight_bits": classifier.recipe.neurons.weight_bits,
        "host_layer": layer,
        "clipped_rates": clipped,
    }
    if isinstance(inputs, Preprocessing | Levels):
        settings = (
            inputs.settings if isinstance(inputs, Preprocessing) else classifier.recipe.features
        )
        summary["features"] = settings.model_dump(mode="json")
    return summary


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("lava-nc", "lava-dl", "torch", "numba", "numpy")}
    return {"neurograph": __version__, "python": platform.python_version(), **libraries}


def _tied(classifier: Classifier, data: Data) -> Classifier:
    """Features that are the identities of one graph's nodes mean nothing in another."""
    inputs = classifier.preprocessing
    if isinstance(data, Graph) and data.structural and isinstance(inputs, Preprocessing | Levels):
        return replace(classifier, preprocessing=replace(inputs, graph=fingerprint(data.adjacency)))
    return classifier
