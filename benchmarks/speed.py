"""Time neurograph beside its peers in one run, and write the tables of docs/speed.md.

    python benchmarks/speed.py [stages] [lava] [loading] [scale] [precomputed] [sampling] [gpu]

Run it on an otherwise idle machine.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import torch
from generated import SIZES, write_graph
from measure import contest, seconds
from scipy import sparse
from spiking import Job
from stages import TESTED, Row, graph_rows, image_job, node_job, spiking_rows

import neurograph
from neurograph.data import graph as graphs
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.spikes import encode
from neurograph.targets.lava import Lava

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
SCRATCH = tempfile.TemporaryDirectory()
HEADER = ["Case", "Stage", "ms", "MB", "Fastest peer", "ms", "MB", "Ratio"]
SAMPLED = "pubmed", "amazon_computers", "coauthor_cs", "coauthor_physics", "flickr"
# What else is trained on a graph, besides one layer at T=32.
VARIANTS = {
    "cora": {"T=200": {"steps": 200}, "256 hidden": {"hidden": (256,)}},
    "coauthor_physics": {},
    "amazon_photo": {"256 hidden": {"hidden": (256,)}},
    "arxiv-sized": {"256 hidden": {"hidden": (256,)}},
    "10x arxiv": {},
}


@cache
def source(name: str) -> str | Path:
    if name not in SIZES:
        return name
    return write_graph(Path(SCRATCH.name, name), *SIZES[name], name.endswith("CSV"))


def _cells(case: str, rows: Iterable[Row]) -> Iterable[list[str]]:
    for number, (stage, (ours, theirs)) in enumerate(rows):
        cells = [case * (number == 0), stage, *ours.cells, "", "", "", ""]
        if theirs:
            peer = min(theirs, key=theirs.get)
            cells[4:] = peer, *theirs[peer].cells, f"**{theirs[peer].seconds / ours.seconds:.1f}x**"
        print(case, *cells[1:], sep=" | ", file=sys.stderr)
        yield cells


def _peak() -> float:
    """Multiply-accumulates a second."""
    square, image = torch.rand(2048, 2048), torch.rand(32, 8, 8, 2048).permute(0, 3, 1, 2)
    products = (
        partial(torch.mm, square, square),
        partial(torch.conv2d, image, square[..., None, None]),
    )
    return 2048**3 / min(map(seconds, products))


def _throughput(jobs: dict[str, Job], times: dict[str, float], peak: float) -> str:
    rates = {case: job.synaptic_ops() / times[case] for case, job in jobs.items()}
    rows = [[case, f"{rate / 1e9:.1f}", f"{rate / peak:.0%}"] for case, rate in rates.items()]
    table = markdown_table(
        ["Emulating", "Billions of synaptic operations a second", "Share of the peak"], rows
    )
    return (
        f"{table}\n\nThe peak is what the vector units do in the fastest dense FP32 product: "
        f"{peak / 1e9:.0f} billion multiply-accumulates a second."
    )


def stages() -> str:
    table, jobs, times = [], {}, {}
    peak = _peak()  # first, since torch's threads are slow for their first second

    def add(case: str, rows: Iterable[Row]) -> None:
        kept: list[Row] = []
        table.extend(_cells(case, (kept.append(row) or row for row in rows)))
        times[case] = dict(kept)["emulate"][0].seconds

    for name, variants in VARIANTS.items():
        made: list[Job] = []
        add(name, graph_rows(source(name), made))
        jobs[name] = made[0]
        for title, changes in variants.items():
            jobs[f"{name}, {title}"] = replace(made[0], **changes)
            add(f"{name}, {title}", spiking_rows(jobs[f"{name}, {title}"]))
    jobs["mnist, convolutions"] = image_job()
    add("mnist, convolutions", spiking_rows(jobs["mnist, convolutions"]))
    return f"{markdown_table(HEADER, table)}\n\n{_throughput(jobs, times, peak)}"


def lava() -> str:
    job, rows = node_job(neurograph.load("cora"), 32), []
    network = job.ours("fixed").export(32)
    for nodes in TESTED, 10 * TESTED:
        trains = encode(sparse.vstack([job.test] * (nodes // TESTED)), 32, "bernoulli")
        ours = seconds(partial(Lava().run, network, trains))
        started = time.perf_counter()
        stock = Lava("chip").run(network, trains).output()
        theirs = time.perf_counter() - started
        differing = np.count_nonzero(stock != Lava().run(network, trains).output())
        spikes = f"{differing} of {stock.sum():,}"
        rows.append(
            [f"{nodes:,}", f"{ours:.2f}", f"{theirs:.1f}", f"**{theirs / ours:.1f}x**", spikes]
        )
    return markdown_table(
        ["Nodes", "Abreast (s)", "One at a time (s)", "Ratio", "Spikes that differ"], rows
    )


def loading() -> str:
    """A million edges among 100,000 nodes, from CSV files to a symmetric adjacency matrix."""
    random, rows = np.random.default_rng(0), []
    for kind, prefix in ("numbers", ""), ("text", "user"):
        ids = np.char.add(prefix, random.permutation(100_000).astype(str))
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "nodes.csv"), Path(folder, "edges.csv")
            nodes = {
                "id": ids,
                "x": random.random(len(ids)),
                "label": random.integers(5, size=len(ids)),
            }
            pd.DataFrame(nodes).to_csv(paths[0], index=False)
            pd.DataFrame(random.choice(ids, (10**6, 2)), columns=["source", "target"]).to_csv(
                paths[1], index=False
            )
            parsers = {path.name: partial(pd.read_csv, path) for path in paths}
            (ours, _), costs = contest(partial(neurograph.load, folder), parsers)
            parser = sum(each.seconds for each in costs.values())
        rows.append([kind, f"{ours * 1e3:,.0f}", f"{parser * 1e3:,.0f}", f"{ours / parser:.1f}x"])
    return markdown_table(
        ["Ids", "neurograph.load (ms)", "pandas.read_csv alone (ms)", "Time taken"], rows
    )


def _command(*arguments: object) -> tuple[dict, list[str]]:
    """A command's result, and its seconds and peak resident memory."""
    started = time.perf_counter()
    words = [sys.executable, "-m", "neurograph", *map(str, arguments), "--json"]
    # A child's peak starts at its parent's size, so a small process stands between them.
    between = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    result, kilobytes = subprocess.check_output(
        [sys.executable, "-c", between, *words]
    ).splitlines()
    return json.loads(result), [
        f"{time.perf_counter() - started:.0f}",
        f"{int(kilobytes) * 1024 / 1e9:.1f}",
    ]


def _from_files(recipe: str, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        run = Path(SCRATCH.name, f"{recipe} run of {name}")
        report, training = _command("train", source(name), "--recipe", recipe, "--out", run)
        _, predicting = _command("predict", run, source(name), "--to", run / "answers.csv")
        accuracies = (f"{report[each]['test']:.1%}" for each in ("accuracy", "teacher"))
        rows.append([name, *(f"{n:,}" for n in SIZES[name]), *training, *predicting, *accuracies])
        print(*rows[-1], report["seconds"], file=sys.stderr)
    header = "Graph, Nodes, Edges, Features, `train` (s), GB, `predict` (s), GB, Accuracy, Teachers"
    return markdown_table(header.split(", "), rows)


def scale() -> str:
    return _from_files("default", ["2M nodes"])


def precomputed() -> str:
    return _from_files("precomputed", SIZES)


def sampling() -> str:
    """What samples cost in accuracy, on real graphs that are small enough to be learned whole."""
    rows = []
    for name in SAMPLED:
        graph, cells = neurograph.load(name), []
        for large in graphs.LARGE, graph.nodes // 5:  # a sample is half of that
            with mock.patch.object(graphs, "LARGE", large):
                report = neurograph.train(graph, recipe="precomputed").report
            cells.append(f"{report['accuracy']['test']:.1%}")
        rows.append([name, f"{graph.nodes:,}", *cells])
    return markdown_table(["Graph", "Nodes", "Whole", "From samples of a tenth"], rows)


def gpu() -> str:
    graph = neurograph.load(source("arxiv-sized"))
    job, rows = node_job(graph, 32, trained=graph.nodes // 10, batch=1024, device="cuda"), []
    for case, hidden in ("arxiv-sized", ()), ("arxiv-sized, 256 hidden", (256,)):
        rows += _cells(case, spiking_rows(replace(job, hidden=hidden)))
    return f"{markdown_table(HEADER, rows)}\n\nThe card was an {torch.cuda.get_device_name()}."


if __name__ == "__main__":
    parts = {
        each.__name__: each for each in (stages, lava, loading, scale, precomputed, sampling, gpu)
    }
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = (
        f"Measured on {psutil.cpu_count()} cores ({processor[1] if processor else 'unnamed'}, "
        f"{torch.backends.cpu.get_cpu_capability()}) with torch {torch.__version__}."
    )
    for part in sys.argv[1:] or [p for p in parts if p != "gpu" or torch.cuda.is_available()]:
        table = f"{parts[part]()}\n\n{machine}"
        print(table)
        fill_section(PAGE, part, table)
