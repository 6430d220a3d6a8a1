"""A number for each node, or several. Each is the firing rate of one neuron."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.support.errors import InputError
from neurograph.tasks import metrics
from neurograph.tasks.calibration import Calibration, sigmoid
from neurograph.tasks.independent import Independent
from neurograph.tasks.readout import Decision
from neurograph.tasks.scores import Scores
from neurograph.tasks.task import Task

if TYPE_CHECKING:
    from neurograph.data import Split


class Regression(Independent):
    """A logit is a z-score among the training values, and the calibration gives it their unit."""

    name = recipe = "regression"
    outputs, rest, gain = ("target", "targets"), 0.25, 10.0
    metric, metric_title, metric_format, score_axis = "r2", "R²", ".3f", ("R²", 1)
    constant, linear = "the mean", "ridge regression"

    def prepared(self, data: Any, train: np.ndarray) -> Task:
        values = data.values[train]
        fitted = Calibration(np.nanstd(values, axis=0), np.nanmean(values, axis=0))
        return replace(self, calibration=fitted)

    def calibrated(self, decision: Decision, data: Any, rows: np.ndarray) -> Task:
        return self

    def targets(self, data: Any, rows: np.ndarray) -> np.ndarray:
        assert self.calibration is not None
        scores = (data.values[rows] - self.calibration.offset) / self.calibration.scale
        return scores.astype(np.float32)

    def shares(self, targets: np.ndarray) -> np.ndarray:
        """The groups are the high and the low values."""
        return np.nan_to_num(sigmoid(2 * np.hstack([targets, -targets])))

    def beliefs(self, logits: Any) -> Any:
        return logits

    def losses(self, logits: Any, targets: Any) -> Any:
        return (logits - targets).square() / 2

    def chosen(self, beliefs: np.ndarray) -> np.ndarray:
        assert self.calibration is not None
        return self.calibration(beliefs)

    def read(self, rates: np.ndarray) -> np.ndarray:
        return self.chosen(self.logits(rates))

    def measure(self, predicted: np.ndarray, truth: np.ndarray) -> float:
        return metrics.macro(metrics.r2, predicted, truth)

    def probabilities(self, decision: Decision) -> np.ndarray:
        raise InputError("This run predicts numbers, which have no probabilities.")

    def classes(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        return np.full(len(decision.rates), "", object)

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        return self.predicted(decision)

    def marked(self, truth: Any) -> list[int]:
        return [0]

    def caption(self, truth: Any, class_names: list[str]) -> str:
        return f"Its true {class_names[0]} is {truth[0]:g}, and that neuron is orange."

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        found, held = self.predicted(test), self.predicted(validation)
        score, truth = self.summary(found, held, data, split), data.values[split.test]
        scores: Scores = {
            "score": score,
            "r2": {"test": score["test"], "validation": score["validation"]},
        }
        if data.classes == 1:  # several targets have no unit in common
            scores["rmse"] = {
                "test": metrics.rmse(found, truth),
                "validation": metrics.rmse(held, data.values[split.validation]),
                "training_mean": metrics.rmse(data.values[split.train].mean(), truth),
            }
        return scores
