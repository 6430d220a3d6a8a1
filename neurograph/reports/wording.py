"""Numbers and findings as plain text, for the terminal and the page alike."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from neurograph.reports.firing import diagnosis
from neurograph.tasks import TASKS, Task

if TYPE_CHECKING:
    from neurograph.evaluation.report import DataSummary, Report
    from neurograph.targets.verify import Check

_PREFIXES = ("f", "p", "n", "µ", "m", "")
_SIZES = ("images", "graphs", "ratings", "users", "items", "nodes", "edges", "features")


def quantity(value: float | None, unit: str = "J") -> str:
    if value is None:
        return "n/a"
    value = float(f"{value:.3g}")
    power = min(max(math.floor(math.log10(abs(value)) / 3), -5), 0) if value else 0
    return f"{value / 1000.0**power:.3g} {_PREFIXES[power + 5]}{unit}"


def percent(value: float | None) -> str:
    return "not trained" if value is None else f"{value:.1%}"


def span(values: list[float]) -> str:
    """A unit that both ends have is given once."""
    low, high = map(quantity, values)
    number, unit = low.split()
    return low if low == high else f"{number if high.endswith(f' {unit}') else low} to {high}"


def task_of(data: DataSummary) -> type[Task]:
    return TASKS.get(data["task"], Task)


def task_in(group: Mapping[str, Any]) -> type[Task]:
    """The first task whose score a sweep's group has."""
    return next((each for each in TASKS.values() if f"{each.metric}.test" in group), Task)


def host_layer(report: Report) -> str:
    name = report["network"].get("host_layer")
    if report["network"]["uses_edges"]:
        return (
            "The graph's edges are synapses, and carry "
            f"{report['events']['edge_synaptic_ops']:,.0f} operations "
            f"{task_of(report['data']).one}. The host only turns each node's own features into "
            "spikes, and reads the answer."
        )
    if name is None:
        return "Every trained layer spikes; none runs on the host."
    return (
        f"The first layer ({name}) runs on the host in floating point, and its neurons make the "
        f"input spikes. It is charged to the pipeline as {report['host_operations']['layer']:,.0f} "
        f"multiply-accumulates {task_of(report['data']).one}."
    )


def lava_check(check: Check | None, data: DataSummary, where: str = "Lava") -> str:
    if check is None:
        return "Not run on Lava yet; the simulate command does that."
    noun, tested = task_of(data).noun(), data["split"]["test"]
    among = f" of {tested:,}" * (check["nodes"] < tested)
    ran = f"{check['nodes']:,}{among} test {noun}s ran on {where}"
    first = check["first_difference"]
    if check["fault"]:
        return f"FAILED. {ran}, but {check['fault']}."
    if first is None:
        spikes = sum(each["spikes"] for each in check["populations"].values()) or check["spikes"]
        return f"{ran}: 0 of {spikes:,} spikes differ from the model's."
    return (
        f"MISMATCH. {ran} and {check['mismatched_spikes']:,} spikes differ from the trained "
        f"model's. The first is {noun} {first['node']}, neuron {first['class']} of "
        f"{first.get('population', 'output')}, "
        f"step {first['step']}: expected {first['expected']}, found {first['found']}."
        + "".join(f" {each}" for each in diagnosis(first))
    )


def describe(data: DataSummary) -> str:
    split, task, outputs = data["split"], task_of(data), len(data["class_names"])
    noun = task.noun()
    sizes = "".join(f"{data.get(size):,} {size}, " for size in _SIZES if size in data)
    taught = f"{split['train']:,} training, {split['validation']:,} validation and "
    return (
        f"{data['name']}: {sizes}{outputs} {task.outputs[outputs > 1]}; "
        f"{taught * bool(split['train'])}{split['test']:,} test {noun}s"
        f"{', held out inductively' * data['inductive']}."
    )
