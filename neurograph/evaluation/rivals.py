"""The models without spikes that a run is compared with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.data import Data, Graph, Split
from neurograph.evaluation.report import SimpleBaseline
from neurograph.evaluation.verdict import Scored
from neurograph.support import progress

if TYPE_CHECKING:
    from neurograph.training.baselines import Learning
    from neurograph.training.method import Candidate, Job, Method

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


def measure_gpu(
    chosen: Candidate, graph: Graph, split: Split, trained: dict[str, Learning]
) -> dict[str, Any] | None:
    """None without a GPU that counts its energy."""
    import torch

    from neurograph.evaluation.measured import measure, workloads
    from neurograph.hardware.meter import gpu_meter

    try:
        with gpu_meter() as meter:
            if meter is None:
                return None
            trains = next(chosen.classifier.batches(chosen.rates, split.test))
            jobs = workloads(chosen.classifier.network, trains.mean_rates(), graph, trained, "cuda")
            return {"title": torch.cuda.get_device_name(), **measure(meter, jobs)}
    except Exception as error:  # a driver's failure must not cost the trained network
        progress.note(f"The GPU's energy could not be measured: {error}")
        return None
