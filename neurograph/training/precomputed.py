"""Training on features that the host has propagated, as the papers do."""

from dataclasses import replace
from functools import partial

import numpy as np

from neurograph.data.graph import fingerprint
from neurograph.features import Preprocessing
from neurograph.nn import SpikingClassifier
from neurograph.support import progress
from neurograph.training.classifier import encode_as
from neurograph.training.method import Candidate, Job, Plan, following, seeded
from neurograph.training.nodes import NodeMethod
from neurograph.training.recipe import Recipe
from neurograph.training.selection import select
from neurograph.training.trainer import Examples, Trainer

_CLOSE_ENOUGH = 0.99  # the share of the nodes on which a network agrees with its teachers


class Precomputed(NodeMethod):
    """Its networks learn a bounded number of nodes, with features from the whole graph."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        graph, settings, search = job.data, job.recipe.features, job.recipe.search
        if settings.integration == "unlearnable":
            settings = settings.model_copy(update={"position_size": graph.classes})
        with job.stopwatch("features"):
            if search:
                probed = np.arange(self.part.nodes) if self.teachers else self.places.train
                targets, held = self.targets(self.sampled), self.places.validation
                if not self.teachers:
                    targets[held] = job.task.targets(self.part, held)
                shares = job.task.shares(targets)
                self.inputs = select(self.part, settings, search, shares, probed, held)
            else:
                self.inputs = [Preprocessing.fit(graph, settings)]
        if graph.large:
            self.choices = len(self.inputs)  # the probe saw only a sample's edges
        if graph.large and settings.positions == "laplacian":
            self.inputs = [
                replace(each, graph=fingerprint(graph.adjacency)) for each in self.inputs
            ]

    def train(self, plan: Plan, taught: np.ndarray | None = None) -> Candidate:
        job, taught = self.job, self.taught if taught is None else taught
        recipe, preprocessing = following(job.recipe, plan), self.inputs[plan.inputs]
        settings = preprocessing.settings.model_copy(update={"spikes": plan.spikes})
        preprocessing = replace(preprocessing, settings=settings)
        with job.stopwatch("features"):
            rates = preprocessing.rates(job.data, recipe.steps)
            trains, held = (
                encode_as(recipe, rates.of(r), job.seed, r) for r in (taught, self.held)
            )
        model = new_model(recipe, preprocessing, job.data.classes, job.seed)
        trainer = Trainer(model, recipe, job.seed)
        trainer.examples = Examples.of(trains, self.targets(taught))
        trainer.judge = partial(self.score, trainer, held)
        history = self.fit(trainer, f"{plan} on {len(taught)} nodes")
        return Candidate(self.classifier(model, preprocessing, recipe), model, history, rates)

    def enlarged(self, candidate: Candidate, plan: Plan) -> Candidate:
        """Double the spikes for as long as the network cannot follow its teachers."""
        search = self.job.recipe.search
        for _ in range(search.doublings if search and self.teachers else 0):
            if self.agreement(candidate, self.taught) >= _CLOSE_ENOUGH:
                break
            plan = plan._replace(spikes=2 * plan.spikes)
            progress.note(
                f"The network cannot follow its teachers yet; trying {plan.spikes} spikes."
            )
            candidate = self.train(plan)
        return candidate


def new_model(
    recipe: Recipe, preprocessing: Preprocessing, classes: int, seed: int
) -> SpikingClassifier:
    positions = preprocessing.positions
    with seeded(seed):
        return SpikingClassifier(
            preprocessing.inputs, classes, recipe.neurons, positions, recipe.features.integration
        )
