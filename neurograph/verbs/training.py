"""`train` and `run`."""

from __future__ import annotations

import statistics
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.data import Data, Graph, Split, choose_split, load
from neurograph.data.graph import fingerprint
from neurograph.features import Preprocessing
from neurograph.features.cache import caching
from neurograph.hardware.profiles import Chip, Profile, load_profile, load_profiles
from neurograph.reports.outcome import batches
from neurograph.reports.summary import data_summary, summarise
from neurograph.reports.wording import describe
from neurograph.storage.checkpoint import Checkpoint
from neurograph.storage.folders import CHECKPOINT, claim
from neurograph.storage.runs import Evidence, Run
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.support.stopwatch import Stopwatch
from neurograph.tasks import TASKS
from neurograph.training.recipe import Recipe, recipe_for
from neurograph.verbs.deploying import simulate

if TYPE_CHECKING:
    from neurograph.training.workshop import Candidate, Workshop

MAX_SEED = 2**32 - 1
MOST_BASELINE_NODES = 250_000
MOST_EVIDENCE = 100_000  # test samples whose rates and spikes a run keeps


def run(data: Any = None, *, baselines: bool = True, **options: Any) -> Run:
    """`train`, then run the test samples on Lava and compare their spikes with the trained model's.

    It runs the first 250 images or 1,000 graphs. The outcome is in `report["lava"]`.
    """
    result = train(data, baselines=baselines, **options)
    simulate(result, limit=TASKS[result.classifier.recipe.task].on_lava)
    return result


def train(
    data: Any = None,
    *,
    recipe: Recipe | str | Path = "default",
    changes: Mapping[str, Any] | None = None,
    seed: int = 0,
    steps: int | None = None,
    epochs: int | None = None,
    split: str = "auto",
    inductive: bool = False,
    device: str = "auto",
    out: str | Path | None = None,
    overwrite: bool = False,
    energy_budget: float | None = None,
    energy_device: str | Path = "loihi1",
    profiles: Sequence[str | Path] = (),
    baselines: bool = False,
    reading: Mapping[str, Any] | None = None,
    command: str | None = None,
) -> Run:
    """Train an integer network, evaluate it on the emulator and price its events.

    `data` and `reading` go to `load`. `changes` alters recipe fields, as {"neurons.leak": 0.1}.
    `baselines` also trains GCN and SGC, and measures their energy if there is a GPU; it is for
    nodes only. With `out`, the run is stored there, and interrupted training resumes from there.
    """
    call = dict(locals())
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}, not {seed}.")
    chip = None if energy_budget is None else _budget_chip(energy_device, energy_budget)
    stopwatch, devices = Stopwatch(), load_profiles([*profiles, energy_device])
    with stopwatch("load"):
        graph = load(data, **(reading or {}))
        parts = choose_split(graph, split, seed)
    changes = {**(changes or {}), **({} if steps is None else {"steps": steps})}
    if epochs is not None:
        changes |= {"training.epochs": epochs, "training.updates": sys.maxsize}
    plan = recipe_for(graph.task, recipe, graph.name, changes)
    if inductive and plan.features.positions == "laplacian":
        raise InputError("Laplacian positions cannot carry over to new nodes; drop --inductive.")
    understood = data_summary(graph, parts, inductive)
    for line in describe(understood), *graph.notes:
        progress.note(line)

    folder = None if out is None else Path(out)
    large = isinstance(graph, Graph) and graph.large
    with (
        claim(folder, overwrite) if folder else nullcontext(),
        caching() if large else nullcontext(),
    ):
        with stopwatch("train"):  # torch is imported only once the input is known to be good
            from neurograph.training import search
            from neurograph.training.nodes import NodeWorkshop
            from neurograph.training.samples import SampleWorkshop
            from neurograph.training.workshop import visible
        seen, seen_parts = visible(graph, parts, inductive)
        contents = *seen.contents, seen.labels, *vars(seen_parts).values()
        job = fingerprint(*contents, f"{plan!r} {seed} {device.replace('auto', 'cpu')}")
        checkpoint = Checkpoint(folder and folder / CHECKPOINT, job, overwrite)
        kind = NodeWorkshop if isinstance(graph, Graph) else SampleWorkshop
        workshop = kind(seen, seen_parts, plan, seed, device, checkpoint, stopwatch)
        if chip and energy_budget:
            chosen = search.within_budget(workshop, chip, energy_budget)
        elif isinstance(workshop, NodeWorkshop):
            chosen = (search.for_new_nodes if inductive else search.for_this_graph)(workshop)
        else:
            chosen = workshop.train(workshop.plan)

        result = _evaluate(workshop, chosen, graph, parts, devices, baselines)
        result.folder = folder
        result.report = {
            "id": uuid.uuid4().hex,
            "command": command or _python_call(call, graph),
            "data": understood,
            "recipe": plan.name,
            "seed": seed,
            **result.report,
            "seconds": dict(stopwatch.seconds),
        }
        if folder:
            result.write(folder)
    return result


def _evaluate(
    workshop: Workshop,
    chosen: Candidate,
    graph: Data,
    parts: Split,
    devices: dict[str, Profile],
    baselines: bool,
) -> Run:
    """On all the data, with the test labels."""
    stopwatch, classifier = workshop.stopwatch, chosen.classifier
    if len(graph.labels) > len(workshop.data.labels):
        with stopwatch("features"):
            chosen = replace(chosen, rates=classifier.rates(graph))
    rivals: dict[str, Any] = {}
    measured = None
    if baselines and isinstance(graph, Graph) and graph.nodes > MOST_BASELINE_NODES:
        progress.note(f"GCN and SGC are trained only up to {MOST_BASELINE_NODES:,} nodes.")
    elif baselines and isinstance(graph, Graph):
        with stopwatch("baselines"):
            rivals, measured = _baselines(workshop, chosen, graph, parts)
    with stopwatch("evaluate"):
        report = summarise(classifier, graph, parts, chosen.rates, devices, rivals)
        evidence = _evidence(chosen, graph, parts.test)
        if workshop.teachers and isinstance(graph, Graph):
            right = workshop.teachers(graph).argmax(axis=1) == graph.labels
            held = {"validation": parts.validation, "test": parts.test}
            report["teacher"] = {part: float(right[nodes].mean()) for part, nodes in held.items()}
    if clipped := report["network"]["clipped_rates"]:
        progress.note(f"{clipped:.2%} of the rates exceed 1 and are clipped.")
    report["measured_gpu"] = measured
    report["training"] = {
        "seconds_per_epoch": statistics.median(chosen.history.seconds),
        "device": str(workshop.device),
        "history": vars(chosen.history),
    }
    inputs = classifier.preprocessing
    if isinstance(graph, Graph) and graph.structural and isinstance(inputs, Preprocessing):
        # Its features are the identities of this graph's nodes.
        tied = replace(inputs, graph=fingerprint(graph.adjacency))
        classifier = replace(classifier, preprocessing=tied)
    return Run(classifier, evidence, report)


def _budget_chip(name: str | Path, budget: float) -> Chip:
    chip = load_profile(name)
    if not isinstance(chip, Chip):
        raise InputError(f"An energy budget needs a neuromorphic chip, and {name} is a GPU.")
    if not 0 < budget < np.inf:
        raise InputError(f"The energy budget must be a positive number of joules, not {budget}.")
    return chip


def _evidence(chosen: Candidate, graph: Data, test: np.ndarray) -> Evidence:
    test = test[:: -(-len(test) // MOST_EVIDENCE)]
    rates = chosen.rates.of(test)
    spikes = chosen.model.spikes(chosen.classifier.encode(rates, test)).numpy()
    return Evidence(rates, test, graph.labels[test], spikes)


def _baselines(
    workshop: Workshop, chosen: Candidate, graph: Graph, parts: Split
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    import torch

    from neurograph.hardware.meter import gpu_meter
    from neurograph.reports.measured import measure, workloads
    from neurograph.training.baselines import train_baseline

    trained = {
        name: train_baseline(name, workshop.data, workshop.split, workshop.seed)
        for name in ("sgc", "gcn")
    }
    results = {name: each.evaluate(graph, parts) for name, each in trained.items()}
    try:
        with gpu_meter() as meter:
            if meter is None:
                return results, None
            rates = chosen.rates.of(next(batches(chosen.classifier.network, parts.test)))
            jobs = workloads(chosen.classifier.network, rates, graph, trained, "cuda")
            return results, {"title": torch.cuda.get_device_name(), **measure(meter, jobs)}
    except Exception as error:  # a driver's failure must not cost the trained network
        progress.note(f"The GPU's energy could not be measured: {error}")
        return results, None


def _python_call(call: dict[str, Any], graph: Data) -> str:
    defaults = train.__kwdefaults__ or {}
    data = call["data"] if isinstance(call["data"], str | Path | None) else graph.name
    given = (
        f"{name}={call[name]!r}" for name, default in defaults.items() if call[name] != default
    )
    return f"neurograph.train({', '.join([repr(data), *given])})"
