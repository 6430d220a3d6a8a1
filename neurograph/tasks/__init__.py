"""The kinds of prediction: each one's targets, loss, readout and metrics."""

from neurograph.tasks.classes import Graphs, Images, Nodes, Spikes
from neurograph.tasks.multilabel import Multilabel
from neurograph.tasks.ratings import Ratings
from neurograph.tasks.regression import Regression
from neurograph.tasks.task import Task

__all__ = ["TASKS", "Task"]

TASKS: dict[str, type[Task]] = {
    each.name: each for each in (Nodes, Regression, Multilabel, Images, Graphs, Ratings, Spikes)
}
