"""`explain`. It imports neither torch nor Lava."""

from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import Graph
from neurograph.data.graph import OF_NODES
from neurograph.evaluation.attribution import Driver, Explanation, Neighbour, effects
from neurograph.features import Levels
from neurograph.features.cache import caching_if_large
from neurograph.network.emulator import emulate
from neurograph.predicting import matched
from neurograph.storage.runs import Run, open_run
from neurograph.support.errors import InputError
from neurograph.targets.target import Input

_KEPT = 6  # explanations in a run's report
_ON_THE_HOST = (
    "This network has no synapses along edges, so no neighbour sends it spikes. A feature here "
    "includes whatever the host has added to it from the neighbours."
)


def explain(
    run: Run | str | Path,
    data: Any = None,
    node: str | int | None = None,
    *,
    top: int = 10,
    force: bool = False,
    **reading: Any,
) -> Explanation:
    """The features and the neighbours whose spikes drove a node's answer.

    The result also goes into the run's report, whose page then draws it.

    Args:
        run: A `Run` or its folder.
        data: As for `predict`. By default, the input that the run keeps.
        node: The node's id.
        top: The most features, and the most neighbours, to list.
        force: Accept input that is plainly unlike the training data.
        **reading: `edges`, `features`, `column` and the like, as for `train`.
    """
    stored = open_run(run)
    classifier, network, task = stored.classifier, stored.network, stored.classifier.task
    if task.name not in (*OF_NODES, "spikes"):
        raise InputError(f"explain is for the nodes of a graph, and this run is on {task.name}.")
    if node is None or top < 1:
        raise InputError("Give the id of a node, and a top of at least 1.")
    given, ids, row = (
        _kept(stored, node) if data is None else _read(stored, data, node, force, reading)
    )
    whole = emulate(network, *given)
    # The inputs after those of the features are constant, or stand for positions.
    known = getattr(classifier.preprocessing, "column", np.arange(network.inputs))
    columns = np.append(known, np.full(network.inputs - len(known), -1))
    found, decision = effects(task, whole, given, row, columns), whole.decide()

    def feature(at: int) -> str:
        inputs, names = classifier.preprocessing, classifier.feature_names
        if (
            isinstance(inputs, Levels)
            and inputs.known
            and at >= inputs.width - len(inputs.known.keys)
        ):
            return "its identity"
        return names[at] if names else f"{'feature' if hasattr(inputs, 'column') else 'input'} {at}"

    def answer(at: int) -> str:
        own = task.answers(decision.take(np.array([at])), classifier.class_names)[0]
        if task.name == "regression":
            return ", ".join(f"{each:.4g}" for each in own)
        return task.classes(decision.take(np.array([at])), classifier.class_names)[0] or "none"

    def neighbours(sign: int) -> list[Neighbour]:
        strongest = _strongest(found.neighbours, sign, top)
        return [Neighbour(name=ids[at], effect=e, answer=answer(at)) for at, e in strongest]

    result = Explanation(
        node=ids[row],
        answer=answer(row),
        margin=found.margin,
        features=[
            Driver(name=feature(at), effect=effect)
            for at, effect in _strongest(found.features, 1, top)
        ],
        neighbours=neighbours(1),
        against=neighbours(-1),
        degree=int(given.edges.degrees[row]) if given.edges else 0,
        notes=[_ON_THE_HOST] * (task.name in OF_NODES and not network.uses_edges),
    )
    others = [each for each in stored.report.get("explanations", ()) if each["node"] != ids[row]]
    stored.report["explanations"] = [result, *others][:_KEPT]
    stored.save_report()
    return result


def _strongest(found: dict[int, float], sign: int, top: int) -> list[tuple[int, float]]:
    return sorted((e for e in found.items() if sign * e[1] > 0), key=lambda e: -abs(e[1]))[:top]


def _row(ids: list[str], node: str | int, where: str) -> int:
    if str(node) not in ids:
        raise InputError(f"{where} has no node '{node}'; its first are {', '.join(ids[:5])}.")
    return ids.index(str(node))


def _kept(run: Run, node: str | int) -> tuple[Input, list[str], int]:
    """The input, the id of each of its rows, and the node's row."""
    given = run.test.given
    ids = list(run.test.ids or map(str, given.trains.nodes))
    row = _row(ids, node, "The run")
    return (given, ids, row) if given.edges else (Input(given.trains[row : row + 1]), [ids[row]], 0)


def _read(
    run: Run, data: Any, node: str | int, force: bool, reading: dict[str, Any]
) -> tuple[Input, list[str], int]:
    classifier = run.classifier
    graph: Graph = matched(classifier, lambda: run.test, data, force, reading).data
    ids = graph.ids.astype(str).tolist()
    row = _row(ids, node, graph.name)
    with caching_if_large(graph):
        rates, edges = classifier.rates(graph), classifier.edges(graph)
        if edges is None:
            return Input(classifier.trains(rates, np.array([row]))), [ids[row]], 0
        trains = classifier.trains(rates, np.arange(graph.nodes))
    if graph.links is not None:
        return run.test.joined_by(graph, trains), [*ids, *run.test.ids], row
    return Input(trains, edges), ids, row
