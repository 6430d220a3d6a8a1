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
from neurograph.support.keywords import Repeated, also, as_reading, several
from neurograph.training.recipe import Recipe, load_recipe

ACQUISITIONS = ("sigma", "entropy", "random")
PROTOCOLS = ("held-out", "paper")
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
    protocol: str = "held-out"

    def identity(self) -> str:
        name, task, contents = data_identity(self.data, self.reading)
        if task != "nodes":
            raise InputError(
                f"Active learning chooses among nodes with classes; {name} holds {held(task)}."
            )
        return repr((self, contents, _recipe(self.model, name)))

    def run(self) -> Result:
        from neurograph.training.active import learning_curve, papers_curve

        graph = cast(Graph, cached_graph(self.data, self.reading))
        how = _recipe(self.model, graph.name), self.acquisition, self.labels, self.seed
        if self.protocol == "paper":
            nodes, curve = papers_curve(graph, *how)
            area = float(np.trapezoid(curve, dx=1 / (len(curve) - 1))) if curve[1:] else curve[0]
        else:
            nodes, curve = learning_curve(graph, choose_split(graph, self.split, self.seed), *how)
            area = statistics.fmean(curve)
        return {"nodes": nodes, "accuracy": curve, "area": area}


def mean_curves(tasks: Sequence[Curve], results: Sequence[Result]) -> list[Result]:
    """One entry for each model and acquisition."""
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


@also(models="recipe", acquisitions="acquire")
def active(
    data: str | Path,
    *,
    out: str | Path = "runs/active",
    recipe: Repeated = ("spikinggcn", "drsgnn", "gcn"),
    acquire: Repeated = ACQUISITIONS,
    labels: int = 50,
    seeds: int = 3,
    split: str = "auto",
    protocol: str = "held-out",
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Result:
    """Draw learning curves from 1 label to `labels`, into curves.json and curves.png.

    Args:
        data: A data set's name or a path.
        out: The folder. Curves that are finished there are not run again.
        recipe: One or several recipes without teachers, or "gcn".
        acquire: One or several of "sigma", "entropy" and "random".
        labels: The label budget.
        seeds: How many seeds, from 0.
        split: As for `train`. Its test nodes are never labelled.
        protocol: "held-out", or "paper" for that of SpikingGCN's code, which takes no split.
        jobs: The local worker processes. By default, one a core.
        scheduler: The address of a Dask scheduler, whose workers then draw the curves.
        **reading: `edges`, `label` and the like, as for `train`.
    """
    from neurograph.reports.figures import learning_curves, png

    _check(several(acquire))
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol '{protocol}'; choose {' or '.join(PROTOCOLS)}.")
    if protocol == "paper" and split != "auto":
        raise InputError("The paper's protocol tests on all unlabelled nodes; drop --split.")
    if min(labels, seeds, 1 if jobs is None else jobs) < 1:
        raise InputError("Labels, seeds and jobs must be at least 1.")
    combinations = itertools.product(map(str, several(recipe)), several(acquire), range(seeds))
    options = json.dumps(as_reading(reading), default=str)
    tasks = [
        Curve(str(data), model, how, seed, labels, split, options, protocol)
        for model, how, seed in combinations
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


@also(model="recipe", acquisition="acquire")
def suggest(
    data: Graph | str | Path,
    count: int,
    *,
    recipe: str = "spikinggcn",
    acquire: str = "sigma",
    seed: int = 0,
    **reading: Any,
) -> list[str]:
    """The ids of the unlabelled nodes that are most worth labelling, the best first.

    Args:
        data: As for `load`.
        count: How many to list.
        recipe: The model whose uncertainty "entropy" goes by.
        acquire: "sigma", "entropy" or "random".
        seed: Decides that model's weights, and the random order.
        **reading: `edges`, `label` and the like, as for `train`.
    """
    from neurograph.training import active

    _check([acquire])
    graph = announced(load(data, **as_reading(reading | {"task": "nodes"})))
    known, pool = (
        np.flatnonzero(each) for each in (graph.labels != UNLABELLED, graph.labels == UNLABELLED)
    )
    if not 1 <= count <= len(pool):
        raise InputError(
            f"{graph.name} has {len(pool):,} unlabelled nodes, so {count} cannot be listed."
        )
    if acquire == "entropy" and graph.classes < 2:
        raise InputError("Entropy needs labels of two classes; start with --acquire sigma.")

    @cache
    def beliefs() -> np.ndarray:
        learner = active.new_learner(graph, _recipe(recipe, graph.name), seed)
        learner.learn(known, graph.labels[known], _SUGGESTION_UPDATES)
        return learner.answer(np.arange(graph.nodes))[1]

    ranked = active.acquire(acquire, graph, lambda nodes: beliefs()[nodes], known, pool, seed)
    nodes = itertools.islice(ranked, count)
    return graph.ids[list(nodes)].tolist()
