"""Training a network whose synapses are the graph's edges, on all nodes at once."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from neurograph.data import Graph
from neurograph.features import Levels
from neurograph.features.acquaintance import Acquaintance
from neurograph.features.levels import CONSTANT
from neurograph.kernels.products import product
from neurograph.kernels.propagation import normalised
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import classify, emulate
from neurograph.network.projections import MAX_EXPONENT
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
from neurograph.training.simple_baselines import spread_labels

_FORGOTTEN = 0.5  # of the identities in each epoch, so that a new node learns from its neighbours
_CLEARLY = 0.01  # better on validation
_CLOSE_ENOUGH = 0.83  # the share of untaught nodes on which a network agrees with its teachers


def _by_heart(recipe: Recipe, dropout: float) -> Recipe:
    """A network that knows nodes by their identity should memorise. The one spike of an identity
    must then be able to outweigh all the neighbours.
    """
    neurons, doublings = recipe.neurons, min(2, MAX_EXPONENT - recipe.neurons.weight_exponent)
    changes = {"edges.dropout": dropout, "edges.imitations": 0, "edges.hops": 0}
    changes["edges.gain_learning_rate"] = 0.05
    changes["neurons.weight_exponent"] = neurons.weight_exponent + doublings
    changes["neurons.weight_range"] = neurons.weight_range * 2**doublings
    return load_recipe(recipe, changes=changes)


class InSpikes(NodeMethod):
    """Its networks learn the whole graph, or the sample of a large one, and imitations of it."""

    def __init__(self, job: Job) -> None:
        if job.data.structural:  # it meets no new nodes, for which dropout would prepare it
            job = replace(job, recipe=_by_heart(job.recipe, 0.0))
        super().__init__(job)
        assert job.recipe.edges is not None
        self.layer = job.recipe.edges
        with job.stopwatch("features"):
            self.levels, self.wanted = Levels.fit(self.part), self.targets(self.sampled)
            self.shares, graph = job.task.shares(self.wanted), self.part
            if job.data.large and self.teachers:  # a sample lacks its edges to the other nodes
                degree, random = (
                    2 * job.data.edges // job.data.nodes,
                    np.random.default_rng(job.seed),
                )
                graph = grown(graph, self.shares.argmax(axis=1), random, degree)
            self.edges = Edges.of(graph.adjacency)

    def _imitation(self, number: int, levels: Levels, recipe: Recipe) -> Lesson:
        assert self.teachers is not None
        random = np.random.default_rng([self.job.seed, 0, number])
        # A sample is too large to be memorised.
        graph = self.part if self.job.data.large else mixed(self.part, random)
        graph = grown(graph, self.shares.argmax(axis=1), random)
        targets = self.job.task.sharpened(self.teachers.answer(graph), recipe.training.sharpness)
        return Lesson(self._trains(graph, levels, recipe), Edges.of(graph.adjacency), targets)

    def _trains(self, graph: Graph, levels: Levels, recipe: Recipe) -> SpikeTrains:
        return encode_as(recipe, levels.fired(graph), self.job.seed, self.sampled)

    def train(self, plan: Plan) -> Candidate:
        job, recipe = self.job, following(self.job.recipe, plan)
        graph, levels, wanted, known = self.part, self.levels, self.wanted, None
        with job.stopwatch("features"):
            if plan.by_heart:
                wanted = self.targets(self.sampled, self._with_labels[1])
            if plan.by_heart and not graph.structural:
                recipe, known = _by_heart(recipe, _FORGOTTEN), Acquaintance.of(graph)
                graph = known.extended(graph)
                levels = replace(Levels.fit(graph), known=known)
            most, fired = (recipe.search or Search()).inputs, levels.fired(graph)
            levels = most_telling(levels, fired, job.task.shares(wanted), most, plan)
            own = Lesson(self._trains(graph, levels, recipe), self.edges, wanted)
            count = (
                self.layer.imitations * scarcity(graph.nodes) * bool(self.teachers and not known)
            )
            imitations = (self._imitation(1 + n, levels, recipe) for n in range(math.ceil(count)))
            lessons = [own, *imitations]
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
            decision = classify(model.export(recipe.steps), own.trains, own.edges)
            return trainer.task.score(decision.take(self.places.validation), job.data, self.held)

        trainer.judge = judge
        history = self.fit(trainer, str(plan))
        trainer.finish()
        classifier = self.classifier(model, levels, recipe)
        return Candidate(classifier, model, history, classifier.rates(job.data))

    def enlarged(self, candidate: Candidate, plan: Plan) -> Candidate:
        flat = self._with_memory(self._with_hops(candidate, plan), plan)
        return deep_if_better(self, self.levels, flat)

    @cached_property
    def _with_labels(self) -> tuple[float, np.ndarray]:
        """The validation score and beliefs of label propagation, with the teachers if they help."""
        assert self.teachers is not None
        job, truth = self.job, self.job.task.truth(self.job.data, self.held)
        spread = spread_labels(job, normalised(job.data.adjacency), job.split.train)
        alone = np.diff(job.data.adjacency.indptr) == 0  # which no label reaches
        spread[alone] = self.teachers.beliefs[alone]
        both = (spread + self.teachers.beliefs) / 2, spread
        scores = [job.task.measure(job.task.chosen(e[self.held]), truth) for e in both]
        return scores[1], both[int(np.argmax(scores))]

    def _with_memory(self, candidate: Candidate, plan: Plan) -> Candidate:
        """Where the labels of neighbours tell more than features do, only memory can keep up."""
        job, score = self.job, candidate.history.kept_score
        able = self.layer.memory and self.teachers and job.task.exclusive and not job.data.large
        if not able or self._with_labels[0] <= score + _CLEARLY:
            return candidate
        progress.note("Label propagation does better; training a network that knows each node.")
        # With all its hops, since a new node is then answered by the nodes that it knows.
        knowing = self.train(plan._replace(by_heart=True, hops=self.layer.hops))
        return knowing if knowing.history.kept_score > score else candidate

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
            found = classify(one.classifier.network, trains, edges).classes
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
