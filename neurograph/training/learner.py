"""The one training loop: take epochs, keep the best, and resume after an interruption."""

import json
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
import torch

from neurograph.support import progress
from neurograph.training.checkpoint import Arrays, Checkpoint
from neurograph.training.operators import load_weights, weights_of


@dataclass
class History:
    """Each list has one entry an epoch."""

    seconds: list[float] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    validation: list[float | None] = field(default_factory=list)  # where it was scored
    thresholds: list[list[float]] = field(default_factory=list)  # of a spiking output layer
    kept_epoch: int = 0

    @property
    def kept_score(self) -> float:
        return self.validation[self.kept_epoch] or 0.0


class Learner(ABC):
    """A model with its optimiser and its data."""

    model: torch.nn.Module  # whose weights are kept
    optimiser: torch.optim.Optimizer
    title: str
    epochs: int
    interval = 1  # epochs from one score to the next
    patience: int | None = None  # epochs without a better score that end the training
    least_share = 0.5  # of the epochs, which patience never cuts
    keeps_last = False

    @abstractmethod
    def epoch(self, number: int) -> float:
        """Returns the mean loss."""

    @abstractmethod
    def score(self) -> float:
        """On validation data; more is better."""

    def thresholds(self) -> list[float]:
        return []

    def fit(self, checkpoint: Checkpoint | None = None, stage: str = "") -> History:
        """Leaves the model with the latest of the weights that scored best."""
        history, best = self._restore(checkpoint.get(stage) if checkpoint else {})
        with progress.bar(self.title, self.epochs) as advance:
            advance(len(history.loss))
            for number in range(len(history.loss), self.epochs):
                if self._stalled(history):
                    break
                started = time.perf_counter()
                history.loss.append(self.epoch(number))
                history.seconds.append(time.perf_counter() - started)
                history.thresholds.append(self.thresholds())
                due = (number + 1) % self.interval == 0 or number + 1 == self.epochs
                history.validation.append(score := self.score() if due else None)
                if score is not None and (
                    self.keeps_last or not best or score >= history.kept_score
                ):
                    history.kept_epoch, best = number, weights_of(self.model)
                if checkpoint and checkpoint.due:
                    checkpoint.put(stage, self._state(history, best))
                advance(1)
        if checkpoint:
            checkpoint.put(stage, self._state(history, best))
        load_weights(self.model, best)
        return history

    def _stalled(self, history: History) -> bool:
        last = len(history.loss) - 1
        if not self.patience or last < 0 or history.validation[last] is None:
            return False
        return last - history.kept_epoch >= self.patience and last >= int(
            self.least_share * self.epochs
        )

    def _state(self, history: History, best: Arrays) -> Arrays:
        moments = self.optimiser.state_dict()["state"]
        parts = {
            "now": weights_of(self.model),
            "best": best,
            "history": {"json": np.frombuffer(json.dumps(vars(history)).encode(), np.uint8)},
            **{
                str(i): {k: v.cpu().numpy().copy() for k, v in each.items()}
                for i, each in moments.items()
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
        history = History(**json.loads(parts.pop("history")["json"].tobytes()))
        best = parts.pop("best", {})
        moments = {int(i): {k: torch.tensor(v) for k, v in of.items()} for i, of in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        return history, best
