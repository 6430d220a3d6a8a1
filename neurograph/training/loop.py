"""Surrogate-gradient training of a spiking classifier."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from neurograph.network.readout import accuracy
from neurograph.nn import SpikingClassifier
from neurograph.nn.block import SCALE
from neurograph.nn.model import Picks
from neurograph.spikes import SpikeTrains
from neurograph.storage.checkpoint import Arrays, Checkpoint
from neurograph.support import progress
from neurograph.training.operators import load_weights, weights_of
from neurograph.training.recipe import Training

Judge = Callable[[np.ndarray], float]  # scores a model's output; more is better


class Examples(NamedTuple):
    trains: SpikeTrains | Picks
    targets: np.ndarray  # (nodes, classes) probabilities
    judge: Judge | None = None  # in place of accuracy


@dataclass
class History:
    """Each list has one entry an epoch."""

    seconds: list[float] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    thresholds: list[list[float]] = field(default_factory=list)  # of the output layer
    kept_epoch: int = 0


def loss_of(rates: torch.Tensor, targets: torch.Tensor, settings: Training) -> torch.Tensor:
    if settings.loss == "cross-entropy":
        return functional.cross_entropy(rates * settings.logit_scale, targets)
    if settings.loss == "mse-share":
        rates = rates / (rates.abs().sum(dim=1, keepdim=True) + settings.share_floor)
    return functional.mse_loss(rates, targets)


class Trainer:
    """Adam in the recipe's units, on parameters held in SLAYER's."""

    def __init__(self, model: SpikingClassifier, settings: Training, seed: int = 0) -> None:
        self.model, self.settings, self.seed = model, settings, seed
        unit = model.blocks[0].settings.weight_unit * SCALE
        learned = {
            name: each for name, each in model.branches.named_parameters() if each.requires_grad
        }
        gains = [each for name, each in learned.items() if name.endswith("threshold_gain")]
        weights = [each for name, each in learned.items() if not name.endswith("threshold_gain")]
        self.rates = [settings.learning_rate / unit, settings.threshold_learning_rate]
        decay = settings.weight_decay * unit**2
        groups: list[dict[str, Any]] = [
            {"params": weights, "weight_decay": decay, "eps": 1e-8 * unit},
            {"params": gains},
        ]
        if model.front is not None and (own := list(model.front.parameters())):
            groups.append({"params": own, "weight_decay": model.front.weight_decay})
            self.rates.append(settings.learning_rate)
        self.optimiser = torch.optim.Adam(groups, fused=torch.__version__ >= "2.4")

    def epochs(self, examples: Examples) -> int:
        batches = math.ceil(len(examples.trains) / self.settings.batch_size)
        return min(self.settings.epochs, math.ceil(self.settings.updates / batches))

    def epoch(self, examples: Examples, number: int) -> float:
        """One pass in a fresh order with fresh Bernoulli draws; returns the mean loss."""
        settings = self.settings
        share = (
            (1 + math.cos(math.pi * number / self.epochs(examples))) / 2 if settings.anneal else 1
        )
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        random = np.random.default_rng([self.seed, number])
        trains = replace(examples.trains, seed=int(random.integers(2**63)))
        self.model.train()
        learned = [each for group in self.optimiser.param_groups for each in group["params"]]
        order, total = random.permutation(len(trains)), 0.0
        for start in range(0, len(order), settings.batch_size):
            batch = order[start : start + settings.batch_size]
            rates = self.model(trains[batch]).mean(dim=2)
            loss = loss_of(rates, torch.from_numpy(examples.targets[batch]).to(rates), settings)
            for parameter in learned:  # zero_grad takes as long as a small layer's neurons
                parameter.grad = None
            loss.backward()
            self.optimiser.step()
            for block in self.model.blocks:
                block.clip()
            total += loss.item() * len(batch)
        return total / len(order)

    def fit(
        self,
        examples: Examples,
        validation: Examples | None,
        checkpoint: Checkpoint | None = None,
        stage: str = "network",
    ) -> History:
        """Keeps the epoch that did best on `validation`. With none, or if annealed and judged by
        accuracy, which is too noisy to choose among the last epochs, it keeps the last.
        """
        checkpoint = checkpoint or Checkpoint()
        history, best = self._restore(checkpoint.get(stage))
        epochs = self.epochs(examples)
        keeps_last = self.settings.anneal and not (validation and validation.judge)
        with progress.bar("Training the spiking network", epochs) as advance:
            advance(len(history.loss))
            for number in range(len(history.loss), epochs):
                started = time.perf_counter()
                history.loss.append(self.epoch(examples, number))
                history.seconds.append(time.perf_counter() - started)
                history.validation.append(self._score(validation) if validation else 0.0)
                history.thresholds.append(self.model.output.table()[0].tolist())
                if keeps_last or history.validation[-1] == max(history.validation):
                    history.kept_epoch, best = number, weights_of(self.model)
                if checkpoint.due:
                    checkpoint.put(stage, self._state(history, best))
                advance(1)
        checkpoint.put(stage, self._state(history, best))
        load_weights(self.model, best)
        return history

    def _score(self, validation: Examples) -> float:
        output = self.model.eval().spikes(validation.trains).numpy()
        if validation.judge:
            return validation.judge(output)
        return accuracy(output, validation.targets.argmax(axis=1))

    def _state(self, history: History, best: Arrays) -> Arrays:
        adam = self.optimiser.state_dict()["state"]
        parts = {
            "now": weights_of(self.model),
            "best": best,
            "history": {name: np.array(values) for name, values in vars(history).items()},
            **{
                str(i): {k: v.cpu().numpy().copy() for k, v in each.items()}
                for i, each in adam.items()
            },
        }
        return {f"{part}:{k}": v for part, arrays in parts.items() for k, v in arrays.items()}

    def _restore(self, state: Arrays) -> tuple[History, Arrays]:
        if not state:
            return History(), {}
        parts: dict[str, Arrays] = {}
        for key, array in state.items():
            part, name = key.split(":")
            parts.setdefault(part, {})[name] = array
        load_weights(self.model, parts.pop("now"))
        history = History(**{name: array.tolist() for name, array in parts.pop("history").items()})
        best = parts.pop("best")
        adam = {int(i): {k: torch.tensor(v) for k, v in each.items()} for i, each in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": adam})
        return history, best
