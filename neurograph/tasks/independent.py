"""What the tasks share whose outputs do not compete: each is read by itself."""

from typing import Any, ClassVar

import numpy as np

from neurograph.tasks import metrics
from neurograph.tasks.readout import Decision
from neurograph.tasks.task import Task


class Independent(Task):
    """A node has a value for each output, in `Graph.values`; NaN is not known."""

    one, exclusive, untaught, steady_score = "a node", False, np.nan, True
    precomputed = "precomputed-values"
    # A logit is (rate - rest) x gain. So neurons fire at a logit of 0, and can fall below it.
    rest: ClassVar[float]
    gain: ClassVar[float]

    def truth(self, data: Any, rows: np.ndarray | slice) -> np.ndarray:
        return data.values[rows]

    def sharpened(self, beliefs: np.ndarray, power: int) -> np.ndarray:
        return beliefs.astype(np.float32)

    def logits(self, rates: Any) -> Any:
        return (rates - self.rest) * self.gain

    def loss(self, rates: Any, targets: Any) -> Any:
        return self.logit_loss(self.logits(rates), targets)

    def logit_loss(self, logits: Any, targets: Any) -> Any:
        return (self.losses(logits, targets.nan_to_num()) * ~targets.isnan()).sum() / len(logits)

    def losses(self, logits: Any, targets: Any) -> Any:
        """The negative log-likelihood of each target."""
        raise NotImplementedError

    def predicted(self, decision: Decision) -> np.ndarray:
        return self.read(decision.rates)

    def statuses(self, decision: Decision) -> np.ndarray:
        return np.zeros_like(decision.status)

    def agreement(self, decision: Decision, targets: np.ndarray) -> float:
        return metrics.macro(metrics.r2, self.predicted(decision), self.chosen(targets))

    def interval(self, predicted: np.ndarray, truth: np.ndarray) -> list[float]:
        score = self.measure(predicted, truth)
        reach = metrics.jackknife(self.measure, predicted, truth)
        return [score - reach, min(score + reach, 1.0)]
