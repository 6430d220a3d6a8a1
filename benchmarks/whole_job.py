"""Time whole commands, from process start to exit, and write that table of docs/speed.md.

    python benchmarks/whole_job.py [script] [together] [predict] [first]

Run it on an otherwise idle machine. The commands see no variable that sets threads.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from generated import write_graph
from measure import machine

from neurograph.data.datasets import find
from neurograph.reports.markdown import fill_section, markdown_table

ROOT = Path(__file__).parents[1]
SCRATCH = tempfile.TemporaryDirectory()
PLAIN = {k: v for k, v in os.environ.items() if not re.match("G?OMP|MKL|OPENBLAS|NUMBA_NUM", k)}
_ROUNDS, _LONG = 3, 10  # seconds
_GCN = """
import sys, torch
from torch_geometric import data, io, nn, transforms, utils
kind, place = sys.argv[1:]
if kind == "npz":
    data = transforms.RandomNodeSplit(num_val=0.1, num_test=0.8)(io.read_npz(place))
elif kind == "csv":
    import pandas
    nodes, edges = (pandas.read_csv(f"{place}/{name}.csv") for name in ("nodes", "edges"))
    x, y = torch.tensor(nodes.iloc[:, 2:].values).float(), torch.tensor(nodes.label.values)
    data = data.Data(x, utils.to_undirected(torch.tensor(edges.values.T)), y=y)
    data = transforms.RandomNodeSplit(num_val=0.1, num_test=0.8)(data)
else:
    data = transforms.NormalizeFeatures()(io.read_planetoid_data(place, kind))
model = nn.GCN(data.num_features, 16, 2, int(data.y.max()) + 1, dropout=0.5)
optimiser = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
for _ in range(200):
    optimiser.zero_grad()
    logits = model.train()(torch.nn.functional.dropout(data.x), data.edge_index)
    torch.nn.functional.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
    optimiser.step()
    with torch.no_grad():
        right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
    score = right[data.val_mask].float().mean().item()
"""

Command = list[object]
Row = tuple[str, float, str, float]  # a job and its seconds, then what it is compared with


def run(data: object, folder: str = "run") -> Command:
    out = Path(SCRATCH.name, folder)
    return ["-m", "neurograph", "run", data, "--device", "cpu", "--out", out, "--overwrite"]


def at_once(*commands: Command, **variables: str) -> float:
    started, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    running = [
        subprocess.Popen([sys.executable, *map(str, each)], env=PLAIN | variables, **quiet)
        for each in commands
    ]
    for process in running:
        errors = process.communicate()[1]
        if process.returncode:
            sys.exit(errors.decode())
    return time.perf_counter() - started


def medians(*jobs: list[Command]) -> list[float]:
    """The jobs take turns, after the first has warmed the caches. Long ones take one turn."""
    rounds = _ROUNDS if at_once(*jobs[0]) < _LONG else 1
    rounds = [[at_once(*job) for job in jobs] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def script() -> Iterator[Row]:
    tables = write_graph(Path(SCRATCH.name, "tables"), 5000, 25_000, 32, True)
    cases = {f"`run {name}`": (name, name, find(name)) for name in ("cora", "pubmed")}
    (file,) = find("amazon_computers").glob("*.npz")
    cases["`run amazon_computers`"] = "amazon_computers", "npz", file
    cases["`run` on CSV files of 5,000 nodes"] = tables, "csv", tables
    for job, (data, *source) in cases.items():
        ours, theirs = medians([run(data)], [["-c", _GCN, *source]])
        yield job, ours, "a PyG script that only trains a GCN", theirs


def together() -> Iterator[Row]:
    one, two = medians([run("cora")], [run("cora"), run("cora", "other")])
    yield "Two `run cora` at once", two, "one", one


def predict() -> Iterator[Row]:
    graph, folder = ROOT / "tests/stored/graph", Path(SCRATCH.name, "run")
    at_once(run(graph))
    command = ["-m", "neurograph", "predict", folder, graph, "--to", folder / "answers.csv"]
    bare = "import numpy, scipy.sparse, pandas"
    ours, theirs = medians([[*command, "--overwrite"]], [["-c", bare]])
    yield "`predict` for 90 nodes", ours, f"`{bare}`", theirs


def _read_only() -> str:
    """A copy of the package in which not even root can cache, since `__pycache__` is a file."""
    copy, unwanted = Path(SCRATCH.name, "installed"), shutil.ignore_patterns("__pycache__")
    for name in "neurograph", "train/recipes", "hw_models":
        shutil.copytree(ROOT / name, copy / name, ignore=unwanted)
    for package in copy.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    return str(copy)


def first() -> Iterator[Row]:
    empty = str(Path(SCRATCH.name, "kernels"))
    cold, warm = (at_once(run("cora"), NUMBA_CACHE_DIR=empty) for _ in range(2))
    yield "The first `run cora`, which compiles", cold, "the second", warm
    place = {"PYTHONPATH": _read_only(), "XDG_CACHE_HOME": str(Path(SCRATCH.name, "cache"))}
    cold, warm = (at_once(["-P", *run("cora")], **place) for _ in range(2))
    if not any(Path(place["XDG_CACHE_HOME"]).rglob("*.nbc")):
        sys.exit("The read-only installation did not use the user's cache.")
    yield "The same from a read-only installation", cold, "the second", warm


if __name__ == "__main__":
    parts = {each.__name__: each for each in (script, together, predict, first)}
    rows = [
        [job, f"{ours:.1f}", other, f"{theirs:.1f}", f"{ours / theirs:.2f}x"]
        for part in sys.argv[1:] or parts
        for job, ours, other, theirs in parts[part]()
    ]
    table = markdown_table(["Job", "s", "Compared with", "s", "Time taken"], rows)
    print(table := f"{table}\n\n{machine()}")
    if not sys.argv[1:]:
        fill_section(ROOT / "docs" / "speed.md", "whole", table)
