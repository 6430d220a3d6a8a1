"""The table and the plots of docs/tasks.md."""

from bench import DOCS, Bench

import neurograph
from neurograph.experiments.trials import spread
from neurograph.reports.encoding import encoding
from neurograph.reports.figures import png
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.storage.folders import NETWORK

# The seeds, and the figure of Zhu et al. 2022 (Tables 5, 6 and 7).
SETS = {
    "mnist": (1, "99.35%"),
    "mnist_superpixels": (3, "94.50%, on another set"),
    "ml-100k": (5, "RMSE 0.924"),
}


def _run(bench: Bench, name: str, seed: int) -> neurograph.Run:
    folder = bench.folder / "tasks" / f"{name}-{seed}"
    if not (folder / NETWORK).exists():
        neurograph.train(name, seed=seed, out=folder)
    return neurograph.open_run(folder)


def tasks(bench: Bench) -> None:
    """Seed 0 goes through Lava, and gives the events."""
    rows = []
    for name, (seeds, published) in SETS.items():
        runs = [_run(bench, name, seed) for seed in range(seeds)]
        report = runs[0].report
        if "lava" not in report:
            neurograph.simulate(runs[0], limit=1000 if name == "mnist" else None)
        rated, lava = "rmse" in report, report["lava"]
        mean, deviation = spread(
            run.report["rmse" if rated else "accuracy"]["test"] for run in runs
        ).values()
        rows.append(
            [
                f"`{name}`",
                f"RMSE {mean:.3f} ± {deviation:.3f}"
                if rated
                else f"{mean:.2%}" + f" ± {100 * deviation:.2f}" * (seeds > 1),
                seeds,
                published,
                report["steps"],
                f"{lava['mismatched_spikes']} of {lava['spikes']:,}, on {lava['nodes']:,} samples",
                f"{report['events']['synaptic_ops']:,.0f}",
                f"{report['host_operations'].get('layer', 0):,.0f}",
                f"{report['seconds']['train'] / 60:.1f}",
            ]
        )
        if not rated:
            (DOCS / "images" / f"encoding-{name}.png").write_bytes(png(encoding(runs[0])))
    header = (
        "Data; Test; Seeds; Published; Steps; Spikes that differ on Lava; Synaptic operations; "
        "Host layer's MACs; Minutes to train"
    )
    fill_section(DOCS / "tasks.md", "tasks", markdown_table(header.split("; "), rows))
