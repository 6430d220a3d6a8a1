"""What every kind of prediction defines, with the answers that suit one class a sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat
from typing_extensions import NotRequired, TypedDict

from neurograph.support.settings import Settings
from neurograph.tasks.readout import UNDECIDED, Decision

if TYPE_CHECKING:
    import torch

    from neurograph.data import Data, Split


class Objective(Settings):
    loss: Literal["mse-rate", "mse-share", "cross-entropy"] = "cross-entropy"
    logit_scale: PositiveFloat = 16.0  # cross-entropy's logits are the rates times this
    share_floor: PositiveFloat = 0.01  # added to the summed rates, so that silence has a gradient


class Accuracy(TypedDict):
    test: float
    validation: float
    macro_f1: float
    majority_rate: float
    undecided: float


class Rmse(TypedDict):
    test: float
    validation: float
    training_mean: float


class Scores(TypedDict):
    accuracy: Accuracy
    confusion: list[list[int]]  # a row for each true class; the last column counts the undecided
    rmse: NotRequired[Rmse]


class Task:
    """Targets, loss, readout and metrics, for output rates that are spikes over `steps`."""

    name: ClassVar[str]  # as `Data.task` has it
    one: ClassVar[str] = "a sample"  # what is classified, with its article
    recipe: ClassVar[str]  # what `default` stands for
    on_lava: ClassVar[int | None] = None  # the test samples that `run` puts through Lava
    # The validation score of a history, as a figure shows it: its title and its factor.
    score_axis: ClassVar[tuple[str, float]] = "accuracy (%)", 100
    # Whether that score is steady enough to choose among the last epochs of a cosine schedule.
    steady_score: ClassVar[bool] = False

    def __init__(self, objective: Objective, steps: int) -> None:
        self.objective, self.steps = objective, steps

    @classmethod
    def noun(cls) -> str:
        return cls.one.split()[1]

    def targets(self, data: Data, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs)."""
        return (data.labels[rows, None] == np.arange(data.classes)).astype(np.float32)

    def loss(self, rates: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        objective = self.objective
        if objective.loss == "cross-entropy":
            # torch's softmax vectorises over the last axis, so that should be the long one.
            logits = (rates * objective.logit_scale).T.contiguous()
            return -(logits.log_softmax(dim=0) * targets.T).sum() / len(rates)
        if objective.loss == "mse-share":
            rates = rates / (rates.abs().sum(dim=1, keepdim=True) + objective.share_floor)
        return (rates - targets).square().mean()

    def answers(self, decision: Decision, class_names: tuple[str, ...]) -> np.ndarray:
        """What is predicted for each sample; empty text where nothing is."""
        return np.array([*class_names, ""], dtype=object)[decision.classes]

    def score(self, decision: Decision, data: Any, rows: np.ndarray) -> float:
        """What networks are chosen by; more is better."""
        return accuracy(decision, data.labels[rows])

    def scores(self, test: Decision, validation: Decision, data: Any, split: Split) -> Scores:
        labels = data.labels[split.test]
        confusion = np.zeros((data.classes, data.classes + 1), dtype=np.int64)
        np.add.at(confusion, (labels, test.classes), 1)
        right, true = np.diag(confusion), confusion.sum(axis=1)
        either = true + confusion.sum(axis=0)[:-1]
        return {
            "accuracy": {
                "test": accuracy(test, labels),
                "validation": accuracy(validation, data.labels[split.validation]),
                "macro_f1": float(np.mean(2 * right[either > 0] / either[either > 0])),
                "majority_rate": float(true.max() / len(labels)),
                "undecided": float(np.mean(test.classes == UNDECIDED)),
            },
            "confusion": confusion.tolist(),
        }


def accuracy(decision: Decision, labels: np.ndarray) -> float:
    """The fraction right. An undecided sample counts as wrong."""
    return float(np.mean(decision.classes == labels))
