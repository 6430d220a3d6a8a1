"""The tables of docs/papers.md."""

from dataclasses import dataclass, replace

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
)

from neurograph import load_recipe
from neurograph.data import choose_split
from neurograph.experiments.labelling import ACQUISITIONS, Curve, mean_curves
from neurograph.experiments.sweeping import BASELINES, Trial
from neurograph.experiments.trials import Result, aggregate, cached_graph
from neurograph.features import Preprocessing
from neurograph.reports.markdown import fill_section, markdown_table

PAGE = DOCS / "papers.md"
LAVA_NODES, CURVES = 100, 2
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


@dataclass(frozen=True)
class Ceiling:
    """Logistic regression in floating point on a recipe's rates, with its best penalty."""

    data: str
    recipe: str
    split: str = "auto"
    seed: int = 0

    def identity(self) -> str:
        return repr((self, load_recipe(self.recipe, self.data).features))

    def run(self) -> Result:
        from sklearn.linear_model import LogisticRegression

        graph, recipe = cached_graph(self.data), load_recipe(self.recipe, self.data)
        rates = Preprocessing.fit(graph, recipe.features).rates(graph, recipe.steps)
        parts = vars(choose_split(graph, self.split, self.seed)).values()
        train, *held = ((rates.of(rows), graph.labels[rows]) for rows in parts)
        model, scores = LogisticRegression(fit_intercept=False, max_iter=60, warm_start=True), []
        for penalty in 100, 10, 1, 0.1, 0.01:
            model.set_params(alpha=penalty).fit(*train)
            scores.append([model.score(*each) for each in held])
        return {"accuracy": {"test": max(scores, key=lambda pair: pair[0])[1]}}


def ceilings(bench: Bench) -> None:
    """For the cells that stay short. Both models are one linear layer on those rates."""
    zhao, zhu = PUBLISHED["zhao_table1"], PUBLISHED["zhu_table2"]
    cases = {
        (data, "drsgnn", "auto"): zhao["drsgnn"][GRAPHS.index(data)]
        for data in ("acm", "coauthor_cs", "flickr", "blogcatalog")
    }
    for data in "acm", "pubmed":
        cases[data, "spikinggcn", SPLIT_II] = zhu["spikinggcn"][1][zhu["datasets"].index(data)]
    found = bench.run({case: [Ceiling(*case, seed) for seed in range(3)] for case in cases})
    rows = [[*case, cell(aggregate(found[case]) | {"seeds": 3}, p)] for case, p in cases.items()]
    header = ["Graph", "Rates of", "Split", "Logistic regression"]
    fill_section(PAGE, "ceilings", markdown_table(header, rows))


def active(bench: Bench) -> None:
    from neurograph.reports.figures import learning_curves, png

    models, graphs = ("gcn", "spikinggcn-active", "drsgnn"), ("cora", "acm")
    tasks = {
        data: [
            Curve(data, m, how, seed, protocol="paper")
            for how in ACQUISITIONS
            for m in models
            for seed in range(CURVES)
        ]
        for data in graphs
    }
    curves = {data: mean_curves(tasks[data], results) for data, results in bench.run(tasks).items()}
    found = {
        (data, c["acquisition"], c["model"]): c | {"seeds": CURVES}
        for data in graphs
        for c in curves[data]
    }
    rows = [
        [
            how,
            model,
            *(
                cell(found.get((d, how, model), {}), p, "area")
                for d, p in zip(
                    graphs, PUBLISHED["active"][f"{how} {model.split('-')[0]}"], strict=True
                )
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
        (*key, n): replace(t, changes=t.changes | {"steps": n, "features.scaling": "clip"})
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
