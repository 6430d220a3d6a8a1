"""The commands for a user's own network, and for looking inside one."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import neurograph
from neurograph.cli.frame import Result, command
from neurograph.cli.options import Folder, reading
from neurograph.reports import firing, terminal


def _show_deployed(result: Result) -> None:
    terminal.table(firing.HEADER, firing.rows(result))  # type: ignore[arg-type]
    terminal.show_run(result)


@command(_show_deployed)
def deploy(
    file: Annotated[Path, Argument(help="A netx or NIR file.")],
    spikes: Annotated[
        Path, Option("--input", help="A .npy file of 0 and 1, of shape (samples, inputs, steps).")
    ],
    labels: Annotated[
        Path | None, Option(help="Each sample's class from 0, in a .npy or a text file.")
    ] = None,
    out: Annotated[Path | None, Option(help="The run's folder.", show_default="runs/FILE")] = None,
    dt: Annotated[
        float | None, Option(help="The seconds that a step of a NIR graph stands for.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    profile: Annotated[list[Path] | None, Option(help="Another device's TOML file.")] = None,
    energy_device: Annotated[str, Option(help="The chip that the verdict is about.")] = "loihi1",
) -> Result:
    """Verify, score and price your own network."""
    typed, out = shlex.join(["neurograph", *sys.argv[1:]]), out or Path("runs", file.stem)
    prices: Result = {"profile": profile or (), "energy_device": energy_device}
    run = neurograph.deploy(
        file, spikes, labels, out=out, dt=dt, overwrite=overwrite, command=typed, **prices
    )
    return {"folder": str(run.folder), **run.report}


def _show_explanation(result: Result) -> None:
    terminal.say(" ".join([firing.answer(result), *result["notes"]]))  # type: ignore[arg-type]
    lost, neighbours = "Margin lost without it", [*result["neighbours"], *result["against"]]
    if features := result["features"]:
        terminal.table(("Feature", lost), ((e["name"], f"{e['effect']:.2f}") for e in features))
    if neighbours:
        rows = ((e["name"], e["answer"], f"{e['effect']:.2f}") for e in neighbours)
        terminal.table(("Neighbour", "Its answer", lost), rows)
    if not features and not neighbours:
        terminal.say("No one feature or neighbour changes that margin.")


@command(_show_explanation, reading)
def explain(
    folder: Folder,
    node: Annotated[str, Option(metavar="ID", help="The node's id.")],
    reading: Result,
    data: Annotated[
        str | None,
        Argument(metavar="DATA", help="A data set's name or a path.", show_default="the run's own"),
    ] = None,
    top: Annotated[int, Option(help="The most features, and neighbours, to list.")] = 10,
    force: Annotated[
        bool, Option("--force", help="Accept input that is unlike the training data.")
    ] = False,
) -> Result:
    """List the features and the neighbours whose spikes drove a node's answer."""
    return dict(neurograph.explain(folder, data, node, top=top, force=force, **reading))
