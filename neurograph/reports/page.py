"""The report as one self-contained HTML page, and as CSV."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from neurograph.data.graph import OF_NODES
from neurograph.reports import (
    decision,
    energy_figures,
    figures,
    firing,
    graph_picture,
    inside,
    pareto,
    scores,
    wording,
)
from neurograph.reports.encoding import encoding
from neurograph.reports.tables import rows_to_csv
from neurograph.storage.runs import Run
from neurograph.tasks import Task

_CONFUSION_CLASSES = 50  # a larger matrix is left to the JSON


def _picture(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figures.svg(figure)).decode()


def _view(run: Run, title: str) -> dict[str, Any]:
    report, task = run.report, run.classifier.task
    network, caption = graph_picture.pictures(run)
    rates = energy_figures.by_rate(report)
    labels, names = run.test.labels, report["data"]["class_names"]
    return {
        "title": title,
        "report": report,
        "task": wording.task_of(report["data"]),
        "joules": _picture(energy_figures.breakdown(report)),
        "rates": rates and _picture(rates),
        "network": _picture(network),
        "network_caption": caption,
        "activity": _picture(figures.activity(run)),
        "thresholds": "training" in report and _picture(figures.thresholds(report)),
        "encoding": task.name not in (*OF_NODES, "spikes") and _picture(encoding(run)),
        "explained": [
            (e, _picture(inside.neighbourhood(e))) for e in report.get("explanations", ())
        ],
        "first": task.caption(labels[0], names) if "score" in report else "",
    }


def _titles(runs: Sequence[Run]) -> list[str]:
    """The folders' names, numbered where they are alike."""
    names = [run.folder.resolve().name if run.folder else "Run" for run in runs]
    return [f"{e} {n}" if names.count(e) > 1 else e for n, e in enumerate(names, 1)]


def render(runs: Sequence[Run]) -> bytes:
    titles = _titles(runs)
    views = list(map(_view, runs, titles, strict=False))
    environment = Environment(
        loader=PackageLoader("neurograph.reports", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(
        quantity=wording.quantity,
        priced=lambda joules: wording.quantity(joules) if joules else "not priced",
        count=lambda value: "n/a" if value is None else f"{value:,.0f}",
    )
    tasks, points = (
        {view["task"] for view in views},
        pareto.points([e.report for e in runs], titles),
    )
    return (
        environment.get_template("page.html")
        .render(
            runs=views,
            points=points,
            front=len(runs) > 1 and points and _picture(pareto.figure(points)),
            task=tasks.pop() if len(tasks) == 1 else Task,
            wording=wording,
            decision=decision,
            scores=scores,
            firing=firing,
            most_classes=_CONFUSION_CLASSES,
        )
        .encode()
    )


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("history", "constants", "confusion", "stages"):
            yield from _flat(inner, f"{path}.{key}" if path else str(key))


def as_csv(runs: Sequence[Run]) -> bytes:
    """One row a key of report.json, and one column a run."""
    columns = [dict(_flat(run.report)) for run in runs]
    keys = dict.fromkeys(key for column in columns for key in column)
    header = ["key", *(str(run.folder or number) for number, run in enumerate(runs, 1))]
    return rows_to_csv(header, ([key, *(column.get(key) for column in columns)] for key in keys))
