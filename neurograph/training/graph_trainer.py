"""Surrogate gradients through time and along the edges, for inputs that are `Levels`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn.utils import parametrize

from neurograph.features import Levels
from neurograph.features.levels import CONSTANT
from neurograph.network.edges import Edges
from neurograph.network.populations import MAX_WEIGHT
from neurograph.nn import SpikingClassifier
from neurograph.nn.block import SCALE
from neurograph.spikes import SpikeTrains
from neurograph.training.operators import kept_entries
from neurograph.training.recipe import Recipe
from neurograph.training.trainer import Examples, Trainer

_UNIT = 0.36  # thresholds that a column weight of 1 gives a feature row of unit length
_MANY_COLUMNS = 32  # fewer get less dropout, since each then matters too much
_HIDDEN_SPREAD = 4.0  # of the first column weights of a hidden layer that hears neighbours
_INPUT_GAIN_RATE = 0.03
_NEURONS_AN_UPDATE = 8192  # how an epoch counts towards `training.updates`
_FEW_NODES, _VERY_MANY_NODES, _STEEPEST = 4000, 40_000, 2
_FEWEST_SPIKES, _SILENCE_COST = 1.5, 0.02  # of the taught class; the loss of each that is lacking


def scarcity(nodes: int) -> float:
    """The share of a recipe's dropout and imitations that a graph needs; more nodes need less."""
    return min(_FEW_NODES / nodes, 1)


class Lesson(NamedTuple):
    """A graph to learn. Nodes with the task's `untaught` targets are not taught."""

    trains: SpikeTrains
    edges: Edges
    targets: np.ndarray  # (nodes, classes)


class ColumnWeights(torch.nn.Module):
    """Makes the weights of a block's inputs from one weight a column, and a bias.

    They act as if on centred features whose rows have about unit length. The constant inputs carry
    the bias and the centring. One unit of that product is `unit` in SLAYER's weights.
    """

    def __init__(self, levels: Levels, shares: np.ndarray, unit: float, dropout: float) -> None:
        super().__init__()
        self.width, self.dropout, shares = levels.width, dropout, shares[:-CONSTANT]
        length = np.sqrt(_variances(levels, shares).sum()) or 1.0
        self.column, self.shares = torch.from_numpy(levels.column), torch.from_numpy(shares).float()
        self.size, self.unit = torch.from_numpy(levels.size * np.float32(unit / length)), unit

    def forward(self, weights: torch.Tensor) -> torch.Tensor:
        column, shares, size = (
            each.to(weights.device) for each in (self.column, self.shares, self.size)
        )
        limit, kept = MAX_WEIGHT / SCALE, 1 - self.dropout * self.training
        lines = (weights.index_select(1, column) * (size / kept)).clamp(-limit, limit)
        bias = (weights[:, -1] * self.unit - kept * lines @ shares) / CONSTANT
        constant = bias.clamp(-limit, limit)[:, None].expand(-1, CONSTANT)
        return torch.cat([lines, constant], dim=1)[..., None, None, None]

    def right_inverse(self, weights: torch.Tensor) -> torch.Tensor:
        """Where the columns' weights start, whatever the block's were."""
        return torch.zeros(len(weights), self.width + 1)


def _variances(levels: Levels, shares: np.ndarray) -> np.ndarray:
    """Of each column's value. A node that passes a level has passed those before it."""
    size = np.abs(levels.size)
    group, reached = 2 * levels.column + (levels.size > 0), np.cumsum(size, dtype=np.float64)
    reached -= (reached - size)[np.searchsorted(group, group)]
    squares = np.bincount(levels.column, shares * (reached**2 - (reached - size) ** 2))
    return squares - np.bincount(levels.column, shares * levels.size) ** 2


class GraphTrainer(Trainer):
    """Each epoch is one step on all nodes of a lesson, each of which loses some of its columns.

    The other lessons take turns with the first, at the start or, on a small graph, throughout.
    """

    interval = 20

    def __init__(
        self,
        network: SpikingClassifier,
        recipe: Recipe,
        seed: int,
        levels: Levels,
        lessons: Sequence[Lesson],
    ) -> None:
        assert recipe.edges is not None
        self.layer, self.steps, self.lessons = recipe.edges, recipe.steps, lessons
        trains, edges, targets = self.lesson = lessons[0]
        network.bind(edges)  # a device is chosen by a trial before the first epoch
        self.taught = max(int(recipe.prediction.shares(targets).any(axis=1).sum()), 1)
        self.columns = np.append(levels.column, np.full(CONSTANT, -1))
        many = len(np.unique(levels.column)) / _MANY_COLUMNS
        self.scarcity = scarcity(len(trains))
        # A gain above 1 can run away on other edges, unless very many nodes vouch for it.
        self.freedom = 2 if len(trains) >= _VERY_MANY_NODES else 1
        self.dropout = self.layer.dropout * min(many, 1) * self.scarcity
        first, neurons = network.blocks[0], recipe.neurons
        unit = _UNIT * neurons.integer_threshold / 2**neurons.weight_exponent / SCALE
        weights = ColumnWeights(levels, trains.totals() / len(trains), unit, self.dropout)
        parametrize.register_parametrization(first.synapse, "weight", weights, unsafe=True)
        if neurons.hidden:  # hidden neurons must differ, and only their spikes reach neighbours
            spread = _HIDDEN_SPREAD if self.layer.hidden else 1.0
            torch.nn.init.normal_(first.synapse.parametrizations.weight.original, std=spread)
        super().__init__(network, recipe, seed)
        self.batch_size, self.examples = len(trains), Examples(self._inputs, targets)

    def parameter_groups(self) -> list[dict[str, Any]]:
        later, thresholds = super().parameter_groups()
        settings = self.settings
        later |= {"lr": later["lr"] * self.layer.later_rate, "weight_decay": 0.0}
        columns = {
            "lr": settings.learning_rate,
            "weight_decay": settings.weight_decay / self.taught,
        }
        return [
            {"params": self.named(".original"), "betas": (0.9, 0.99), **columns},
            {
                "params": self.named(".edge_gain"),
                "lr": self.layer.gain_learning_rate * self.freedom**2,
            },
            {"params": self.named(".input_gain"), "lr": _INPUT_GAIN_RATE},
            later,
            thresholds,
        ]

    def epoch(self, number: int) -> float:
        first, *others = self.lessons
        turn = others and number < self.scarcity * self.epochs and number % 2 == 0
        self.lesson = others[number // 2 % len(others)] if turn else first
        self.network.bind(self.lesson.edges)
        return super().epoch(number)

    @property
    def epochs(self) -> int:  # type: ignore[override]
        updates = math.ceil(self.lesson.targets.size / _NEURONS_AN_UPDATE)
        return min(self.settings.epochs, math.ceil(self.settings.updates / updates))

    def order(self, random: np.random.Generator) -> np.ndarray:
        return np.arange(self.batch_size)

    def _inputs(self, _: np.ndarray, seed: int) -> SpikeTrains:
        trains, rates = self.lesson.trains, self.lesson.trains.rates
        marks = kept_entries(rates, self.columns, self.dropout, seed)
        return replace(
            trains, rates=sparse.csr_matrix((marks, rates.indices, rates.indptr), rates.shape)
        )

    def loss(self, rates: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        spikes, targets = rates * self.steps, torch.from_numpy(self.lesson.targets).to(rates)
        activity = self.layer.spike_cost * spikes.relu().sum() / len(rates)
        if not self.task.exclusive:
            return self.task.loss(rates, targets) * len(rates) / self.taught + activity
        lacking = (_FEWEST_SPIKES - spikes.gather(1, targets.argmax(dim=1, keepdim=True))).relu()
        silence = (targets.sum(dim=1, keepdim=True) * lacking).sum()
        steepness = min(self.scarcity**-0.5, _STEEPEST)  # many nodes bear closer decisions
        loss = self.task.loss(rates * steepness, targets) * len(rates) + _SILENCE_COST * silence
        return loss / self.taught + activity

    @torch.no_grad()
    def clip(self) -> None:
        for block in self.network.blocks[1:]:
            block.clip()
        limit = abs(self.layer.gain) * self.freedom
        for gain in self.named(".edge_gain"):
            gain.clamp_(-limit, limit)

    def finish(self) -> None:
        """Leave the first block with plain weights."""
        synapse = self.network.eval().blocks[0].synapse
        weights = synapse.weight.detach()
        parametrize.remove_parametrizations(synapse, "weight", leave_parametrized=False)
        synapse.weight.data = weights
