"""What drove one node's answer: each feature and neighbour is taken away, and the network rerun."""

from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np
from scipy import sparse

from neurograph.network import EdgeProjection, Network
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import classify
from neurograph.support import progress
from neurograph.targets.target import Input
from neurograph.tasks import Task
from neurograph.tasks.readout import Decision

_TRIED = 100  # neighbours: those that send the most
_AROUND = 400  # nodes that answer to a removal; the spikes of all others are replayed


class Driver(TypedDict):
    name: str
    effect: float  # how far the margin falls without it, in spikes


class Neighbour(Driver):
    answer: str


class Explanation(TypedDict):
    node: str
    answer: str
    margin: float  # in spikes
    features: list[Driver]  # that helped the answer, the strongest first
    neighbours: list[Neighbour]
    against: list[Neighbour]  # the neighbours that worked against it
    degree: int
    notes: list[str]


class Effects(NamedTuple):
    margin: float
    features: dict[int, float]  # by column
    neighbours: dict[int, float]  # by row


class Margin:
    """A class's lead over the next. Where outputs do not compete, it is how far the highest one is
    from its rest, which stands for the mean value or for even odds.
    """

    def __init__(self, task: Task, decision: Decision) -> None:
        self.task, rates = task, decision.rates[0]
        won = task.decided(decision).classes[0] if task.exclusive else -1
        self.output = int(won if won >= 0 else rates.argmax())
        self.sign = 1 if task.exclusive or task.logits(rates)[self.output] >= 0 else -1

    def __call__(self, rates: np.ndarray) -> float:
        others = np.delete(rates, self.output) if self.task.exclusive else ()
        rival = max(others, default=getattr(self.task, "rest", 0))
        return float(self.sign * (rates[self.output] - rival) * self.task.steps)


def effects(task: Task, whole: Activity, given: Input, row: int, columns: np.ndarray) -> Effects:
    """`columns` has the feature of each input, or -1. `whole` is what the network did."""
    network, senders, rows = whole.network, np.zeros(0, int), np.array([row])
    if given.edges is not None:
        senders = _senders(whole, given.edges, row)[:_TRIED]
        further = given.edges.weights[: given.edges.nodes, senders].getnnz(axis=1).nonzero()[0]
        rows = np.array(list(dict.fromkeys([row, *senders, *further[:_AROUND]])))[:_AROUND]
    part = Input(given.trains[rows].compact(), given.edges and whole.part(given.edges, rows))
    margin = Margin(task, whole.decide().take(rows[:1]))
    fired = np.unique(columns[part.trains[:1].totals() > 0])
    fired = fired[fired >= 0].tolist()

    def without(changed: Input) -> float:
        advance(1)
        return margin(classify(network, *changed).rates[0])

    with progress.bar("Taking each away", 1 + len(fired) + len(senders)) as advance:
        full = without(part)
        features = {each: full - without(silenced(part, 0, columns == each)) for each in fired}
        neighbours = {int(e): full - without(cut(part, at, 0)) for at, e in enumerate(senders, 1)}
    return Effects(full, features, neighbours)


def _senders(whole: Activity, edges: Edges, row: int) -> np.ndarray:
    """The other nodes whose spikes reach that one, by how much they send."""
    sent = np.zeros(edges.nodes)
    for each in _along_edges(whole.network):
        coefficients = edges.coefficients(each.relation)[: edges.nodes, row].toarray().ravel()
        sent += (
            np.abs(coefficients)
            * np.abs(each.gains).mean()
            * whole.spikes[each.source].rates_per_node
        )
    sent[row] = 0
    return np.argsort(-sent, kind="stable")[: np.count_nonzero(sent)]


def _along_edges(network: Network) -> list[EdgeProjection]:
    return [each for each in network.projections if isinstance(each, EdgeProjection)]


def silenced(given: Input, row: int, inputs: np.ndarray) -> Input:
    """Without the spikes of one node on the inputs that are marked."""
    trains = given.trains.compact()
    rates = sparse.csr_matrix(trains.rates, copy=True)
    own = slice(*rates.indptr[row : row + 2])
    rates.data[own] *= ~inputs[rates.indices[own] % trains.inputs]
    rates.eliminate_zeros()
    return given._replace(trains=replace(trains, rates=rates))


def cut(given: Input, senders: int | np.ndarray, row: int) -> Input:
    """Without the spikes that those nodes send to one. All other coefficients stay as they are."""
    assert given.edges is not None
    edges, weights = given.edges, given.edges.weights
    sources = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    kept = ~(np.isin(sources, senders) & (weights.indices == row))
    weights = sparse.csr_matrix(
        (weights.data * kept, weights.indices, weights.indptr), weights.shape
    )
    relations = {name: each * kept for name, each in edges.relations.items()}
    return given._replace(edges=replace(edges, weights=weights, relations=relations))
