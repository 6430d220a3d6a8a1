"""The tables of docs/papers.md."""

from dataclasses import replace

from bench import (
    DOCS,
    GRAPHS,
    PLANETOID,
    PUBLISHED,
    SPLIT_II,
    Bench,
    cell,
    lava_line,
    mean,
    seeds,
)

from neurograph.experiments.labelling import ACQUISITIONS, Curve, mean_curves
from neurograph.experiments.sweeping import BASELINES, Trial
from neurograph.reports.markdown import fill_section, markdown_table

PAGE = DOCS / "papers.md"
LAVA_NODES = 100
LAPLACIAN = {"features.positions": "laplacian"}
VARIANTS = {
    "DRSGNN: random walk, concatenated": {},
    "No positions": {"features.positions": "none"},
    "Fixed thresholds": {"neurons.thresholds": "fixed"},
    "One learned threshold": {"neurons.thresholds": "layer"},
    "Laplacian, concatenated": LAPLACIAN,
    "Random walk, second layer": {"features.integration": "layer"},
    "Laplacian, second layer": {**LAPLACIAN, "features.integration": "layer"},
    "Random walk, unlearnable": {"features.integration": "unlearnable"},
    "Laplacian, unlearnable": {**LAPLACIAN, "features.integration": "unlearnable"},
}


def _measure(bench: Bench, trials: dict) -> dict:
    tuned = bench.tuned(trials).items()
    return bench.means(
        {k: replace(t, verify=LAVA_NODES * (t.recipe not in BASELINES)) for k, t in tuned}
    )


def _split_one(data: str) -> str:
    return "auto" if data in PLANETOID else "per-class"


def zhu_table2(bench: Bench) -> None:
    published = dict(PUBLISHED["zhu_table2"])
    graphs = published.pop("datasets")
    trials = {
        (model, data, number): Trial(data, model, split=split)
        for model in reversed(published)
        for data in graphs
        for number, split in enumerate((_split_one(data), SPLIT_II))
    }
    found = _measure(bench, trials)
    rows = [
        [
            model,
            name,
            *(
                cell(found[model, d, number], p)
                for d, p in zip(graphs, figures[number], strict=True)
            ),
        ]
        for number, name in enumerate(("I", "II"))
        for model, figures in published.items()
    ]
    table = markdown_table(["Model", "Split", *graphs], rows)
    fill_section(PAGE, "zhu_table2", f"{table}\n\n{lava_line(found)}")


def zhao_table1(bench: Bench) -> None:
    published = PUBLISHED["zhao_table1"]
    spiking = _measure(
        bench, {(m, d): Trial(d, m) for d in GRAPHS for m in ("spikinggcn", "drsgnn")}
    )
    order = "sgc", "gcn", "fastgcn", "dagnn", "gat"
    found = spiking | _measure(bench, {(m, d): Trial(d, m) for m in order for d in GRAPHS})

    def table(models: tuple[str, ...], quoted: tuple[str, ...]) -> str:
        rows = [
            [
                data,
                *(cell(found[m, data], published[m][at]) for m in models),
                *(f"({published[m][at]})" for m in quoted),
            ]
            for at, data in enumerate(GRAPHS)
        ]
        return markdown_table(["Graph", *models, *quoted], rows)

    parts = (
        table(("spikinggcn", "drsgnn"), ("sdgnn", "gem")),
        lava_line(spiking),
        table(BASELINES, ()),
    )
    fill_section(PAGE, "zhao_table1", "\n\n".join(parts))


def zhao_variants(bench: Bench) -> None:
    published = PUBLISHED["zhao_variants"]
    graphs = published["datasets"]
    tuned = bench.tuned({data: Trial(data, "drsgnn") for data in graphs})
    trials = {
        (name, data): replace(trial, changes=trial.changes | changes, verify=LAVA_NODES)
        for data, trial in tuned.items()
        for name, changes in VARIANTS.items()
    }
    found = bench.means(trials)
    rows = [
        [name, *(cell(found[name, d], p) for d, p in zip(graphs, published[name], strict=True))]
        for name in VARIANTS
    ]
    fill_section(
        PAGE, "zhao_variants", f"{markdown_table(['Variant', *graphs], rows)}\n\n{lava_line(found)}"
    )


def choices(bench: Bench) -> None:
    """What the grids chose, on each graph's own split."""
    models = {"spikinggcn": GRAPHS, "spikinggcn-n": PLANETOID, "drsgnn": GRAPHS}
    tuned = bench.tuned({(m, d): Trial(d, m) for m, graphs in models.items() for d in graphs})
    for (model, data), trial in tuned.items():
        print(model, data, trial.changes)


def unstated_scalings(bench: Bench) -> None:
    """The two input scalings that the authors' code has and their paper does not mention."""
    scalings = {
        "As in eq. 5": {},
        "Each feature over its maximum": {"features.scaling": "max"},
        "0.05 added": {"features.offset": 0.05},
    }
    cases = {
        "citeseer, I": Trial("citeseer", "spikinggcn"),
        "pubmed, I": Trial("pubmed", "spikinggcn"),
        "pubmed, II": Trial("pubmed", "spikinggcn", split=SPLIT_II),
    }
    trials = {
        (name, case): replace(trial, changes=trial.changes | changes)
        for case, trial in bench.tuned(cases).items()
        for name, changes in scalings.items()
    }
    found = bench.means(trials, 3)
    rows = [[name, *(cell(found[name, case]) for case in cases)] for name in scalings]
    fill_section(PAGE, "unstated_scalings", markdown_table(["Rates", *cases], rows))


def active(bench: Bench) -> None:
    from neurograph.reports.figures import learning_curves, png

    models, graphs = ("gcn", "spikinggcn", "drsgnn"), ("cora", "acm")
    tasks = {
        data: [
            Curve(data, m, how, seed, split=_split_one(data))
            for how in ACQUISITIONS
            for m in models
            for seed in range(seeds(data))
        ]
        for data in graphs
    }
    curves = {data: mean_curves(tasks[data], results) for data, results in bench.run(tasks).items()}
    found = {
        (data, c["acquisition"], c["model"]): c | {"seeds": seeds(data)}
        for data in graphs
        for c in curves[data]
    }
    rows = [
        [
            how,
            model,
            *(
                cell(found.get((d, how, model), {}), p, "area")
                for d, p in zip(graphs, PUBLISHED["active"][f"{how} {model}"], strict=True)
            ),
        ]
        for how in ACQUISITIONS
        for model in models
    ]
    fill_section(PAGE, "active", markdown_table(["Acquisition", "Model", *graphs], rows))
    (DOCS / "images" / "active.png").write_bytes(png(learning_curves(curves)))


def plots(bench: Bench) -> None:
    """Accuracy against T, and one DRSGNN's thresholds, spikes and membranes."""
    import neurograph
    from neurograph.reports import figures

    steps, models = (5, 10, 25, 50, 100), ("spikinggcn", "drsgnn")
    tuned = bench.tuned({(m, d): Trial(d, m) for d in ("cora", "pubmed") for m in models})
    trials = {
        (*key, n): replace(t, changes=t.changes | {"steps": n})
        for key, t in tuned.items()
        for n in steps
    }
    found = bench.means(trials, 2)
    lines = {
        data: {m: [mean(found[m, data, n], "accuracy.test") for n in steps] for m in models}
        for data in ("cora", "pubmed")
    }
    run = neurograph.train("acm", recipe="drsgnn")
    pictures = {
        "steps": figures.accuracy_by_steps(steps, lines),
        "thresholds": figures.thresholds(run.report),
        "activity": figures.activity(run),
    }
    for name, figure in pictures.items():
        (DOCS / "images" / f"{name}.png").write_bytes(figures.png(figure))
