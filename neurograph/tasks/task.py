"""What every kind of prediction defines, with the answers that suit one class a sample.

    output rates -> logits -> beliefs -> predictions -> scores

A teacher or a baseline joins that chain at the logits.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from neurograph.support.errors import InputError
from neurograph.support.settings import Settings
from neurograph.tasks import metrics
from neurograph.tasks.calibration import Calibration, of_classes, softmax
from neurograph.tasks.readout import RARE, UNDECIDED, Decision
from neurograph.tasks.scores import Score, Scores

if TYPE_CHECKING:
    import torch

    from neurograph.data import Split

_RANKED = 100_000  # samples, evenly spaced, that a ranking is scored on


class Objective(Settings):
    loss: Literal["mse-rate", "mse-share", "cross-entropy"] = "cross-entropy"
    logit_scale: PositiveFloat = 16.0  # cross-entropy's logits are the rates times this
    share_floor: PositiveFloat = 0.01  # added to the summed rates, so that silence has a gradient


@dataclass(frozen=True)
class Task:
    """Targets, loss, readout and metrics, for output rates that are spikes over `steps`."""

    name: ClassVar[str]  # as `Data.task` has it
    one: ClassVar[str] = "a sample"  # what is classified, with its article
    outputs: ClassVar[tuple[str, str]] = "class", "classes"  # what output neurons stand for
    recipe: ClassVar[str]  # what `default` stands for
    precomputed: ClassVar[str] = "precomputed"  # and what that name does
    on_lava: ClassVar[int | None] = None  # the test samples that `run` puts through Lava
    exclusive: ClassVar[bool] = True  # a sample has one class, so the outputs compete
    untaught: ClassVar[float] = 0.0  # the targets of a sample that teaches nothing
    metric: ClassVar[str] = "accuracy"  # the result key of `measure`
    metric_title: ClassVar[str] = "accuracy"
    metric_format: ClassVar[str] = ".2%"
    # The titles of the baselines that ignore the input, and that are linear in it.
    constant: ClassVar[str] = "the majority class"
    linear: ClassVar[str] = "logistic regression"
    # The validation score of a history, as a figure shows it: its title and its factor.
    score_axis: ClassVar[tuple[str, float]] = "accuracy (%)", 100
    # Whether that score is steady enough to choose among the last epochs of a cosine schedule.
    steady_score: ClassVar[bool] = False

    objective: Objective
    steps: int
    calibration: Calibration | None = None

    @classmethod
    def noun(cls) -> str:
        return cls.one.split()[1]

    @classmethod
    def shown(cls, score: float | None) -> str:
        return "not trained" if score is None else format(score, cls.metric_format)

    def prepared(self, data: Any, train: np.ndarray) -> Task:
        """With what it must know of the training samples before anything is trained."""
        return self

    def truth(self, data: Any, rows: np.ndarray | slice) -> np.ndarray:
        return data.labels[rows]

    def targets(self, data: Any, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs): the beliefs that would be right."""
        return (data.labels[rows, None] == np.arange(data.classes)).astype(np.float32)

    def shares(self, targets: np.ndarray) -> np.ndarray:
        """How much each sample belongs to each of some groups; 0 for one that is not taught."""
        return targets

    def sharpened(self, beliefs: np.ndarray, power: int) -> np.ndarray:
        raised = (beliefs / beliefs.max(axis=1, keepdims=True).astype(np.float32)) ** power
        raised[raised < 1e-12] = 0  # denormal numbers would slow every later step
        return raised / raised.sum(axis=1, keepdims=True)

    def logits(self, rates: Any) -> Any:
        """In NumPy or in torch."""
        return rates * self.objective.logit_scale

    def beliefs(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.softmax(dim=1)

    def logit_loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The mean over the samples of the negative log-likelihood."""
        return -(logits.log_softmax(dim=1) * targets).sum() / len(logits)

    def loss(self, rates: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        objective = self.objective
        if objective.loss == "cross-entropy":
            # torch's softmax vectorises over the last axis, so that should be the long one.
            logits = self.logits(rates).T.contiguous()
            return -(logits.log_softmax(dim=0) * targets.T).sum() / len(rates)
        if objective.loss == "mse-share":
            rates = rates / (rates.abs().sum(dim=1, keepdim=True) + objective.share_floor)
        return (rates - targets).square().mean()

    def calibrated(self, decision: Decision, data: Any, rows: np.ndarray) -> Task:
        """With the calibration that suits a network's `decision` on those validation samples."""
        logits = self.logits(decision.rates)
        targets = self.targets(data, rows)[:, : logits.shape[1]]
        return replace(self, calibration=of_classes(logits, targets))

    def decided(self, decision: Decision) -> Decision:
        """With each rare class wherever its lead puts it first."""
        if self.calibration is None or (lead := self.calibration.lead) is None:
            return decision
        first = (self.logits(decision.rates) + lead).argmax(axis=1)
        rare = (lead[first] > 0) & (first != decision.classes)
        classes, status = np.where(rare, first, decision.classes), decision.status.copy()
        status[rare] = RARE
        return decision._replace(classes=classes, status=status)

    def probabilities(self, decision: Decision) -> np.ndarray:
        """(samples, outputs). The class with the most spikes has the highest logit."""
        if self.calibration is None:
            raise InputError("A run from before version 0.3 has no probabilities; train it again.")
        logits, won = self.logits(decision.rates), np.flatnonzero(decision.classes != UNDECIDED)
        winner = decision.classes[won]
        # A neuron that fired less can hold more than a spike's worth of membrane.
        behind = logits[won].argmax(axis=1) != winner
        logits[won[behind], winner[behind]] = logits[won[behind]].max(axis=1) + 0.01
        return softmax(self.calibration(logits))

    def predicted(self, decision: Decision) -> np.ndarray:
        """What `measure` takes, from a network's output."""
        return self.decided(decision).classes

    def chosen(self, beliefs: np.ndarray) -> np.ndarray:
        """The same, from beliefs."""
        return beliefs.argmax(axis=1)

    def read(self, rates: np.ndarray) -> np.ndarray:
        """The same, from output rates that need not have been spikes."""
        return self.chosen(rates)

    def measure(self, predicted: np.ndarray, truth: np.ndarray) -> float:
        """More is better. An undecided sample counts as wrong."""
        return float(np.mean(predicted == truth))

    def agreement(self, decision: Decision, targets: np.ndarray) -> float:
        """With what a network was taught: the share of the samples that get that class."""
        return self.measure(decision.classes, targets.argmax(axis=1))

    def interval(self, predicted: np.ndarray, truth: np.ndarray) -> list[float]:
        """Where `measure` lies with 95% confidence, on other samples like these."""
        return metrics.wilson(self.measure(predicted, truth), len(truth))

    def classes(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """The name of each sample's class; empty text where it has none."""
        return np.array([*class_names, ""], dtype=object)[self.predicted(decision)]

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """What the user is told of each sample."""
        return self.classes(decision, class_names)

    def statuses(self, decision: Decision) -> np.ndarray:
        """How each answer came about, as an index into `STATUSES`."""
        return self.decided(decision).status

    def marked(self, truth: Any) -> list[int]:
        """The outputs that a figure of one sample stresses."""
        return [int(truth)]

    def caption(self, truth: Any, class_names: list[str]) -> str:
        return f"Its true class, {class_names[truth]}, is orange."

    def score(self, decision: Decision, data: Any, rows: np.ndarray) -> float:
        """What networks are chosen by; more is better."""
        return self.measure(self.predicted(decision), self.truth(data, rows))

    def summary(self, test: np.ndarray, validation: np.ndarray, data: Any, split: Split) -> Score:
        """Of what any model predicted for those two parts."""
        truth = self.truth(data, split.test)
        return {
            "test": self.measure(test, truth),
            "validation": self.measure(validation, self.truth(data, split.validation)),
            "interval": self.interval(test, truth),
        }

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        labels, classes = data.labels[split.test], self.predicted(test)
        confusion = np.zeros((data.classes, data.classes + 1), dtype=np.int64)
        np.add.at(confusion, (labels, classes), 1)
        right, true = np.diag(confusion), confusion.sum(axis=1)
        either = true + confusion.sum(axis=0)[:-1]
        score = self.summary(classes, self.predicted(validation), data, split)
        scores: Scores = {
            "score": score,
            "accuracy": {
                "test": score["test"],
                "validation": score["validation"],
                "macro_f1": float(np.mean(2 * right[either > 0] / either[either > 0])),
                "majority_rate": float(true.max() / len(labels)),
                "undecided": float(np.mean(classes == UNDECIDED)),
            },
            "confusion": confusion.tolist(),
        }
        if self.calibration is not None and np.count_nonzero(true) > 1:
            scores |= self.rankings(test, validation, data, split)
            chances, rows = self._spaced(test, split.test)
            error = metrics.calibration_error(chances, data.labels[rows])
            scores["calibration_error"] = {"test": error}
        return scores

    def _spaced(self, decision: Decision, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        some = np.arange(0, len(rows), -(-len(rows) // _RANKED))
        return self.probabilities(decision.take(some)), rows[some]

    def rankings(self, test: Decision, validation: Decision, data: Any, split: Split) -> Any:
        """Macro averages of how well the probabilities rank the samples."""
        found: dict[str, dict[str, float]] = {"roc_auc": {}, "average_precision": {}}
        for part, decision in ("test", test), ("validation", validation):
            chances, rows = self._spaced(decision, getattr(split, part))
            targets = self.targets(data, rows)
            # A class that only test samples have has no output.
            chances = np.pad(chances, ((0, 0), (0, targets.shape[1] - chances.shape[1])))
            for name, each in found.items():
                each[part] = metrics.macro(getattr(metrics, name), chances, targets)
        return found
