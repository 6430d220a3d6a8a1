"""Surrogate-gradient training of a spiking classifier."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from neurograph.nn import SpikingClassifier
from neurograph.nn.block import SCALE
from neurograph.spikes import SpikeTrains
from neurograph.training.learner import Learner
from neurograph.training.optimisers import Adam
from neurograph.training.recipe import Recipe

if TYPE_CHECKING:
    from neurograph.training.input_stages import InputStage


class Examples(NamedTuple):
    inputs: Callable[[np.ndarray, int], SpikeTrains]  # of some of them, drawn with a seed
    targets: np.ndarray  # (examples, outputs)

    @classmethod
    def of(cls, trains: SpikeTrains, targets: np.ndarray) -> Examples:
        return cls(lambda places, seed: replace(trains[places], seed=seed), targets)


class Trainer(Learner):
    """Adam in the recipe's units, on parameters held in SLAYER's.

    Give it `examples` before an epoch, and a `judge` of the network before `fit`.
    """

    title = "Training the spiking network"
    examples: Examples
    judge: Callable[[], float]

    def __init__(
        self, network: SpikingClassifier, recipe: Recipe, seed: int, stage: InputStage | None = None
    ) -> None:
        self.network, self.settings, self.task = network, recipe.training, recipe.prediction
        self.model = torch.nn.ModuleList([network, *filter(None, [stage])])
        self.seed, self.batch_size = seed, self.settings.batch_size
        self.keeps_last = self.settings.anneal and not self.task.steady_score
        groups = self.parameter_groups()
        if stage is not None and (own := list(stage.parameters())):
            rate = self.settings.learning_rate
            groups.append({"params": own, "lr": rate, "weight_decay": stage.weight_decay})
        self.rates = [group["lr"] for group in groups]
        self.optimiser = Adam(groups, fused=True)

    def named(self, *endings: str) -> list[torch.nn.Parameter]:
        parameters = self.network.named_parameters()
        return [each for name, each in parameters if each.requires_grad and name.endswith(endings)]

    def parameter_groups(self) -> list[dict[str, Any]]:
        settings, unit = self.settings, self.network.blocks[0].settings.weight_unit * SCALE
        weights = {
            "lr": settings.learning_rate / unit,
            "weight_decay": settings.weight_decay * unit**2,
            "eps": 1e-8 * unit,
        }
        return [
            {"params": self.named(".weight", ".bias"), **weights},
            {"params": self.named(".threshold_gain"), "lr": settings.threshold_learning_rate},
        ]

    @property
    def batches(self) -> int:
        return math.ceil(len(self.examples.targets) / self.batch_size)

    @property
    def epochs(self) -> int:  # type: ignore[override]
        return min(self.settings.epochs, math.ceil(self.settings.updates / self.batches))

    def order(self, random: np.random.Generator) -> np.ndarray:
        return random.permutation(len(self.examples.targets))

    def loss(self, rates: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return self.task.loss(rates, torch.from_numpy(self.examples.targets[batch]).to(rates))

    def clip(self) -> None:
        for block in self.network.blocks:
            block.clip()

    def epoch(self, number: int) -> float:
        """One pass in a fresh order, with fresh draws of the input."""
        share = (1 + math.cos(math.pi * number / self.epochs)) / 2 if self.settings.anneal else 1
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        random = np.random.default_rng([self.seed, number])
        seed, order, total = int(random.integers(2**63)), self.order(random), 0.0
        self.model.train()
        learned = [each for group in self.optimiser.param_groups for each in group["params"]]
        for start in range(0, len(order), self.batch_size):
            batch = order[start : start + self.batch_size]
            loss = self.loss(self.network.rates(self.examples.inputs(batch, seed)), batch)
            for parameter in learned:  # zero_grad takes as long as a small layer's neurons
                parameter.grad = None
            loss.backward()
            self.optimiser.step()
            self.clip()
            total += loss.item() * len(batch)
        return total / len(order)

    @torch.no_grad()
    def score(self) -> float:
        self.model.eval()
        return self.judge()

    def thresholds(self) -> list[float]:
        levels: list[float] = self.network.output.table()[0].tolist()
        return levels
