"""`active`: learning curves under a label budget, and advice on what to label next."""

import itertools
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from neurograph.data import UNLABELLED, Graph, choose_split, held, load
from neurograph.experiments.trials import (
    Result,
    announced,
    cached_graph,
    data_identity,
    run_tasks,
    spread,
)
from neurograph.storage.folders import spare
from neurograph.support import files, ownership
from neurograph.support.errors import InputError
from neurograph.training.recipe import Recipe, load_recipe

ACQUISITIONS = ("sigma", "entropy", "random")
_SUGGESTION_UPDATES = 300


def _recipe(model: str, dataset: str) -> Recipe | None:
    if model == "gcn":
        return None
    recipe = load_recipe(model, dataset)
    if recipe.teachers or recipe.search or recipe.edges:
        raise InputError(
            f"The recipe '{recipe.name}' makes choices on validation labels, which a label budget "
            "does not have. Use spikinggcn, drsgnn or gcn."
        )
    return recipe


def _check(acquisitions: Sequence[str]) -> None:
    for how in acquisitions:
        if how not in ACQUISITIONS:
            raise InputError(f"Unknown acquisition '{how}'; choose from {', '.join(ACQUISITIONS)}.")


@dataclass(frozen=True)
class Curve:
    data: str
    model: str
    acquisition: str
    seed: int = 0
    labels: int = 50
    split: str = "auto"
    reading: str = field(default="{}", repr=False)

    def identity(self) -> str:
        name, task, contents = data_identity(self.data, self.reading)
        if task != "nodes":
            raise InputError(
                f"Active learning chooses among nodes with classes; {name} holds {held(task)}."
            )
        return repr((self, contents, _recipe(self.model, name)))

    def run(self) -> Result:
        from neurograph.training.active import learning_curve

        graph = cast(Graph, cached_graph(self.data, self.reading))
        split, recipe = choose_split(graph, self.split, self.seed), _recipe(self.model, graph.name)
        nodes, curve = learning_curve(
            graph, split, recipe, self.acquisition, self.labels, self.seed
        )
        return {"nodes": nodes, "accuracy": curve, "area": statistics.fmean(curve)}


def mean_curves(tasks: Sequence[Curve], results: Sequence[Result]) -> list[Result]:
    """One entry for each model and acquisition. The area is the mean accuracy along the curve."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for task, result in zip(tasks, results, strict=True):
        if "error" not in result:
            groups.setdefault((task.model, task.acquisition), []).append(result)
    return [
        {
            "model": model,
            "acquisition": how,
            "trials": len(group),
            "area": spread(each["area"] for each in group),
            "accuracy": np.mean([each["accuracy"] for each in group], axis=0).tolist(),
        }
        for (model, how), group in groups.items()
    ]


def active(
    data: str | Path,
    *,
    out: str | Path,
    models: Sequence[str] = ("spikinggcn", "drsgnn", "gcn"),
    acquisitions: Sequence[str] = ACQUISITIONS,
    labels: int = 50,
    seeds: int = 3,
    split: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    reading: dict[str, Any] | None = None,
) -> Result:
    """Learning curves from 1 to `labels` labels; resumable, like `sweep`."""
    from neurograph.reports.figures import learning_curves, png

    _check(acquisitions)
    if min(labels, seeds, 1 if jobs is None else jobs) < 1:
        raise InputError("Labels, seeds and jobs must be at least 1.")
    combinations = itertools.product(models, acquisitions, range(seeds))
    tasks = [
        Curve(str(data), *each, labels, split, json.dumps(reading or {}, default=str))
        for each in combinations
    ]
    folder = Path(out)
    spare(curves := folder / "curves.json", ownership.SUMMARY_JSON)
    spare(plot := folder / "curves.png", ownership.STAMPED)
    results = run_tasks(tasks, folder, jobs, scheduler)
    failed = [{**vars(t), **r} for t, r in zip(tasks, results, strict=True) if "error" in r]
    summary = {"folder": str(folder), "curves": mean_curves(tasks, results), "failed": failed}
    picture = png(learning_curves({Path(data).name: mean_curves(tasks, results)}))
    files.write({curves: files.to_json(summary), plot: picture})
    return summary


def suggest(
    data: Graph | str | Path,
    count: int,
    *,
    model: str = "spikinggcn",
    acquisition: str = "sigma",
    seed: int = 0,
    reading: dict[str, Any] | None = None,
) -> list[str]:
    """The ids of the unlabelled nodes that are most worth labelling, the best first."""
    from neurograph.training.active import acquire, new_learner

    _check([acquisition])
    graph = announced(load(data, **{**(reading or {}), "task": "nodes"}))
    known, pool = (
        np.flatnonzero(each) for each in (graph.labels != UNLABELLED, graph.labels == UNLABELLED)
    )
    if not 1 <= count <= len(pool):
        raise InputError(
            f"{graph.name} has {len(pool):,} unlabelled nodes, so {count} cannot be listed."
        )
    if acquisition == "entropy" and graph.classes < 2:
        raise InputError("Entropy needs labels of two classes; start with --acquire sigma.")

    @cache
    def beliefs() -> np.ndarray:
        learner = new_learner(graph, _recipe(model, graph.name), seed)
        learner.learn(known, graph.labels[known], _SUGGESTION_UPDATES)
        return learner.answer(np.arange(graph.nodes))[1]

    ranked = acquire(acquisition, graph, lambda nodes: beliefs()[nodes], known, pool, seed)
    nodes = itertools.islice(ranked, count)
    return graph.ids[list(nodes)].tolist()
