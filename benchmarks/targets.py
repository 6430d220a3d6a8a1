"""The figures of docs/tasks.md for probabilities, numbers and several labels a node.

python benchmarks/targets.py [NAME ...], with the data sets' folders in NEUROGRAPH_DATA.
"""

import os
import statistics
import sys
from pathlib import Path
from typing import Any

import neurograph

SEEDS = range(2)
READING: dict[str, dict[str, Any] | None] = {
    "us_counties": {"label": "margin", "task": "regression"},
    "humloc": {"label": [f"place{n}" for n in range(14)]},
    "cora": None,
    "pubmed": None,
}


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"


def measure(name: str) -> None:
    data = Path(os.environ["NEUROGRAPH_DATA"], name) if READING[name] else name
    runs = [neurograph.train(data, seed=seed, reading=READING[name]) for seed in SEEDS]
    first, check = runs[0].report, neurograph.simulate(runs[0])["lava"]
    reports: list[Any] = [run.report for run in runs]
    for key in ("score", "teacher", "roc_auc", "calibration_error"):
        if key in first:
            print(name, key, spread([each[key]["test"] for each in reports]))
    for each in first["simple_baselines"].values():
        print(name, each["title"], f"{each['test']:.3f}")
    spikes = sum(each["spikes"] for each in check["populations"].values())
    print(name, f"{check['mismatched_spikes']:,} of {spikes:,} spikes differ on Lava")
    joules, operations = (
        first["energy"]["loihi1"]["joules_per_node"],
        first["events"]["synaptic_ops"],
    )
    print(name, f"{operations:,.0f} synaptic operations, {joules:.3g} J a node", flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or READING:
        measure(each)
