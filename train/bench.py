"""What the table scripts share: seeds, choices on validation data, and the cells of a table."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurograph.experiments.sweeping import Trial
from neurograph.experiments.trials import Result, aggregate, run_tasks
from neurograph.support.settings import read_toml

DOCS = Path(__file__).parents[1] / "docs"
PUBLISHED = read_toml(Path(__file__).with_name("published.toml"))
GRAPHS = PUBLISHED["zhao_table1"]["datasets"]
PLANETOID = GRAPHS[:3]
SMALL = [*PLANETOID, "acm"]
CLOSE = ["citeseer", "pubmed"]  # DRSGNN's settings differ by less than one seed's noise
DENSE = ["amazon_photo", "amazon_computers"]  # over a quarter of their input slots spike
SPLIT_II = "64/16/20"


def _values(field: str, *values: Any) -> list[dict[str, Any]]:
    return [{field: value} for value in values]


def _authors(tau: float, threshold: float, rate: float, height: float) -> dict[str, float]:
    fields = (
        "neurons.tau",
        "neurons.threshold",
        "training.learning_rate",
        "neurons.surrogate_height",
    )
    return dict(zip(fields, (tau, threshold, rate, height), strict=True))


def _schedule(annealed: bool, updates: int, width: float) -> dict[str, Any]:
    return {
        "training.anneal": annealed,
        "training.updates": updates,
        "neurons.surrogate_width": width,
    }


def grid(trial: Trial) -> list[list[dict[str, Any]]]:
    """What the papers leave out, as stages that are settled one after another."""
    if trial.recipe == "spikinggcn-n":
        return [
            *grid(replace(trial, recipe="spikinggcn")),
            _values("neurons.negative_factor", 0.25, 0.5, 2),
        ]
    if trial.recipe == "spikinggcn" and trial.data == "citeseer":
        heights = (8, 64) if trial.split == SPLIT_II else (1, 8)  # its offset makes trials slow
        return [_values("neurons.surrogate_height", *heights)]
    if trial.recipe == "spikinggcn" and trial.data in SMALL:
        return [_values("neurons.surrogate_height", 1, 8, 64)]
    if trial.recipe == "spikinggcn" and trial.data in DENSE:
        short, long = _schedule(False, 1200, 0.3), _schedule(True, 2400, 4)
        return [
            [
                _authors(80, 0.2, 0.002, 64) | short,
                _authors(32, 0.1, 0.02, 512) | short,
                _authors(32, 0.1, 0.002, 64) | long,
            ]
        ]
    if trial.recipe == "spikinggcn":
        return [[_authors(80, 0.2, 0.002, 64), _authors(32, 0.1, 0.02, 512)]]
    if trial.recipe == "drsgnn" and trial.data in CLOSE:
        return [
            _values("features.scaling", "clip", "max"),
            _values("training.weight_decay", 1, 4, 16),
            _values("features.position_size", 8, 2, 32),
            _values("steps", 200, 400),
        ]
    if trial.recipe == "drsgnn" and trial.data in SMALL:
        return [
            _values("training.weight_decay", 0.2, 1, 4),
            _values("training.share_floor", 0.1, 0.5),
            _values("neurons.leak", 0.02, 0),
            _values("training.learning_rate", 0.003, 0.001),
            _values("features.position_size", 8, 16),
            _values("steps", 200, 400),
        ]
    if trial.recipe == "drsgnn":
        scales = [
            {"neurons.threshold": t, "neurons.weight_range": r} for t, r in ((0.5, 0.5), (24, 2))
        ]
        stages = [_values("training.weight_decay", 0.002, 0.05), scales]
        short = _schedule(False, 600, 1) | {"training.learning_rate": 0.003}
        long = _schedule(True, 2400, 4) | {"training.learning_rate": 0.002}
        long |= {"training.weight_decay": 0.0002, "neurons.threshold": 3, "neurons.weight_range": 2}
        return stages + [[short, long]] * (trial.data in DENSE)
    return []


def _judges(trial: Trial) -> int:
    """The seeds that a point of the grid is tried with."""
    return 3 if trial.recipe == "drsgnn" and trial.data in CLOSE else 1


def seeds(trial: Trial) -> int:
    slow = trial.data == "citeseer" and trial.recipe.startswith("spikinggcn")
    first = trial.recipe == "spikinggcn" and trial.split != SPLIT_II
    return 10 if trial.data in PLANETOID and (first or not slow) else 3


@dataclass(frozen=True)
class Bench:
    folder: Path
    jobs: int | None

    def run(self, groups: Mapping[Any, list[Any]]) -> dict[Any, list[Result]]:
        results = iter(
            run_tasks([t for group in groups.values() for t in group], self.folder, self.jobs)
        )
        return {key: [next(results) for _ in group] for key, group in groups.items()}

    def tuned(self, trials: Mapping[Hashable, Trial]) -> dict[Any, Trial]:
        """Each trial with its grid's best point, by validation accuracy."""
        # DRSGNN's search starts from its grid's first points, whatever its recipe has stored.
        chosen = {
            key: replace(
                trial, changes={k: v for stage in grid(trial) for k, v in stage[0].items()}
            )
            if trial.recipe == "drsgnn"
            else trial
            for key, trial in trials.items()
        }
        for stage in range(max(len(grid(trial)) for trial in trials.values())):
            options = {
                key: [
                    replace(trial, changes={**trial.changes, **point})
                    for point in grid(trial)[stage]
                ]
                for key, trial in chosen.items()
                if stage < len(grid(trial))
            }
            tries = {
                (key, at): [replace(e, seed=seed) for seed in range(_judges(e))]
                for key, points in options.items()
                for at, e in enumerate(points)
            }
            found = {key: aggregate(results) for key, results in self.run(tries).items()}
            for key, points in options.items():
                scores = [
                    mean(found[key, n], "accuracy.validation") or 0 for n in range(len(points))
                ]
                chosen[key] = options[key][scores.index(max(scores))]
        return chosen

    def means(
        self, trials: Mapping[Hashable, Trial], count: int | None = None
    ) -> dict[Any, Result]:
        """Over the seeds. Only seed 1 is run on Lava, and on as many nodes as the trial says."""
        groups = {
            key: [
                replace(trial, seed=seed, verify=trial.verify * (seed == 1))
                for seed in range(count or seeds(trial))
            ]
            for key, trial in trials.items()
        }
        return {
            key: aggregate(found) | {"seeds": len(found)} for key, found in self.run(groups).items()
        }


def mean(result: Result, key: str) -> float | None:
    return result[key]["mean"] if key in result else None


def cell(result: Result, published: object = None, key: str = "accuracy.test") -> str:
    """Ours in per cent, then the published figure in brackets."""
    ours = "not run"
    if key in result:
        ours = f"{100 * result[key]['mean']:.1f} ± {100 * result[key]['deviation']:.1f}"
        if result["trials"] < result["seeds"]:
            ours += f" [{result['trials']} of {result['seeds']} seeds]"
    return ours if published is None else f"{ours} ({published})"


def count(value: float | None) -> str:
    return "not run" if value is None else f"{value:,.0f}"


def lava_line(results: Mapping[Any, Result]) -> str:
    checked = [each for each in results.values() if "lava.spikes" in each]
    nodes, differing = (
        sum(each[f"lava.{key}"]["mean"] for each in checked)
        for key in ("nodes", "mismatched_spikes")
    )
    return (
        f"One network of each of {len(checked)} spiking cells ran on Lava, "
        f"{nodes:,.0f} nodes in all: {differing:,.0f} spikes differed."
    )
