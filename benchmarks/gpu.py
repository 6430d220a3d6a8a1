"""Time training on a GPU beside its peers, and write the table of docs/gpu.md.

    python benchmarks/gpu.py [CASE ...]

Each contestant compiles in a process of its own, and then has the card to itself.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gpu_peers
import torch
from generated import SIZES, write_graph

import neurograph
from neurograph import nn
from neurograph.evaluation.measured import captured
from neurograph.network.edges import Edges
from neurograph.reports.markdown import fill_section, markdown_table

PAGE = Path(__file__).parents[1] / "docs" / "gpu.md"
OURS, DENSITY, BATCH = "neurograph", 0.2, 1024
_ROUNDS, _TURN = 5, 0.04  # and the seconds for which a step is repeated in each


class Case(NamedTuple):
    graph: str | None  # without one, the layers are dense and take a batch of samples
    layers: int
    neurons: int
    steps: int = 12


CASES = {
    "cora": Case("cora", 1, 7),
    "minesweeper": Case("minesweeper", 6, 16),
    "squirrel": Case("squirrel_filtered", 3, 24),
    "arxiv-sized": Case("arxiv-sized", 6, 32),
    "dense": Case(None, 2, 256, 32),
}


def edges_of(name: str) -> Edges:
    from neurograph.data.datasets import DATASETS

    with tempfile.TemporaryDirectory() as folder:
        if name in SIZES:
            source = write_graph(Path(folder), *SIZES[name][:2], 1, False)
        else:
            source = name if name in DATASETS else Path(gpu_peers.DATA, name)
        return Edges.of(neurograph.load(source).adjacency)


class Ours(torch.nn.Sequential):
    def __init__(self, case: Case, edges: Edges | None) -> None:
        size, gains = (case.neurons, case.neurons), {"gain": 0.5, "input_gain": 0.5}
        super().__init__(
            *(
                nn.GraphConv(*size, graph=edges, **gains)
                if edges
                else nn.Dense(*size, nn.Neurons(leak=0.1))
                for _ in range(case.layers)
            )
        )

    def forward(self, spikes: torch.Tensor) -> torch.Tensor:
        return super().forward(spikes.permute(1, 2, 0)).permute(2, 0, 1)


def contestants(case: Case) -> dict[str, Callable[[Case, Edges | None], torch.nn.Module]]:
    return {OURS: Ours, **(gpu_peers.ALONG_EDGES if case.graph else gpu_peers.DENSE)}


def training_step(case: Case, name: str, device: str = "cuda") -> Callable[[], object]:
    """Forward from (steps, nodes, neurons) spikes on the card, a loss, and every gradient."""
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")  # TF32 holds Lava's weights exactly
    edges = edges_of(case.graph) if case.graph else None
    model = contestants(case)[name](case, edges).to(device)
    shape = case.steps, edges.nodes if edges else BATCH, case.neurons
    spikes, wanted = torch.rand(shape, device=device).lt_(DENSITY), torch.rand(shape[1:]).to(device)
    learned = [each for each in model.parameters() if each.requires_grad]

    def step() -> object:
        loss = torch.nn.functional.mse_loss(model(spikes).mean(dim=0), wanted)
        return torch.autograd.grad(loss, learned, allow_unused=True)

    return step


def seconds(work: Callable[[], object]) -> float:
    def timed(calls: int) -> float:
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    calls = int(_TURN / timed(1)) + 1
    return statistics.median(timed(calls) for _ in range(_ROUNDS))


def _contestant(case: str, name: str, pipe: multiprocessing.connection.Connection) -> None:
    works = {}
    try:
        step = training_step(CASES[case], name)
        step(), step()
        works["plain"] = step
        if "SLAYER" not in name:  # its kernels ignore the current stream
            works["graph"] = captured(step)
        torch.cuda.synchronize()
    except Exception as error:
        print(f"{case}, {name}: {error!r}", file=sys.stderr)
    pipe.send("ready")
    pipe.recv()
    pipe.send({way: seconds(work) for way, work in works.items()})


def race(cases: list[str], quiet: Callable[[], object] = lambda: None) -> str:
    """`quiet` returns once nothing else uses the machine."""
    context, pipes, rows = multiprocessing.get_context("spawn"), {}, []
    for case in cases:
        for name in contestants(CASES[case]):
            pipes[case, name], theirs = context.Pipe()
            context.Process(target=_contestant, args=(case, name, theirs), daemon=True).start()
    for pipe in pipes.values():
        pipe.recv()
    quiet()
    for (case, name), pipe in pipes.items():
        pipe.send("go")
        times = pipe.recv()
        ours = times if name == OURS else ours  # noqa: F821
        cells = [f"{times[way] * 1e3:.2f}" if way in times else "" for way in ("plain", "graph")]
        ratio = min(times.values()) / min(ours.values()) if times and ours else float("nan")
        title = "{}, {} x {}".format(case, *CASES[case][1:3]) * (name == OURS)
        rows.append([title, name, *cells, f"{ratio:.1f}x" * (name != OURS)])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["Case", "Contestant", "ms", "As a CUDA graph", "Its best over ours"]
    machine = f"{torch.cuda.get_device_name()} with torch {torch.__version__}"
    return f"{markdown_table(header, rows)}\n\nMeasured on an {machine}."


if __name__ == "__main__":
    print(table := race(sys.argv[1:] or list(CASES)))
    if not sys.argv[1:]:
        fill_section(PAGE, "peers", table)
