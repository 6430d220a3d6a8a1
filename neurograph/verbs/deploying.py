"""`simulate` and `export`. Neither imports torch."""

from __future__ import annotations

import time
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.hardware.fit import check_fit
from neurograph.hardware.profiles import Chip, load_profile
from neurograph.network import Network
from neurograph.network.circuit import lower
from neurograph.network.emulator import Activity, emulate
from neurograph.network.events import activity_events
from neurograph.network.readout import accuracy
from neurograph.spikes import SpikeTrains
from neurograph.storage import files
from neurograph.storage.folders import spare_runs
from neurograph.storage.runs import Run, open_classifier, open_run
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.support.workers import cores, in_order
from neurograph.targets.lava import run_on_lava
from neurograph.targets.layouts import choose
from neurograph.targets.verify import compare

_LAVA_SHARD = 2500  # nodes
_CONVOLVED = 60  # images that pay for a process; Lava convolves one pair of channels at a time


def execute(
    network: Network, trains: SpikeTrains, backend: str, layout: str = "abreast"
) -> Activity:
    layout = choose(network, layout)
    if backend == "emulator":
        return emulate(network, trains)
    if backend == "lava":
        return run_on_lava(network, trains, layout)
    if backend != "loihi2":
        raise InputError(f"Unknown back end '{backend}'; choose lava, emulator or loihi2.")
    _require_loihi2(network)
    return run_on_lava(network, trains, "chip", on_loihi=True)


def lava_jobs(network: Network, backend: str, nodes: int, jobs: int | None) -> int:
    """Local processes pay only for many nodes on Lava; the emulator already uses every core."""
    if jobs is not None:
        return jobs
    worth = _CONVOLVED if any(each.windows for each in network.layers.values()) else 8 * _LAVA_SHARD
    return min(cores(), max(nodes // worth, 1)) if backend == "lava" else 1


def _execute_in_shards(
    network: Network,
    trains: SpikeTrains,
    backend: str,
    layout: str,
    jobs: int,
    scheduler: str | None,
) -> Activity:
    size = (
        min(-(-len(trains) // max(jobs, 1)), _LAVA_SHARD) if scheduler or jobs > 1 else len(trains)
    )
    work = partial(execute, network, backend=backend, layout=choose(network, layout))
    parts = list(in_order(work, (each.compact() for each in trains.batches(size)), jobs, scheduler))
    fired = {name: np.sum([each.fired[name] for each in parts], axis=0) for name in parts[0].fired}
    return Activity(np.concatenate([each.output for each in parts]), fired)


def _require_loihi2(network: Network) -> None:
    if find_spec("nxcore") is None:
        raise InputError(
            "The loihi2 back end needs Intel's Lava extension for Loihi (lava-loihi, with nxcore) "
            "and a board; nxcore is not installed. `--backend lava --layout chip` simulates the "
            "same graph."
        )
    chip = load_profile("loihi2")
    if isinstance(chip, Chip) and chip.limits:
        broken = check_fit(lower(network), network.steps, chip.limits).violations
        if broken:
            faults = (
                f"{v.limit} of {v.where} is {v.value}, not {v.allowed}: {v.fix}" for v in broken
            )
            raise InputError(f"The network does not fit Loihi 2: {'; '.join(faults)}.")


def simulate(
    run: Run | str | Path,
    backend: str = "lava",
    *,
    limit: int | None = None,
    layout: str = "abreast",
    save_spikes: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run the first `limit` test nodes and compare every output spike with the trained model's.

    The comparison is under the back end's name in the result. A run on Lava or Loihi goes into
    the run's report, unless that has a clean run of more nodes. Shards of the nodes go to `jobs`
    local processes, or to the workers of a Dask `scheduler`.
    """
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    started, stored = time.perf_counter(), open_run(run)
    network, test, trains = stored.network, stored.test, stored.trains[:limit]
    if save_spikes is not None:
        spare_runs(Path(save_spikes))
        reserve(len(trains) * network.inputs * network.steps, "The input spikes", "lower --limit")
    jobs = lava_jobs(network, backend, len(trains), jobs)
    activity = _execute_in_shards(network, trains, backend, layout, jobs, scheduler)
    check = compare(test.spikes[:limit], activity.output, trains.nodes)
    check["events"] = asdict(activity_events(network, trains, activity))
    if backend == "lava":
        check["layout"] = choose(network, layout)
    seconds = time.perf_counter() - started
    if save_spikes is not None:
        vectors = {
            "input": trains.dense(),
            "output": activity.output,
            "labels": test.labels[:limit],
        }
        with files.replacing(Path(save_spikes)) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, nodes=trains.nodes, **vectors)  # type: ignore[arg-type]
    earlier = stored.report.get(backend, {"nodes": 0})
    if backend != "emulator" and (check["mismatched_spikes"] or check["nodes"] >= earlier["nodes"]):
        stored.report[backend] = check
        stored.report["seconds"]["simulate"] = seconds
        stored.save_report()
    return {
        "backend": backend,
        "data": stored.report["data"],
        "steps": network.steps,
        "accuracy": {"test": accuracy(activity.output, test.labels[:limit])},
        "events": check["events"],
        backend: check,
        "seconds": {"simulate": seconds},
    }


def export(run: Run | str | Path, to: str | Path, format: str = "netx") -> dict[str, Any]:
    """Write the network for lava-dl's netx or as a NIR graph, or refuse if that would change it."""
    if format == "netx":
        from neurograph.targets.netx import write_netx as write
    elif format == "nir":
        from neurograph.targets.nir import write_nir as write
    else:
        raise InputError(f"Unknown format '{format}'; choose netx or nir.")
    network = open_classifier(run).network
    spare_runs(Path(to))
    with files.replacing(Path(to)) as temporary:
        write(network, temporary)
    return {"format": format, "file": str(to), "steps": network.steps}
