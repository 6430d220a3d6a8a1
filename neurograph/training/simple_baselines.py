"""Models that take a moment to fit, and that a network should beat: a constant, linear models of
own and of propagated features, and label propagation.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from neurograph.data import Graph, Graphs, Images, Split
from neurograph.features.columns import Columns
from neurograph.features.pixels import Pixels
from neurograph.features.propagation import pagerank
from neurograph.kernels.csr import as_csr, row_chunks
from neurograph.kernels.products import product
from neurograph.kernels.propagation import normalised
from neurograph.tasks import Task
from neurograph.training.method import Job
from neurograph.training.operators import Operator
from neurograph.training.optimisers import LBFGS
from neurograph.training.sampling import Sample

# Tried in turn, each from the last one's weights; 1 / C of scikit-learn. The last two only while
# the score rises.
_DECAYS, _ALWAYS = (1.0, 0.1, 0.01, 0.001, 0.0001), 0.01
_ITERATIONS = 12  # of L-BFGS, for each
_HOPS = 2
_SPREADS, _RESTART = 10, 0.1  # of label propagation
_FITTED_SAMPLES, _IMAGE_SIDE, _BATCH = 5000, 28, 4096


class Guess(NamedTuple):
    title: str
    predicted: np.ndarray  # for each of the samples that were asked for


class _Linear:
    """Logistic or ridge regression, with the penalty that does best on validation.

    `inputs` gives, for some samples, the matrices whose product is their features.
    """

    def __init__(
        self, task: Task, data: Any, split: Split, inputs: Callable[[np.ndarray], list[Any]]
    ) -> None:
        train, held = (
            list(map(Operator, inputs(rows))) for rows in (split.train, split.validation)
        )
        targets = torch.from_numpy(task.targets(data, split.train))
        even = np.full(len(targets), 1 / len(targets), np.float32)
        mean = torch.from_numpy(reduce(lambda row, each: row @ each.matrix, train, even))
        # The last row is the bias. Centring the features lets L-BFGS converge in a few steps.
        rows = torch.zeros(len(mean) + 1, targets.shape[1], requires_grad=True)

        def logits(chain: list[Operator]) -> torch.Tensor:
            values = reduce(lambda values, each: each(values), reversed(chain), rows[:-1])
            return values + (rows[-1] - mean @ rows[:-1])

        def loss(decay: float) -> torch.Tensor:
            penalty = decay / 2 / len(targets) * rows[:-1].square().sum()
            rows.grad, total = None, task.logit_loss(logits(train), targets) + penalty
            total.backward()
            return total

        best, self.task = -np.inf, task
        for decay in _DECAYS:
            search = {"max_iter": _ITERATIONS, "history_size": 6, "line_search_fn": "strong_wolfe"}
            LBFGS([rows], **search).step(partial(loss, decay))  # type: ignore[arg-type]
            with torch.no_grad():
                predicted = task.chosen(task.beliefs(logits(held)).numpy())
                score = task.measure(predicted, task.truth(data, split.validation))
                if score > best or decay == _DECAYS[0]:
                    best, self.weights = score, rows[:-1].numpy().copy()
                    self.bias = (rows[-1] - mean @ rows[:-1]).numpy()
                elif decay <= _ALWAYS:
                    break

    def predicted(self, products: np.ndarray) -> np.ndarray:
        """From the features times the weights."""
        return self.task.chosen(self.task.beliefs(torch.from_numpy(products + self.bias)).numpy())


def _scaled(columns: Columns, features: sparse.csr_matrix) -> sparse.csr_matrix:
    """z-scores of a table of measurements; tf-idf rows of unit length where most are words."""
    if 4 * np.count_nonzero(columns.centre) < len(columns.centre):
        return columns.standardised(features)
    return as_csr(
        ((columns.filled(features).toarray() - columns.centre) / columns.unit).astype("f")
    )


def _identities(features: sparse.csr_matrix) -> sparse.csr_matrix:
    """Without the degree, whose size would slow the fit."""
    return features[:, :-1]


def _reach(
    smooth: sparse.csr_matrix, features: sparse.csr_matrix, hops: int, rows: np.ndarray
) -> list[sparse.csr_matrix]:
    """The factors of (smooth^hops @ features)[rows], without the nodes that play no part."""
    chain = []
    for _ in range(hops):
        hop = smooth[rows]
        rows = np.flatnonzero(np.bincount(hop.indices))
        chain.append(hop[:, rows])
    return [*chain, features[rows]]


def spread_labels(job: Job, smooth: sparse.csr_matrix, train: np.ndarray) -> np.ndarray:
    """Label propagation's beliefs, on a graph in which the job's training nodes are `train`."""
    known = job.task.targets(job.data, job.split.train)
    mean = np.nanmean(known, axis=0)
    # The last column spreads a 1 from each label, which makes the others weighted means.
    values = np.zeros((smooth.shape[0], len(mean) + 1), np.float32)
    values[train] = np.column_stack([np.where(np.isnan(known), mean, known), np.ones(len(known))])
    values = pagerank(partial(product, smooth), values, _SPREADS, _RESTART)
    values[values[:, -1] == 0] = np.append(mean, 1)
    values[:, :-1] /= values[:, -1:].copy()
    return values[:, :-1]


def _of_nodes(job: Job, sample: Sample, graph: Graph, rows: np.ndarray, train: np.ndarray) -> Any:
    task, (part, places) = job.task, sample
    scaled = _identities if graph.structural else partial(_scaled, Columns.fit(part.features))
    own, near = scaled(part.features), normalised(part.adjacency)
    smooth = near if part.adjacency is graph.adjacency else normalised(graph.adjacency)
    # A node's own identity tells nothing about an unlabelled one; its neighbours' do.
    views = {"neighbours": 1} if graph.structural else {"own_features": 0}
    for name, hops in (views | {"propagated_features": _HOPS} if graph.edges else views).items():
        model = _Linear(task, part, places, partial(_reach, near, own, hops))
        chunks = map(scaled, row_chunks(graph.features))
        chunks = iter([own]) if part.features is graph.features else chunks  # type: ignore[assignment]
        values = np.concatenate([product(each, model.weights) for each in chunks])
        for _ in range(hops):
            values = product(smooth, values)
        title = f"{task.linear} on {name.replace('_', ' ')}"
        yield name, Guess(title, model.predicted(values[rows]))
        del values
    if graph.edges:
        beliefs = spread_labels(job, smooth, train)[rows]
        yield "label_propagation", Guess("label propagation", task.chosen(beliefs))


def _totals(graphs: Graphs, rows: np.ndarray) -> np.ndarray:
    """Each graph's nodes, edges and summed features, and the same for one of its nodes."""
    some = graphs.take(rows)
    degrees = np.diff(some.adjacency.indptr)
    values = np.column_stack([np.ones(len(degrees)), degrees, np.nan_to_num(some.features)])
    sums = np.add.reduceat(values, some.starts[:-1])
    return np.hstack([sums, sums / sums[:, :1]]).astype(np.float32)


def _of_samples(job: Job, data: Images | Graphs, rows: np.ndarray) -> Any:
    random = np.random.default_rng(job.seed)
    split = Split(
        *(random.permutation(each)[:_FITTED_SAMPLES] for each in vars(job.split).values())
    )
    if isinstance(data, Images):
        what, pixels = "pixels", Pixels.fit(job.data.take(split.train), _IMAGE_SIDE)

        def features(data: Any, rows: np.ndarray) -> sparse.csr_matrix:
            return pixels.rates(data, 1).of(rows)
    else:
        what, columns = "summed features", Columns.fit(as_csr(_totals(job.data, split.train)))

        def features(data: Any, rows: np.ndarray) -> sparse.csr_matrix:
            return _scaled(columns, as_csr(_totals(data, rows)))

    model = _Linear(job.task, job.data, split, lambda rows: [features(job.data, rows)])
    batches = np.array_split(rows, -(-len(rows) // _BATCH))
    values = np.concatenate([product(features(data, each), model.weights) for each in batches])
    yield "own_features", Guess(f"{job.task.linear} on {what}", model.predicted(values))


def guesses(
    job: Job, sample: Sample | None, data: Any, split: Split
) -> Iterator[tuple[str, Guess]]:
    """Each baseline's predictions for the test and then the validation samples of all the `data`.

    They learn from the `job`, or from its `sample` of a graph, and read no label of `data`.
    """
    task, rows = job.task, np.concatenate([split.test, split.validation])
    known = np.concatenate([job.split.train, job.split.validation])
    usual = task.chosen(np.nanmean(task.targets(job.data, known), axis=0, keepdims=True))
    yield "constant", Guess(task.constant, np.repeat(usual, len(rows), axis=0))
    if sample is not None:
        yield from _of_nodes(job, sample, data, rows, split.train)
    elif isinstance(data, Images | Graphs):
        yield from _of_samples(job, data, rows)
