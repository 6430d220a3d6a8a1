"""Plots of what happens inside a network: rasters, traces, and what drove one answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from neurograph.network.populations import NEVER
from neurograph.reports.figures import COLOURS, literal, png, styled

if TYPE_CHECKING:
    from neurograph.evaluation.attribution import Explanation
    from neurograph.network.emulator import States

_FOR, _AGAINST, _GREY = COLOURS[0], COLOURS[1], "#444444"
_LONGEST_NAME = 22


class Shown(Figure):
    """Jupyter displays it without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)


@styled
def raster(spikes: Mapping[str, np.ndarray]) -> Figure:
    """A row of (neurons, steps) spikes for each population. Negative ones are orange."""
    figure = Shown((6.4, 0.5 + 1.2 * len(spikes)), layout="constrained")
    panels = figure.subplots(len(spikes), sharex=True)
    for panel, (name, own) in zip(panels, spikes.items(), strict=True):
        neurons, steps = own.nonzero()
        colours = np.where(own[neurons, steps] > 0, _GREY, _AGAINST)
        height = min(max(60 / len(own), 1.5), 7)
        panel.scatter(steps, neurons, height**2, colours, marker="|", lw=1.5, rasterized=True)
        panel.set(ylabel="Neuron", xlim=(-0.5, own.shape[1] - 0.5), ylim=(-0.7, len(own) - 0.3))
        panel.set_title(literal(f"{name}: {len(steps):,} spikes"), loc="left")
        for axis in panel.xaxis, panel.yaxis:
            axis.get_major_locator().set_params(integer=True, nbins=4 if axis is panel.yaxis else 9)
    panels[-1].set_xlabel("Step")
    return figure


@styled
def traces(name: str, states: States, thresholds: np.ndarray, neurons: Sequence[int]) -> Figure:
    """`states` are of one sample. A dot is a spike, and a dashed line a threshold."""
    figure = Shown((6.4, 4), layout="constrained")
    current, voltage = figure.subplots(2, sharex=True)
    for neuron in neurons:
        (line,) = current.plot(states.u[neuron], lw=1.2, label=f"neuron {neuron}")
        fired, colour = np.flatnonzero(states.spikes[neuron]).tolist(), line.get_color()
        voltage.plot(states.v[neuron], "-o", lw=1.2, ms=3.5, markevery=fired, color=colour)
        if thresholds[neuron] < NEVER:
            voltage.axhline(thresholds[neuron], lw=0.6, ls="--", color=colour)
    current.set_title(literal(name), loc="left")
    current.set(ylabel="Current u")
    voltage.set(xlabel="Step", ylabel="Voltage v")
    voltage.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def _short(text: str) -> str:
    return literal(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…")


@styled
def neighbourhood(explained: Explanation) -> Figure:
    """The node among the neighbours that moved its answer, beside the features that did."""
    figure = Shown((9.6, 4.2), layout="constrained")
    around, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    neighbours, features = [*explained["neighbours"], *explained["against"]], explained["features"]
    strongest = max((abs(each["effect"]) for each in neighbours), default=1)
    boxed: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8}
    for each, angle in zip(
        neighbours, np.linspace(0, 2 * np.pi, len(neighbours), False), strict=True
    ):
        place, colour = (np.sin(angle), np.cos(angle)), _FOR if each["effect"] > 0 else _AGAINST
        width = 0.6 + 5 * abs(each["effect"]) / strongest
        around.plot(*zip((0, 0), place, strict=True), color=colour, lw=width, alpha=0.75)
        text = f"{_short(each['name'])}\n{_short(each['answer'])}, {each['effect']:+.2f}"
        around.text(*place, text, bbox={"boxstyle": "round", "fc": "white", "ec": colour}, **boxed)
    text = f"{_short(explained['node'])}\n{_short(explained['answer'])}"
    around.text(0, 0, text, color="white", bbox={"boxstyle": "round", "fc": _GREY}, **boxed)
    around.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    around.set_title(f"{len(neighbours)} of its {explained['degree']:,} neighbours")
    around.set_axis_off()
    bars.barh(range(len(features)), [each["effect"] for each in features], 0.7, color=_FOR)
    bars.set_yticks(range(len(features)), [_short(each["name"]) for each in features])
    bars.set(ylim=(max(len(features), 6) - 0.5, -0.5), xlabel="Margin lost without it (spikes)")
    bars.set_title("Its own features")
    return figure
