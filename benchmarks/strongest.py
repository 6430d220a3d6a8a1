"""Time training, inference and simulation beside the strongest peers, for docs/speed.md.

    python benchmarks/strongest.py [graph] [layers] [simulation]

Run it on an otherwise idle machine. Compiling is left out on both sides.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import graph_peers
import torch
from generated import write_graph
from measure import Work, contest, machine, seconds
from simulators import SIMULATORS
from stages import image_job, node_job

import neurograph
from neurograph import nn
from neurograph.features import Levels
from neurograph.network.edges import Edges
from neurograph.network.emulator import classify, emulate
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.spikes import encode

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
DENSE = 5000, 50_000, 128  # the nodes, edges and features of a generated graph

Row = tuple[str, str, float, dict[str, float]]  # the case, the work, our seconds, the peers'


def _timed(case: str, work: str, ours: Work, theirs: dict[str, Work]) -> Row:
    mine, others = contest(ours, theirs)
    return case, work, mine.seconds, {name: each.seconds for name, each in others.items()}


def _on_graph(case: str, graph: neurograph.Graph) -> Iterator[Row]:
    steps, edges = neurograph.load_recipe("default").steps, Edges.of(graph.adjacency)
    fired, labels = Levels.fit(graph).fired(graph), graph.labels.clip(0)
    task = graph_peers.Task(fired, edges.coefficients("normalised"), labels, graph.classes, steps)
    torch.manual_seed(0)
    block, trains = (
        nn.GraphConv(fired.shape[1], graph.classes, graph=edges),
        encode(fired, steps, "once"),
    )
    optimiser = torch.optim.Adam([e for e in block.parameters() if e.requires_grad], fused=True)

    def train() -> None:
        optimiser.zero_grad()
        logits = block.rates(trains) * steps
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels)).backward()
        optimiser.step()

    peers = {name: build(task) for name, build in graph_peers.PEERS.items()}
    yield _timed(case, "train", train, {name: each[0] for name, each in peers.items()})
    run = neurograph.train(graph, set={"teachers": [], "deep": None})  # so that it fires as usual

    def infer() -> None:
        classify(run.network, *run.test.given)

    yield _timed(case, "infer", infer, {name: each[1] for name, each in peers.items()})


def graph() -> Iterator[Row]:
    for name in "cora", "pubmed":
        yield from _on_graph(name, neurograph.load(name))
    with tempfile.TemporaryDirectory() as folder:
        yield from _on_graph(
            "dense features", neurograph.load(write_graph(Path(folder), *DENSE, False))
        )


def layers() -> Iterator[Row]:
    cora, photo = (node_job(neurograph.load(name), 32) for name in ("cora", "amazon_photo"))
    jobs = {
        "cora": cora,
        "amazon_photo": photo,
        "amazon_photo, 256 hidden": replace(photo, hidden=(256,)),
        "mnist, convolutions": image_job(),
    }
    for case, job in jobs.items():
        for work, (ours, theirs) in ("train", job.training()), ("infer", job.inference()):
            yield case, work, ours.seconds, {name: each.seconds for name, each in theirs.items()}


def simulation() -> Iterator[Row]:
    for name in "cora", "pubmed":
        run = neurograph.train(name)
        given = run.network, run.test.given
        theirs = {title: simulate(*given) for title, simulate in SIMULATORS.items()}
        yield name, "simulate", seconds(lambda g=given: emulate(g[0], *g[1])), theirs


def cells(case: str, work: str, ours: float, theirs: dict[str, float]) -> list[str]:
    best, *others = sorted(theirs, key=theirs.get)
    rest = "; ".join(f"{name} {theirs[name] / ours:.1f}x" for name in others)
    found = [case, work, f"{ours * 1e3:.1f}", best, f"**{theirs[best] / ours:.1f}x**", rest]
    print(*found, sep=" | ", file=sys.stderr)
    return found


if __name__ == "__main__":
    parts = {each.__name__: each for each in (graph, layers, simulation)}
    for part in sys.argv[1:] or parts:
        header = ["Case", "Work", "ms", "Fastest peer", "Its time over ours", "The others'"]
        table = markdown_table(header, [cells(*row) for row in parts[part]()])
        fill_section(PAGE, part, f"{table}\n\n{machine()}")
