"""Running a network over any number of samples, a bounded batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurograph.classifier import Classifier
from neurograph.features.rates import Rates
from neurograph.network import Network
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts, activity_events
from neurograph.network.readout import decide

_BATCH_VALUES, _LARGEST_BATCH = 2**25, 2**16


class Outcome(NamedTuple):
    classes: np.ndarray
    ratings: np.ndarray  # empty on other tasks
    plain_classes: np.ndarray  # by `plain_product`
    filled: np.ndarray  # the share of the samples in which each input's rate is not 0
    events: EventCounts


def batches(network: Network, rows: np.ndarray) -> Iterator[np.ndarray]:
    widest = max(
        network.classes * network.steps, *(each.neurons for each in network.layers.values())
    )
    size = min(max(_BATCH_VALUES // widest, 256), _LARGEST_BATCH)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def plain_product(network: Network, rates: sparse.csr_matrix) -> np.ndarray:
    """Class scores from the network's weights as products and rectifiers, with no time steps."""
    total = np.zeros((rates.shape[0], network.classes))
    for layers in network.branches:
        values = rates.toarray() if layers[0].windows else rates
        for layer in layers:
            if sparse.issparse(values):
                scores = values @ layer.weights.T.astype(np.float32)
            else:
                scores = layer.view.drive(values, layer.weights)
            by_filter = scores.reshape(-1, len(layer.weights))
            by_filter += 0 if layer.bias is None else layer.bias
            by_filter /= layer.threshold
            scores = by_filter.reshape(scores.shape)
            values = scores.clip(0, 1)  # a neuron fires at most once a step
        total += scores
    return total


def outcome(classifier: Classifier, rates: Rates, rows: np.ndarray) -> Outcome:
    network, parts = classifier.network, []
    filled, events = np.zeros(network.inputs), np.zeros(len(EventCounts.__annotations__))
    for batch in batches(network, rows):
        values = rates.of(batch)
        trains = classifier.encode(values, batch)
        activity = emulate(network, trains)
        decision, rated = decide(activity.output), classifier.recipe.task == "ratings"
        ratings = classifier.rating(decision.counts / network.steps) if rated else np.empty(0)
        parts.append((decision.classes, ratings, plain_product(network, values).argmax(axis=1)))
        filled += np.bincount(values.indices, minlength=network.inputs) / len(rows)
        events += np.array(astuple(activity_events(network, trains, activity))) * (
            len(batch) / len(rows)
        )
    classes, ratings, plain = map(np.concatenate, zip(*parts, strict=True))
    return Outcome(classes, ratings, plain, filled, EventCounts(*events.tolist()))
