"""Running a network over any number of samples on the emulator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurograph.evaluation.rate_model import Counted, plain_rates
from neurograph.features.rates import Rates
from neurograph.hardware.load import Load
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts
from neurograph.tasks.readout import Decision
from neurograph.training.classifier import Classifier


class Outcome(NamedTuple):
    """Costs are means over the samples that ran."""

    rows: np.ndarray  # those samples: the ones asked for, or all of a graph's nodes
    decision: Decision
    plain: np.ndarray  # what the rate model predicts
    events: EventCounts
    filled: float  # the inputs whose rate is not 0
    dense_macs: float  # of the rate model
    sparse_macs: float
    load: Load  # its counts are those of the first batch
    activity: Activity | None  # of a whole graph

    def places(self, rows: np.ndarray) -> np.ndarray:
        order = np.argsort(self.rows, kind="stable")
        return order[np.searchsorted(self.rows, rows, sorter=order)]


def outcome(classifier: Classifier, rates: Rates, edges: Edges | None, rows: np.ndarray) -> Outcome:
    network, counted = classifier.network, Counted(edges)
    parts, events, filled, load = [], EventCounts(), 0, None
    for trains in classifier.batches(rates, rows):
        plain = classifier.task.read(plain_rates(network, trains, counted))
        activity = emulate(network, trains, edges)
        load = load or Load.of(activity, trains, edges)
        parts.append((trains.nodes, plain, *activity.decide()))
        events, filled = events + activity.events, filled + trains.matrix.nnz
    ran, plain, *decision = map(np.concatenate, zip(*parts, strict=True))
    whole, samples = (activity, rates.samples) if network.uses_edges else (None, len(ran))
    means = filled / samples, counted.dense / samples, counted.sparse / samples
    load = replace(load or Load(), nodes=len(ran), nodes_per_sample=len(ran) / samples)
    return Outcome(ran, Decision(*decision), plain, events / samples, *means, load, whole)
