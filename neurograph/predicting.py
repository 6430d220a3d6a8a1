"""`predict`. With the emulator it imports neither torch nor Lava."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import Ratings, load
from neurograph.deploying import target_for
from neurograph.features.cache import caching_if_large
from neurograph.features.pairs import NEW, Pairs
from neurograph.reports.tables import columns_to_csv
from neurograph.storage.runs import Run, open_classifier
from neurograph.support import files, progress
from neurograph.support.errors import InputError
from neurograph.tasks.readout import STATUSES, Decision
from neurograph.training.classifier import Classifier

_HEADERS = b"id,class,status,", b"user,item,predicted_rating,status"
_NOVELTY = np.array(["ok", "new user", "new item", "new user and item"])


@dataclass(frozen=True)
class Predictions:
    ids: np.ndarray
    classes: np.ndarray  # names; empty text for a tie or a silent node
    # `ok`; `membrane` or `timing` if that decided between equal counts; `tie`; or `silent`
    status: np.ndarray
    counts: np.ndarray  # (nodes, classes) spikes
    class_names: tuple[str, ...]
    task: str = "nodes"

    def summary(self) -> dict[str, Any]:
        status = dict(Counter(self.status.tolist()))
        return {"task": self.task, "nodes": len(self.ids), "status": status}

    def _answers(self) -> dict[str, np.ndarray]:
        return {"id": self.ids, "class": self.classes}

    def columns(self) -> dict[str, np.ndarray]:
        spikes = zip(self.class_names, self.counts.T, strict=True)
        return {**self._answers(), "status": self.status, **{f"spikes_{n}": c for n, c in spikes}}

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


def _aligned(graph: Any, classifier: Classifier) -> Any:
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
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Predictions:
    """Answer for every node, image, graph or (user, item) pair with the stored preprocessing.

    `reading` goes to `load`. Rates are made here; shards of them go to `jobs` local processes,
    or to the workers of a Dask `scheduler`.
    """
    classifier = open_classifier(run)
    network, task = classifier.network, classifier.recipe.task
    if to is not None:
        _spare_other_files(Path(to))
    given = load(
        data, labelled=False, feature_names=classifier.feature_names, **{**reading, "task": task}
    )
    sizes = ", ".join(f"{size:,} {name}" for name, size in given.sizes.items())
    for line in f"{given.name}: {sizes}.", *given.notes:
        progress.note(line)
    target = target_for(backend, jobs=jobs, scheduler=scheduler)
    with caching_if_large(given):
        rates, edges = classifier.rates(_aligned(given, classifier)), classifier.edges(given)
        batches = classifier.batches(rates, np.arange(rates.samples))
        decision = Decision.joined(target.run(network, each, edges).decide() for each in batches)
    names = np.array([*classifier.class_names, ""], dtype=object)[decision.classes]
    status, counts = STATUSES[decision.status], decision.counts
    result = Predictions(given.ids, names, status, counts, classifier.class_names, task)
    if isinstance(given, Ratings) and isinstance(classifier.preprocessing, Pairs):
        user, item = classifier.preprocessing.places(given)
        result = RatingPredictions(
            **{**vars(result), "status": _NOVELTY[(user == NEW) + 2 * (item == NEW)]},
            users=given.users[given.pairs[:, 0]],
            items=given.items[given.pairs[:, 1]],
            ratings=classifier.recipe.prediction.answers(decision, classifier.class_names),
        )
    if to is not None:
        with files.replacing(Path(to)) as temporary, temporary.open("wb") as file:
            file.writelines(columns_to_csv(result.columns()))
    return result


def _spare_other_files(to: Path) -> None:
    """Only an earlier file of predictions may be replaced."""
    if to.is_file():
        with to.open("rb") as file:
            start = file.read(max(map(len, _HEADERS)))
        if start and not start.startswith(_HEADERS):
            raise InputError(f"{to} exists and does not hold predictions; choose another --to.")
