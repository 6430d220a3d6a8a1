"""`simulate` and `export`. Neither imports torch."""

import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from neurograph.evaluation.evidence import Evidence
from neurograph.evaluation.report import Simulation
from neurograph.hardware.loihi2 import Loihi2, SimulatedLoihi2
from neurograph.network import Network
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts
from neurograph.storage.folders import spare
from neurograph.storage.runs import Run, open_classifier, open_run
from neurograph.support import files, ownership
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve
from neurograph.targets.diagnosis import checked
from neurograph.targets.lava import Lava
from neurograph.targets.lava_folder import lava_files
from neurograph.targets.layouts import choose
from neurograph.targets.shards import Sharded
from neurograph.targets.target import Emulator, Target


def target_for(
    backend: str, layout: str = "abreast", jobs: int | None = None, scheduler: str | None = None
) -> Target:
    simulator = SimulatedLoihi2() if layout == "chip" else Lava(layout)
    targets = {each.name: each for each in (simulator, Emulator(), Loihi2())}
    if backend not in targets:
        raise InputError(f"Unknown back end '{backend}'; choose lava, emulator or loihi2.")
    return Sharded(targets[backend], jobs, scheduler)


def _first(stored: Run, limit: int | None) -> Evidence:
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    return stored.test.first(stored.network, limit)


def simulate(
    run: Run | str | Path,
    backend: str = "lava",
    *,
    limit: int | None = None,
    layout: str = "abreast",
    save_spikes: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Simulation:
    """Run the first `limit` test nodes and compare every spike with the trained model's.

    The comparison is under the back end's name in the result. A run on Lava or Loihi goes into
    the run's report, unless that has a clean run of more nodes.

    Args:
        run: A `Run` or its folder.
        backend: "lava", "emulator" or "loihi2".
        limit: How many test nodes to run. By default, all that the run keeps.
        layout: How Lava holds the nodes: "abreast", "serial", or "chip" for stock Processes only.
        save_spikes: An .npz file for the arrays `nodes`, `labels`, `input` and `output`.
        overwrite: Replace that file, even if neurograph did not write it.
        jobs: The local processes that share the nodes. By default, as many as pay.
        scheduler: The address of a Dask scheduler, whose workers then share them.
    """
    started, stored = time.perf_counter(), open_run(run)
    network, report, test = stored.network, stored.report, _first(stored, limit)
    layout, target = choose(network, layout), target_for(backend, layout, jobs, scheduler)
    if save_spikes is not None:
        spare(Path(save_spikes), ownership.STAMPED, overwrite)
        size = len(test.places) * network.inputs * network.steps
        reserve(2 * size, "The input spikes", "lower --limit")
    found = target.run(network, *test.given)
    load = report.get("load", {})
    priced = load.get("nodes") if network.uses_edges else report["data"]["split"]["test"]
    a_node = EventCounts(**report["events"]) / load.get("nodes_per_sample", 1)
    events = a_node if len(found) == priced else None
    expected, model = emulate(network, *test.given), report.get("model")
    check = checked(target, found, expected, test.given, test.spikes, test.places, events, model)
    if backend == "lava":
        check["layout"] = layout
    seconds = time.perf_counter() - started
    if save_spikes is not None:
        vectors = {"input": test.trains.dense(), "output": found.output(test.places)}
        saved = files.to_npz({"nodes": test.nodes, "labels": test.labels, **vectors})
        files.write({Path(save_spikes): saved})
    checks = cast(dict[str, Any], report)  # which holds each under its back end's name
    as_many = check["nodes"] >= checks.get(backend, {"nodes": 0})["nodes"]
    if backend != "emulator" and (as_many or check["mismatched_spikes"]):
        checks[backend], report["seconds"]["simulate"] = check, seconds
        stored.save_report()
    task, scored = stored.classifier.task, "score" in report
    predicted = task.predicted(found.decide().take(test.places))
    result = {
        "backend": backend,
        "data": report["data"],
        "steps": network.steps,
        **({task.metric: {"test": task.measure(predicted, test.labels)}} if scored else {}),
        "events": check["events"],
        backend: check,
        "seconds": {"simulate": seconds},
    }
    return cast(Simulation, result)


def export(
    run: Run | str | Path,
    to: str | Path,
    format: str = "netx",
    *,
    limit: int | None = None,
    overwrite: bool = False,
    dt: float | None = None,
) -> dict[str, Any]:
    """Write the network for another tool, or refuse if that would change its spikes.

    Args:
        run: A `Run` or its folder.
        to: The file to write; for "lava", the folder.
        format: "netx", "nir", or "lava" for a folder that runs the test nodes on stock Lava.
        limit: For "lava", only so many test nodes.
        overwrite: Replace that file, even if neurograph did not write it.
        dt: For "nir", the seconds of a step in the framework that will read the file.
    """
    if dt is not None and format != "nir":
        raise InputError(f"A time step goes with --format nir; {format} counts in steps.")
    if format == "lava":
        stored = open_run(run)
        network, test = stored.network, _first(stored, limit)
        contents = {Path(to, n): c for n, c in lava_files(network, test.given, test.places).items()}
        for path, data in contents.items():
            spare(path, ownership.exactly(data) if path.suffix == ".py" else ownership.STAMPED)
        files.write(contents)
        return {"format": format, "file": str(to), "steps": network.steps}
    import h5py

    if format == "netx":
        from neurograph.targets.netx import write_netx

        write: Callable[[Network, IO[bytes]], None] = write_netx
    elif format == "nir":
        from neurograph.targets.nir import STEP_SECONDS, write_nir

        dt = STEP_SECONDS if dt is None else dt
        write = partial(write_nir, dt=dt)
    else:
        raise InputError(f"Unknown format '{format}'; choose lava, netx or nir.")
    if limit is not None:
        raise InputError(f"A limit goes with --format lava; {format} holds no test nodes.")
    network = open_classifier(run).network
    spare(Path(to), ownership.STAMPED, overwrite)
    write(network, buffer := io.BytesIO())  # HDF5's library crashes on a disk that fills up
    with h5py.File(buffer, "r+") as file:
        file.attrs["comment"] = ownership.STAMP
    files.write({Path(to): buffer.getvalue()})
    return {"format": format, "file": str(to), "steps": network.steps} | ({"dt": dt} if dt else {})
