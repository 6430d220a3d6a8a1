"""The graph, coloured by answer, by spikes and by core, and the cores that it fills."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import sparse

from neurograph.evaluation.repricing import stored_load
from neurograph.hardware.deployed import RECORDER
from neurograph.hardware.fit import check_fit
from neurograph.hardware.profiles import Chip, from_citations
from neurograph.network.edges import POOLED, Edges
from neurograph.network.emulator import emulate
from neurograph.reports.decision import title
from neurograph.reports.figures import COLOURS, literal, styled

if TYPE_CHECKING:
    from neurograph.hardware.mapping import Mapping
    from neurograph.storage.runs import Run

_NODES, _EDGES, _CORES = 3500, 12_000, 1024  # the most that are drawn
_ROUNDS, _REPELLED, _NAMED = 150, 5, 10
_SHADES = np.array([*COLOURS, *colormaps["tab20b"](np.arange(1, 20, 2)).tolist()], object)


def layout(links: sparse.csr_matrix) -> np.ndarray:
    """Neighbours attract and random pairs repel, from a start that is smoothed along the edges.

    The distances from the centre are then evened out, so that the nodes fill a disc.
    """
    random, nodes = np.random.default_rng(0), links.shape[0]
    (first, second), degrees = links.nonzero(), np.maximum(links.getnnz(axis=1), 1)[:, None]
    places = random.normal(size=(nodes, 2))
    for _ in range(30):
        places = (places + (links != 0) @ places / degrees) / 2
    points = (places / (np.median(np.abs(places)) or 1)) @ np.array([3, 3j])
    for rate in np.linspace(1, 0.02, _ROUNDS):
        apart = points[second] - points[first]
        pull = apart / (1 + 0.1 * np.abs(apart) ** 2)
        pull = np.bincount(first, pull.real, nodes) + 1j * np.bincount(first, pull.imag, nodes)
        away = points - points[random.integers(nodes, size=(_REPELLED, nodes))]
        push = (away / (0.3 + np.abs(away) ** 2) / (1 + 0.1 * np.abs(away) ** 2)).sum(axis=0)
        points = points + rate * (0.7 * pull / degrees[:, 0] + 1.5 * push - 0.02 * points)
    points -= np.median(points.real) + 1j * np.median(points.imag)
    points = np.exp(1j * np.angle(points)) * np.sqrt(np.abs(points).argsort().argsort())
    return np.column_stack([points.real, points.imag])


def _nearest(links: sparse.csr_matrix) -> np.ndarray:
    """All nodes, or those that the fewest hops reach from the one with the most edges."""
    if links.shape[0] <= _NODES:
        return np.arange(links.shape[0])
    start = int(links.getnnz(axis=1).argmax())
    near = sparse.csgraph.breadth_first_order(links, start, return_predecessors=False)
    return np.append(near, np.setdiff1d(np.arange(2 * _NODES) % links.shape[0], near))[:_NODES]


def _graph(panels: Any, run: Run, mapping: Mapping, activity: Any) -> int:
    """Returns the number of nodes that are drawn."""
    edges = cast(Edges, run.test.given.edges)
    weights = edges.weights[: len(activity)]
    links = (weights + weights.T).tocsr()
    shown = _nearest(links)
    links = links[shown][:, shown]
    places, ends = layout(links), np.transpose(sparse.triu(links, 1).nonzero())
    ends = ends[:: len(ends) // _EDGES + 1]
    look = {"s": min(max(12_000 / len(shown), 3), 40), "linewidths": 0, "rasterized": True}
    for panel in panels:
        lines = LineCollection(places[ends], colors="#c9d0d8", lw=0.25, zorder=0, rasterized=True)
        panel.add_collection(lines)
        panel.set_axis_off()
        panel.set_aspect("equal")
    task, names = run.classifier.task, run.report["data"]["class_names"]
    answered = shown
    if POOLED in edges.relations:  # a node shows the answer of the graph that it is in
        pools = edges.coefficients(POOLED)[shown] != 0
        answered = np.where(pools.getnnz(axis=1), np.ravel(pools.argmax(axis=1)), shown)
    decision = activity.decide().take(answered)
    if task.exclusive:
        classes = task.decided(decision).classes
        colours = [_SHADES[each % len(_SHADES)] if each >= 0 else "#cccccc" for each in classes]
        panels[0].scatter(*places.T, c=colours, **look)
        if len(names) <= _NAMED:
            dots = [Line2D([], [], marker="o", ls="", ms=4, color=c) for c in _SHADES[: len(names)]]
            labels = [literal(name[:14]) for name in names]
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "columnspacing": 0.6}
            panels[0].legend(dots, labels, ncols=4, fontsize=7, handletextpad=0, **place)
    else:
        panels[0].scatter(*places.T, c=decision.rates.mean(axis=1), cmap="viridis", **look)
    panels[0].set_title("Answer" if task.exclusive else "Mean output")
    fired = np.sum([each.rates_per_node[shown] for each in activity.spikes.values()], axis=0)
    dots = panels[1].scatter(*places.T, c=fired, cmap="magma_r", vmin=0, **look)
    bar = panels[1].inset_axes((0.2, -0.06, 0.6, 0.03))
    panels[1].figure.colorbar(dots, bar, orientation="horizontal")
    panels[1].set_title("Spikes fired")
    if len(panels) > 2:
        cores = mapping.populations[run.network.outputs[0]].of[shown]
        panels[2].scatter(*places.T, c=_SHADES[cores % len(_SHADES)].tolist(), **look)
        panels[2].set_title("Core of the output neurons")
    return len(shown)


def _cores(panel: Any, mapping: Mapping, per_chip: int, chip: str) -> None:
    """A bar for each core, as high as its scarcest resource is full."""
    start = 0
    for number, (name, cores) in enumerate(mapping.populations.items()):
        drawn = min(cores.number, max(_CORES * cores.number // mapping.cores, 1))
        fill = cores.fill[np.arange(drawn) * len(cores.fill) // drawn].clip(0.01, 1)
        edges, start = np.linspace(start, start + cores.number, drawn + 1), start + cores.number
        label = literal(name.replace(RECORDER, "'s recorders"))
        colour, gap = _SHADES[number % len(_SHADES)], 0.85 if mapping.cores < 200 else 1
        panel.bar(
            edges[:-1], 100 * fill, gap * np.diff(edges), align="edge", color=colour, label=label
        )
    chips = f"{mapping.chips:,} chip{'s' * (mapping.chips > 1)}"
    panel.set_title(
        literal(f"{chip}: at least {mapping.cores:,} core{'s' * (mapping.cores > 1)} of {chips}")
    )
    panel.set(xlim=(0, mapping.chips * per_chip), ylim=(0, 100), xlabel="Core", ylabel="Full (%)")
    panel.xaxis.get_major_locator().set_params(integer=True)
    if len(mapping.populations) <= _NAMED:
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)


@styled
def pictures(run: Run) -> tuple[Figure, str]:
    """On the chip of the verdict. With the figure comes its caption."""
    device = run.report["energy"][run.report["verdict"]["pipeline"]["chip"]]
    chip, network = from_citations(device), run.network
    limits = chip.limits if isinstance(chip, Chip) else None
    load = stored_load(network, run.test, run.report)
    mapping, caption = check_fit(network, load, limits).mapping, ""
    figure = Figure((9.6, 5.8 if network.uses_edges else 1.9), layout="constrained")
    below: Any = figure
    if network.uses_edges:
        above, below = np.ravel(np.array(figure.subfigures(2, height_ratios=(3.9, 1.9))))
        cut = load.traffic is not None and network.outputs[0] in mapping.populations
        drawn = _graph(above.subplots(1, 2 + cut), run, mapping, emulate(network, *run.test.given))
        caption = f"{drawn:,} of the {load.nodes:,} nodes are drawn. " * (drawn < load.nodes)
    _cores(below.subplots(), mapping, limits.cores.value if limits else 1, title(device))
    return figure, caption + "Each bar is a core, as high as its scarcest resource is full."
