"""Training a network whose synapses are the graph's edges, on all nodes at once."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from neurograph.data import Graph
from neurograph.features import Levels
from neurograph.features.levels import CONSTANT
from neurograph.kernels.propagation import product
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.nn import SpikingClassifier
from neurograph.spikes import SpikeTrains
from neurograph.support import progress
from neurograph.training.classifier import encode_as
from neurograph.training.deep import deep_if_better
from neurograph.training.graph_trainer import GraphTrainer, Lesson, scarcity
from neurograph.training.imitation import grown, mixed
from neurograph.training.method import Candidate, Job, Plan, following, seeded
from neurograph.training.nodes import NodeMethod
from neurograph.training.recipe import Recipe, Search, load_recipe

_CLOSE_ENOUGH = 0.83  # the share of untaught nodes on which a network agrees with its teachers
# A network that knows nodes by their identity meets no new ones, so it should memorise.
_BY_HEART = {"edges.dropout": 0.0, "edges.imitations": 0, "edges.hops": 0}


class InSpikes(NodeMethod):
    """Its networks learn the whole graph, or the sample of a large one, and imitations of it."""

    def __init__(self, job: Job) -> None:
        if job.data.structural:
            job = replace(job, recipe=load_recipe(job.recipe, changes=_BY_HEART))
        super().__init__(job)
        assert job.recipe.edges is not None
        self.layer = job.recipe.edges
        with job.stopwatch("features"):
            self.edges, self.levels = Edges.of(self.part.adjacency), Levels.fit(self.part)
            self.wanted = self.targets(self.sampled)
            self.shares = job.task.shares(self.wanted)

    def _imitation(self, number: int, levels: Levels, recipe: Recipe) -> Lesson:
        assert self.teachers is not None
        random = np.random.default_rng([self.job.seed, 0, number])
        # A sample is too large to be memorised; what it lacks is its edges to the other nodes.
        graph = self.part if self.job.data.large else mixed(self.part, random)
        graph = grown(graph, self.shares.argmax(axis=1), random)
        targets = self.job.task.sharpened(self.teachers.answer(graph), recipe.training.sharpness)
        return Lesson(self._trains(graph, levels, recipe), Edges.of(graph.adjacency), targets)

    def _trains(self, graph: Graph, levels: Levels, recipe: Recipe) -> SpikeTrains:
        return encode_as(recipe, levels.fired(graph), self.job.seed, self.sampled)

    def train(self, plan: Plan) -> Candidate:
        job, recipe = self.job, following(self.job.recipe, plan)
        with job.stopwatch("features"):
            most, fired = (recipe.search or Search()).inputs, self.levels.fired(self.part)
            levels = most_telling(self.levels, fired, self.shares, most, plan)
            own = Lesson(self._trains(self.part, levels, recipe), self.edges, self.wanted)
            count = math.ceil(
                self.layer.imitations * scarcity(self.part.nodes) * bool(self.teachers)
            )
            lessons = [own, *(self._imitation(1 + n, levels, recipe) for n in range(count))]
        with seeded(job.seed):
            model = SpikingClassifier(
                levels.inputs,
                job.data.classes,
                recipe.neurons,
                edge_gain=0 if plan.hops or self.layer.hidden else self.layer.gain,
                hops=plan.hops,
                hidden_edges=self.layer.hidden,
            )
            trainer = GraphTrainer(model, recipe, job.seed, levels, lessons)

        def judge() -> float:
            decision = emulate(model.export(recipe.steps), own.trains, own.edges).decide()
            return trainer.task.score(decision.take(self.places.validation), job.data, self.held)

        trainer.judge = judge
        history = self.fit(trainer, str(plan))
        trainer.finish()
        classifier = self.classifier(model, levels, recipe)
        return Candidate(classifier, model, history, classifier.rates(job.data))

    def enlarged(self, candidate: Candidate, plan: Plan) -> Candidate:
        return deep_if_better(self, self.levels, self._with_hops(candidate, plan))

    def _with_hops(self, candidate: Candidate, plan: Plan) -> Candidate:
        """In one layer a node's own features outweigh any neighbour's. Where they are too noisy for
        that, the layer gets by only by memorising, which an imitation that it never saw shows.
        """
        classifier = candidate.classifier
        able = self.teachers and self.layer.hops and self.job.task.exclusive
        if not (able and isinstance(classifier.preprocessing, Levels)):
            return candidate
        trains, edges, targets = self._imitation(0, classifier.preprocessing, classifier.recipe)

        def agreement(one: Candidate) -> float:
            found = emulate(one.classifier.network, trains, edges).decide().classes
            return float(np.mean(found == targets.argmax(axis=1)))

        if (flat := agreement(candidate)) >= _CLOSE_ENOUGH:
            return candidate
        progress.note(f"One layer cannot follow its teachers; training {1 + self.layer.hops}.")
        deeper = self.train(plan._replace(hops=self.layer.hops))
        score = candidate.history.kept_score
        error = math.sqrt(score * (1 - score) / len(self.held))
        worse = deeper.history.kept_score < score - error and agreement(deeper) < flat
        return candidate if worse else deeper

    def activity(self, candidate: Candidate, rows: np.ndarray) -> Activity:
        """On all the nodes that it learned, since none runs alone."""
        classifier = candidate.classifier
        trains = classifier.trains(candidate.rates, self.sampled)
        return emulate(classifier.network, trains, self.edges)


def most_telling(
    levels: Levels, fired: sparse.csr_matrix, targets: np.ndarray, most: int, plan: Plan
) -> Levels:
    """The `most` inputs whose spikes tell the most about the classes, within the plan's spikes."""
    totals = targets.sum(axis=0) + 1e-9
    joint = product(fired.T.tocsr(), targets)[:-CONSTANT]
    counts = joint.sum(axis=1, keepdims=True)
    expected = counts * totals / totals.sum() + 1e-9
    chi_squared = ((joint - expected) ** 2 / expected).sum(axis=1)
    cost = np.bincount(fired.indices, minlength=levels.inputs)[:-CONSTANT] / fired.shape[0]
    best = np.argsort(-chi_squared, kind="stable")[: max(most - CONSTANT, 0)]
    best = best[np.argsort(-chi_squared[best] / cost[best], kind="stable")]
    return levels.take(np.sort(best[np.cumsum(cost[best]) <= plan.spikes - CONSTANT]))
