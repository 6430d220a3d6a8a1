"""What training shares on every task. Test labels never get past the first function here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from neurograph.data import UNLABELLED, Data, Samples, Split
from neurograph.data.graph import VALUED, fingerprint
from neurograph.features.rates import Rates
from neurograph.network.activity import Activity
from neurograph.network.emulator import emulate
from neurograph.nn import SpikingClassifier
from neurograph.nn.deep import DeepNetwork
from neurograph.spikes import SpikeTrains
from neurograph.support.stopwatch import Stopwatch
from neurograph.tasks import Task
from neurograph.tasks.readout import decide
from neurograph.training.checkpoint import Checkpoint
from neurograph.training.classifier import Classifier, Inputs
from neurograph.training.devices import failing_clearly, faster_device, torch_device
from neurograph.training.learner import History
from neurograph.training.recipe import Recipe, load_recipe
from neurograph.training.trainer import Trainer

if TYPE_CHECKING:
    from neurograph.training.sampling import Sample
    from neurograph.training.teacher import Teachers


def visible(graph: Data, split: Split, inductive: bool) -> tuple[Any, Split]:
    """What training may see: no label outside the training and validation nodes and, inductively,
    no test node or edge of one. Of other data it sees no test sample at all.
    """
    known = np.concatenate([split.train, split.validation])
    # A class that only test samples have comes last, and gets no output.
    if graph.task not in VALUED:
        graph = replace(graph, class_names=graph.class_names[: graph.labels[known].max() + 1])
    if isinstance(graph, Samples):
        return graph.take(known), Split(
            *np.split(np.arange(len(known)), [len(split.train), len(known)])
        )
    labels = np.full(graph.nodes, UNLABELLED)
    labels[known] = graph.labels[known]
    keep = np.delete(np.arange(graph.nodes), split.test if inductive else [])
    values = None if graph.values is None else np.where(labels[:, None] < 0, np.nan, graph.values)
    hidden = replace(graph, labels=labels, values=values, split=None)
    places = (
        np.searchsorted(keep, part) for part in (split.train, split.validation, split.test[:0])
    )
    return hidden.subgraph(keep) if inductive else hidden, Split(*places)


@dataclass(frozen=True)
class Job:
    """What training is given. The data is what `visible` leaves of it."""

    data: Any
    split: Split
    recipe: Recipe
    seed: int = 0
    device: str = "cpu"
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @cached_property
    def task(self) -> Task:
        return self.recipe.prediction.prepared(self.data, self.split.train)

    def resumed(self, path: Path | None, overwrite: bool) -> Job:
        """The job with its progress kept in that file."""
        contents = (
            *self.data.contents,
            self.task.truth(self.data, np.s_[:]),
            *vars(self.split).values(),
        )
        settings = f"{self.recipe!r} {self.seed} {self.device.replace('auto', 'cpu')}"
        identity = fingerprint(*contents, settings) if path else ""
        return replace(self, checkpoint=Checkpoint(path, identity, overwrite))


class Plan(NamedTuple):
    """What a search varies from one network to the next."""

    inputs: int  # which of a method's `choices` of inputs
    spikes: int
    steps: int
    weight_decay: float
    hops: int = 0  # further layers along a graph's edges
    by_heart: bool = False  # it knows each node, and is taught by label propagation too


@dataclass(frozen=True)
class Candidate:
    classifier: Classifier
    model: SpikingClassifier | DeepNetwork
    history: History
    rates: Rates  # of the data that it was trained on


class Method(ABC):
    """A way to train networks on one job. Its constructor does the work that they all share."""

    teachers: Teachers | None = None
    sample: Sample | None = None  # of a graph: all of it, unless it is large
    choices = 1  # of inputs that are worth a network each

    def __init__(self, job: Job) -> None:
        self.job, self.device, recipe = job, torch_device(job.device), job.recipe
        self.held = job.split.validation  # what networks are chosen on
        self.plan = Plan(0, recipe.features.spikes, recipe.steps, recipe.training.weight_decay)

    @abstractmethod
    def train(self, plan: Plan) -> Candidate: ...

    def enlarged(self, candidate: Candidate, plan: Plan) -> Candidate:
        """That network or, if it falls short of what it was to learn, a larger one."""
        return candidate

    def activity(self, candidate: Candidate, rows: np.ndarray) -> Activity:
        """What the integer network does on those rows."""
        classifier = candidate.classifier
        return emulate(classifier.network, classifier.trains(candidate.rates, rows))

    def score(self, trainer: Trainer, held: SpikeTrains) -> float:
        decision = decide(trainer.network.spikes(held).numpy())
        return trainer.task.score(decision, self.job.data, self.held)

    def fit(self, trainer: Trainer, stage: str) -> History:
        trainer.task = replace(trainer.task, calibration=self.job.task.calibration)
        with self.job.stopwatch("train"):
            if self.device is None:
                first = np.arange(min(trainer.batch_size, len(trainer.examples.targets)))
                self.device = faster_device(
                    trainer.network,
                    lambda: trainer.network(trainer.examples.inputs(first, 0)),
                    trainer.epochs * trainer.batches,
                )
            with failing_clearly(self.device):
                trainer.network.to(self.device)
                history = trainer.fit(self.job.checkpoint, stage)
                trainer.model.cpu().eval()
        return history

    def classifier(
        self, model: SpikingClassifier | DeepNetwork, inputs: Inputs, recipe: Recipe
    ) -> Classifier:
        names = self.job.data.class_names, self.job.data.feature_names
        parts = model.export(recipe.steps), inputs, recipe, self.job.seed, *names
        return Classifier(*parts, calibration=self.job.task.calibration)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves the caller's own torch generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def following(recipe: Recipe, plan: Plan) -> Recipe:
    """With a spike budget, the threshold follows the budget, so that firing rates stay alike."""
    changes = {
        "steps": plan.steps,
        "features.spikes": plan.spikes,
        "training.weight_decay": plan.weight_decay,
    }
    if recipe.features.scaling == "budget":
        time, share = plan.steps / recipe.steps, plan.spikes / recipe.features.spikes
        changes["neurons.threshold"] = recipe.neurons.threshold * (time * share) ** 0.5
        changes["training.logit_scale"] = recipe.training.logit_scale * time**0.5
    return load_recipe(recipe, changes=changes)
