"""The short form of a report."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from neurograph.reports import decision, scores
from neurograph.reports.wording import (
    host_layer,
    lava_check,
    quantity,
    span,
    task_in,
    task_of,
)
from neurograph.support.errors import printable
from neurograph.tasks import TASKS

if TYPE_CHECKING:
    from neurograph.evaluation.report import Report


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    drawn = Table(*map(printable, header), box=box.SIMPLE_HEAD, pad_edge=False)
    for column in drawn.columns:
        column.overflow = "fold"
    for row in rows:
        drawn.add_row(*map(printable, row))
    _console().print(drawn)


def show(report: Report) -> None:
    events = report["events"]
    one = task_of(report["data"]).one
    for line in *scores.own(report), *scores.against_baselines(report):
        say(line)
    say(lava_check(report.get("lava"), report["data"]))
    if report["network"].get("host_layer") or report["network"]["uses_edges"]:
        say(host_layer(report))
    say(
        f"{one.capitalize()} takes {report['steps']} steps, "
        f"{events['input_spikes']:,.0f} input spikes, "
        f"{events['synaptic_ops']:,.0f} synaptic operations and "
        f"{events['neuron_updates']:,.0f} neuron updates."
    )
    show_energy(report)


def show_run(result: dict[str, Any]) -> None:
    show(result)  # type: ignore[arg-type]
    folder = result["folder"]
    say(f"Saved in {folder}. For the full report: neurograph report {shlex.quote(folder)}")


def show_energy(report: Report) -> None:
    rows = (
        (
            decision.title(device),
            quantity(device["pipeline_joules_per_node"]),
            span(device["pipeline_joules_per_node_range"]),
            decision.rate(device["nodes_per_second"]),
            quantity(device["latency_seconds"], "s"),
        )
        for device in decision.devices(report).values()
    )
    one = task_of(report["data"]).one
    table((f"Whole pipeline, {one}", "Energy", "Range", "A second", "Latency"), rows)
    for line in *decision.decision(report), *decision.caveats(report):
        say(line)


def show_report(result: dict[str, Any]) -> None:
    if "runs" not in result:
        say(" ".join(decision.decision(result)))  # type: ignore[arg-type]
    say(f"Wrote {', '.join(result['files'])}.")


def show_simulation(result: dict[str, Any]) -> None:
    where = {"lava": "Lava", "emulator": "the emulator", "loihi2": "Loihi 2"}[result["backend"]]
    say(lava_check(result[result["backend"]], result["data"], where))
    task = task_of(result["data"])
    if task.metric in result:
        say(f"{scores.title(task)} on them: {task.shown(result[task.metric]['test'])}.")


def show_export(result: dict[str, Any]) -> None:
    if result["format"] == "lava":
        say(f"Wrote {result['file']}. In that folder, run it with: python run.py OUT.npz")
    else:
        length = f" of {quantity(result['dt'], 's')}" if "dt" in result else ""
        say(f"Wrote {result['file']}; reset it every {result['steps']} steps{length}.")


def show_predictions(result: dict[str, Any]) -> None:
    counts = ", ".join(f"{count:,} {status}" for status, count in result["status"].items())
    noun = TASKS[result["task"]].noun()
    say(f"Wrote {result['nodes']:,} {noun}s to {result['file']} ({counts}).")


def _plus_minus(spread: dict[str, float] | None) -> str:
    return f"{100 * spread['mean']:.1f} ± {100 * spread['deviation']:.1f}" if spread else "failed"


def _score(group: dict[str, Any], part: str) -> str:
    if rmse := group.get(f"rmse.{part}"):
        return f"RMSE {rmse['mean']:.3f} ± {rmse['deviation']:.3f}"
    return _plus_minus(group.get(f"{task_in(group).metric}.{part}"))


def _closing(result: dict[str, Any]) -> None:
    say(f"The results and their plot are in {result['folder']}.")
    if result["failed"]:
        say(f"{len(result['failed'])} trials failed; the same command tries them again.")


def show_sweep(result: dict[str, Any]) -> None:
    rows = (
        (
            group["data"],
            " ".join([group["recipe"], *(f"{k}={v}" for k, v in group["changes"].items())]),
            group["trials"],
            *(_score(group, part) for part in ("validation", "test")),
            quantity(group.get("energy.loihi1.pipeline_joules_per_node", {}).get("mean"))
            + " (does not fit)" * (group.get("energy.loihi1.fits", {"mean": 1})["mean"] < 1),
        )
        for group in result["groups"]
    )
    table(("Data", "Recipe", "Trials", "Validation %", "Test %", "With Loihi 1"), rows)
    if result["mismatched_spikes"]:
        say(f"MISMATCH. {result['mismatched_spikes']:,} spikes differed on Lava.")
    elif not result["passed"]:
        say("FAILED. A trial did not pass its check on Lava; see `lava.fault` in trials/.")
    _closing(result)


def show_active(result: dict[str, Any]) -> None:
    if "nodes" in result:
        for node in result["nodes"]:
            say(node)
        return
    rows = (
        (c["model"], c["acquisition"], c["trials"], _plus_minus(c["area"]))
        for c in result["curves"]
    )
    table(("Model", "Acquisition", "Trials", "Area under the curve %"), rows)
    _closing(result)
