"""What training shares on every task. Test labels never get past the first function here."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from neurograph.classifier import Classifier, Inputs
from neurograph.data import UNLABELLED, Data, Samples, Split
from neurograph.features.rates import Rates
from neurograph.nn import SpikingClassifier
from neurograph.storage.checkpoint import Checkpoint
from neurograph.support.stopwatch import Stopwatch
from neurograph.training.devices import faster_device, torch_device
from neurograph.training.loop import Examples, History, Trainer
from neurograph.training.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from neurograph.training.teacher import Teachers


class Plan(NamedTuple):
    """What a search varies from one network to the next."""

    inputs: int  # an index into NodeWorkshop.inputs
    spikes: int
    steps: int
    weight_decay: float


@dataclass(frozen=True)
class Candidate:
    classifier: Classifier
    model: SpikingClassifier
    history: History
    rates: Rates  # of the data that it was trained on

    @property
    def validation(self) -> float:
        return self.history.validation[self.history.kept_epoch]


def visible(graph: Data, split: Split, inductive: bool) -> tuple[Any, Split]:
    """What training may see: no label outside the training and validation nodes and, inductively,
    no test node or edge of one. Of other data it sees no test sample at all.
    """
    known = np.concatenate([split.train, split.validation])
    if isinstance(graph, Samples):
        return graph.take(known), Split(
            *np.split(np.arange(len(known)), [len(split.train), len(known)])
        )
    labels = np.full(graph.nodes, UNLABELLED)
    labels[known] = graph.labels[known]
    keep = np.delete(np.arange(graph.nodes), split.test if inductive else [])
    hidden = replace(graph, labels=labels, split=None)
    places = (
        np.searchsorted(keep, part) for part in (split.train, split.validation, split.test[:0])
    )
    return hidden.subgraph(keep) if inductive else hidden, Split(*places)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves the caller's own torch generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


class Workshop:
    """Trains networks on some visible data."""

    teachers: Teachers | None = None

    def __init__(
        self,
        data: Any,
        split: Split,
        recipe: Recipe,
        seed: int,
        device: str = "cpu",
        checkpoint: Checkpoint | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.data, self.split, self.recipe, self.seed = data, split, recipe, seed
        self.device = torch_device(device)
        self.checkpoint, self.stopwatch = checkpoint or Checkpoint(), stopwatch or Stopwatch()
        self.held = split.validation  # what networks are chosen on
        self.plan = Plan(0, recipe.features.spikes, recipe.steps, recipe.training.weight_decay)
        self.prepare()

    def truth(self, rows: np.ndarray) -> np.ndarray:
        return (self.data.labels[rows, None] == np.arange(self.data.classes)).astype(np.float32)

    def prepare(self) -> None:
        """The work that all its networks share."""

    def train(self, plan: Plan) -> Candidate:
        raise NotImplementedError

    def fit(
        self,
        model: SpikingClassifier,
        recipe: Recipe,
        examples: Examples,
        validation: Examples,
        stage: str,
    ) -> History:
        with self.stopwatch("train"):
            if self.device is None:
                size, settings = recipe.training.batch_size, recipe.training
                updates = min(settings.updates, settings.epochs * -(-len(examples.trains) // size))
                self.device = faster_device(model, examples.trains[:size], updates)
            model.branches.to(self.device)
            trainer = Trainer(model, recipe.training, self.seed)
            history = trainer.fit(examples, validation, self.checkpoint, stage)
            model.cpu().eval()
        return history

    def classifier(self, model: SpikingClassifier, inputs: Inputs, recipe: Recipe) -> Classifier:
        names = self.data.class_names, self.data.feature_names
        return Classifier(model.export(recipe.steps), inputs, recipe, self.seed, *names)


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
