"""Arguments and groups of options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neurograph.cli.frame import Result

Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a run.")]
Data = Annotated[
    str | None, Argument(metavar="DATA", help="A data set's name or a path.", show_default="digits")
]
Backend = Annotated[str, Option(help="lava, emulator or loihi2.")]
Split = Annotated[str, Option(help="auto, public, per-class, or percentages such as 10/10/80.")]
Inductive = Annotated[
    bool, Option("--inductive", help="Hide test nodes and their edges from training.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the named file, even if neurograph did not write it.")
]
Seed = Annotated[int, Option(help="Decides the split, the weights and the spikes.")]
Baselines = Annotated[
    bool, Option(help="Train GCN and SGC too, and measure them if there is a GPU.")
]
Seeds = Annotated[int, Option(help="How many seeds, from 0.")]
Jobs = Annotated[int | None, Option(help="Worker processes.", show_default="one a core")]
Shards = Annotated[int | None, Option("--jobs", help="Worker processes.", show_default="as pays")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def table_option(text: str, *names: str, **details: Any) -> Any:
    return Option(*names, help=text, **details, rich_help_panel="Your own files")


def reading(
    edges: Annotated[Path | None, table_option("A table or matrix of edges.")] = None,
    features: Annotated[
        Path | None, table_option("Triplets, JSON lists, a table or a matrix.")
    ] = None,
    label: Annotated[
        list[str] | None,
        table_option("The column to predict, or a .npy file. Repeat it for several labels."),
    ] = None,
    id: Annotated[str | None, table_option("The column of node ids.")] = None,
    ignore: Annotated[list[str] | None, table_option("A column to leave out.")] = None,
    column: Annotated[
        list[str] | None,
        table_option("What a column is, as in zip=category.", metavar="NAME=ROLE"),
    ] = None,
    decimal: Annotated[str | None, table_option("The decimal mark, if unclear: . or ,")] = None,
    task: Annotated[
        str | None,
        table_option("regression or multilabel; nodes, images, graphs or ratings, if unclear."),
    ] = None,
    directed: Annotated[
        bool, table_option("Keep the edges' direction, with synapses each way.", "--directed")
    ] = False,
) -> Result:
    given = dict(locals())
    if label:
        given["label"] = list(dict.fromkeys(label)) if label[1:] else label[0]
    return {name: value for name, value in given.items() if value}


def training(
    recipe: Annotated[str, Option(help="A recipe's name, or a TOML file.")] = "default",
    set: Annotated[
        list[str] | None, Option(metavar="FIELD=VALUE", help="Change a recipe field.")
    ] = None,
    seed: Seed = 0,
    steps: Annotated[
        int | None, Option(help="Time steps a node.", show_default="the recipe's")
    ] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the training data.", show_default="the recipe's")
    ] = None,
    split: Split = "auto",
    inductive: Inductive = False,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    out: Annotated[
        Path | None, Option(help="The run's folder.", show_default="a new one in runs/")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    energy_budget: Annotated[float | None, Option(help="The most dynamic joules a node.")] = None,
    energy_device: Annotated[str, Option(help="The chip that the budget is for.")] = "loihi1",
    profile: Annotated[list[Path] | None, Option(help="Another device's TOML file.")] = None,
) -> Result:
    return dict(locals())
