"""Comparing two runs spike by spike. Accuracy alone hides nearly every lowering error."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NotRequired, TypedDict

import numpy as np

from neurograph.network import INPUT
from neurograph.network.activity import Activity
from neurograph.network.events import EventCounts
from neurograph.spikes import SpikeTrains

OUTPUT = "output"  # in place of a population, where only the network's output differs


class Sides(TypedDict):
    """In weight units. The expected side is the model's, and may not be known."""

    expected: float | None
    found: float


Difference = TypedDict(
    "Difference",
    {
        "population": NotRequired[str],
        "node": int,
        "class": int,  # the neuron
        "step": int,
        "expected": float,
        "found": float,
        "u": NotRequired[Sides],
        "v": NotRequired[Sides],  # before any reset
        "threshold": NotRequired[Sides],
        "cause": NotRequired[str | None],
        "reason": NotRequired[str],
    },
)


class Compared(TypedDict):
    spikes: int
    mismatched_spikes: int


class Comparison(Compared):
    """`spikes` are those of the test nodes' output."""

    first_difference: Difference | None
    populations: dict[str, Compared]  # over every node that ran


class Check(Comparison):
    nodes: int  # the test nodes
    events: dict[str, float]  # a node that ran
    fault: str | None  # why it failed though no spike differs
    passed: bool
    layout: NotRequired[str]


def compare(
    found: Activity, expected: Mapping[str, SpikeTrains], trained: np.ndarray, places: np.ndarray
) -> Comparison:
    """The populations that are `expected`, and the output at `places` against the `trained` one."""
    populations, first = {}, None
    for name in filter(expected.__contains__, found.network.depth):
        wanted, fired, neurons = (
            expected[name].matrix,
            found.spikes[name].matrix,
            expected[name].inputs,
        )
        rows, slots = (wanted != fired).nonzero()
        populations[name] = Compared(spikes=int(fired.nnz), mismatched_spikes=len(rows))
        if len(rows) and first is None:
            at = np.lexsort((slots, rows, slots // neurons))[0]
            step, neuron = divmod(slots[at], neurons)
            values = (each[rows[at], slots[at]] for each in (wanted, fired))
            first = _difference(name, found.nodes[rows[at]], neuron, step, *values)
    output = found.output(places)
    differs = output != trained
    if first is None and differs.any():
        step, row, label = np.argwhere(differs.transpose(2, 0, 1))[0]
        values = (each[row, label, step] for each in (trained, output))
        first = _difference(OUTPUT, found.nodes[places[row]], label, step, *values)
    anywhere = sum(each["mismatched_spikes"] for each in populations.values())
    return {
        "spikes": 0 if found.network.reads_voltage else int(np.abs(output).sum()),
        "mismatched_spikes": max(anywhere, int(differs.sum())),
        "first_difference": first,
        "populations": populations,
    }


def verify(
    found: Activity,
    expected: Activity,
    trained: np.ndarray,
    places: np.ndarray,
    priced: EventCounts | None = None,
    model: Comparison | None = None,
) -> Check:
    """Every population against the emulator's, and the output at `places` against the `trained`
    model's. `priced` is the events that a report gave for these same nodes, and `model` is how the
    emulator compared with every population of a user's model.
    """
    compared = compare(found, expected.spikes, trained, places)
    exact = not any(each["mismatched_spikes"] for each in compared["populations"].values())
    if exact and model and model["first_difference"]:
        compared = model | {"spikes": compared["spikes"]}
    fault = None if compared["first_difference"] else _fault(found, expected, priced)
    return {
        "nodes": len(places),
        **compared,  # type: ignore[typeddict-item]
        "events": asdict(found.events / len(found)),
        "fault": fault,
        "passed": not (compared["first_difference"] or fault),
    }


def _difference(population: str, *values: Any) -> Difference:
    node, neuron, step, expected, found = (int(e) if e % 1 == 0 else float(e) for e in values)
    place = {"node": node, "class": neuron, "step": step, "expected": expected, "found": found}
    return {"population": population, **place}  # type: ignore[typeddict-item]


def _fault(found: Activity, expected: Activity, priced: EventCounts | None) -> str | None:
    network, fired = found.network, {name for name, e in found.spikes.items() if e.matrix.nnz}
    if network.reads_voltage:
        feeding = {each.source for name in network.outputs for each in network.into(name)}
        if not feeding & (fired | ({INPUT} if found.events.input_spikes else set())):
            return "no spike reached the output, so equal voltages prove nothing"
    elif not fired & {*network.outputs}:
        return "no output neuron fired, so equal spikes prove nothing"
    if expected.membrane is not None and not np.array_equal(found.membrane, expected.membrane):  # type: ignore[arg-type]
        return "the membranes that break ties differ from the model's"
    seen = asdict(found.events / len(found))
    for counts in filter(None, (expected.events / len(expected), priced)):
        for name, count in asdict(counts).items():
            if not math.isclose(seen[name], count, rel_tol=1e-9):
                return f"it saw {seen[name]:,.6g} {name} a node, and {count:,.6g} were priced"
    return None
