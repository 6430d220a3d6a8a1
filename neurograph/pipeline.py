"""The whole product: load, train, evaluate and price, store, and verify on Lava."""

import uuid
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from neurograph.data import choose_split, load
from neurograph.deploying import simulate
from neurograph.evaluation.report import Report
from neurograph.evaluation.summary import data_summary, evaluate
from neurograph.features.cache import caching_if_large
from neurograph.features.cleaning import cleaned
from neurograph.features.ranges import Ranges
from neurograph.hardware.profiles import Devices
from neurograph.options import Options
from neurograph.reports.wording import describe
from neurograph.storage.folders import CHECKPOINT, claim
from neurograph.storage.runs import Run
from neurograph.support import progress
from neurograph.support.keywords import also, several
from neurograph.support.stopwatch import Stopwatch
from neurograph.targets.supervisor import lava_worker


def run(data: Any = None, *, baselines: bool = True, **options: Any) -> Run:
    """`train`, then compare the network on Lava with the trained model, into `report["lava"]`.

    Args:
        data: As for `train`.
        baselines: For nodes, also train GCN and SGC, and measure them on any GPU.
        **options: Those of `train`.
    """
    with lava_worker():
        result = train(data, baselines=baselines, **options)
        simulate(result, limit=result.classifier.recipe.prediction.on_lava)
    return result


@also(changes="set", profiles="profile")
def train(data: Any = None, **options: Any) -> Run:
    """Train an integer network, evaluate it on the emulator and price its events.

    Args:
        data: A data set's name, a path or an object, as for `load`. By default, the digits graph.
        recipe: A recipe's name, a TOML file or a `Recipe`.
        set: Changes to the recipe's fields, as {"neurons.leak": 0.1}.
        seed: Decides the split, the weights and the spikes.
        steps: Time steps a sample, in place of the recipe's.
        epochs: Passes over the training data, in place of the recipe's.
        split: "auto", "public", "per-class", or percentages such as "10/10/80".
        inductive: Hide the test nodes and their edges from training.
        device: "auto", "cpu" or "cuda".
        out: The folder in which the run is stored, and interrupted training resumes.
        overwrite: Replace a run in `out`.
        energy_budget: The most dynamic joules a sample.
        energy_device: The chip that the budget and the verdict are about.
        profile: The TOML file of another device to price the run on, or several.
        baselines: For nodes, also train GCN and SGC, and measure them on any GPU.
        **options: The rest say how to read your own files, as for `load`: `edges`, `features`,
            `label`, `id`, `ignore`, `column`, `decimal`, `task` and `directed`.
    """
    asked, stopwatch = Options.of(options), Stopwatch()
    devices, budget = Devices.load(several(asked.profile), asked.energy_device), asked.budget()
    with stopwatch("load"):
        loaded = cleaned(load(data, **asked.reading))
        split = choose_split(loaded, asked.split, asked.seed)
    recipe, understood = asked.recipe_for(loaded), data_summary(loaded, split, asked.inductive)
    for line in describe(understood), *loaded.notes:
        progress.note(line)

    folder = asked.folder
    with claim(folder, asked.overwrite) if folder else nullcontext(), caching_if_large(loaded):
        with stopwatch("train"):  # torch is imported only once the input is known to be good
            from neurograph.training.method import Job, visible
            from neurograph.training.search import best_network, method_for
        seen = visible(loaded, split, asked.inductive)
        job = Job(*seen, recipe, asked.seed, asked.device, stopwatch=stopwatch)
        method = method_for(job.resumed(folder and folder / CHECKPOINT, asked.overwrite))
        chosen = best_network(method, budget)
        classifier, evidence, results = evaluate(
            method, chosen, loaded, split, devices, asked.baselines
        )
        classifier = replace(classifier, schema=loaded.schema, ranges=Ranges.fit(job.data))
        report: Report = {
            "id": uuid.uuid4().hex,
            "command": asked.command or asked.as_call(data, loaded),
            "data": understood,
            "recipe": recipe.name,
            "seed": asked.seed,
            **results,  # type: ignore[typeddict-item]
            "seconds": dict(stopwatch.seconds),
        }
        result = Run(classifier, evidence, report, folder)
        if folder:
            result.write(folder)
    return result
