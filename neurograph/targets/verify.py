"""Comparing two runs spike by spike. Accuracy alone hides nearly every lowering error."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from typing_extensions import NotRequired, TypedDict

from neurograph.network.activity import Activity
from neurograph.network.events import EventCounts

Difference = TypedDict(
    "Difference",
    {
        "population": NotRequired[str],
        "node": int,
        "class": int,
        "step": int,
        "expected": int,
        "found": int,
    },
)


class Compared(TypedDict):
    spikes: int
    mismatched_spikes: int


class Check(TypedDict):
    nodes: int  # the test nodes
    spikes: int  # of their output
    mismatched_spikes: int
    first_difference: Difference | None
    populations: dict[str, Compared]  # over every node that ran
    events: dict[str, float]  # the same, a node
    fault: str | None  # why it failed though no spike differs
    passed: bool
    layout: NotRequired[str]


def verify(
    found: Activity,
    expected: Activity,
    trained: np.ndarray,
    places: np.ndarray,
    priced: EventCounts | None = None,
) -> Check:
    """Every population against the emulator's, and the output at `places` against the `trained`
    model's. `priced` is the events that a report gave for these same nodes.
    """
    populations, first = {}, None
    for name, trains in found.spikes.items():
        wanted, fired = expected.spikes[name].matrix, trains.matrix
        rows, slots = (wanted != fired).nonzero()
        populations[name] = Compared(spikes=int(fired.nnz), mismatched_spikes=len(rows))
        if len(rows) and first is None:
            at = np.lexsort((slots, rows, slots // trains.inputs))[0]
            step, neuron = divmod(slots[at], trains.inputs)
            values = (each[rows[at], slots[at]] for each in (wanted, fired))
            first = _difference(name, found.nodes[rows[at]], neuron, step, *values)
    output = found.output(places)
    differs = output != trained
    if first is None and differs.any():
        row, label, step = where = np.unravel_index(differs.argmax(), differs.shape)
        node = found.nodes[places[row]]
        first = _difference("output", node, label, step, trained[where], output[where])
    events, anywhere = (
        found.events / len(found),
        [e["mismatched_spikes"] for e in populations.values()],
    )
    fault = None if first else _fault(found, expected, priced)
    return {
        "nodes": len(places),
        "spikes": int(np.abs(output).sum()),
        "mismatched_spikes": max(sum(anywhere), int(differs.sum())),
        "first_difference": first,
        "populations": populations,
        "events": asdict(events),
        "fault": fault,
        "passed": not (first or fault),
    }


def _difference(population: str, *values: Any) -> Difference:
    node, neuron, step, expected, found = map(int, values)
    place = {"node": node, "class": neuron, "step": step, "expected": expected, "found": found}
    return {"population": population, **place}  # type: ignore[typeddict-item]


def _fault(found: Activity, expected: Activity, priced: EventCounts | None) -> str | None:
    if not any(found.spikes[name].matrix.nnz for name in found.network.outputs):
        return "no output neuron fired, so equal spikes prove nothing"
    if expected.membrane is not None and not np.array_equal(found.membrane, expected.membrane):  # type: ignore[arg-type]
        return "the membranes that break ties differ from the model's"
    seen = asdict(found.events / len(found))
    for counts in filter(None, (expected.events / len(expected), priced)):
        for name, count in asdict(counts).items():
            if not math.isclose(seen[name], count, rel_tol=1e-9):
                return f"it saw {seen[name]:,.6g} {name} a node, and {count:,.6g} were priced"
    return None
