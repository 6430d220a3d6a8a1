"""Made-up graphs of any size, with planted classes and dense signed features."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

CLASSES, HOMOPHILY, SIGNAL = 40, 0.65, 0.2
# Nodes, edges and features.
SIZES = {
    "arxiv-sized": (170_000, 1_200_000, 128),
    "20k nodes": (20_000, 500_000, 100),
    "200k nodes": (200_000, 5_000_000, 100),
    "2M nodes": (2_000_000, 50_000_000, 100),
}


def write_graph(folder: Path, nodes: int, edges: int, features: int, as_columns: bool) -> Path:
    """nodes.csv and edges.csv, with the features as columns or in features.npy."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng([nodes, edges])
    ids = random.permutation(nodes).astype(np.int32)
    labels = np.argsort(ids) % CLASSES
    source = (nodes * random.random(edges, np.float32) ** 1.5).astype(np.int32) % nodes
    target = random.integers(nodes, size=edges, dtype=np.int32)
    alike = (target - target % CLASSES + source % CLASSES) % nodes
    target = np.where(random.random(edges, np.float32) < HOMOPHILY, alike, target)
    csv.write_csv(pa.table({"source": ids[source], "target": ids[target]}), folder / "edges.csv")
    centres = SIGNAL * random.standard_normal((CLASSES, features), np.float32)
    values = centres[labels] + random.standard_normal((nodes, features), np.float32)
    table = {"id": np.arange(nodes), "label": labels}
    if as_columns:
        table |= {f"x{number}": column for number, column in enumerate(values.T)}
    else:
        np.save(folder / "features.npy", values)
    csv.write_csv(pa.table(table), folder / "nodes.csv")
    return folder
