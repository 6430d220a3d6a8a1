"""Graph networks that label every node for the spiking network to learn from."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import combinations
from operator import iadd
from typing import NamedTuple

import numpy as np
import torch

from neurograph.data import Graph, Split
from neurograph.features.cache import is_caching
from neurograph.features.columns import Columns, prepared
from neurograph.kernels.products import NO_FACTORS, Mask, product
from neurograph.kernels.propagation import normalised
from neurograph.support import progress
from neurograph.tasks import Task
from neurograph.tasks.calibration import overlooked
from neurograph.training.learner import Learner
from neurograph.training.method import Job
from neurograph.training.operators import Dropout, Operator, dropping, load_weights, weights_of
from neurograph.training.optimisers import Adam
from neurograph.training.recipe import Teacher
from neurograph.training.sampling import Sample

_ROWS = 2**17
_REFRESH = 5  # epochs between updates of the consistency target
_TURN = 10  # epochs on one sample of a large graph
_MEMORY = 0.93  # of the running mean of the weights, each epoch

Product = Callable[..., torch.Tensor]  # as an `Operator` is


class GraphTeacher(torch.nn.Module):
    """A perceptron whose outputs are smoothed by personalised PageRank. Without a hidden layer and
    a restart, that is logistic regression on propagated features.
    """

    def __init__(self, features: Operator, job: Job, settings: Teacher, seed: int) -> None:
        super().__init__()
        self.settings, self.task, classes = settings, job.task, job.data.classes
        nodes, width = features.matrix.shape
        copies = 1 + settings.neighbour_weights
        torch.manual_seed(seed)
        size = settings.hidden or classes
        self.first = torch.nn.Parameter(0.03 * torch.randn(width, size * copies))
        self.bias = torch.nn.Parameter(torch.zeros(size))
        self.second = torch.nn.Linear(size, classes * copies) if settings.hidden else None
        self.mean = torch.from_numpy(np.ravel(features.matrix.mean(axis=0)).astype(np.float32))
        random = np.random.default_rng(seed)
        self.drop_hidden = Dropout(nodes * settings.hidden, settings.dropout, random)
        self.drop_nodes = Dropout(nodes, settings.node_dropout, random)

    def _gather(self, parts: Sequence[torch.Tensor], smooth: Operator) -> torch.Tensor:
        """What a node has of its own, and any part that it hears from its neighbours."""
        return smooth(parts[1], base=parts[0]) if parts[1:] else parts[0]

    def forward(self, features: Product, smooth: Operator) -> torch.Tensor:
        settings, copies = self.settings, 1 + self.settings.neighbour_weights
        mask = dropping(settings.dropout * self.training)
        rows = self.drop_nodes() if self.training and settings.node_dropout else NO_FACTORS
        parts = zip(
            self.first.chunk(copies, 1), (-self.mean @ self.first).chunk(copies), strict=True
        )
        hidden = self._gather([features(own, mask, centre, rows) for own, centre in parts], smooth)
        if self.second is None:
            return smooth.pagerank(hidden, settings.hops, settings.restart) + self.bias
        hidden = hidden.add_(self.bias)
        hidden = self.drop_hidden.rectified(hidden) if self.training else hidden.relu_()
        logits = self._gather(self.second(hidden).chunk(copies, 1), smooth)
        return smooth.pagerank(logits, settings.hops, settings.restart)

    @torch.no_grad()
    def beliefs(self, features: Product, smooth: Operator) -> np.ndarray:
        return self.task.beliefs(self.eval()(features, smooth)).numpy()


def _repeated(graph: Graph, split: Split, repeats: np.ndarray) -> Split:
    """With each labelled node as many times as `repeats` says for its class."""
    parts = (
        np.repeat(each, repeats[graph.labels[each]]) for each in (split.train, split.validation)
    )
    return Split(next(parts), next(parts), split.test)


class _Lesson(NamedTuple):
    """A graph or a sample of it, ready to be learned from."""

    inputs: tuple[Operator, Operator]  # the features, and the smoothing
    split: Split
    targets: torch.Tensor  # of the training nodes
    truth: np.ndarray  # of the validation nodes

    @classmethod
    def of(cls, sample: Sample, columns: Columns, task: Task, repeats: np.ndarray) -> _Lesson:
        graph, split = sample[0], _repeated(*sample, repeats)
        inputs = Operator(prepared(graph, columns)), Operator(normalised(graph.adjacency))
        targets = torch.from_numpy(task.targets(graph, split.train))
        return cls(inputs, split, targets, task.truth(graph, split.validation))


def _inconsistency(logits: torch.Tensor, target: torch.Tensor, settings: Teacher) -> torch.Tensor:
    """`target` is (classes, nodes), the layout in which torch's softmax vectorises."""
    by_class = logits.T.contiguous()
    if settings.consistency_loss == "cross-entropy":
        return -(by_class.log_softmax(dim=0) * target).sum() / len(logits)
    return (by_class.softmax(dim=0) - target).square().sum() / len(logits)


class _Teaching(Learner):
    """Keeps a running mean of the weights, and pulls every node towards its sharpened answers.

    The `first` lesson judges it throughout, while any `others` take turns to teach it.
    `known` is the number of training labels in the whole graph.
    """

    model: GraphTeacher
    title, interval = "Training a teacher", _REFRESH

    def __init__(
        self, model: GraphTeacher, first: _Lesson, others: Iterator[_Lesson], known: int
    ) -> None:
        self.model, self.latest, self.epochs = model, copy.deepcopy(model), model.settings.epochs
        self.first, self.lesson, self.others = first, first, others
        rate, decay = model.settings.learning_rate, model.settings.weight_decay / known
        self.optimiser = Adam(self.latest.parameters(), rate, weight_decay=decay, fused=True)
        self.pairs = list(zip(model.parameters(), self.latest.parameters(), strict=True))
        self.beliefs: np.ndarray | None = None  # on the first lesson, as last scored
        self.target = torch.empty(0)

    def epoch(self, number: int) -> float:
        task = self.model.task
        if self.beliefs is not None and number % _REFRESH == 0:
            self.lesson = self.lesson if number % _TURN else next(self.others, self.first)
            if self.lesson is not self.first:
                self.beliefs = self.model.beliefs(*self.lesson.inputs)
            self.target = torch.from_numpy(task.sharpened(self.beliefs, 2).T.copy())
        (inputs, split, targets, _), settings = self.lesson, self.model.settings
        logits = self.latest.train()(*inputs)
        loss = task.logit_loss(logits[split.train], targets)
        if len(self.target) and settings.consistency and task.exclusive:
            weight = min(1, 2 * (number + 1) / self.epochs) * settings.consistency
            loss = loss + weight * _inconsistency(logits, self.target, settings)
        for _, now in self.pairs:
            now.grad = None
        loss.backward()
        self.optimiser.step()
        for mean, now in self.pairs:
            mean.data.lerp_(now.data, max(1 - _MEMORY, 2 / (number + 2)))
        return loss.item()

    def score(self) -> float:
        first, task = self.first, self.model.task
        self.beliefs = self.model.beliefs(*first.inputs)
        return task.measure(task.chosen(self.beliefs[first.split.validation]), first.truth)


class Teachers:
    """Whichever of a recipe's teachers do best together on validation.

    They learn from `sample`, which is the graph or a part of it, and then from any that `resample`
    gives. They are judged on the whole.
    """

    def __init__(self, job: Job, sample: Sample, resample: Callable[[], Iterable[Sample]]) -> None:
        self._learn(job, sample, resample, np.ones(job.data.classes, int), "teacher")
        if job.task.exclusive and (repeats := self._repeats(job)).max() > 1:
            progress.note("The teachers overlook a rare class; training them again.")
            self._learn(job, sample, resample, repeats, "weighted teacher")

    def _repeats(self, job: Job) -> np.ndarray:
        """How many times each class's labels should count, to give a rare one an even share."""
        graph, train, held = job.data, job.split.train, job.split.validation
        shares = np.bincount(graph.labels[train], minlength=graph.classes) / len(train)
        rare = (shares > 0) & (shares < job.recipe.training.rare_share)
        rare &= overlooked(self.beliefs[held], job.task.targets(graph, held))
        return np.ceil(1 / graph.classes / np.where(rare, shares, 1)).astype(int)

    def _learn(
        self,
        job: Job,
        sample: Sample,
        resample: Callable[[], Iterable[Sample]],
        repeats: np.ndarray,
        title: str,
    ) -> None:
        graph, task, checkpoint = job.data, job.task, job.checkpoint
        split = _repeated(graph, job.split, repeats)
        validation, recipes = split.validation, job.recipe.teachers
        recipes = tuple(e for e in recipes if graph.structural or not e.featureless) or recipes
        self.columns, self.models = Columns.fit(sample[0].features), []
        first = _Lesson.of(sample, self.columns, task, repeats)
        for number, settings in enumerate(recipes):
            own_seed, stage = job.seed * len(recipes) + number, f"{title}{number}"
            model = GraphTeacher(first.inputs[0], job, settings, own_seed)
            if not checkpoint.get(stage):
                others = (_Lesson.of(each, self.columns, task, repeats) for each in resample())
                _Teaching(model, first, others, len(split.train)).fit()
                checkpoint.put(stage, weights_of(model))
            load_weights(model, checkpoint.get(stage))
            self.models.append(model)
        del first
        answers = dict(zip(self.models, self._beliefs(graph), strict=True))
        truth = task.truth(graph, validation)

        def score(group: tuple[GraphTeacher, ...]) -> float:
            votes = reduce(iadd, (answers[each][validation] for each in group))
            return task.measure(task.chosen(votes / np.float64(len(group))), truth)

        # `max` keeps the first of equals, so larger groups come first.
        sizes = range(len(answers), 0, -1)
        self.models = list(
            max((group for size in sizes for group in combinations(answers, size)), key=score)
        )
        self.beliefs = self._mean(answers[each] for each in self.models)

    def _beliefs(self, graph: Graph) -> Iterator[np.ndarray]:
        smooth = Operator(normalised(graph.adjacency))
        held = None if graph.large and is_caching() else prepared(graph, self.columns)

        def features(
            weights: torch.Tensor, _: Mask, base: torch.Tensor, __: object
        ) -> torch.Tensor:
            """A slice of the rows at a time, since a large graph's are mapped from the disk."""
            times = partial(product, dense=weights.detach().numpy(), base=base.numpy())
            if held is not None:
                return torch.from_numpy(times(held))
            result = torch.empty(graph.nodes, weights.shape[1])
            for start in range(0, graph.nodes, _ROWS):
                rows = prepared(graph, self.columns)[start : start + _ROWS]
                result[start : start + _ROWS] = torch.from_numpy(times(rows))
            return result

        precision = np.float16 if graph.large else np.float32
        return (model.beliefs(features, smooth).astype(precision) for model in self.models)

    def _mean(self, beliefs: Iterable[np.ndarray]) -> np.ndarray:
        return reduce(iadd, beliefs) / len(self.models)

    def answer(self, graph: Graph) -> np.ndarray:
        """(nodes, outputs) beliefs, on any graph with the same columns."""
        return self._mean(self._beliefs(graph))

    def __call__(self, graph: Graph) -> np.ndarray:
        """The same, on their own graph or one that has grown from it."""
        return self.beliefs if graph.nodes == len(self.beliefs) else self.answer(graph)
