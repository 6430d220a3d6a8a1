"""The default beside the simple baselines and a GCN, for docs/results.md.

    python benchmarks/against_baselines.py [--out runs/default] [--jobs N] [DATA ...]

It needs the data sets' folders in NEUROGRAPH_DATA, and shares its trials with default.py. With
DATA, which are further folders of nodes and edges, the table has their rows as well.
"""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
from default import EVERY_NODE, GRAPHS, PAGE, SEEDS, exactness, finished

from neurograph.experiments.sweeping import Trial
from neurograph.experiments.trials import Result, aggregate, cached_graph
from neurograph.reports.markdown import fill_section, markdown_table

DATA = Path(os.environ["NEUROGRAPH_DATA"])
# Further graphs, with the column to predict where their files do not name it.
LABELS = {
    "cora_linqs": None,
    "cora_graphml": "class_name",
    "dblp_4057": None,
    "facebook_pages": "page_type",
    "twitch_engb": "mature",
    "twitch_ptbr": "mature",
    "twitch_karateclub": None,
    "football": "value",
    "polbooks/polbooks.gml": "value",
}
# Graphs with ten splits of their own, and whether their edges have a direction.
TEN_SPLITS = {"minesweeper": False, "squirrel_filtered": False, "squirrel_filtered_directed": True}
SIMPLE = {
    "Own features": ("own_features", "neighbours"),
    "Propagated features": ("propagated_features",),
    "Label propagation": ("label_propagation",),
}


def one_split(name: str, number: int, folder: Path) -> str:
    """A copy of the graph with only that split."""
    if not (path := folder / "splits" / f"{name}-{number}.npz").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays = np.load(DATA / name / f"{name}.npz")
        np.savez_compressed(path, **{k: v[number] if "mask" in k else v for k, v in arrays.items()})
    return str(path)


def _seeds(trial: Trial) -> range:
    """In a tiny graph, one test node is several points."""
    return range(20 if cached_graph(trial.data, trial.reading).nodes < 200 else SEEDS)


def groups(folder: Path, further: list[Path]) -> dict[str, list[Trial]]:
    """The first trial of each graph also runs on Lava."""
    plain = {name: Trial(name) for name in GRAPHS}
    for name, label in LABELS.items():
        reading = json.dumps({"label": label} if label else {})
        plain[Path(name).stem] = Trial(str(DATA / name), reading=reading)
    plain |= {each.name: Trial(str(each)) for each in further}
    found = {name: [replace(e, seed=seed) for seed in _seeds(e)] for name, e in plain.items()}
    for name, directed in TEN_SPLITS.items():
        paths = (one_split(name, number, folder) for number in range(10))
        found[name] = [Trial(path, reading=json.dumps({"directed": directed})) for path in paths]
    return {n: [replace(first, verify=EVERY_NODE), *rest] for n, (first, *rest) in found.items()}


def row(name: str, ours: Result, gcn: Result) -> list[str]:
    own = ours["accuracy.test"]
    rivals = [
        next(ours[key] for each in names if (key := f"simple_baselines.{each}.test") in ours)
        for names in SIMPLE.values()
    ]
    scores = [100 * each["mean"] for each in (*rivals, gcn["accuracy.test"])]
    first = f"{100 * own['mean']:.1f} ± {100 * own['deviation']:.1f}"
    return [name, first, *(f"{e:.1f}" for e in scores), f"{100 * own['mean'] - max(scores):+.1f}"]


def tables(ours: dict[str, list[Result]], gcn: dict[str, list[Result]]) -> str:
    rows = [row(name, aggregate(ours[name]), aggregate(gcn[name])) for name in ours]
    areas = [100 * each["roc_auc"]["test"] for each in ours["minesweeper"]]
    return "\n\n".join(
        [
            markdown_table(["Graph", "Default", *SIMPLE, "GCN", "Lead"], rows),
            f"On Minesweeper the ROC-AUC is {mean(areas):.1f} ± {np.std(areas, ddof=1):.1f}.",
            exactness([each for results in ours.values() for each in results]),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("further", nargs="*", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("runs/default"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    wanted = groups(arguments.out, arguments.further)
    rivals = {n: [replace(e, recipe="gcn", verify=0) for e in each] for n, each in wanted.items()}
    found = (finished(each, arguments.out, arguments.jobs) for each in (wanted, rivals))
    print(text := tables(*found))
    fill_section(PAGE, "baselines", text)
