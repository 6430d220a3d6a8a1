"""Several labels for each node. Each label is one neuron, which is read by itself."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.tasks import metrics
from neurograph.tasks.calibration import cut, likeliest, sigmoid
from neurograph.tasks.independent import Independent
from neurograph.tasks.readout import Decision
from neurograph.tasks.scores import Scores
from neurograph.tasks.task import Task

if TYPE_CHECKING:
    from neurograph.data import Split


class Multilabel(Independent):
    name = recipe = "multilabel"
    outputs, rest, gain = ("label", "labels"), 0.4, 12.0
    metric, metric_title = "average_precision", "average precision"
    score_axis, constant = ("average precision (%)", 100), "each label's frequency"

    def targets(self, data: Any, rows: np.ndarray) -> np.ndarray:
        return data.values[rows].astype(np.float32)

    def shares(self, targets: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.hstack([targets, (1 - targets).prod(axis=1, keepdims=True)]))

    def beliefs(self, logits: Any) -> Any:
        return logits.sigmoid()

    def losses(self, logits: Any, targets: Any) -> Any:
        return logits.logaddexp(logits.new_zeros(())) - logits * targets

    def calibrated(self, decision: Decision, data: Any, rows: np.ndarray) -> Task:
        """A label that would be given less often than it occurs gets a lead to make up for it."""
        logits, targets = self.logits(decision.rates), self.targets(data, rows)
        fitted = likeliest(sigmoid, logits, targets, np.ones(data.classes, bool))
        counts = np.nansum(targets, axis=0).astype(int)
        known = (each[~np.isnan(t)] for each, t in zip(fitted(logits).T, targets.T, strict=True))
        lead = [-cut(each, n) if n else 0.0 for each, n in zip(known, counts, strict=True)]
        return replace(self, calibration=replace(fitted, lead=np.maximum(lead, 0)))

    def chosen(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs

    def read(self, rates: np.ndarray) -> np.ndarray:
        logits = self.logits(rates)
        return sigmoid(self.calibration(logits) if self.calibration else logits)

    def probabilities(self, decision: Decision) -> np.ndarray:
        return self.predicted(decision)

    def measure(self, predicted: np.ndarray, truth: np.ndarray) -> float:
        return metrics.macro(metrics.average_precision, predicted, truth)

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """1 for each label that a node is given."""
        assert self.calibration is not None and self.calibration.lead is not None
        return (self.predicted(decision) > sigmoid(-self.calibration.lead)).astype(np.int8)

    def classes(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        sets, places = np.unique(self.answers(decision, class_names), axis=0, return_inverse=True)
        names = np.array(class_names)
        return np.array([";".join(names[each > 0]) for each in sets], object)[places.ravel()]

    def marked(self, truth: Any) -> list[int]:
        return np.flatnonzero(truth == 1).tolist()

    def caption(self, truth: Any, class_names: list[str]) -> str:
        names = ", ".join(class_names[at] for at in self.marked(truth))
        return f"Its true labels are orange: {names or 'it has none'}."

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        score = self.summary(self.predicted(test), self.predicted(validation), data, split)
        given, truth = self.answers(test, data.class_names), data.values[split.test]
        return {
            "score": score,
            "roc_auc": self.rankings(test, validation, data, split)["roc_auc"],
            "average_precision": {"test": score["test"], "validation": score["validation"]},
            "macro_f1": {"test": metrics.macro(metrics.f1, given, truth)},
        }
