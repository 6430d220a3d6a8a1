"""A rating for each (user, item) pair. The classes are the levels of rating."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.tasks.readout import Decision
from neurograph.tasks.task import Scores, Task

if TYPE_CHECKING:
    from neurograph.data import Split


def _rmse(predicted: np.ndarray | float, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - true) ** 2)))


class Ratings(Task):
    name, one, recipe = "ratings", "a rating", "ratings"
    score_axis, steady_score = ("RMSE", -1), True

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """The mean of the levels, weighted by a softmax of their firing rates."""
        rates = decision.counts / self.steps
        odds = np.exp((rates - rates.max(axis=1, keepdims=True)) * self.objective.logit_scale)
        return (odds * np.array(class_names, dtype=float)).sum(axis=1) / odds.sum(axis=1)

    def score(self, decision: Decision, data: Any, rows: np.ndarray) -> float:
        return -_rmse(self.answers(decision, data.class_names), data.values[rows])

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        scores = super().scores(test, validation, data, split)
        scores["rmse"] = {
            "test": -self.score(test, data, split.test),
            "validation": -self.score(validation, data, split.validation),
            "training_mean": _rmse(data.values[split.train].mean(), data.values[split.test]),
        }
        return scores
