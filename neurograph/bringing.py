"""`deploy`: a user's own network as a run, which is scored, priced and verified on Lava."""

from __future__ import annotations

import uuid
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from neurograph.data import UNLABELLED, Graph, Split
from neurograph.evaluation import models
from neurograph.evaluation.comparison import price_activity
from neurograph.evaluation.evidence import Evidence
from neurograph.evaluation.populations import firing
from neurograph.evaluation.summary import versions
from neurograph.features.given import Given
from neurograph.hardware.profiles import Devices
from neurograph.importers import imported, is_module
from neurograph.importers.given import as_graph, as_labels, as_trains
from neurograph.network.activity import Activity
from neurograph.network.emulator import emulate
from neurograph.reports.wording import describe
from neurograph.storage.folders import claim
from neurograph.storage.runs import Run
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.stopwatch import Stopwatch
from neurograph.targets.diagnosis import checked
from neurograph.targets.lava import Lava
from neurograph.targets.layouts import choose
from neurograph.targets.supervisor import LavaWorker
from neurograph.targets.target import Input
from neurograph.tasks import Task
from neurograph.training.classifier import Classifier
from neurograph.training.recipe import as_recipe


def deploy(
    model: Any,
    spikes: Any,
    labels: Any = None,
    graph: Any = None,
    out: str | Path | None = None,
    *,
    trained: Any = None,
    dt: float | None = None,
    overwrite: bool = False,
    profiles: tuple[str | Path, ...] = (),
    energy_device: str | Path = "loihi1",
    command: str | None = None,
) -> Run:
    """Make a run of a torch module, a `Network`, or the path of a netx or NIR file.

    `spikes` has shape (samples, inputs, steps). `labels` has each sample's class, or -1. With a
    `graph`, the samples are its nodes. `report["lava"]` compares every spike on Lava with those of
    the module or, for a file, with those of the `trained` module that it came from. `dt` is the
    seconds that a step of a NIR graph stands for.
    """
    devices, stopwatch = Devices.load(profiles, energy_device), Stopwatch()
    folder = None if out is None else Path(out)
    # Lava's process starts up while the model runs.
    with claim(folder, overwrite) if folder else nullcontext(), LavaWorker() as worker:
        with stopwatch("load"):
            (trains, shape), graph = as_trains(spikes), as_graph(graph)
            source = imported(model, trains, shape, graph, dt)
            network, given, notes = source.network, Input(trains, source.edges), [*source.notes]
            if trained is not None and (source.module or not is_module(trained)):
                raise InputError(
                    "`trained` is the torch module that a file or a Network came from."
                )
            module = (
                source.module if trained is None else imported(trained, trains, shape, graph).module
            )
            truth = np.full(len(trains), UNLABELLED)
            if labels is not None:
                truth = as_labels(labels, len(trains), network.classes)
            places = np.flatnonzero((truth != UNLABELLED) | (labels is None))
            classifier = _classifier(source, trains.seed, graph)
        with stopwatch("evaluate"):
            activity, report = emulate(network, *given), dict[str, Any]()
            output = activity.output()
            if module:
                output, report["model"] = models.against_module(module, activity, given)
            if source.floats:
                report["quantisation"] = models.against_floats(source.floats, activity, trains)
                notes.append(models.quantised(report["quantisation"], len(trains)))
            if labels is not None:
                report |= _scores(classifier.task, activity, truth, places)
            report |= {
                "id": uuid.uuid4().hex,
                "command": command or f"neurograph.deploy({source.name}, spikes)",
                "data": _data(classifier, source.name, given, places, notes),
                "recipe": classifier.recipe.name,
                "seed": classifier.seed,
                "steps": network.steps,
                "network": {
                    "inputs": network.inputs,
                    "layers": {name: each.size for name, each in network.populations.items()},
                    "uses_edges": network.uses_edges,
                },
                "events": asdict(activity.events / len(trains)),
                "populations": firing(activity, devices),
                **price_activity(activity, *given, devices),
                "versions": versions(),
            }
        for line in describe(report["data"]), *notes:
            progress.note(line)
        ids = tuple(map(str, graph.ids)) if isinstance(graph, Graph) else ()
        test = Evidence(given, places, truth[places], output[places], ids)
        with stopwatch("simulate"):
            lava = Lava(choose(network, "abreast"), worker)
            check = checked(
                lava,
                lava.run(network, *given),
                activity,
                given,
                test.spikes,
                places,
                None,
                report.get("model"),
            )
        report |= {"lava": check | {"layout": lava.layout}, "seconds": dict(stopwatch.seconds)}
        result = Run(classifier, test, report, folder)  # type: ignore[arg-type]
        if folder:
            result.write(folder)
    return result


def _classifier(source: Any, seed: int, graph: Any) -> Classifier:
    network = source.network
    settings = {"name": "own", "predicts": "nodes" if network.uses_edges else "spikes"}
    recipe = as_recipe({**settings, "steps": network.steps}, "of this input")
    named = isinstance(graph, Graph) and graph.task == "nodes" and graph.classes == network.classes
    names = graph.class_names if named else tuple(map(str, range(network.classes)))
    return Classifier(network, Given(), recipe, seed, names)


def _data(
    classifier: Classifier, name: str, given: Input, places: np.ndarray, notes: list[str]
) -> dict[str, Any]:
    return {
        "name": name,
        "task": classifier.task.name,
        **({"nodes": len(given.trains)} if given.edges else {}),
        "class_names": list(classifier.class_names),
        "split": {"train": 0, "validation": 0, "test": len(places)},
        "inductive": False,
        "notes": notes,
    }


def _scores(task: Task, activity: Activity, labels: np.ndarray, places: np.ndarray) -> Any:
    """A task scores two parts of the data, and here there is only one."""
    decision = activity.decide().take(places)
    data = SimpleNamespace(labels=labels, classes=activity.network.classes)
    scores: Any = task.scores(decision, decision, data, Split(places, places, places))
    del scores["score"]["validation"], scores["accuracy"]["validation"]
    return scores
