"""A trained classifier: all that it takes to go from data to a network's input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.data import Schema
from neurograph.features import Levels, Preprocessing
from neurograph.features.cleaning import without_features, without_unit
from neurograph.features.given import Given
from neurograph.features.matching import Match, with_columns
from neurograph.features.pairs import Pairs
from neurograph.features.pixels import Pixels
from neurograph.features.pooling import Pooled
from neurograph.features.ranges import Ranges
from neurograph.features.rates import Rates
from neurograph.features.splines import Splines
from neurograph.network import Network
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains, encode
from neurograph.tasks import Task
from neurograph.tasks.calibration import Calibration
from neurograph.training.recipe import Recipe

if TYPE_CHECKING:
    from scipy import sparse

Inputs = Levels | Preprocessing | Pixels | Splines | Pairs | Pooled | Given
_BATCH_VALUES, _LARGEST_BATCH = 2**25, 2**16


@dataclass(frozen=True)
class Classifier:
    network: Network
    preprocessing: Inputs
    recipe: Recipe
    seed: int
    class_names: tuple[str, ...]
    feature_names: tuple[str, ...] | None = None
    schema: Schema = Schema()  # noqa: RUF009
    ranges: Ranges | None = None
    raw_weights: bool = False  # edge weights keep their unit, as in runs of formats 1 and 2
    calibration: Calibration | None = None  # which runs of those formats lack

    @property
    def task(self) -> Task:
        return replace(self.recipe.prediction, calibration=self.calibration)

    def match(self, data: Any) -> Match:
        """New data, brought to the form of the training data and compared with it."""
        found, inputs = Match(data if self.raw_weights else without_unit(data)), self.preprocessing
        if isinstance(inputs, Pixels):
            found.pixels(inputs)
        elif isinstance(inputs, Pairs):
            found.pairs(inputs)
        elif self.ranges is not None:
            if self.feature_names != ():
                found.features(self.reading, self.feature_names, self.ranges)
            found.edges(self.ranges)
        if isinstance(inputs, Splines):
            found.positions(inputs)
        found.data = without_features(found.data, self.schema.copies)
        return found

    @property
    def reading(self) -> Schema:
        """What `load` needs to read new data as the training data was read."""
        return with_columns(self.schema, self.feature_names)

    def rates(self, data: Any) -> Rates:
        return self.preprocessing.rates(data, self.network.steps)

    def edges(self, data: Any) -> Edges | None:
        if isinstance(self.preprocessing, Pooled):
            return Edges.of_graphs(data, self.preprocessing.usual_nodes)
        return Edges.of_graph(data) if self.network.uses_edges else None

    def trains(self, rates: Rates, rows: np.ndarray) -> SpikeTrains:
        if rates.timed:
            return encode(rates.of(rows), self.recipe.steps, "listed", nodes=rows)
        return encode_as(self.recipe, rates.of(rows), self.seed, rows)

    def batches(self, rates: Rates, rows: np.ndarray) -> Iterator[SpikeTrains]:
        """The input of those rows, a bounded batch at a time; or that of a whole graph at once."""
        network = self.network
        if network.uses_edges:
            yield self.trains(rates, np.arange(rates.nodes))
            return
        widest = max(
            network.classes * network.steps, *(p.size for p in network.populations.values())
        )
        size = min(max(_BATCH_VALUES // widest, 256), _LARGEST_BATCH)
        for start in range(0, len(rows), size):
            yield self.trains(rates, rows[start : start + size])


def encode_as(
    recipe: Recipe,
    rates: sparse.csr_matrix | np.ndarray,
    seed: int,
    nodes: np.ndarray | None = None,
) -> SpikeTrains:
    return encode(rates, recipe.steps, recipe.encoder, seed=seed, nodes=nodes)
