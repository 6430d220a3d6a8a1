"""Time neurograph beside its peers in one run, and write the tables of docs/speed.md.

    python benchmarks/speed.py [stages] [lava] [scale] [sampling]

Run it on an otherwise idle machine.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
from generated import SIZES, write_graph
from measure import machine, seconds
from stages import Row, graph_rows

import neurograph
from neurograph.data import graph as graphs
from neurograph.network import Network
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.targets.lava import Lava
from neurograph.targets.target import Input

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
SCRATCH = tempfile.TemporaryDirectory()
HEADER = ["Case", "Stage", "ms", "MB", "Fastest peer", "ms", "MB", "Ratio"]
SAMPLED = "pubmed", "amazon_computers", "coauthor_cs", "coauthor_physics", "flickr"
SCALED = "20k nodes", "200k nodes", "2M nodes"
STAGED = "cora", "amazon_photo", "arxiv-sized"


@cache
def source(name: str) -> str | Path:
    if name not in SIZES:
        return name
    return write_graph(Path(SCRATCH.name, name), *SIZES[name], False)


def _cells(case: str, rows: Iterable[Row]) -> Iterable[list[str]]:
    for number, (stage, (ours, theirs)) in enumerate(rows):
        cells = [case * (number == 0), stage, *ours.cells, "", "", "", ""]
        if theirs:
            peer = min(theirs, key=theirs.get)
            cells[4:] = peer, *theirs[peer].cells, f"**{theirs[peer].seconds / ours.seconds:.1f}x**"
        print(case, *cells[1:], sep=" | ", file=sys.stderr)
        yield cells


def stages() -> str:
    rows = [cells for name in STAGED for cells in _cells(name, graph_rows(source(name)))]
    return markdown_table(HEADER, rows)


def _race(case: str, network: Network, given: Input) -> list[str]:
    ours, started = seconds(partial(Lava().run, network, *given)), time.perf_counter()
    stock = Lava("chip").run(network, *given).output()
    theirs = time.perf_counter() - started
    differing = np.count_nonzero(stock != Lava().run(network, *given).output())
    spikes = f"{differing} of {stock.sum():,}"
    return [case, f"{ours:.2f}", f"{theirs:.1f}", f"**{theirs / ours:.1f}x**", spikes]


def lava() -> str:
    rows = []
    for name, recipe in ("cora", "default"), ("pubmed", "default"), ("cora", "precomputed"):
        run = neurograph.train(name, recipe=recipe)
        rows.append(_race(f"{name}, `{recipe}`", run.network, run.test.given))
    header = ["Run", "`abreast` (s)", "All stock (s)", "Ratio", "Spikes that differ"]
    return markdown_table(header, rows)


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


def scale() -> str:
    rows = []
    for name in SCALED:
        run = Path(SCRATCH.name, f"run of {name}")
        report, training = _command("train", source(name), "--out", run)
        _, predicting = _command("predict", run, source(name), "--to", run / "answers.csv")
        accuracies = (f"{report[each]['test']:.1%}" for each in ("accuracy", "teacher"))
        rows.append([*(f"{n:,}" for n in SIZES[name]), *training, *predicting, *accuracies])
        print(*rows[-1], report["seconds"], file=sys.stderr)
    header = "Nodes, Edges, Features, `train` (s), GB, `predict` (s), GB, Accuracy, Teachers"
    return markdown_table(header.split(", "), rows)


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


if __name__ == "__main__":
    parts = {each.__name__: each for each in (stages, lava, scale, sampling)}
    for part in sys.argv[1:] or parts:
        print(table := f"{parts[part]()}\n\n{machine()}")
        fill_section(PAGE, part, table)
