"""Plots. Figures are made without pyplot, so they need no screen and touch no global state."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.figure import Figure

from neurograph.network.emulator import trace
from neurograph.reports.wording import task_in, task_of
from neurograph.support.ownership import STAMP

if TYPE_CHECKING:
    from neurograph.evaluation.report import Report
    from neurograph.storage.runs import Run

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#882255")
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "neurograph",
    "axes.prop_cycle": cycler(color=COLOURS),
}
_MOST_OUTPUTS = 1000  # neurons that are drawn
_RASTER_DOTS = 4000  # more than this are drawn as a picture inside the SVG
styled = matplotlib.rc_context(_STYLE)


def literal(text: object) -> str:
    """Users' text is never read as mathematics."""
    return str(text).replace("$", r"\$")


@styled
def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Comment": STAMP.decode()})
    return buffer.getvalue()


@styled
def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def panels(count: int, width: float = 4.2, height: float = 3.1) -> tuple[Figure, list[Any]]:
    columns = min(max(count, 1), 3)
    rows = -(-max(count, 1) // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@styled
def activity(run: Run, node: int = 0) -> Figure:
    """One test node's input spikes, output spikes and output membranes."""
    network, name = run.network, run.network.outputs[0]
    ((trains, edges),) = run.test.given.parts(network, [run.test.places[node : node + 1]])
    spikes, voltage = (each[:, 0] for each in trace(network, trains, edges)[name])
    figure = Figure(figsize=(5.2, 5), layout="constrained")
    inputs, outputs, membrane = figure.subplots(3, sharex=True, height_ratios=(3, 2, 3))
    events, labelled = trains.events(), "score" in run.report
    right = run.classifier.task.marked(run.test.labels[node]) if labelled else []
    many = len(events.step) > _RASTER_DOTS
    inputs.scatter(events.step, events.input, s=4, color="#444444", linewidths=0, rasterized=many)
    inputs.set(ylabel="Input", ylim=(-1, network.inputs))
    if network.readout:  # the neurons that count towards a class
        right = np.flatnonzero((network.readout.weights[right] > 0).any(axis=0)).tolist()
    size, never = spikes.shape[1], network.reads_voltage
    voltage = voltage if never else voltage / network.populations[name].threshold
    for label in range(min(size, _MOST_OUTPUTS)):
        look = {"color": COLOURS[1], "zorder": 3} if label in right else {"color": "#8da3b5"}
        for sign, marker in (1, "|"), (-1, "x"):
            steps = np.flatnonzero(spikes[:, label] == sign)
            outputs.scatter(steps, np.full(len(steps), label), marker=marker, s=28, **look)
        membrane.plot(voltage[:, label], lw=1, **look)
    outputs.set(ylabel="Output neuron", ylim=(-0.7, min(size, _MOST_OUTPUTS) - 0.3))
    outputs.yaxis.get_major_locator().set_params(integer=True)
    membrane.set(xlabel="Step", ylabel="Membrane" if never else "Membrane / threshold")
    if not never:
        membrane.axhline(1, color="#444444", lw=0.7, ls="--")
        membrane.set_ylim(bottom=max(membrane.get_ylim()[0], -3))
    return figure


@styled
def thresholds(report: Report) -> Figure:
    history = report["training"]["history"]
    figure = Figure(figsize=(5.2, 5), layout="constrained")
    levels, score = figure.subplots(2, sharex=True)
    epochs = np.arange(1, len(history["loss"]) + 1)
    levels.plot(epochs, history["thresholds"], lw=1)
    levels.set(ylabel="Output thresholds (Lava units)")
    label, factor = task_of(report["data"]).score_axis
    scores = factor * np.array(history["validation"], dtype=float)
    score.plot(epochs[~np.isnan(scores)], scores[~np.isnan(scores)], ".-", lw=1, ms=3)
    score.axvline(history["kept_epoch"] + 1, color="#444444", lw=0.7, ls="--")
    score.set(xlabel="Epoch (the dashed one is kept)", ylabel=f"Validation {label}")
    return figure


@styled
def learning_curves(curves: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    figure, axes = panels(len(curves), 5, 3.8)
    dashes = {"sigma": "-", "entropy": "--", "random": ":"}
    for panel, (data, found) in zip(axes, curves.items(), strict=True):
        models = list(dict.fromkeys(curve["model"] for curve in found))
        for curve in found:
            panel.plot(
                np.arange(1, len(curve["accuracy"]) + 1),
                100 * np.array(curve["accuracy"]),
                dashes[curve["acquisition"]],
                color=COLOURS[models.index(curve["model"]) % len(COLOURS)],
                label=literal(f"{curve['model']}, {curve['acquisition']}"),
            )
        panel.set(title=literal(data), xlabel="Labels", ylabel="Test accuracy (%)")
        if found:
            panel.legend(fontsize=8)
    return figure


def _points(group: Mapping[str, Any]) -> list[tuple[str, float, float]]:
    """A group's (series, joules, score), on Loihi 1 if it spikes and on the cheapest GPU."""
    if not group["trials"]:
        return []
    name, score = group["recipe"], group[f"{task_in(group).metric}.test"]["mean"]
    figure = "pipeline_joules_per_node"
    if "events.synaptic_ops" not in group:
        gpus = (each["mean"] for key, each in group.items() if key.endswith(figure))
        return [(f"{name}, cheapest GPU", min(gpus), score)]
    chip = "Loihi 1" + " (does not fit)" * (group["energy.loihi1.fits"]["mean"] < 1)
    rival = (
        group[f"verdict.pipeline.{key}"]["mean"] for key in ("gpu_joules_per_node", "accuracy")
    )
    return [
        (f"{name}, {chip}", group[f"energy.loihi1.{figure}"]["mean"], score),
        (f"{name}'s rival, cheapest GPU", next(rival), next(rival)),
    ]


@styled
def frontier(groups: Sequence[Mapping[str, Any]]) -> Figure:
    """Score against the pipeline's modelled energy. A line joins each series' unbeaten points."""
    graphs = list(dict.fromkeys(group["data"] for group in groups))
    figure, axes = panels(len(graphs), 7.5 if len(graphs) == 1 else 5, 4.2)
    handles: dict[str, Any] = {}
    for data, panel in zip(graphs, axes, strict=True):
        own = [group for group in groups if group["data"] == data and group["trials"]]
        points = sorted(point for group in own for point in _points(group))
        for name in dict.fromkeys(point[0] for point in points):
            joules, score = np.array([point[1:] for point in points if point[0] == name]).T
            colour = COLOURS[[*handles, name].index(name) % len(COLOURS)]
            marker, face = ("s", "none") if name.endswith("GPU") else ("o", colour)
            handles[name] = panel.scatter(
                joules, 100 * score, marker=marker, edgecolors=colour, facecolors=face
            )
            best = score >= np.maximum.accumulate(score)
            panel.plot(joules[best], 100 * score[best], color=colour, lw=1)
        metric = task_in(own[0] if own else {}).metric_title
        panel.set(title=literal(data), xlabel="Modelled joules a node, whole pipeline")
        panel.set(xscale="log" if points else "linear", ylabel=f"Test {metric} (%)")
    if handles:
        figure.legend(handles.values(), map(literal, handles), loc="outside lower center", ncols=2)
    return figure


@styled
def accuracy_by_steps(
    steps: Sequence[int], lines: Mapping[str, Mapping[str, Sequence[float]]]
) -> Figure:
    figure, axes = panels(len(lines))
    for panel, (data, models) in zip(axes, lines.items(), strict=True):
        for model, accuracy in models.items():
            panel.plot(steps, 100 * np.array(accuracy, dtype=float), "o-", label=literal(model))
        panel.set(
            title=literal(data), xscale="log", xlabel="Time steps", ylabel="Test accuracy (%)"
        )
        panel.set_xticks(steps, map(str, steps))
        panel.minorticks_off()
        panel.legend()
    return figure


@styled
def energy_by_model(
    title: str, graphs: Sequence[str], joules: Mapping[str, Sequence[float]]
) -> Figure:
    figure, (panel,) = panels(1, 9, 3.6)
    width = 0.84 / len(joules)
    for number, (model, values) in enumerate(joules.items()):
        places = np.arange(len(graphs)) + width * (number + 0.5) - 0.42
        panel.bar(places, np.array(values, dtype=float), width, label=literal(model))
    panel.set(title=title, yscale="log", ylabel="Modelled joules a node")
    panel.set_xticks(range(len(graphs)), map(literal, graphs))
    figure.legend(loc="outside right center")
    return figure
