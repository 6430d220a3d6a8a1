"""Spiking graph networks, from a graph to a verified Lava run and an energy report.

    files -> Graph -> input spikes -> SLAYER model -> Network -> Target -> scores, events, energy
    data              features        nn, training    network    targets   evaluation, hardware

`pipeline.py` does all of it, and `bringing.py` does it for a user's own network. Names are imported
when first used, so that whatever needs neither torch nor Lava does not wait for them.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurograph.support import progress as progress

if TYPE_CHECKING:
    from neurograph.bringing import deploy as deploy
    from neurograph.data import Graph as Graph
    from neurograph.data import load as load
    from neurograph.data.datasets import datasets as datasets
    from neurograph.deploying import export as export
    from neurograph.deploying import simulate as simulate
    from neurograph.experiments.labelling import active as active
    from neurograph.experiments.labelling import suggest as suggest
    from neurograph.experiments.sweeping import sweep as sweep
    from neurograph.explaining import explain as explain
    from neurograph.fitting import fit as fit
    from neurograph.inspecting import trace as trace
    from neurograph.pipeline import run as run
    from neurograph.pipeline import train as train
    from neurograph.predicting import predict as predict
    from neurograph.reports.writing import report as report
    from neurograph.spikes.bounds import error_bound as error_bound
    from neurograph.storage.runs import Run as Run
    from neurograph.storage.runs import open_run as open_run
    from neurograph.support.errors import InputError as InputError
    from neurograph.support.errors import LavaError as LavaError
    from neurograph.targets.processes import NetworkProcess as NetworkProcess
    from neurograph.training.recipe import load_recipe as load_recipe

__version__ = "0.3.0"

_HOMES = {
    "Graph": "data",
    "load": "data",
    "datasets": "data.datasets",
    "InputError": "support.errors",
    "LavaError": "support.errors",
    "Run": "storage.runs",
    "open_run": "storage.runs",
    "NetworkProcess": "targets.processes",
    "load_recipe": "training.recipe",
    "export": "deploying",
    "simulate": "deploying",
    "run": "pipeline",
    "train": "pipeline",
    "error_bound": "spikes.bounds",
    "active": "experiments.labelling",
    "suggest": "experiments.labelling",
    "predict": "predicting",
    "report": "reports.writing",
    "sweep": "experiments.sweeping",
    "deploy": "bringing",
    "fit": "fitting",
    "trace": "inspecting",
    "explain": "explaining",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neurograph' has no attribute '{name}'")
    return getattr(import_module(f"neurograph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
