"""The command line: a thin layer over the functions, which are imported only when called."""

import itertools
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import neurograph
from neurograph.cli.frame import Result, app, command
from neurograph.cli.options import (
    Backend,
    Baselines,
    Data,
    Folder,
    Inductive,
    Jobs,
    Overwrite,
    Scheduler,
    Seeds,
    Shards,
    Split,
    reading,
    training,
)
from neurograph.reports import terminal

__all__ = ["app"]


def _train(function: Callable[..., Any], data: str | None, options: Result) -> Result:
    if options["out"] is None:
        # The same command names the same folder until that is finished, so it resumes there.
        from neurograph.data.graph import fingerprint
        from neurograph.storage.folders import NETWORK

        stem = re.sub(
            r"[^\w.-]+", "_", f"{Path(data or 'digits').stem}-{Path(options['recipe']).stem}"
        )
        stem += "-" + fingerprint(repr((data, options)))[:4]
        folders = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
        options["out"] = next(each for each in folders if not (each / NETWORK).exists())
    stored = function(data, command=shlex.join(["neurograph", *sys.argv[1:]]), **options)
    return {"folder": str(stored.folder), **stored.report}


@command(terminal.show_run, training, reading)
def run(
    training: Result, reading: Result, data: Data = None, baselines: Baselines = True
) -> Result:
    """Train, export, simulate on Lava, verify and report."""
    return _train(neurograph.run, data, {**training, **reading, "baselines": baselines})


@command(terminal.show_run, training, reading)
def train(
    training: Result, reading: Result, data: Data = None, baselines: Baselines = False
) -> Result:
    """Train and export, and evaluate on the emulator."""
    return _train(neurograph.train, data, {**training, **reading, "baselines": baselines})


@command(terminal.show_simulation)
def simulate(
    folder: Folder,
    backend: Backend = "lava",
    limit: Annotated[int | None, Option(help="Run only the first N test nodes.")] = None,
    layout: Annotated[
        str, Option(help="abreast, serial, or chip for stock Processes only.")
    ] = "abreast",
    save_spikes: Annotated[
        Path | None, Option(help="Write test vectors to this .npz file.")
    ] = None,
    overwrite: Overwrite = False,
    jobs: Shards = None,
    scheduler: Scheduler = None,
) -> Result:
    """Run the test nodes, and compare every spike with the trained model's."""
    result = neurograph.simulate(
        folder,
        backend,
        limit=limit,
        layout=layout,
        save_spikes=save_spikes,
        overwrite=overwrite,
        jobs=jobs,
        scheduler=scheduler,
    )
    return dict(result)


@command(terminal.show_export)
def export(
    folder: Folder,
    to: Annotated[Path, Option(help="The file to write; for lava, the folder.")],
    format: Annotated[str, Option(help="lava, netx or nir.")] = "netx",
    limit: Annotated[int | None, Option(help="For lava, only the first N test nodes.")] = None,
    overwrite: Overwrite = False,
    dt: Annotated[
        float | None,
        Option(
            help="For nir, the seconds of a step: 1e-3 for Norse.", show_default="snnTorch's 1e-4"
        ),
    ] = None,
) -> Result:
    """Write the network as a folder that stock Lava runs, for lava-dl's netx, or as NIR."""
    return neurograph.export(folder, to, format, limit=limit, overwrite=overwrite, dt=dt)


@command(
    lambda result: terminal.table(
        ("Name", "Where", "Credit"), ((n, *each.values()) for n, each in result.items())
    )
)
def datasets() -> Result:
    """List the data sets that have names."""
    return neurograph.datasets()


@command(terminal.show_predictions, reading)
def predict(
    folder: Folder,
    data: Annotated[str, Argument(metavar="DATA", help="A data set's name or a path.")],
    to: Annotated[Path, Option(help="The CSV file to write.")],
    reading: Result,
    overwrite: Overwrite = False,
    force: Annotated[
        bool, Option("--force", help="Accept input that is unlike the training data.")
    ] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a calibrated column p_CLASS for each class.")
    ] = False,
    backend: Backend = "emulator",
    jobs: Shards = None,
    scheduler: Scheduler = None,
) -> Result:
    """Classify every node, image or graph, or rate every (user, item) pair."""
    running: Result = {"backend": backend, "jobs": jobs, "scheduler": scheduler}
    found = neurograph.predict(
        folder,
        data,
        to=to,
        overwrite=overwrite,
        force=force,
        probabilities=probabilities,
        **running,
        **reading,
    )
    return {"file": str(to), **found.summary()}


@command(terminal.show_report)
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folders of runs.")],
    to: Annotated[
        Path | None, Option(help="The HTML file.", show_default="DIR/report.html")
    ] = None,
    overwrite: Overwrite = False,
    profile: Annotated[
        list[Path] | None, Option(help="Price it on this device's TOML file too.")
    ] = None,
    energy_device: Annotated[
        str | None, Option(help="The chip that the verdict is about.", show_default="the run's")
    ] = None,
) -> Result:
    """Write an HTML page, with JSON and CSV, for one run or to compare several."""
    return neurograph.report(
        *folders, to=to, overwrite=overwrite, profile=profile or (), energy_device=energy_device
    )


@command(terminal.show_sweep, reading)
def sweep(
    data: Annotated[list[str], Argument(metavar="DATA...", help="Names or paths.")],
    reading: Result,
    recipe: Annotated[
        list[str] | None,
        Option(help="A recipe, or gcn, sgc, gat, fastgcn or dagnn.", show_default="default"),
    ] = None,
    set: Annotated[
        list[str] | None, Option(metavar="FIELD=A,B,...", help="Values of a recipe field.")
    ] = None,
    seeds: Seeds = 3,
    split: Split = "auto",
    inductive: Inductive = False,
    verify: Annotated[int, Option(help="Test nodes of each trial to run on Lava.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Annotated[Path, Option(help="Finished trials here are not run again.")] = Path(
        "runs/sweep"
    ),
) -> Result:
    """Train over seeds, data sets and recipe fields, and draw accuracy against energy."""
    return neurograph.sweep(
        data,
        out=out,
        recipe=recipe or "default",
        set=set,
        seeds=seeds,
        split=split,
        inductive=inductive,
        verify=verify,
        jobs=jobs,
        scheduler=scheduler,
        **reading,
    )


@command(terminal.show_active, reading)
def active(
    data: Annotated[str, Argument(metavar="DATA", help="A data set's name or a path.")],
    reading: Result,
    suggest: Annotated[
        int | None, Option(help="Only list this many unlabelled nodes to label next.")
    ] = None,
    recipe: Annotated[
        list[str] | None,
        Option(help="A recipe without teachers, or gcn.", show_default="spikinggcn, drsgnn, gcn"),
    ] = None,
    acquire: Annotated[
        list[str] | None,
        Option(help="sigma, entropy or random.", show_default="all; sigma with --suggest"),
    ] = None,
    labels: Annotated[int, Option(help="The label budget.")] = 50,
    seeds: Seeds = 3,
    split: Split = "auto",
    protocol: Annotated[
        str, Option(help="held-out, or paper for that of SpikingGCN's code.")
    ] = "held-out",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Annotated[Path, Option(help="Finished curves here are not run again.")] = Path(
        "runs/active"
    ),
) -> Result:
    """Draw learning curves under a label budget, or say which nodes to label next."""
    chosen: Result = {k: v for k, v in {"recipe": recipe, "acquire": acquire}.items() if v}
    if suggest is not None:
        firsts = {name: values[0] for name, values in chosen.items()}
        return {"nodes": neurograph.suggest(data, suggest, **firsts, **reading)}
    return neurograph.active(
        data,
        out=out,
        labels=labels,
        seeds=seeds,
        split=split,
        protocol=protocol,
        jobs=jobs,
        scheduler=scheduler,
        **chosen,
        **reading,
    )


from neurograph.cli import networks as networks  # noqa: E402  (its commands are listed last)
