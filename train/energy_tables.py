"""The papers' energy tables and charts by their own method, beside the full count."""

from bench import DOCS, PUBLISHED, Bench, count, mean

import neurograph
from neurograph.experiments.sweeping import Trial
from neurograph.hardware.profiles import load_profile
from neurograph.reports import figures
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.reports.wording import quantity
from neurograph.training.baselines import MODELS

PAGE = DOCS / "energy.md"
ZHU = PUBLISHED["zhu_table2"]["datasets"]
ZHAO = ["blogcatalog", "dblp", "flickr", "amazon_computers", "pubmed"]
STEPS, NODES = 200, 10_000
JOULES_PER_MAC = load_profile("titan_rtx").joules_per_mac


def _spiking(bench: Bench, recipe: str, graphs: list[str]) -> dict:
    """Seed 0 at T=200, with the rates of the papers' text."""
    changes = {"steps": STEPS, "features.offset": 0, "features.scaling": "clip"}
    return bench.means({data: Trial(data, recipe, changes=changes) for data in graphs}, 1)


def _macs(name: str, data: str, dense: bool) -> float:
    """Operations a node from the raw graph, with a sparse adjacency matrix."""
    graph = neurograph.load(data)
    width, degree = graph.features.shape[1], 1 + graph.adjacency.nnz / graph.nodes
    return MODELS[name](width, graph.classes).macs(
        width if dense else graph.features.nnz / graph.nodes, degree
    )


def _as_counted_by_zhu(data: str) -> dict[str, int]:
    """GCN pays for a dense adjacency matrix and not for its features; a spiking operation is a
    change of a membrane.
    """
    graph = neurograph.load(data)
    classes, hidden = graph.classes, MODELS["gcn"].hidden
    return {
        "gcn": graph.nodes * (hidden + classes + 2) + hidden * classes,
        "sgc": graph.features.shape[1] * classes,
        "spikinggcn": classes * (STEPS - 1),
    }


def zhu_tables_3_and_4(bench: Bench) -> None:
    spiking, printed = _spiking(bench, "spikinggcn", ZHU), PUBLISHED["zhu_table3"]
    theirs = {data: _as_counted_by_zhu(data) for data in ZHU}
    rows = []
    for model, thousands in printed.items():
        rows.append([model, "Printed", *(count(1000 * each) for each in thousands)])
        if model in theirs[ZHU[0]]:
            rows.append(["", "The paper's method", *(count(theirs[data][model]) for data in ZHU)])
        if model == "spikinggcn":
            rows.append(
                [
                    "",
                    "Synaptic operations",
                    *(count(mean(spiking[d], "events.synaptic_ops")) for d in ZHU),
                ]
            )
        else:
            both = (
                f"{count(_macs(model, d, True))} / {count(_macs(model, d, False))}" for d in ZHU
            )
            rows.append(["", "Full count, dense / sparse features", *both])
    fill_section(PAGE, "zhu_table3", markdown_table(["Model", "Count", *ZHU], rows))

    pubmed, printed = spiking["pubmed"], PUBLISHED["zhu_table4"]
    spikes = mean(pubmed, "events.input_spikes") + mean(pubmed, "events.output_spikes")
    gcn, sgc = theirs["pubmed"]["gcn"], theirs["pubmed"]["sgc"]
    lines = [
        ("GCN on TITAN RTX", "Printed", printed["gcn_operations"], printed["gcn_joules"]),
        ("", "The paper's method", NODES * gcn, NODES * gcn * JOULES_PER_MAC / 2),
        (
            "",
            "Full count, dense features",
            NODES * (macs := _macs("gcn", "pubmed", True)),
            NODES * macs * JOULES_PER_MAC,
        ),
        ("SGC on TITAN RTX", "Full count, classifier", NODES * sgc, NODES * sgc * JOULES_PER_MAC),
        ("SpikingGCN on ROLLS", "Printed", printed["spikes"], printed["spiking_joules"]),
        (
            "",
            "The paper's method",
            NODES * spikes,
            NODES * mean(pubmed, "energy.rolls.joules_per_node"),
        ),
        (
            "SpikingGCN on Loihi 1",
            "Full count, classifier",
            NODES * mean(pubmed, "events.synaptic_ops"),
            NODES * mean(pubmed, "energy.loihi1.joules_per_node"),
        ),
    ]
    rows = [[*names, f"{events:.3g}", quantity(joules)] for *names, events, joules in lines]
    fill_section(
        PAGE,
        "zhu_table4",
        markdown_table(["Model", "Count", "Operations or spikes", "Energy"], rows),
    )


def charts(bench: Bench) -> None:
    for name, graphs, recipes in (
        ("zhu", ZHU, ["spikinggcn"]),
        ("zhao", ZHAO, ["spikinggcn", "drsgnn"]),
    ):
        joules = {
            f"{model}, TITAN RTX": [_macs(model, data, True) * JOULES_PER_MAC for data in graphs]
            for model in ("gcn", "gat", "dagnn", "sgc")
        }
        for recipe in recipes:
            found = _spiking(bench, recipe, graphs)
            for chip, method in (
                ("rolls", "ROLLS, the papers' method"),
                ("loihi1", "Loihi 1, full count"),
            ):
                joules[f"{recipe}, {method}"] = [
                    mean(found[d], f"energy.{chip}.joules_per_node") for d in graphs
                ]
        figure = figures.energy_by_model(
            f"The graphs of {name.title()} et al.'s chart", graphs, joules
        )
        (DOCS / "images" / f"energy-{name}.png").write_bytes(figures.png(figure))
