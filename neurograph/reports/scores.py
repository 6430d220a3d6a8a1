"""A run's scores in plain words, beside those of the simple baselines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from neurograph.reports.wording import percent, task_of

if TYPE_CHECKING:
    from neurograph.evaluation.report import Report
    from neurograph.tasks import Task
    from neurograph.tasks.scores import Score

_LISTED, _FEWEST_MISSED = 5, 5  # classes; the test samples of one, before it is called missed


def amount(value: float) -> str:
    """In the user's units, whatever their size."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")


_FURTHER: tuple[tuple[str, str, str, Callable[[float], str]], ...] = (
    ("macro-F1", "accuracy", "macro_f1", percent),
    ("macro-F1", "macro_f1", "test", percent),
    ("ROC-AUC", "roc_auc", "test", percent),
    ("average precision", "average_precision", "test", percent),
    ("calibration error", "calibration_error", "test", "{:.3f}".format),
)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def title(task: type[Task]) -> str:
    return _capital(task.metric_title)


def interval(task: type[Task], score: Score) -> str:
    return " to ".join(map(task.shown, score["interval"]))


def _further(report: Any) -> dict[str, str]:
    found = [each for each in _FURTHER if each[1] in report]
    headline = task_of(report["data"]).metric, "test"
    return {n: form(report[key][part]) for n, key, part, form in found if (key, part) != headline}


def own(report: Report) -> Iterator[str]:
    if "score" not in report:  # a network that came without labels
        return
    task, score = task_of(report["data"]), report["score"]
    if rmse := report.get("rmse"):
        yield (
            f"RMSE of the integer network: {amount(rmse['test'])} test, "
            f"{amount(rmse['validation'])} validation (the training mean gives "
            f"{amount(rmse['training_mean'])})."
        )
    held = f", {task.shown(score['validation'])} validation" if "validation" in score else ""
    yield (
        f"{title(task)} of the integer network: {task.shown(score['test'])} test (95% interval "
        f"{interval(task, score)}){held}."
    )
    if further := _further(report):
        listed = ", ".join(f"{name} {value}" for name, value in further.items())
        yield f"On the test {task.noun()}s: {listed}."


def against_baselines(report: Report) -> Iterator[str]:
    """The constant and the best of the others, and which of them the network does not beat."""
    if "score" not in report:
        return
    task, score = task_of(report["data"]), report["score"]
    rivals = list(report.get("simple_baselines", {}).values())[:2]
    for lead, each in zip(
        ("Always answering", "The best simple baseline is"), rivals, strict=False
    ):
        shown = f"{task.shown(each['test'])} (95% interval {interval(task, each)})"
        yield f"{lead} {each['title']}: {shown}."
    unbeaten = [each["title"] for each in rivals if each["test"] >= score["test"]]
    close = [each["title"] for each in rivals if each["test"] >= score["interval"][0]]
    if unbeaten:
        yield f"The network does not beat {' or '.join(unbeaten)} on {task.metric_title}."
    elif close:
        yield f"The network is ahead of {' and '.join(close)}, but that may be chance."
    elif rivals:
        yield f"The network beats {'both' if rivals[1:] else 'that'}."
    rows = enumerate(report.get("confusion", ()))
    missed = [at for at, row in rows if not row[at] and sum(row) >= _FEWEST_MISSED]
    if missed:
        names = ", ".join(f"'{report['data']['class_names'][at]}'" for at in missed[:_LISTED])
        more = f" and {len(missed) - _LISTED:,} more" * (len(missed) > _LISTED)
        yield f"It finds no test {task.noun()} of {names}{more}."


def _cells(report: Report) -> Iterator[tuple[str, str]]:
    if "score" not in report:
        return
    task, score = task_of(report["data"]), report["score"]
    if rmse := report.get("rmse"):
        yield "Test RMSE", amount(rmse["test"])
        yield "Validation RMSE", amount(rmse["validation"])
        yield "Test RMSE of the training mean", amount(rmse["training_mean"])
    yield f"Test {task.metric_title}", task.shown(score["test"])
    if "validation" in score:
        yield f"Validation {task.metric_title}", task.shown(score["validation"])
    yield from ((_capital(name), value) for name, value in _further(report).items())
    if accuracy := report.get("accuracy"):
        yield "Share of the largest class", percent(accuracy["majority_rate"])
        yield "Without an answer", percent(accuracy["undecided"])
    if teacher := report.get("teacher"):
        yield f"The teachers' test {task.metric_title}", task.shown(teacher["test"])


def side_by_side(reports: Sequence[Report]) -> dict[str, list[str]]:
    """A row for each score that any of the runs has."""
    columns = [dict(_cells(report)) for report in reports]
    names = dict.fromkeys(name for column in columns for name in column)
    return {name: [column.get(name, "n/a") for column in columns] for name in names}
