"""The models without spikes that a run is compared with."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neurograph.data import Data, Graph, Split
from neurograph.evaluation.report import SimpleBaseline
from neurograph.evaluation.verdict import Scored

if TYPE_CHECKING:
    from neurograph.training.baselines import Learning
    from neurograph.training.method import Job, Method

MOST_NODES = 250_000


def simple_baselines(method: Method, data: Data, split: Split) -> dict[str, SimpleBaseline]:
    """The constant, and then the others from the best on validation to the worst."""
    from neurograph.training.simple_baselines import guesses

    found: dict[str, SimpleBaseline] = {}
    for name, (title, predicted) in guesses(method.job, method.sample, data, split):
        test, validation = np.split(predicted, [len(split.test)])
        found[name] = {"title": title, **method.job.task.summary(test, validation, data, split)}
    constant, *others = found
    others.sort(key=lambda name: -found[name]["validation"])
    return {name: found[name] for name in (constant, *others)}


def train_rivals(job: Job) -> dict[str, Learning]:
    from neurograph.training.baselines import train_baseline

    return {name: train_baseline(name, job.data, job.split, job.seed) for name in ("sgc", "gcn")}


def rival_scores(
    data: Data, split: Split, simple: dict[str, SimpleBaseline], trained: dict[str, Learning]
) -> dict[str, Scored]:
    """Of the conventional models. On a graph, SGC is priced even if it was not trained."""
    found = {name: Scored(each["validation"], each["test"]) for name, each in simple.items()}
    if isinstance(data, Graph):
        found["sgc"] = Scored()
        found |= {
            n: Scored(**each.evaluate(data, split)["accuracy"]) for n, each in trained.items()
        }
    return found
