"""Active learning: which node to label next, and what each label gains."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.csgraph import connected_components

from neurograph.data import UNLABELLED, Graph, Split
from neurograph.features import Preprocessing
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.tasks.readout import decide
from neurograph.training.baselines import Learning
from neurograph.training.classifier import encode_as
from neurograph.training.method import seeded
from neurograph.training.precomputed import new_model
from neurograph.training.recipe import Recipe
from neurograph.training.trainer import Examples, Trainer

FRESH_UPDATES, UPDATES = 120, 15  # optimiser steps for a new learner, and after a further label
PAPER_UPDATES, PAPER_DROPOUT = 100, 0.6  # as in SpikingGCN's code
SIGMA_NODES = 20_000
_GROUNDING = 0.05  # added to the Laplacian's diagonal, so that every component's field is proper


class ActiveLearner(Protocol):
    def forget(self, seed: int) -> None:
        """Start again from random weights."""

    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None: ...

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class of each node, and its class probabilities."""


class SpikingLearner:
    def __init__(self, graph: Graph, recipe: Recipe, seed: int, dropout: float) -> None:
        self.recipe, self.dropout = recipe, dropout
        self.inputs = Preprocessing.fit(graph, recipe.features)
        self.trains = encode_as(recipe, self.inputs.rates(graph, recipe.steps).values, seed)
        self.one_hot = np.eye(graph.classes, dtype=np.float32)
        self.forget(seed)

    def forget(self, seed: int) -> None:
        model = new_model(self.recipe, self.inputs, len(self.one_hot), seed)
        model.output.dropout = self.dropout
        self.trainer, self.epochs = Trainer(model, self.recipe, seed), 0

    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None:
        self.trainer.examples = Examples.of(self.trains[nodes], self.one_hot[labels])
        batches = math.ceil(len(nodes) / self.trainer.settings.batch_size)
        with seeded(self.trainer.seed + self.epochs):
            for _ in range(math.ceil(updates / batches)):
                self.trainer.epoch(self.epochs)
                self.epochs += 1

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        decision = decide(self.trainer.network.eval().spikes(self.trains[nodes]).numpy())
        counts = np.maximum(decision.counts, 0) + 1  # a silent node is as uncertain as can be
        return decision.classes, counts / counts.sum(axis=1, keepdims=True)


class GcnLearner:
    def __init__(self, graph: Graph, seed: int) -> None:
        self.graph = graph
        self.forget(seed)

    def forget(self, seed: int) -> None:
        self.baseline = Learning("gcn", self.graph, seed)

    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None:
        for _ in range(updates):
            self.baseline.step(nodes, labels)

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.baseline.logits(self.baseline.inputs).softmax(dim=1).numpy()[nodes]
        return probabilities.argmax(axis=1), probabilities


def new_learner(
    graph: Graph, recipe: Recipe | None, seed: int, dropout: float = 0
) -> ActiveLearner:
    """A spiking network, or with no recipe a GCN. It is given the graph without any label."""
    blank = replace(graph, labels=np.full(graph.nodes, UNLABELLED), split=None)
    return (
        GcnLearner(blank, seed) if recipe is None else SpikingLearner(blank, recipe, seed, dropout)
    )


def sigma_optimal(
    adjacency: sparse.csr_matrix, known: np.ndarray, pool: np.ndarray, grounding: float = _GROUNDING
) -> Iterator[int]:
    """Ma et al. 2013: in a Gaussian random field on the graph, take the node that most lowers the
    variance of the sum over all nodes. It needs no labels and no model.
    """
    nodes = adjacency.shape[0]
    if nodes > SIGMA_NODES:
        raise InputError(
            f"Sigma-optimality is limited to {SIGMA_NODES:,} nodes; use --acquire entropy."
        )
    reserve(16 * nodes**2, "The field's covariance", "use --acquire entropy")
    free = np.setdiff1d(np.arange(nodes), known)
    laplacian = (
        sparse.diags(np.ravel(adjacency.sum(axis=1)) + grounding, dtype=np.float64) - adjacency
    )
    covariance = linalg.inv(laplacian.tocsr()[free][:, free].toarray(), overwrite_a=True)
    sums, variance, open_ = (
        covariance.sum(axis=1),
        covariance.diagonal().copy(),
        np.isin(free, pool),
    )
    factors = np.empty((0, len(free)))
    while open_.any():
        gain = np.where(open_, sums / np.sqrt(np.maximum(variance, 1e-300)), -np.inf)
        best = int(gain.argmax())
        yield int(free[best])
        factor = (covariance[best] - factors[:, best] @ factors) / np.sqrt(variance[best])
        sums, variance = sums - factor * factor.sum(), variance - factor**2
        factors, open_[best] = np.vstack([factors, factor]), False


def acquire(
    how: str,
    graph: Graph,
    beliefs: Callable[[np.ndarray], np.ndarray],
    known: np.ndarray,
    pool: np.ndarray,
    seed: int,
    grounding: float = _GROUNDING,
) -> Iterator[int]:
    """Nodes of `pool`, one at a time. `entropy` asks for the `beliefs` of the moment."""
    pool = np.random.default_rng(seed).permutation(pool)
    if how == "sigma":
        yield from sigma_optimal(graph.adjacency, known, pool, grounding)
    elif how == "random":
        yield from pool.tolist()
    else:
        while len(pool):
            best = special.entr(beliefs(pool)).sum(axis=1).argmax()
            yield int(pool[best])
            pool = np.delete(pool, best)


def _labelling(
    graph: Graph,
    learner: ActiveLearner,
    how: str,
    pool: np.ndarray,
    labels: int,
    seed: int,
    grounding: float = _GROUNDING,
) -> Iterator[np.ndarray]:
    """The nodes that have a label, after each further one. The first is drawn at random."""
    chosen = np.random.default_rng([seed, 1]).choice(pool, 1)
    rest = np.setdiff1d(pool, chosen)
    later = acquire(
        how, graph, lambda nodes: learner.answer(nodes)[1], chosen, rest, seed, grounding
    )
    yield chosen
    for _ in range(labels - 1):
        yield (chosen := np.append(chosen, next(later)))


def _check_budget(labels: int, most: int) -> None:
    if not 1 <= labels <= most:
        raise InputError(f"The label budget must be from 1 to {most}, not {labels}.")


def _accuracy(learner: ActiveLearner, graph: Graph, nodes: np.ndarray) -> float:
    return float(np.mean(learner.answer(nodes)[0] == graph.labels[nodes]))


def learning_curve(
    graph: Graph, split: Split, recipe: Recipe | None, how: str, labels: int, seed: int
) -> tuple[list[int], list[float]]:
    """The nodes that were labelled, and the test accuracy after each.

    The learner trains on after each label and never stops early. It starts afresh at each new
    class, having learned by then to silence that output for good.
    """
    pool = np.setdiff1d(np.flatnonzero(graph.labels != UNLABELLED), split.test)
    _check_budget(labels, len(pool))
    learner, curve = new_learner(graph, recipe, seed), []
    for chosen in _labelling(graph, learner, how, pool, labels, seed):
        if fresh := graph.labels[chosen[-1]] not in graph.labels[chosen[:-1]]:
            learner.forget(seed)
        learner.learn(chosen, graph.labels[chosen], FRESH_UPDATES if fresh else UPDATES)
        curve.append(_accuracy(learner, graph, split.test))
    return chosen.tolist(), curve


def papers_curve(
    whole: Graph, recipe: Recipe | None, how: str, labels: int, seed: int
) -> tuple[list[int], list[float]]:
    """The same by the protocol of SpikingGCN's code. It takes only the largest component, starts
    afresh after each label, and tests on all the nodes that it has not labelled.
    """
    _, component = connected_components(whole.adjacency, directed=False)
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    graph = whole.subgraph(kept)
    pool = np.flatnonzero(graph.labels != UNLABELLED)
    _check_budget(labels, len(pool) - 1)
    learner, curve = new_learner(graph, recipe, seed, PAPER_DROPOUT), []
    for chosen in _labelling(graph, learner, how, pool, labels, seed, grounding=0):
        learner.forget(seed * labels + len(chosen))
        learner.learn(chosen, graph.labels[chosen], PAPER_UPDATES)
        curve.append(_accuracy(learner, graph, np.setdiff1d(pool, chosen)))
    return kept[chosen].tolist(), curve
