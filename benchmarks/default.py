"""Train the default recipe on the papers' graphs, and write its tables in docs/results.md.

    python benchmarks/default.py [--out runs/default] [--jobs N]

Every finished trial is stored in --out, so the command can be stopped and repeated.
"""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from neurograph.experiments.sweeping import Trial
from neurograph.experiments.trials import Result, aggregate, leaves, run_tasks
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.reports.wording import quantity
from neurograph.support.settings import read_toml

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"
PUBLISHED = read_toml(ROOT / "train" / "published.toml")["zhao_table1"]
GRAPHS, SEEDS, EVERY_NODE = PUBLISHED["datasets"], 3, 10**9
COSTS = {
    "Synaptic operations": "events.synaptic_ops",
    "Of which along edges": "events.edge_synaptic_ops",
    "Loihi 1's events": "energy.loihi1.joules_per_node",
    "Its host": "energy.loihi1.pipeline_components.host",
    "Its whole pipeline": "energy.loihi1.pipeline_joules_per_node",
    "The cheapest GPU's": "verdict.pipeline.gpu_joules_per_node",
}


def finished[K](groups: Mapping[K, list[Any]], folder: Path, jobs: int | None) -> dict[K, list]:
    """The results of each group's trials."""
    wanted = [trial for group in groups.values() for trial in group]
    results = run_tasks(wanted, folder, jobs)
    for trial, result in zip(wanted, results, strict=True):
        if "error" in result:
            sys.exit(f"{trial}: {result['error']}")
    left = iter(results)
    return {key: [next(left) for _ in group] for key, group in groups.items()}


def trials(data: str, inductive: bool) -> list[Trial]:
    """Seed 0 of the transductive setting also runs on Lava."""
    return [
        Trial(data, seed=seed, inductive=inductive, verify=EVERY_NODE * (not (seed or inductive)))
        for seed in range(SEEDS)
    ]


def accuracy(means: dict[tuple[str, bool], Result]) -> str:
    keys = [(new, f"{who}.test") for new in (False, True) for who in ("accuracy", "teacher")]
    cells = [[means[data, new][key] for new, key in keys] for data in GRAPHS]
    rows = [
        [data, published, *(f"{100 * c['mean']:.1f} ± {100 * c['deviation']:.1f}" for c in row)]
        for data, published, row in zip(GRAPHS, PUBLISHED["drsgnn"], cells, strict=True)
    ]
    overall = (
        f"{100 * mean(c['mean'] for c in column):.1f}" for column in zip(*cells, strict=True)
    )
    rows.append(["Mean", f"{mean(PUBLISHED['drsgnn']):.1f}", *overall])
    header = "Graph; DRSGNN, published; Transductive; Its teachers; Inductive; Its teachers"
    return markdown_table(header.split("; "), rows)


def costs(results: dict[str, Result]) -> str:
    rows, values = [], []
    for data, result in results.items():
        values.append([dict(leaves(result))[key] for key in COSTS.values()])
        winner = {"chip": "Loihi 1", "gpu": "GPU"}.get(result["verdict"]["pipeline"]["winner"])
        unfit = "; does not fit Loihi 1" * (not result["energy"]["loihi1"]["fits"])
        rows.append([data, (winner or "Too close to call") + unfit])
    rows.append(["Geometric mean", ""])
    values.append(list(map(geometric_mean, zip(*values, strict=True))))
    cells = [
        [name, *(f"{count:,.0f}" for count in row[:2]), *map(quantity, row[2:]), winner]
        for (name, winner), row in zip(rows, values, strict=True)
    ]
    return markdown_table(["Graph", *COSTS, "Winner"], cells)


def exactness(results: list[Result]) -> str:
    checks = [each["lava"] for each in results if "lava" in each]
    spikes = sum(each["spikes"] for check in checks for each in check["populations"].values())
    passed, differing = (
        sum(each[key] for each in checks) for key in ("passed", "mismatched_spikes")
    )
    undecided = max(each["accuracy"]["undecided"] for each in results)
    propagation = max(each["host_operations"]["propagation"] for each in results)
    return (
        f"One network of each graph ran on Lava, and {passed} of {len(checks)} passed: "
        f"{differing:,} of {spikes:,} spikes differed. In all {len(results)} networks, at most "
        f"{undecided:.1%} of the test nodes had no answer, and the host did at most "
        f"{propagation:.0f} operations of propagation."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/default"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    wanted = {(data, new): trials(data, new) for new in (False, True) for data in GRAPHS}
    found = finished(wanted, arguments.out, arguments.jobs)
    fill_section(PAGE, "costs", costs({data: found[data, False][0] for data in GRAPHS}))
    fill_section(PAGE, "accuracy", accuracy({key: aggregate(e) for key, e in found.items()}))
