"""Carrying out a recipe on a graph. Test labels never get past the first function here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from neurograph.classifier import Classifier, encode_as
from neurograph.data import UNLABELLED, Graph, Split
from neurograph.errors import InputError
from neurograph.features import Preprocessing
from neurograph.features.preprocessing import Rates
from neurograph.limits import reserve
from neurograph.nn import SpikingClassifier
from neurograph.stopwatch import Stopwatch
from neurograph.training.checkpoint import Checkpoint
from neurograph.training.loop import Examples, History, Trainer
from neurograph.training.recipe import Recipe, load_recipe
from neurograph.training.selection import select
from neurograph.training.teacher import Teachers, sharpened


class Plan(NamedTuple):
    """What a search varies from one network to the next."""

    inputs: int  # an index into Workshop.inputs
    spikes: int
    steps: int
    weight_decay: float


@dataclass(frozen=True)
class Candidate:
    classifier: Classifier
    model: SpikingClassifier
    history: History
    rates: Rates  # of the graph that it was trained on

    @property
    def validation(self) -> float:
        return self.history.validation[self.history.kept_epoch]


def visible(graph: Graph, split: Split, inductive: bool) -> tuple[Graph, Split]:
    """What training may see: no label outside the training and validation nodes and, inductively,
    no test node or edge of one.
    """
    known = np.concatenate([split.train, split.validation])
    labels = np.full(graph.nodes, UNLABELLED)
    labels[known] = graph.labels[known]
    keep = np.setdiff1d(np.arange(graph.nodes), split.test if inductive else [])
    hidden = replace(graph, labels=labels, split=None)
    places = (
        np.searchsorted(keep, part) for part in (split.train, split.validation, split.test[:0])
    )
    return hidden.subgraph(keep) if inductive else hidden, Split(*places)


def torch_device(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index == "" or index.isdecimal()):
        raise InputError(f"Unknown device '{name}'; choose cpu or cuda.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch sees no GPU '{name}'; use --device cpu.")
    return torch.device(name)


class Workshop:
    """Trains networks on one visible graph, sharing the teacher and the choice of inputs."""

    def __init__(
        self,
        graph: Graph,
        split: Split,
        recipe: Recipe,
        seed: int,
        device: str = "cpu",
        checkpoint: Checkpoint | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.graph, self.split, self.recipe, self.seed = graph, split, recipe, seed
        self.device = torch_device(device)
        _reserve(graph, recipe)
        self.checkpoint, self.stopwatch = checkpoint or Checkpoint(), stopwatch or Stopwatch()
        self.truth = (graph.labels[:, None] == np.arange(graph.classes)).astype(np.float32)
        self.teachers: Teachers | None = None
        self.targets, self.taught = self.truth, split.train
        if recipe.teachers:
            with self.stopwatch("teacher"), torch.random.fork_rng(devices=[]):
                self.teachers = Teachers(graph, split, recipe.teachers, seed, self.checkpoint)
                beliefs = self.teachers(graph)
            self.targets = sharpened(beliefs, recipe.training.sharpness)
            self.targets[split.train] = self.truth[split.train]
            self.taught = np.arange(graph.nodes)
        settings = recipe.features
        if settings.integration == "unlearnable":
            settings = settings.model_copy(update={"position_size": graph.classes})
        with self.stopwatch("features"):
            self.inputs = (
                select(graph, settings, recipe.search, self.targets, self.taught, split.validation)
                if recipe.search
                else [Preprocessing.fit(graph, settings)]
            )
        self.plan = Plan(0, recipe.features.spikes, recipe.steps, recipe.training.weight_decay)

    def train(self, plan: Plan, taught: np.ndarray | None = None) -> Candidate:
        recipe, taught = _following(self.recipe, plan), self.taught if taught is None else taught
        preprocessing = self.inputs[plan.inputs]
        settings = preprocessing.settings.model_copy(update={"spikes": plan.spikes})
        preprocessing = replace(preprocessing, settings=settings)
        with self.stopwatch("features"):
            rates = preprocessing.rates(self.graph, recipe.steps)
        with self.stopwatch("train"):
            trains, held = encode_as(recipe, rates.values, self.seed), self.split.validation
            model = new_model(recipe, preprocessing, self.graph.classes, self.seed).to(self.device)
            history = Trainer(model, recipe.training, self.seed).fit(
                Examples(trains[taught], self.targets[taught]),
                Examples(trains[held], self.truth[held]),
                self.checkpoint,
                f"{plan} on {len(taught)} nodes",
            )
        names = self.graph.class_names, self.graph.feature_names
        # On the CPU the model also wraps and saturates as Lava does.
        network = model.cpu().export(recipe.steps)
        return Candidate(
            Classifier(network, preprocessing, recipe, self.seed, *names), model, history, rates
        )


def _reserve(graph: Graph, recipe: Recipe) -> None:
    """A rough lower estimate of the bytes that training holds at once."""
    sizes = [graph.features.shape[1], *recipe.neurons.hidden, graph.classes]
    weights = sum(below * above for below, above in pairwise(sizes))
    states = min(recipe.training.batch_size, graph.nodes) * recipe.steps * sum(sizes[1:])
    a_node = 2 * recipe.steps * graph.classes
    a_node += 24 * recipe.features.spikes * (recipe.features.scaling == "budget")
    a_node += 60 * max((each.hidden for each in recipe.teachers), default=0)
    size = 32 * weights + 24 * states + graph.nodes * a_node + 64 * graph.features.nnz
    reserve(size, f"Training on {graph.name}", "use fewer steps, spikes or neurons")


def _following(recipe: Recipe, plan: Plan) -> Recipe:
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


def new_model(
    recipe: Recipe, preprocessing: Preprocessing, classes: int, seed: int
) -> SpikingClassifier:
    positions = preprocessing.positions
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        inputs = len(preprocessing.gain) + positions
        return SpikingClassifier(
            inputs, classes, recipe.neurons, positions, recipe.features.integration
        )
