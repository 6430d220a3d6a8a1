"""`deploy`: a user's own network as a run, which is scored, priced and verified on Lava."""

from __future__ import annotations

import uuid
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.data import UNLABELLED, Graph, Split
from neurograph.evaluation import models
from neurograph.evaluation.comparison import price_activity
from neurograph.evaluation.evidence import Evidence
from neurograph.evaluation.populations import firing
from neurograph.evaluation.summary import versions
from neurograph.features.given import Given
from neurograph.hardware.profiles import Devices
from neurograph.importers import Imported, imported, is_module
from neurograph.importers.given import as_graph, as_labels, as_trains
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.reports.wording import describe
from neurograph.storage.folders import claim
from neurograph.storage.runs import Run
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.keywords import Repeated, also, several
from neurograph.support.stopwatch import Stopwatch
from neurograph.targets.diagnosis import checked
from neurograph.targets.lava import Lava
from neurograph.targets.layouts import choose
from neurograph.targets.supervisor import lava_worker
from neurograph.targets.target import Input
from neurograph.tasks import Task
from neurograph.training.classifier import Classifier
from neurograph.training.recipe import MAX_STEPS, as_recipe

if TYPE_CHECKING:
    from neurograph.importers.module import TorchModel


@also(input="spikes")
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
    profile: Repeated = (),
    energy_device: str | Path = "loihi1",
    command: str | None = None,
) -> Run:
    """Verify, score and price your own network, and return that as an ordinary run.

    `report["lava"]` compares every spike on Lava with the model's.

    Args:
        model: A torch module of our blocks or of lava-dl's CUBA blocks, a `Network`, or the path
            of a netx or NIR file.
        spikes: 0 and 1 of shape (samples, inputs, steps) or (samples, channels, height, width,
            steps), as an array, a tensor or a .npy file; or `SpikeTrains`. Also called `input`.
        labels: Each sample's class from 0, or -1 for one that is not to be scored.
        graph: An adjacency matrix, an edge index, a NetworkX or PyTorch Geometric graph, or
            anything that `load` reads. The samples are its nodes, in their order.
        out: The folder in which the run is stored.
        trained: The torch module that a file came from, to compare the file's spikes with.
        dt: The seconds that a step of a NIR graph stands for.
        overwrite: Replace a run in `out`.
        profile: The TOML file of another device to price the run on, or several.
        energy_device: The chip that the verdict is about.
        command: How the report says that it was made.
    """
    folder, stopwatch = None if out is None else Path(out), Stopwatch()
    with claim(folder, overwrite) if folder else nullcontext(), lava_worker() as worker:
        with stopwatch("load"):
            devices = Devices.load(several(profile), energy_device)
            brought = _Brought.of(model, spikes, labels, graph, trained, dt)
        network, given, places = brought.source.network, brought.given, brought.places
        with stopwatch("simulate"):
            evaluated = cache(partial(brought.evaluated, devices))
            worker.meanwhile.append(evaluated)
            lava = Lava(choose(network, "abreast"))
            found, (expected, output, report) = lava.run(network, *given), evaluated()
            test = Evidence(given, places, brought.labels[places], output[places], brought.ids)
            model = report.get("model")
            check = checked(lava, found, expected, given, test.spikes, places, None, model)
        report |= {
            "id": uuid.uuid4().hex,
            "command": command or f"neurograph.deploy({brought.source.name}, spikes)",
            "lava": check | {"layout": lava.layout},
            "seconds": dict(stopwatch.seconds),
        }
        for line in describe(report["data"]), *report["data"]["notes"]:
            progress.note(line)
        result = Run(brought.classifier, test, report, folder)
        if folder:
            result.write(folder)
    return result


@dataclass(frozen=True)
class _Brought:
    """What the user gave, once it is known to be good."""

    source: Imported
    module: TorchModel | None  # that the network is compared with
    given: Input
    labels: np.ndarray
    graph: Graph | Edges | None

    @classmethod
    def of(
        cls, model: Any, spikes: Any, labels: Any, graph: Any, trained: Any, dt: float | None
    ) -> _Brought:
        if trained is not None and (is_module(model) or not is_module(trained)):
            raise InputError("`trained` is the torch module that a file or a Network came from.")
        trains, shape = as_trains(spikes)
        graph = as_graph(graph, len(trains))
        if trains.steps > MAX_STEPS:
            raise InputError(f"The input has {trains.steps:,} steps; the limit is {MAX_STEPS:,}.")
        source = imported(model, trains, shape, graph, dt)
        module = (source if trained is None else imported(trained, trains, shape, graph)).module
        truth = np.full(len(trains), UNLABELLED)
        if labels is not None:
            truth = as_labels(labels, len(trains), source.network.classes)
        return cls(source, module, Input(trains, source.edges), truth, graph)

    @property
    def places(self) -> np.ndarray:
        """The test samples: those with a label, or all."""
        known = self.labels != UNLABELLED
        return np.flatnonzero(known | ~known.any())

    @property
    def ids(self) -> tuple[str, ...]:
        named = isinstance(self.graph, Graph) and self.given.edges
        return tuple(map(str, self.graph.ids)) if named else ()  # type: ignore[union-attr]

    @cached_property
    def classifier(self) -> Classifier:
        network, graph = self.source.network, self.graph
        settings = {"name": "own", "predicts": "nodes" if network.uses_edges else "spikes"}
        recipe = as_recipe({**settings, "steps": network.steps}, "of this input")
        names = tuple(map(str, range(network.classes)))
        if isinstance(graph, Graph) and (graph.task, graph.classes) == ("nodes", len(names)):
            names = graph.class_names
        return Classifier(network, Given(), recipe, self.given.trains.seed, names)

    def evaluated(self, devices: Devices) -> tuple[Activity, np.ndarray, Any]:
        """What the emulator did, what the model gave, and the report so far."""
        source, given, classifier = self.source, self.given, self.classifier
        network, samples, notes = source.network, len(given.trains), [*source.notes]
        activity, report = emulate(network, *given), dict[str, Any]()
        if self.module:
            output, report["model"] = models.against_module(self.module, activity, given)
        else:
            output = activity.output()
        if source.floats:
            report["quantisation"] = models.against_floats(source.floats, activity, given.trains)
            notes.append(models.quantised(report["quantisation"], samples))
        if self.labels.max() != UNLABELLED:
            report |= _scores(classifier.task, activity, self.labels, self.places)
        report |= {
            "data": {
                "name": source.name,
                "task": classifier.task.name,
                **({"nodes": samples} if given.edges else {}),
                "class_names": list(classifier.class_names),
                "split": {"train": 0, "validation": 0, "test": len(self.places)},
                "inductive": False,
                "notes": notes,
            },
            "recipe": classifier.recipe.name,
            "seed": classifier.seed,
            "steps": network.steps,
            "network": {
                "inputs": network.inputs,
                "layers": {name: each.size for name, each in network.populations.items()},
                "uses_edges": network.uses_edges,
            },
            "events": asdict(activity.events / samples),
            "populations": firing(activity, devices),
            **price_activity(activity, *given, devices),
            "versions": versions(),
        }
        return activity, output, report


def _scores(task: Task, activity: Activity, labels: np.ndarray, places: np.ndarray) -> Any:
    """A task scores two parts of the data, and here there is only one."""
    decision = activity.decide().take(places)
    data = SimpleNamespace(labels=labels, classes=activity.network.classes)
    scores: Any = task.scores(decision, decision, data, Split(places, places, places))
    del scores["score"]["validation"], scores["accuracy"]["validation"]
    return scores
