"""Deep networks, for graphs whose neighbours differ, for directed ones, and for whole graphs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurograph.data import UNLABELLED, Graph
from neurograph.features import Levels
from neurograph.features.pooling import Pooled, as_one
from neurograph.network.activity import Activity
from neurograph.network.edges import AVERAGED, BACKWARD, FORWARD, POOLED, Edges
from neurograph.network.emulator import emulate
from neurograph.network.projections import NORMALISED, SUMMED
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.tasks import Task, metrics
from neurograph.training.counting import LOGIT, Counting, Counts, Lesson
from neurograph.training.devices import failing_clearly, faster_device, torch_device
from neurograph.training.method import Candidate, Job, Method, Plan, seeded
from neurograph.training.nodes import NodeMethod
from neurograph.training.recipe import Deep, load_recipe

MOST_NODES = 500_000  # beyond which a deep network is not tried unasked
_FEWEST_EDGES = 30  # between labelled nodes, to measure homophily on
_LITTLE = 1 / 3  # skill
_WORTH_PAYING, _HOPELESS = 0.01, 0.05  # differences in validation score


def homophily(graph: Graph) -> float:
    """How much more often than by chance an edge joins two labelled nodes of one class: 1 if
    always, and 0 if by chance. This is the adjusted homophily of Platonov et al. 2023.
    """
    known = np.flatnonzero(graph.labels != UNLABELLED)
    ends = graph.labels[known][np.array(graph.adjacency[known][:, known].nonzero())]
    chance = np.square(np.bincount(ends[0]) / max(ends.shape[1], 1)).sum()
    if ends.shape[1] < 2 * _FEWEST_EDGES or chance == 1:
        return 1.0
    return float((np.mean(ends[0] == ends[1]) - chance) / (1 - chance))


def _skill(method: NodeMethod, flat: Candidate) -> float:
    """The validation score, from 0 for always answering the majority class to 1 for no error."""
    task, truth = method.job.task, method.job.task.truth(method.job.data, method.held)
    guessed = task.measure(np.full_like(truth, np.bincount(truth).argmax()), truth)
    return (flat.history.kept_score - guessed) / (1 - guessed) if guessed < 1 else 1.0


class Rated(NamedTuple):
    candidate: Candidate
    score: float  # of the integer network, on validation
    error: float  # the score's standard error


@dataclass(frozen=True)
class Builder:
    """Trains deep networks for a method. Its validation samples are the nodes at `places`."""

    method: Method
    levels: Levels
    run: Callable[[Candidate], Activity]  # on the graph that is learned
    places: np.ndarray

    @property
    def settings(self) -> Deep:
        assert self.method.job.recipe.deep is not None
        return self.method.job.recipe.deep

    def _score(self, task: Task, rates: np.ndarray) -> float:
        """With two classes, the order of the nodes counts as much as their answers."""
        truth, rates = task.truth(self.method.job.data, self.method.held), rates[self.places]
        score = task.measure(task.read(rates), truth)
        if task.exclusive and rates.shape[1] == len(np.unique(truth)) == 2:
            return (score + metrics.roc_auc(rates[:, 1] - rates[:, 0], truth)) / 2
        return score

    def rated(self, candidate: Candidate) -> Rated:
        rates = self.run(candidate).decide().rates
        score = self._score(candidate.classifier.task, rates)
        return Rated(candidate, score, math.sqrt(score * (1 - score) / len(self.places)))

    def train(
        self, lesson: Lesson, title: str, inputs: Callable[[Levels], Any] = lambda levels: levels
    ) -> Candidate:
        job, settings, turns = self.method.job, self.settings, len(lesson.relations) + 2
        steps = settings.steps or turns * settings.window
        if steps < turns:
            raise InputError(f"A deep network needs at least {turns} steps, not {steps}.")
        changes = {"steps": steps, "deep.window": steps // turns}
        recipe = load_recipe(job.recipe, changes=changes | {"training.logit_scale": LOGIT * steps})
        assert recipe.deep is not None
        task = replace(recipe.prediction, calibration=job.task.calibration)
        with job.stopwatch("train"), seeded(job.seed):
            counts = Counts(lesson, self.levels, recipe.deep)
            device = self.method.device = torch_device(job.device) or faster_device(
                counts, lambda: counts()[0], settings.epochs, exact=False
            )
            with failing_clearly(device):
                trainer = Counting(counts.to(device), task, job.seed, partial(self._score, task))
                history = trainer.fit(job.checkpoint, f"{title} {turns} {steps}")
                model = counts.cpu().network()
        timed = replace(self.levels, ticks=np.arange(turns) * recipe.deep.window)
        classifier = self.method.classifier(model, inputs(timed), recipe)
        return Candidate(classifier, model, history, classifier.rates(job.data))

    def depths(self, others: int = 2) -> list[int]:
        """The hidden layers to try. They and the `others` get at least two of any given steps."""
        most = max((self.settings.steps or math.inf) / 2 - others, 1)
        return sorted({int(min(each, most)) for each in self.settings.layers})


def _better(dearer: Rated, cheaper: Rated | None) -> Rated:
    if cheaper is None or dearer.score > cheaper.score + max(_WORTH_PAYING, cheaper.error):
        return dearer
    return cheaper


def _of_nodes(method: NodeMethod, levels: Levels, flat: Candidate | None) -> Candidate:
    """The cheapest network that validation cannot tell from the best."""
    job, part = method.job, method.part
    with job.stopwatch("features"):
        edges, fired = Edges.of_graph(part), levels.fired(part)

    def run(candidate: Candidate) -> Activity:
        trains = candidate.classifier.trains(candidate.rates, method.sampled)
        return emulate(candidate.classifier.network, trains, edges)

    builder = Builder(method, levels, run, method.places.validation)
    relations = (NORMALISED,) if part.arcs is None else (FORWARD, BACKWARD)
    labels = np.full((part.nodes, part.classes), job.task.untaught, np.float32)
    labels[method.places.train] = job.task.targets(part, method.places.train)

    def lessons() -> Iterator[tuple[str, Lesson]]:
        depths = builder.depths()
        if flat is None and method.teachers:
            taught = method.targets(method.sampled)
            yield "taught", Lesson(fired, edges, [relations] * depths[0], taught)
        for depth in depths:
            yield "deep", Lesson(fired, edges, [relations] * depth, labels)

    best = builder.rated(flat) if flat else None
    for title, lesson in lessons():
        best = _better(tried := builder.rated(builder.train(lesson, title)), best)
        if tried.score < best.score - _HOPELESS:
            break
    assert best is not None
    return best.candidate


def deep_if_better(method: NodeMethod, levels: Levels, flat: Candidate) -> Candidate:
    """Deep networks are tried where neighbours tend to differ, or the flat one learned little."""
    job, deep = method.job, method.job.recipe.deep
    if not (deep and job.task.exclusive and job.recipe.neurons.weight_bits == 8):
        return flat
    if job.data.nodes > MOST_NODES or (deep.steps is not None and deep.steps < 3):
        return flat
    if homophily(method.part) < deep.homophily:
        progress.note("Neighbours often differ in class; trying deep networks.")
    elif _skill(method, flat) < _LITTLE:
        progress.note("The network is little better than guessing; trying deep networks.")
    else:
        return flat
    return _of_nodes(method, levels, flat)


class Directed(NodeMethod):
    """Each layer hears along the edges and against them, through synapses of their own."""

    def __init__(self, job: Job) -> None:
        if job.recipe.deep is None:
            raise InputError(f"The recipe {job.recipe.name} ignores direction; drop --directed.")
        super().__init__(job)

    def train(self, plan: Plan) -> Candidate:
        return _of_nodes(self, Levels.fit(self.part), None)


class OnGraphs(Method):
    """Layers along each graph's edges, then one that pools all its nodes' spikes."""

    def train(self, plan: Plan) -> Candidate:
        job, graphs = self.job, self.job.data
        with job.stopwatch("features"):
            whole, usual = as_one(graphs), len(graphs.features) / len(graphs.labels)
            levels = Levels.fit(whole.subgraph(np.arange(len(graphs.labels), whole.nodes)))
            edges, fired = Edges.of_graphs(graphs, usual), levels.fired(whole)
        targets = np.zeros((len(graphs.labels), graphs.classes), np.float32)
        targets[job.split.train] = job.task.targets(graphs, job.split.train)

        def run(candidate: Candidate) -> Activity:
            (trains,) = candidate.classifier.batches(candidate.rates, self.held)
            return emulate(candidate.classifier.network, trains, edges)

        builder, best = Builder(self, levels, run, self.held), None
        for depth in builder.depths(others=3):
            lesson = Lesson(fired, edges, [*[(SUMMED,)] * depth, (POOLED, AVERAGED)], targets)
            trained = builder.train(lesson, "deep", lambda timed: Pooled(timed, usual))
            best = _better(builder.rated(trained), best)
        assert best is not None
        return best.candidate
