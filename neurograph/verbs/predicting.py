"""`predict`. With the emulator it imports neither torch nor Lava."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurograph import files, progress
from neurograph.classifier import Classifier
from neurograph.data import Graph, load
from neurograph.errors import InputError
from neurograph.network.readout import UNDECIDED, decide
from neurograph.reports.tables import rows_to_csv
from neurograph.runs import Run, open_classifier
from neurograph.verbs.deploying import execute

_BATCH = 65536  # nodes whose output spikes are held at once


@dataclass(frozen=True)
class Predictions:
    ids: np.ndarray
    classes: np.ndarray  # names; empty text for a tie or a silent node
    # `ok`; `timing` if the counts tie and the earlier spikes won; `tie`; or `silent`
    status: np.ndarray
    counts: np.ndarray  # (nodes, classes) spikes
    class_names: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {"nodes": len(self.ids), "status": dict(Counter(self.status.tolist()))}

    def to_csv(self) -> bytes:
        header = ["id", "class", "status", *(f"spikes_{name}" for name in self.class_names)]
        columns = self.ids, self.classes, self.status, *self.counts.T
        return rows_to_csv(header, zip(*(each.tolist() for each in columns), strict=True))


def _aligned(graph: Graph, classifier: Classifier) -> Graph:
    """Features go by name where both sides have names, and otherwise by position."""
    wanted, given = classifier.feature_names, graph.feature_names
    if wanted is None or given is None:
        if wanted != given:
            progress.note("Features are matched by position, since only one side names them.")
        return graph
    places = {name: place for place, name in enumerate(given)}
    if missing := [name for name in wanted if name not in places]:
        raise InputError(
            f"{graph.name} lacks the feature '{missing[0]}'; give `predict` the files themselves."
        )
    return (
        graph
        if wanted == given
        else replace(
            graph, features=graph.features[:, [places[n] for n in wanted]], feature_names=wanted
        )
    )


def predict(
    run: Run | str | Path,
    data: Any,
    *,
    to: str | Path | None = None,
    backend: str = "emulator",
    **reading: Any,
) -> Predictions:
    """Classify every node of a graph with the stored preprocessing. `reading` goes to `load`."""
    classifier = open_classifier(run)
    if to is not None:
        _spare_other_files(Path(to))
    graph = load(data, labelled=False, feature_names=classifier.feature_names, **reading)
    for line in f"{graph.name}: {graph.nodes:,} nodes, {graph.edges:,} edges.", *graph.notes:
        progress.note(line)
    network = classifier.network
    rates = classifier.preprocessing.rates(_aligned(graph, classifier), network.steps)
    batches = classifier.encode(rates.values).batches(_BATCH)
    decisions = [decide(execute(network, batch, backend).output) for batch in batches]
    classes, counts, silent = map(np.concatenate, zip(*decisions, strict=True))
    level = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) > 1
    status = np.select([silent, classes == UNDECIDED, level], ["silent", "tie", "timing"], "ok")
    names = np.array([*classifier.class_names, ""], dtype=object)[classes]
    result = Predictions(graph.ids, names, status, counts, classifier.class_names)
    if to is not None:
        files.write({Path(to): result.to_csv()})
    return result


def _spare_other_files(to: Path) -> None:
    """Only an earlier file of predictions may be replaced."""
    if to.is_file():
        with to.open("rb") as file:
            start = file.read(16)
        if start not in (b"", b"id,class,status,"):
            raise InputError(f"{to} exists and does not hold predictions; choose another --to.")
