"""`predict`. With the emulator it imports neither torch nor Lava."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import Graph, Ratings, load
from neurograph.deploying import target_for
from neurograph.evaluation.evidence import Evidence
from neurograph.features.cache import caching_if_large
from neurograph.features.given import Given
from neurograph.features.matching import Match
from neurograph.reports.tables import columns_to_csv
from neurograph.storage.folders import spare
from neurograph.storage.runs import Run, open_classifier, open_run
from neurograph.support import files, ownership, progress
from neurograph.support.errors import InputError
from neurograph.support.keywords import as_reading
from neurograph.targets.target import Input
from neurograph.tasks.readout import STATUSES, Decision
from neurograph.training.classifier import Classifier


@dataclass(frozen=True)
class Predictions:
    ids: np.ndarray
    classes: np.ndarray  # names; empty text for a tie or a silent node
    # `ok`; `membrane` or `timing` if that decided between equal counts; `tie`; `silent`;
    # `rare class`; or what is odd about the row, such as `out of range`
    status: np.ndarray
    counts: np.ndarray  # (nodes, classes) spikes
    class_names: tuple[str, ...]
    task: str = "nodes"
    probabilities: np.ndarray | None = None  # (nodes, classes), if they were asked for

    def summary(self) -> dict[str, Any]:
        status = dict(Counter(self.status.tolist()))
        return {"task": self.task, "nodes": len(self.ids), "status": status}

    def _answers(self) -> dict[str, np.ndarray]:
        return {"id": self.ids, "class": self.classes}

    def columns(self) -> dict[str, np.ndarray]:
        details = self._named("spikes", self.counts) | self._named("p", self.probabilities)
        return {**self._answers(), "status": self.status, **details}

    def _named(self, prefix: str, values: np.ndarray | None) -> dict[str, np.ndarray]:
        columns = () if values is None else zip(self.class_names, values.T, strict=True)
        return {f"{prefix}_{name}": column for name, column in columns}

    def to_csv(self) -> bytes:
        return b"".join(columns_to_csv(self.columns()))


@dataclass(frozen=True, kw_only=True)
class RatingPredictions(Predictions):
    """`status` says whether training never saw the user, the item or both."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray

    def _answers(self) -> dict[str, np.ndarray]:
        return {"user": self.users, "item": self.items, "predicted_rating": self.ratings.round(4)}


@dataclass(frozen=True, kw_only=True)
class ValuePredictions(Predictions):
    """Numbers in the unit of the training values, or 0 and 1 for each of several labels.

    `classes` then has each node's labels, joined by semicolons.
    """

    values: np.ndarray  # (nodes, targets)

    def _answers(self) -> dict[str, np.ndarray]:
        return {"id": self.ids, **self._named("predicted", self.values)}


def matched(
    classifier: Classifier,
    evidence: Callable[[], Evidence],
    data: Any,
    force: bool,
    reading: dict[str, Any],
) -> Match:
    """New data, read as the training data was. It is refused if it is plainly unlike that."""
    if isinstance(classifier.preprocessing, Given):
        classifier.rates(data)  # which says why it cannot
    reading = as_reading(reading) | {"task": classifier.task.name, "trained": classifier.reading}
    if classifier.network.uses_edges:
        reading["known"] = lambda: evidence().ids
    match = classifier.match(load(data, **reading))
    given, faults = match.data, " ".join(match.faults)
    if faults and not force:
        raise InputError(
            f"{given.name} is not like the training data. {faults} To go on anyway, add --force."
        )
    sizes = ", ".join(f"{size:,} {name}" for name, size in given.sizes.items())
    for line in f"{given.name}: {sizes}.", *given.notes, *match.notes, *match.faults:
        progress.note(line)
    return match


def predict(
    run: Run | str | Path,
    data: Any,
    *,
    to: str | Path | None = None,
    overwrite: bool = False,
    force: bool = False,
    probabilities: bool = False,
    backend: str = "emulator",
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Predictions:
    """Answer for every node, image, graph or (user, item) pair with the stored preprocessing.

    Args:
        run: A `Run` or its folder.
        data: As for `load`. Its edges may lead to nodes of the training graph, which the given
            nodes then join.
        to: A CSV file to write the answers to.
        overwrite: Replace that file, even if neurograph did not write it.
        force: Accept input that is plainly unlike the training data.
        probabilities: Add each class's, as calibrated on the run's validation samples.
        backend: "emulator", "lava" or "loihi2".
        jobs: The local processes that share the nodes. By default, as many as pay.
        scheduler: The address of a Dask scheduler, whose workers then share them.
        **reading: `edges`, `features`, `column` and the like, as for `train`.
    """
    classifier = open_classifier(run)
    network, task = classifier.network, classifier.task
    if to is not None:
        spare(Path(to), ownership.PREDICTIONS, overwrite)
    evidence = cache(lambda: open_run(run).test)
    match = matched(classifier, evidence, data, force, reading)
    given, faults = match.data, match.faults
    target = target_for(backend, jobs=jobs, scheduler=scheduler)
    with caching_if_large(given):
        rates, edges = classifier.rates(given), classifier.edges(given)
        rows = np.arange(rates.samples)
        inputs = (Input(each, edges) for each in classifier.batches(rates, rows))
        if isinstance(given, Graph) and given.links is not None:
            progress.note(f"They join the training graph's {len(evidence().ids):,} nodes.")
            whole = evidence().joined_by(given, classifier.trains(rates, rows))
            inputs = (each for each in whole.parts(network, [rows]))
        decision = Decision.joined(target.classify(network, each) for each in inputs)
        decision = decision.take(rows)  # without the nodes that whole graphs pool
    names, status = classifier.class_names, STATUSES.astype(object)[task.statuses(decision)]
    if faults:
        status[(status != "tie") & (status != "silent")] = "forced"
    for word, rows in reversed(match.marks.items()):
        status[rows] = word
    classes, chances = task.classes(decision, names), None
    if probabilities:
        chances = task.probabilities(decision)
    result = Predictions(given.ids, classes, status, decision.counts, names, task.name, chances)
    if isinstance(given, Ratings):
        result = RatingPredictions(
            **vars(result),
            users=given.users[given.pairs[:, 0]],
            items=given.items[given.pairs[:, 1]],
            ratings=task.answers(decision, names),
        )
    elif not task.exclusive:
        result = ValuePredictions(**vars(result), values=task.answers(decision, names))
    if to is not None:
        with files.replacing(Path(to)) as temporary, temporary.open("wb") as file:
            file.writelines(columns_to_csv(result.columns()))
    return result
