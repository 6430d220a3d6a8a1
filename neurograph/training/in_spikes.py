"""Training a network whose synapses are the graph's edges, on all nodes at once."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from neurograph.features import Levels
from neurograph.features.levels import CONSTANT
from neurograph.kernels.propagation import product
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.nn import SpikingClassifier
from neurograph.support import progress
from neurograph.training.classifier import encode_as
from neurograph.training.devices import CPU
from neurograph.training.graph_trainer import GraphTrainer
from neurograph.training.method import Candidate, Job, Plan, following, seeded
from neurograph.training.nodes import NodeMethod
from neurograph.training.recipe import Search


class InSpikes(NodeMethod):
    """Its networks learn the whole graph, or the sample of a large one."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if self.device not in (None, CPU):
            progress.note("A graph's edges are trained on the CPU; a GPU does only dense layers.")
        self.device = self.device or CPU
        with job.stopwatch("features"):
            self.edges, self.levels = Edges.of(self.part.adjacency), Levels.fit(self.part)
            self.wanted = self.targets(self.sampled)

    def train(self, plan: Plan) -> Candidate:
        job, recipe = self.job, following(self.job.recipe, plan)
        assert recipe.edges is not None
        with job.stopwatch("features"):
            most = (recipe.search or Search()).inputs
            levels = most_telling(
                self.levels, self.levels.fired(self.part), self.wanted, most, plan
            )
            trains = encode_as(recipe, levels.fired(self.part), job.seed, self.sampled)
        with seeded(job.seed):
            model = SpikingClassifier(
                levels.inputs, job.data.classes, recipe.neurons, edge_gain=recipe.edges.gain
            )
            trainer = GraphTrainer(
                model.bind(self.edges), recipe, job.seed, levels, trains, self.wanted
            )

        def judge() -> float:
            decision = emulate(model.export(recipe.steps), trains, self.edges).decide()
            return trainer.task.score(decision.take(self.places.validation), job.data, self.held)

        trainer.judge = judge
        history = self.fit(trainer, str(plan))
        trainer.finish()
        classifier = self.classifier(model, levels, recipe)
        return Candidate(classifier, model, history, classifier.rates(job.data))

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
