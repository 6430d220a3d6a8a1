"""The report as one self-contained HTML page, and as CSV."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from neurograph.data.graph import OF_NODES
from neurograph.evaluation.report import Report
from neurograph.reports import figures, scores, wording
from neurograph.reports.encoding import encoding
from neurograph.reports.tables import rows_to_csv
from neurograph.storage.runs import Run
from neurograph.tasks import Task

_CONFUSION_CLASSES = 50  # a larger matrix is left to the JSON
_BASELINES = {"sgc": "SGC", "own_dense": "our weights, dense", "own_sparse": "our weights, sparse"}


def _picture(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figures.svg(figure)).decode()


def _bars(report: Report) -> list[dict[str, Any]]:
    """The classifier's energy on every device, cheapest first."""
    bars: list[dict[str, Any]] = []
    for device in report["energy"].values():
        if device["kind"] == "chip":
            low, high = device["joules_per_node_range"]
            bars.append({"title": device["title"], "kind": "chip", "low": low, "high": high})
            continue
        for name in device["baseline"], "own_sparse":
            title = _BASELINES[name]
            joules = device["baselines"][name]["joules_per_node"] or 0.0
            bars.append(
                {
                    "title": f"{device['title']}: {title}",
                    "kind": "gpu",
                    "low": joules,
                    "high": joules,
                }
            )
    return sorted(bars, key=lambda bar: bar["low"])


def render(runs: Sequence[Run]) -> bytes:
    views: list[dict[str, Any]] = [
        {
            "title": run.folder.resolve().name if run.folder else f"Run {number}",
            "report": run.report,
            "bars": _bars(run.report),
            "activity": _picture(figures.activity(run)),
            "thresholds": _picture(figures.thresholds(run.report)),
            "encoding": run.classifier.task.name not in OF_NODES and _picture(encoding(run)),
            "task": wording.task_of(run.report["data"]),
            "first": run.classifier.task.caption(
                run.test.labels[0], run.report["data"]["class_names"]
            ),
        }
        for number, run in enumerate(runs, 1)
    ]
    ends = [
        bar[end] for view in views for bar in view["bars"] for end in ("low", "high") if bar[end]
    ]
    low, high = math.log10(min(ends)) - 0.5, math.log10(max(ends))
    environment = Environment(
        loader=PackageLoader("neurograph.reports", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(
        quantity=wording.quantity,
        priced=lambda joules: wording.quantity(joules) if joules else "not priced",
        percent=wording.percent,
        count=lambda value: "n/a" if value is None else f"{value:,.0f}",
        place=lambda joules: (
            round(100 * (math.log10(joules) - low) / (high - low), 1) if joules else 0
        ),
    )
    tasks = {view["task"] for view in views}
    task = tasks.pop() if len(tasks) == 1 else Task
    template = environment.get_template("page.html")
    return template.render(
        runs=views, wording=wording, scores=scores, most_classes=_CONFUSION_CLASSES, task=task
    ).encode()


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("history", "constants", "confusion"):
            yield from _flat(inner, f"{path}.{key}" if path else str(key))


def as_csv(runs: Sequence[Run]) -> bytes:
    """One row a key of report.json, and one column a run."""
    columns = [dict(_flat(run.report)) for run in runs]
    keys = dict.fromkeys(key for column in columns for key in column)
    header = ["key", *(str(run.folder or number) for number, run in enumerate(runs, 1))]
    return rows_to_csv(header, ([key, *(column.get(key) for column in columns)] for key in keys))
