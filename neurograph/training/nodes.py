"""What the methods for a graph's nodes share: the teachers, and the sample of a large graph."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch

from neurograph.data import Graph
from neurograph.data import graph as graphs
from neurograph.support.limits import reserve
from neurograph.training.method import Candidate, Job, Method
from neurograph.training.recipe import Recipe
from neurograph.training.sampling import further_samples, part_of, sample_nodes
from neurograph.training.teacher import Teachers


class NodeMethod(Method):
    """`part` is the subgraph of the `sampled` nodes, and `places` its split. Of a graph that is not
    large, that is all of it.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        graph, split, size = job.data, job.split, graphs.LARGE // 2
        _reserve(graph, job.recipe)
        self.part, self.places, self.sampled = graph, split, np.arange(graph.nodes)
        if graph.large:
            self.sampled = sample_nodes(graph, split, size, job.seed)
            self.part, self.places = part_of(graph, split, self.sampled)
        self.sample = self.part, self.places
        self.held, self.taught = self.sampled[self.places.validation], split.train
        if job.recipe.teachers:
            with job.stopwatch("teacher"), torch.random.fork_rng(devices=[]):
                self.teachers = Teachers(
                    job, self.sample, partial(further_samples, graph, split, size, job.seed)
                )
            some = np.random.default_rng([job.seed, 1]).permutation(graph.nodes)
            self.taught = np.sort(some[: 2 * graphs.LARGE])

    def targets(self, nodes: np.ndarray, beliefs: np.ndarray | None = None) -> np.ndarray:
        """A training node's label; for any other, these beliefs, the teachers', or nothing."""
        graph, recipe, task = self.job.data, self.job.recipe, self.job.task
        targets = np.full((len(nodes), graph.classes), task.untaught, np.float32)
        if self.teachers:
            beliefs = self.teachers.beliefs if beliefs is None else beliefs
            targets = task.sharpened(beliefs[nodes], recipe.training.sharpness)
        known = np.isin(nodes, self.job.split.train)
        targets[known] = task.targets(graph, nodes[known])
        return targets

    def agreement(self, candidate: Candidate, nodes: np.ndarray) -> float:
        """How closely a network gives what it is to learn on those nodes; at most 1."""
        activity = self.activity(candidate, nodes)
        return self.job.task.agreement(activity.decide(), self.targets(activity.nodes))


def _reserve(graph: Graph, recipe: Recipe) -> None:
    """A rough lower estimate of the bytes that training holds at once."""
    sizes = [graph.features.shape[1], *recipe.neurons.hidden, graph.classes]
    weights = sum(below * above for below, above in pairwise(sizes))
    batch = graphs.LARGE if recipe.edges else recipe.training.batch_size
    states = min(batch, graph.nodes) * recipe.steps * sum(sizes[1:])
    a_node = 2 * recipe.steps * graph.classes
    a_node += 24 * recipe.features.spikes * (recipe.features.scaling == "budget")
    a_node += 60 * max((each.hidden for each in recipe.teachers), default=0)
    sampled = min(graphs.LARGE / graph.nodes, 1)
    size = 32 * weights + 24 * states + sampled * (graph.nodes * a_node + 64 * graph.features.nnz)
    size += 8 * (graph.features.nnz + graph.adjacency.nnz)
    reserve(size, f"Training on {graph.name}", "use fewer steps, spikes or neurons")
