"""Where the joules go, and how the cost of a query changes with their rate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from neurograph.reports.decision import model, title
from neurograph.reports.figures import COLOURS, literal, styled
from neurograph.reports.wording import quantity, task_of

if TYPE_CHECKING:
    from neurograph.evaluation.report import Report

# Each part of a pipeline's energy, with its name and its colour. Blues are a chip's, reds a GPU's.
PARTS = {
    "host": ("Host, input and output", "#9aa5b1"),
    "synaptic_ops": ("Synapses", "#003f66"),
    "neuron_updates": ("Neurons", "#0072b2"),
    "spike_traffic": ("Spike traffic", "#009e73"),
    "readout": ("Reading out", "#8ecbf0"),
    "operations": ("Arithmetic", "#6e2c00"),
    "memory": ("Moving data", "#d55e00"),
    "launches": ("Kernel launches", "#f3b27a"),
    "measured": ("Measured", "#882255"),
    "static": ("Static power", "#3d4550"),
}
JOULES = FuncFormatter(lambda value, _: quantity(value))


@styled
def breakdown(report: Report) -> Figure:
    """The two sides of the verdict."""
    contest, figure = report["verdict"]["pipeline"], Figure((9.6, 2.5), layout="constrained")
    chip, gpu = report["energy"][contest["chip"]], report["energy"][contest["gpu"]]
    panel, handles = figure.subplots(), dict[str, Any]()
    for row, device in enumerate((chip, gpu)):
        left, (low, high) = 0.0, device["pipeline_joules_per_node_range"]
        for key, (name, colour) in PARTS.items():
            if joules := device["pipeline_components"].get(key):
                handles[name] = panel.barh(row, joules, 0.5, left, color=colour, edgecolor="white")
                left += joules
        reach = [[max(left - low, 0)], [max(high - left, 0)]]
        panel.errorbar(
            left, row + 0.37, xerr=reach, fmt="o", ms=3, color="#1c2430", lw=1, capsize=3
        )
        beside: Any = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
        panel.annotate(quantity(left), (left, row), weight="bold", **beside)
    names = title(chip), f"{title(gpu)},\n{model(report, contest['baseline'])}"
    panel.set_yticks([0, 1], map(literal, names))
    panel.set(ylim=(1.6, -0.4), xlim=(0, 1.08 * panel.get_xlim()[1]))
    panel.set_xlabel(f"Energy {task_of(report['data']).one}; each line is the constants' range")
    panel.xaxis.set_major_formatter(JOULES)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=5)
    return figure


@styled
def by_rate(report: Report) -> Figure | None:
    """None where the verdict knows no rate at which the winner could change."""
    contest, even = report["verdict"]["query"], report["verdict"]["break_even"]
    if even is None:
        return None
    figure = Figure((9.6, 3), layout="constrained")
    panel = figure.subplots()
    for name, colour in zip((contest["chip"], contest["gpu"]), COLOURS, strict=False):
        device = report["energy"][name]
        query, most = device["query"], 1 / (device["latency_seconds"] or 1)
        rates = np.geomspace(min(1, most / 100), most, 60)
        waiting = 1 / rates - 1 / most
        joules = query["joules"] + query["idle_watts"] * waiting
        panel.plot(rates, joules, "o-", color=colour, markevery=[-1], label=literal(title(device)))
        ends = zip(query["joules_range"], query["idle_watts_range"], strict=True)
        low, high = (each + idle * waiting for each, idle in ends)
        panel.fill_between(rates, low, high, color=colour, alpha=0.15, lw=0)
    if even["queries_per_second"]:
        panel.axvline(even["queries_per_second"], color="#444444", lw=0.7, ls="--")
    panel.set(xscale="log", yscale="log", xlabel="Queries a second", ylabel="Energy a query")
    panel.yaxis.set_major_formatter(JOULES)
    panel.legend()
    return figure
