"""A rating for each (user, item) pair. The classes are the levels of rating."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.tasks.calibration import softmax
from neurograph.tasks.metrics import rmse
from neurograph.tasks.readout import Decision
from neurograph.tasks.scores import Scores
from neurograph.tasks.task import Task

if TYPE_CHECKING:
    from neurograph.data import Split


class Ratings(Task):
    name, one, recipe = "ratings", "a rating", "ratings"
    constant = "the commonest level"
    score_axis, steady_score = ("RMSE", -1), True

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """The mean of the levels, weighted by a softmax of their firing rates."""
        return softmax(self.logits(decision.counts / self.steps)) @ np.array(class_names, float)

    def statuses(self, decision: Decision) -> np.ndarray:
        """No tie can spoil a mean."""
        return np.zeros_like(decision.status)

    def score(self, decision: Decision, data: Any, rows: np.ndarray) -> float:
        return -rmse(self.answers(decision, data.class_names), data.values[rows])

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        scores = super().scores(test, validation, data, split)
        scores["rmse"] = {
            "test": -self.score(test, data, split.test),
            "validation": -self.score(validation, data, split.validation),
            "training_mean": rmse(data.values[split.train].mean(), data.values[split.test]),
        }
        return scores
