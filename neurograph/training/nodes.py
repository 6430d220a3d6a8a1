"""Carrying out a recipe on the nodes of one graph."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from neurograph.classifier import encode_as
from neurograph.data import Graph
from neurograph.data import graph as graphs
from neurograph.features import Preprocessing
from neurograph.nn import SpikingClassifier
from neurograph.support.limits import reserve
from neurograph.training.loop import Examples
from neurograph.training.recipe import Recipe
from neurograph.training.sampling import further_samples, part_of, sample_nodes
from neurograph.training.selection import select
from neurograph.training.teacher import Teachers, sharpened
from neurograph.training.workshop import Candidate, Plan, Workshop, following, seeded


class NodeWorkshop(Workshop):
    """Its networks share the teachers and the choice of inputs.

    Of a large graph those learn from bounded parts. The networks learn a bounded number of nodes
    too, but with features that are propagated over the whole graph.
    """

    data: Graph

    def prepare(self) -> None:
        graph, split, recipe, seed = self.data, self.split, self.recipe, self.seed
        _reserve(graph, recipe)
        part, places, sampled, size = graph, split, np.arange(graph.nodes), graphs.LARGE // 2
        if graph.large:
            sampled = sample_nodes(graph, split, size, seed)
            part, places = part_of(graph, split, sampled)
        self.held, self.taught, probed = sampled[places.validation], split.train, places.train
        if recipe.teachers:
            with self.stopwatch("teacher"), torch.random.fork_rng(devices=[]):
                self.teachers = Teachers(
                    graph,
                    split,
                    (part, places),
                    partial(further_samples, graph, split, size, seed),
                    recipe.teachers,
                    seed,
                    self.checkpoint,
                )
            some = np.random.default_rng([seed, 1]).permutation(graph.nodes)[: 2 * graphs.LARGE]
            self.taught, probed = np.sort(some), np.arange(part.nodes)
        settings = recipe.features
        if settings.integration == "unlearnable":
            settings = settings.model_copy(update={"position_size": graph.classes})
        with self.stopwatch("features"):
            self.inputs = (
                select(
                    part, settings, recipe.search, self.targets(sampled), probed, places.validation
                )
                if recipe.search
                else [Preprocessing.fit(graph, settings)]
            )
        if graph.large and settings.positions == "laplacian":
            self.inputs = [
                replace(each, graph=graphs.fingerprint(graph.adjacency)) for each in self.inputs
            ]

    def targets(self, nodes: np.ndarray) -> np.ndarray:
        """A training node's label; for any other, the teachers' answer if there are teachers."""
        if not self.teachers:
            return self.truth(nodes)
        targets = sharpened(self.teachers.beliefs[nodes], self.recipe.training.sharpness)
        known = np.isin(nodes, self.split.train)
        targets[known] = self.truth(nodes[known])
        return targets

    def train(self, plan: Plan, taught: np.ndarray | None = None) -> Candidate:
        recipe, taught = following(self.recipe, plan), self.taught if taught is None else taught
        preprocessing, held = self.inputs[plan.inputs], self.held
        settings = preprocessing.settings.model_copy(update={"spikes": plan.spikes})
        preprocessing = replace(preprocessing, settings=settings)
        with self.stopwatch("features"):
            rates = preprocessing.rates(self.data, recipe.steps)
            trains = (encode_as(recipe, rates.of(rows), self.seed, rows) for rows in (taught, held))
            examples = (
                Examples(next(trains), self.targets(taught)),
                Examples(next(trains), self.truth(held)),
            )
        model = new_model(recipe, preprocessing, self.data.classes, self.seed)
        history = self.fit(model, recipe, *examples, f"{plan} on {len(taught)} nodes")
        return Candidate(self.classifier(model, preprocessing, recipe), model, history, rates)


def _reserve(graph: Graph, recipe: Recipe) -> None:
    """A rough lower estimate of the bytes that training holds at once."""
    sizes = [graph.features.shape[1], *recipe.neurons.hidden, graph.classes]
    weights = sum(below * above for below, above in pairwise(sizes))
    states = min(recipe.training.batch_size, graph.nodes) * recipe.steps * sum(sizes[1:])
    a_node = 2 * recipe.steps * graph.classes
    a_node += 24 * recipe.features.spikes * (recipe.features.scaling == "budget")
    a_node += 60 * max((each.hidden for each in recipe.teachers), default=0)
    sampled = min(graphs.LARGE / graph.nodes, 1)
    size = 32 * weights + 24 * states + sampled * (graph.nodes * a_node + 64 * graph.features.nnz)
    size += 8 * (graph.features.nnz + graph.adjacency.nnz)
    reserve(size, f"Training on {graph.name}", "use fewer steps, spikes or neurons")


def new_model(
    recipe: Recipe, preprocessing: Preprocessing, classes: int, seed: int
) -> SpikingClassifier:
    positions = preprocessing.positions
    with seeded(seed):
        return SpikingClassifier(
            preprocessing.inputs, classes, recipe.neurons, positions, recipe.features.integration
        )
