"""Active learning: which node to label next, and what each label gains."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy import linalg, sparse, special

from neurograph.data import UNLABELLED, Graph, Split
from neurograph.features import Preprocessing
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.tasks.readout import decide
from neurograph.training.classifier import encode_as
from neurograph.training.precomputed import new_model
from neurograph.training.recipe import Recipe
from neurograph.training.trainer import Examples, Trainer

FRESH_UPDATES, UPDATES = 120, 15  # optimiser steps for a new learner, and after a further label
SIGMA_NODES = 20_000
_GROUNDING = 0.05  # added to the Laplacian's diagonal, so that every component's field is proper


class ActiveLearner(Protocol):
    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None: ...

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class of each node, and its class probabilities."""


class SpikingLearner:
    def __init__(self, graph: Graph, recipe: Recipe, seed: int) -> None:
        preprocessing = Preprocessing.fit(graph, recipe.features)
        self.trains = encode_as(recipe, preprocessing.rates(graph, recipe.steps).values, seed)
        self.trainer = Trainer(new_model(recipe, preprocessing, graph.classes, seed), recipe, seed)
        self.one_hot, self.epochs = np.eye(graph.classes, dtype=np.float32), 0

    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None:
        self.trainer.examples = Examples.of(self.trains[nodes], self.one_hot[labels])
        batches = math.ceil(len(nodes) / self.trainer.settings.batch_size)
        for _ in range(math.ceil(updates / batches)):
            self.trainer.epoch(self.epochs)
            self.epochs += 1

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        decision = decide(self.trainer.network.spikes(self.trains[nodes]).numpy())
        counts = np.maximum(decision.counts, 0) + 1  # a silent node is as uncertain as can be
        return decision.classes, counts / counts.sum(axis=1, keepdims=True)


class GcnLearner:
    def __init__(self, graph: Graph, seed: int) -> None:
        from neurograph.training.baselines import Learning

        self.baseline = Learning("gcn", graph, seed)

    def learn(self, nodes: np.ndarray, labels: np.ndarray, updates: int) -> None:
        for _ in range(updates):
            self.baseline.step(nodes, labels)

    def answer(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.baseline.logits(self.baseline.inputs).softmax(dim=1).numpy()[nodes]
        return probabilities.argmax(axis=1), probabilities


def new_learner(graph: Graph, recipe: Recipe | None, seed: int) -> ActiveLearner:
    """A spiking network, or with no recipe a GCN. It is given the graph without any label."""
    blank = replace(graph, labels=np.full(graph.nodes, UNLABELLED), split=None)
    return GcnLearner(blank, seed) if recipe is None else SpikingLearner(blank, recipe, seed)


def sigma_optimal(
    adjacency: sparse.csr_matrix, known: np.ndarray, pool: np.ndarray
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
        sparse.diags(np.ravel(adjacency.sum(axis=1)) + _GROUNDING, dtype=np.float64) - adjacency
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
) -> Iterator[int]:
    """Nodes of `pool`, one at a time. `entropy` asks for the `beliefs` of the moment."""
    pool = np.random.default_rng(seed).permutation(pool)
    if how == "sigma":
        yield from sigma_optimal(graph.adjacency, known, pool)
    elif how == "random":
        yield from pool.tolist()
    else:
        while len(pool):
            best = special.entr(beliefs(pool)).sum(axis=1).argmax()
            yield int(pool[best])
            pool = np.delete(pool, best)


def learning_curve(
    graph: Graph, split: Split, recipe: Recipe | None, how: str, labels: int, seed: int
) -> tuple[list[int], list[float]]:
    """The nodes that were labelled, and the test accuracy after each.

    The first is drawn at random. The learner trains on after each label and never stops early.
    It starts afresh at each new class, having learned by then to silence that output for good.
    """
    pool = np.setdiff1d(np.flatnonzero(graph.labels != UNLABELLED), split.test)
    if not 1 <= labels <= len(pool):
        raise InputError(f"The label budget must be from 1 to {len(pool)}, not {labels}.")
    learner, seen = new_learner(graph, recipe, seed), set()
    chosen = [int(np.random.default_rng([seed, 1]).choice(pool))]
    later = acquire(
        how,
        graph,
        lambda nodes: learner.answer(nodes)[1],
        np.array(chosen),
        np.setdiff1d(pool, chosen),
        seed,
    )
    curve = []
    while True:
        fresh = graph.labels[chosen[-1]] not in seen
        seen.add(graph.labels[chosen[-1]])
        learner = new_learner(graph, recipe, seed) if fresh and len(seen) > 1 else learner
        learner.learn(np.array(chosen), graph.labels[chosen], FRESH_UPDATES if fresh else UPDATES)
        curve.append(float(np.mean(learner.answer(split.test)[0] == graph.labels[split.test])))
        if len(chosen) == labels:
            return chosen, curve
        chosen.append(next(later))
