"""Time every command and task on a small input and on one ten times as large, for docs/speed.md.

    python benchmarks/commands.py [JOB ...]

Run it on an otherwise idle machine. The inputs are made up, and no setting was chosen on them.
A job that had to compile a kernel is run again.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from measure import machine

from neurograph.reports.markdown import fill_section, markdown_table

PAGE, PACKAGE = (Path(__file__).parents[1] / each for each in ("docs/speed.md", "neurograph"))
SIZES = 2000, 20_000
_CLASSES, _FEATURES, _DEGREE, _GRAPH_NODES, _SIDE, _STEPS = 5, 24, 8, 10, 12, 16
_CALL = """
import pickle, sys, time, neurograph
name, given, options = pickle.load(sys.stdin.buffer)
import neurograph.training.search
function, started = getattr(neurograph, name), time.perf_counter()
function(*given, **options)
print(time.perf_counter() - started)
"""
# A child's peak starts at its parent's size, so a small process stands between them.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Job(NamedTuple):
    """`out` and `to` get a fresh place for each way; those of the command line are read later."""

    command: str
    given: tuple[str, ...]
    options: dict[str, Any]


JOBS = {
    "`run`": Job("run", ("nodes",), {"out": "run"}),
    "`run --directed`": Job("run", ("nodes",), {"directed": True, "out": "directed"}),
    "`run --recipe precomputed`": Job("run", ("nodes",), {"recipe": "precomputed", "out": "flat"}),
    "`run`, regression": Job(
        "run", ("values",), {"task": "regression", "label": "value", "out": "regression"}
    ),
    "`run`, several labels": Job("run", ("sets",), {"label": ["a", "b"], "out": "multilabel"}),
    "`run`, whole graphs": Job("run", ("graphs",), {"out": "pooled"}),
    "`run`, images": Job("run", ("images.npz",), {"epochs": 1, "out": "pictures"}),
    "`run`, ratings": Job("run", ("ratings.csv",), {"out": "rated"}),
    "`predict`": Job("predict", ("run", "nodes"), {"to": "answers.csv"}),
    "`simulate`": Job("simulate", ("run",), {}),
    "`explain`": Job("explain", ("run", "nodes"), {"node": "7"}),
    "`report`": Job("report", ("run",), {"to": "page.html"}),
    "`export --format lava`": Job("export", ("run",), {"format": "lava", "to": "stock"}),
    "`export --format nir`": Job("export", ("flat",), {"format": "nir", "to": "flat.nir"}),
    "`deploy`": Job("deploy", ("own.net",), {"input": "spikes.npy", "out": "deployed"}),
    "`sweep --seeds 2`": Job("sweep", ("nodes",), {"seeds": 2, "out": "swept"}),
    "`active --seeds 1`": Job("active", ("nodes",), {"seeds": 1, "labels": 15, "out": "curves"}),
}


def _graphs(folder: Path, random: np.random.Generator, nodes: int) -> None:
    """In the TU format. A graph's class decides how many of its nodes are of which kind."""
    folder.mkdir()
    owners = np.arange(nodes) // _GRAPH_NODES
    labels = random.integers(2, size=owners[-1] + 1)
    sources = np.tile(np.arange(nodes), 2)
    targets = owners[sources] * _GRAPH_NODES + random.integers(_GRAPH_NODES, size=len(sources))
    files = {
        "A": np.column_stack([sources, targets]) + 1,
        "graph_indicator": owners + 1,
        "graph_labels": labels,
        "node_labels": random.binomial(4, 0.4 + 0.2 * labels[owners]),
    }
    for name, values in files.items():
        np.savetxt(folder / f"made_{name}.txt", values, "%d", ", ")


def write_inputs(folder: Path, size: int) -> None:
    """With that many nodes, ratings over ten, images or samples of spikes."""
    import torch

    import neurograph
    from neurograph import nn

    random = np.random.default_rng(size)
    labels, sources = np.arange(size) % _CLASSES, random.integers(size, size=size * _DEGREE // 2)
    targets = random.integers(size, size=len(sources))
    alike = targets - targets % _CLASSES + labels[sources]
    edges = {"source": sources, "target": np.where(random.random(len(alike)) < 0.8, alike, targets)}
    values = random.normal(random.normal(0, 0.4, (_CLASSES, _FEATURES))[labels])
    features = {"id": np.arange(size)} | {f"x{n}": each for n, each in enumerate(values.T)}
    answers = {
        "nodes": {"label": labels},
        "values": {"value": labels + values[:, 0] + random.normal(0, 0.3, size)},
        "sets": {"a": labels % 2, "b": (labels + values[:, 0] > 2).astype(int)},
    }
    for name, columns in answers.items():
        (folder / name).mkdir()
        pd.DataFrame(edges).to_csv(folder / name / "edges.csv", index=False)
        pd.DataFrame(features | columns).to_csv(folder / name / "nodes.csv", index=False)
    _graphs(folder / "graphs", random, size)
    shapes = random.random((_CLASSES, _SIDE, _SIDE)) < 0.2
    images = (shapes[labels] * random.integers(256, size=(size, _SIDE, _SIDE))).astype(np.uint8)
    np.savez(folder / "images.npz", images=images, labels=labels)
    user, item = random.integers(size // 4, size=(2, 10 * size))
    rating = np.rint(1 + (user % 3 + item % 3) * random.uniform(0.7, 1, len(user))).astype(int)
    table = pd.DataFrame({"user": user, "item": item, "rating": rating})
    table.to_csv(folder / "ratings.csv", index=False)
    spikes = random.random((size, 64, _STEPS)) < 0.1
    np.save(folder / "spikes.npy", spikes)
    torch.manual_seed(0)
    neurons = nn.Neurons(threshold=0.2, thresholds="fixed")
    own = torch.nn.Sequential(nn.Dense(64, 32, neurons), nn.Dense(32, _CLASSES, neurons))
    neurograph.export(neurograph.deploy(own, spikes[:10]), folder / "own.net")


def through_the_command(job: Job, folder: Path) -> tuple[float, float]:
    """Seconds from process start to exit, and the gigabytes of its largest process."""
    words = [sys.executable, "-m", "neurograph", job.command, *job.given]
    for name, given in job.options.items():
        for value in given if isinstance(given, list) else [given]:
            words += [f"--{name}", *[str(value)] * (value is not True)]
    started = time.perf_counter()
    peak = _output(["-c", _PEAK, *words], folder)
    return time.perf_counter() - started, peak * 1024 / 1e9


def through_python(job: Job, folder: Path, place: str) -> float:
    """Seconds of the call, in a process that has imported torch."""
    options = {k: f"{place}-{v}" if k in ("out", "to") else v for k, v in job.options.items()}
    return _output(["-c", _CALL], folder, pickle.dumps((job.command, job.given, options)))


def _output(words: list[str], folder: Path, given: bytes = b"") -> float:
    done = subprocess.run([sys.executable, *words], cwd=folder, input=given, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return float(done.stdout)


def _compiled(job: Job, folder: Path) -> float:
    before = set(PACKAGE.rglob("*.nbc"))
    seconds = through_python(job, folder, "python")
    return (
        seconds if before == set(PACKAGE.rglob("*.nbc")) else through_python(job, folder, "again")
    )


def row(title: str, folders: list[Path]) -> list[str]:
    job = JOBS[title]
    called = [_compiled(job, folder) for folder in folders]
    (small, little), (large, much) = (through_the_command(job, folder) for folder in folders)
    cells = [f"{each:.1f}" for each in (small, large, *called)]
    growth = (
        f"{max(large / small, called[1] / called[0]):.1f}x",
        f"{much:.1f}",
        f"{much / little:.1f}x",
    )
    print(title, *cells, *growth, sep=" | ", file=sys.stderr)
    return [title, *cells, *growth]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            folder.mkdir()
            write_inputs(folder, size)
        rows = [row(title, folders) for title in sys.argv[1:] or JOBS]
    ways = [f"{way}, {size:,} (s)" for way in ("Command", "Python") for size in SIZES]
    table = markdown_table(["Job", *ways, "Time grows", "GB", "Memory grows"], rows)
    print(table := f"{table}\n\n{machine()}")
    if not sys.argv[1:]:
        fill_section(PAGE, "commands", table)
