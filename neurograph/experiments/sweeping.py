"""`sweep`: many trainings, resumable, with means and deviations."""

import itertools
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from neurograph.data import Graph, choose_split, held
from neurograph.deploying import simulate
from neurograph.evaluation.stages import CONVENTIONAL, Raw
from neurograph.experiments.trials import (
    Result,
    aggregate,
    cached_graph,
    data_identity,
    leaves,
    run_tasks,
)
from neurograph.hardware.energy import gpu_pipeline
from neurograph.hardware.profiles import Devices, Gpu
from neurograph.pipeline import train
from neurograph.reports.tables import to_csv
from neurograph.storage.folders import spare
from neurograph.support import files, ownership
from neurograph.support.errors import InputError
from neurograph.support.keywords import Pairs, Repeated, also, as_reading, axes, several
from neurograph.tasks.scores import Scores
from neurograph.training.recipe import recipe_for

BASELINES = ("gcn", "sgc", "gat", "fastgcn", "dagnn")
_ENERGY = (
    "joules_per_node",
    "pipeline_joules_per_node",
    "pipeline_components",
    "nodes_per_second",
    "fits",
    "baselines",
)
_OUTPUTS = {
    "summary.json": ownership.SUMMARY_JSON,
    "summary.csv": ownership.SUMMARY_CSV,
    "frontier.png": ownership.STAMPED,
}


@dataclass(frozen=True)
class Trial:
    """One training of a recipe, or of one of the `BASELINES`."""

    data: str
    recipe: str = "default"
    seed: int = 0
    changes: dict[str, Any] = field(default_factory=dict)
    split: str = "auto"
    inductive: bool = False
    verify: int = 0  # test nodes to run on Lava
    reading: str = "{}"

    def identity(self) -> str:
        name, task, contents = data_identity(self.data, self.reading)
        baseline = self.recipe in BASELINES
        if baseline and task != "nodes":
            raise InputError(f"{self.recipe} classifies nodes, and {name} holds {held(task)}.")
        recipe = (
            self.recipe
            if baseline
            else recipe_for(task, self.recipe, name, self.changes).model_dump_json(exclude={"name"})
        )
        return repr((contents, recipe, self.seed, self.split, self.inductive, self.verify))

    def run(self) -> Result:
        graph = cached_graph(self.data, self.reading)
        if isinstance(graph, Graph) and self.recipe in BASELINES:
            return self._baseline(graph)
        options = {
            "recipe": self.recipe,
            "set": self.changes,
            "split": self.split,
            "device": "cpu",
        }
        stored = train(graph, seed=self.seed, inductive=self.inductive, **options)
        if self.verify:
            simulate(stored, limit=self.verify)
        report: Result = dict(stored.report)
        energy = {
            name: {key: device[key] for key in _ENERGY if key in device}
            for name, device in report["energy"].items()
        }
        kept = (
            "steps",
            *(key for key in Scores.__annotations__ if key != "confusion"),
            "simple_baselines",
            "teacher",
            "events",
            "host_operations",
            "network",
            "baselines",
            "lava",
            "verdict",
        )
        return {**{key: report[key] for key in kept if key in report}, "energy": energy}

    def _baseline(self, graph: Graph) -> Result:
        from neurograph.training.baselines import train_baseline
        from neurograph.training.method import visible

        split = choose_split(graph, self.split, self.seed)
        result: Result = train_baseline(
            self.recipe, *visible(graph, split, self.inductive), self.seed
        ).evaluate(graph, split)
        alone = graph.features.shape[1] * graph.classes if self.recipe == "sgc" else None
        raw, devices = Raw.of(graph.features, graph.nodes, graph.adjacency.nnz), Devices.load()
        stage = CONVENTIONAL[self.recipe].stage(raw, graph.classes, graph.nodes)
        stages = [stage._replace(macs=result["macs"]["sparse_features"])]
        result["energy"] = {
            name: {
                "joules_per_node": alone and alone * gpu.joules_per_mac,
                **gpu_pipeline(gpu, stages, raw.link(stages), devices.host, graph.nodes),
            }
            for name, gpu in devices.profiles.items()
            if isinstance(gpu, Gpu)
        }
        return result


@also(recipes="recipe", grid="set")
def sweep(
    data: Repeated,
    *,
    out: str | Path = "runs/sweep",
    recipe: Repeated = "default",
    set: Pairs | None = None,
    seeds: int = 3,
    split: str = "auto",
    inductive: bool = False,
    verify: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Result:
    """Train every combination of data set, recipe, fields and seed.

    Args:
        data: One or several names or paths.
        out: The folder for summary.json, summary.csv and frontier.png. Trials that are finished
            there are not run again.
        recipe: One or several recipes, or "gcn", "sgc", "gat", "fastgcn" or "dagnn".
        set: The values to try for each field, as {"steps": [8, 16]}.
        seeds: How many seeds, from 0.
        split: As for `train`.
        inductive: As for `train`.
        verify: The test nodes of each trial to run on Lava.
        jobs: The local worker processes. By default, one a core.
        scheduler: The address of a Dask scheduler, whose workers then run the trials.
        **reading: `edges`, `label` and the like, as for `train`.
    """
    from neurograph.reports.figures import frontier, png

    if seeds < 1 or verify < 0 or (jobs is not None and jobs < 1):
        raise InputError("Seeds and jobs must be at least 1, and verify must not be negative.")
    grid, folder = axes(set), Path(out)
    options = json.dumps(as_reading(reading), default=str)
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    trials = [
        Trial(str(name), str(model), seed, changes, split, inductive, verify, options)
        for name, model in itertools.product(several(data), several(recipe))
        for changes in ([{}] if model in BASELINES else points)
        for seed in range(seeds)
    ]
    for name, mark in _OUTPUTS.items():
        spare(folder / name, mark)
    results = run_tasks(trials, folder, jobs, scheduler)
    groups = [
        {
            "data": first.data,
            "recipe": first.recipe,
            "changes": first.changes,
            **aggregate(results[at : at + seeds]),
        }
        for at, first in list(enumerate(trials))[::seeds]
    ]
    summary = {
        "folder": str(folder),
        "groups": groups,
        "failed": [
            {**asdict(t), **r} for t, r in zip(trials, results, strict=True) if "error" in r
        ],
        "mismatched_spikes": sum(r.get("lava", {}).get("mismatched_spikes", 0) for r in results),
        "passed": all(r.get("lava", {}).get("passed", True) for r in results),
    }
    rows = [
        {"data": each["data"], "recipe": each["recipe"], "changes": json.dumps(each["changes"])}
        | dict(leaves({key: value for key, value in each.items() if key != "changes"}))
        for each in groups
    ]
    outputs = files.to_json(summary), to_csv(rows), png(frontier(groups))
    files.write({folder / name: each for name, each in zip(_OUTPUTS, outputs, strict=True)})
    return summary
