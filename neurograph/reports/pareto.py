"""Several runs' scores against their energy, on the chip and on a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from neurograph.reports import decision
from neurograph.reports.energy_figures import JOULES
from neurograph.reports.figures import COLOURS, literal, panels, styled
from neurograph.reports.wording import task_of

if TYPE_CHECKING:
    from neurograph.evaluation.report import Report
    from neurograph.tasks import Task


class Point(NamedTuple):
    data: str  # only runs on the same data are compared
    task: type[Task]
    run: str
    kind: str
    device: str
    score: float  # on the test samples
    joules: float
    fits: bool
    on_front: bool = False

    def beats(self, other: Point) -> bool:
        same = (self.data, self.task) == (other.data, other.task)
        no_worse = self.joules <= other.joules and self.score >= other.score
        differs = (self.joules, self.score) != (other.joules, other.score)
        return self.fits and same and no_worse and differs


def points(reports: Sequence[Report], titles: Sequence[str]) -> list[Point]:
    """Both sides of the verdict of each run that has a score."""
    found = []
    for report, run in zip(reports, titles, strict=True):
        contest, data = report["verdict"]["pipeline"], report["data"]
        own = report["score"]["test"] if "score" in report else None
        for name, score in (contest["chip"], own), (contest["gpu"], contest["accuracy"]):
            device = report["energy"][name]
            if score is not None:
                where = data["name"], task_of(data), run, device["kind"], decision.title(device)
                fits = device.get("fits") is not False
                found.append(Point(*where, score, device["pipeline_joules_per_node"], fits))
    return [p._replace(on_front=p.fits and not any(q.beats(p) for q in found)) for p in found]


@styled
def figure(found: Sequence[Point]) -> Figure:
    groups = list(dict.fromkeys((each.data, each.task) for each in found))
    drawn, axes = panels(len(groups), 9.6 if len(groups) == 1 else 4.8, 4)
    names = dict.fromkeys(each.device for each in found if each.kind != "chip")
    handles, gpus = {}, dict(zip(names, cycle("sD^vP"), strict=False))
    for (data, task), panel in zip(groups, axes, strict=True):
        own = [each for each in found if (each.data, each.task) == (data, task)]
        front = sorted((each.joules, 100 * each.score) for each in own if each.on_front)
        (handles["Pareto front"],) = panel.step(
            *zip(*front, strict=True), "o-", where="post", color=COLOURS[2], lw=1, ms=12, mfc="none"
        )
        for each in own:
            marker, colour = (
                ("o", COLOURS[0]) if each.kind == "chip" else (gpus[each.device], COLOURS[1])
            )
            place, face = (each.joules, 100 * each.score), colour if each.fits else "none"
            handles[each.device] = panel.scatter(
                *place, marker=marker, ec=colour, fc=face, zorder=3
            )
            offset = 8, 5 if each.kind == "chip" else -12
            panel.annotate(literal(each.run), place, offset, textcoords="offset points", size=8)
        panel.set(title=literal(data), xscale="log", xlabel=f"Whole pipeline's energy {task.one}")
        panel.set_ylabel(f"Test {task.metric_title} (%)")
        panel.margins(0.15)
        low, high = panel.get_xlim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
        panel.set_xlim(low / 1.3, high * 1.3)
        panel.xaxis.set(major_locator=LogLocator(subs=steps), major_formatter=JOULES)
        panel.xaxis.set_minor_formatter(NullFormatter())
    drawn.legend(handles.values(), map(literal, handles), loc="outside lower center", ncols=4)
    return drawn
