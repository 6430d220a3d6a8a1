"""The result keys that say how good a network's answers are."""

from typing import NotRequired, TypedDict


class Parts(TypedDict):
    test: float
    validation: NotRequired[float]  # which a user's own network lacks


class Score(Parts):
    interval: list[float]  # of the test score, at 95%


class Accuracy(Parts):
    macro_f1: float
    majority_rate: float
    undecided: float


class Rmse(Parts):
    training_mean: float


class Scores(TypedDict):
    score: NotRequired[Score]  # by the task's `metric`; missing only where there are no labels
    accuracy: NotRequired[Accuracy]
    # A row for each true class; the last column counts the undecided.
    confusion: NotRequired[list[list[int]]]
    roc_auc: NotRequired[Parts]
    average_precision: NotRequired[Parts]
    calibration_error: NotRequired[dict[str, float]]
    macro_f1: NotRequired[dict[str, float]]  # of several labels a node
    r2: NotRequired[Parts]
    rmse: NotRequired[Rmse]
