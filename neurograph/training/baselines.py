"""The papers' non-spiking baselines, with their operation counts.

Each first layer multiplies the sparse features, which is the cheapest fair way to run it.
"""

import warnings
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from neurograph.data import Graph, Split
from neurograph.features.columns import Columns
from neurograph.kernels.propagation import normalised
from neurograph.training.learner import Learner
from neurograph.training.operators import Dropout, Operator, dropping
from neurograph.training.optimisers import Adam


class Inputs:
    """A graph and its prepared features. `times` and `smooth` multiply by X and by S."""

    def __init__(self, graph: Graph, features: sparse.csr_matrix) -> None:
        self.matrix, self.hop = features, normalised(graph.adjacency)
        self.times, self.smooth = Operator(features), Operator(self.hop)
        self.filled, self.degree = features.nnz / graph.nodes, self.hop.nnz / graph.nodes

    @cached_property
    def edges(self) -> torch.Tensor:
        return torch.from_numpy(np.vstack(self.hop.nonzero()).astype(np.int64))


class Model(torch.nn.Module):
    """Subclasses carry the settings of their own papers."""

    hidden: ClassVar[int] = 16
    dropout: ClassVar[float] = 0.5
    learning_rate: ClassVar[float] = 0.01
    weight_decay: ClassVar[float] = 5e-4
    epochs: ClassVar[int] = 200

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self._kept: Dropout | None = None
        first = torch.empty(features, self.hidden or classes)
        self.first = torch.nn.Parameter(torch.nn.init.xavier_uniform_(first))
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def rest(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        raise NotImplementedError

    def later_macs(self, degree: float) -> float:
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> torch.Tensor:
        return self.rest(inputs.times(self.first, dropping(self.dropout * self.training)), inputs)

    def macs(self, features: float, degree: float) -> float:
        """A node, given how many features are multiplied and the mean degree with self-loops."""
        return features * self.first.shape[1] + self.later_macs(degree)

    def drop(self, hidden: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return hidden
        if self._kept is None or self._kept.size != hidden.numel():
            random = np.random.default_rng(int(torch.randint(2**31, ())))
            self._kept = Dropout(hidden.numel(), self.dropout, random)
        return hidden * torch.from_numpy(self._kept()).view_as(hidden)


class GCN(Model):
    def build(self) -> None:
        second = torch.nn.init.xavier_uniform_(torch.empty(self.hidden, self.classes))
        self.second = torch.nn.Parameter(second)
        self.hidden_bias = torch.nn.Parameter(torch.zeros(self.hidden))
        self.bias = torch.nn.Parameter(torch.zeros(self.classes))

    def sample(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        return hidden

    def rest(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        hidden = self.drop((inputs.smooth(hidden) + self.hidden_bias).relu_())
        return inputs.smooth(self.sample(hidden, inputs) @ self.second) + self.bias

    def later_macs(self, degree: float) -> float:
        return degree * (self.hidden + self.classes) + self.hidden * self.classes


class FastGCN(GCN):
    """Trains on hidden nodes drawn by importance; like its paper's code, it propagates the first
    layer exactly. Inference is GCN's.
    """

    def sample(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        if self.training:
            chance = torch.from_numpy(np.ravel(inputs.hop.power(2).sum(axis=0)))
            chance, draws = chance / chance.sum(), max(len(hidden) // 2, 1)
            drawn = torch.multinomial(chance, draws, replacement=True).bincount(
                minlength=len(hidden)
            )
            hidden = hidden * (drawn / (draws * chance))[:, None].to(hidden)
        return hidden


class SGC(Model):
    """S^2 X W, computed as S^2 (X W)."""

    hidden, dropout, learning_rate, weight_decay, epochs = 0, 0.0, 0.2, 1e-5, 100

    def build(self) -> None:
        self.bias = torch.nn.Parameter(torch.zeros(self.classes))

    def rest(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        return inputs.smooth(inputs.smooth(hidden)) + self.bias

    def later_macs(self, degree: float) -> float:
        return 2 * degree * self.classes


class GAT(Model):
    hidden, dropout, learning_rate = 64, 0.6, 0.01
    heads = 8

    def build(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # about its own use of torch.jit
            from torch_geometric import nn as layers  # which takes seconds

        options = {"dropout": self.dropout, "add_self_loops": False}
        self.one = layers.GATConv(self.hidden, self.hidden // self.heads, self.heads, **options)
        self.one.lin = torch.nn.Identity()
        self.two = layers.GATConv(self.hidden, self.classes, **options)

    def rest(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        hidden = self.drop(functional.elu(self.one(hidden, inputs.edges)))
        logits: torch.Tensor = self.two(hidden, inputs.edges)
        return logits

    def later_macs(self, degree: float) -> float:
        widths = self.hidden + self.classes  # two scores a node, and a weighted sum an edge
        return (2 + degree) * widths + degree * (self.heads + 1) + self.hidden * self.classes


class DAGNN(Model):
    hidden, dropout, weight_decay = 64, 0.5, 5e-3
    depth = 10

    def build(self) -> None:
        self.bias = torch.nn.Parameter(torch.zeros(self.hidden))
        self.second = torch.nn.Linear(self.hidden, self.classes)
        self.gate = torch.nn.Linear(self.classes, 1)

    def rest(self, hidden: torch.Tensor, inputs: Inputs) -> torch.Tensor:
        hops = [self.second(self.drop((hidden + self.bias).relu()))]
        for _ in range(self.depth):
            hops.append(inputs.smooth(hops[-1]))
        stacked = torch.stack(hops)
        logits: torch.Tensor = (self.gate(stacked).sigmoid() * stacked).sum(dim=0)
        return logits

    def later_macs(self, degree: float) -> float:
        return (self.hidden + self.depth * degree + 2 * (self.depth + 1)) * self.classes


MODELS: dict[str, type[Model]] = {
    each.__name__.lower(): each for each in (GCN, SGC, GAT, FastGCN, DAGNN)
}


class Learning(Learner):
    """A baseline on one graph, with its optimiser. It reseeds torch's random numbers."""

    model: Model
    interval, patience = 5, 30

    def __init__(self, name: str, graph: Graph, seed: int, split: Split | None = None) -> None:
        self.labels, self.split = graph.labels, split or Split(*np.empty((3, 0), np.int64))
        self.graph, self.columns = graph, Columns.fit(graph.features)
        # The papers' settings suit sparse counts and 20 labels a class. Elsewhere they underfit,
        # so the baseline gets the default recipe's features, and less weight decay. Without a
        # split it is given a few labels at a time, and would underfit those too.
        scarcity = min(1, 20 * graph.classes / max(len(self.split.train), 1))
        values = self.columns.filled(graph.features)
        counts = values.data.min(initial=0) >= 0 and values.nnz < 0.2 * np.prod(values.shape)
        self.standardise = scarcity < 0.75 or not counts or split is None
        self.inputs = self.inputs_of(graph)
        torch.manual_seed(seed)
        self.model = model = MODELS[name](self.inputs.matrix.shape[1], graph.classes)
        self.title, self.epochs = f"Training the {type(model).__name__} baseline", model.epochs
        decay = model.weight_decay * scarcity
        self.optimiser = Adam(
            model.parameters(), model.learning_rate, weight_decay=decay, fused=True
        )

    def inputs_of(self, graph: Graph) -> Inputs:
        """Unless they are standardised, rows sum to 1, as in Kipf and Welling 2017."""
        if self.standardise:
            return Inputs(graph, self.columns.standardised(graph.features))
        features = self.columns.filled(graph.features)
        sums = np.ravel(features.sum(axis=1))
        return Inputs(graph, (sparse.diags(1 / np.where(sums > 0, sums, 1)) @ features).tocsr())

    def step(self, nodes: np.ndarray, labels: np.ndarray) -> float:
        self.optimiser.zero_grad()
        logits = self.model.train()(self.inputs)
        loss = functional.cross_entropy(logits[nodes], torch.from_numpy(labels).long())
        loss.backward()
        self.optimiser.step()
        return loss.item()

    def epoch(self, number: int) -> float:
        return self.step(self.split.train, self.labels[self.split.train])

    def score(self) -> float:
        right = self.logits(self.inputs).argmax(dim=1).numpy() == self.labels
        return float(right[self.split.validation].mean())

    @torch.no_grad()
    def logits(self, inputs: Inputs) -> torch.Tensor:
        return self.model.eval()(inputs)

    def evaluate(self, graph: Graph, split: Split) -> dict[str, dict[str, float]]:
        """Accuracy on the whole graph, and multiply-accumulates a node."""
        known = graph.features is self.graph.features and graph.adjacency is self.graph.adjacency
        inputs = self.inputs if known else self.inputs_of(graph)
        right = self.logits(inputs).argmax(dim=1).numpy() == graph.labels
        widths = {"dense_features": inputs.matrix.shape[1], "sparse_features": inputs.filled}
        return {
            "accuracy": {
                part: float(right[getattr(split, part)].mean()) for part in ("validation", "test")
            },
            "macs": {name: self.model.macs(width, inputs.degree) for name, width in widths.items()},
        }


def train_baseline(name: str, graph: Graph, split: Split, seed: int) -> Learning:
    """Keeps the weights that did best on validation."""
    with torch.random.fork_rng(devices=[]):
        learning = Learning(name, graph, seed, split)
        learning.fit()
    return learning
