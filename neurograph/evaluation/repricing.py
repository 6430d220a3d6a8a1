"""Pricing a stored run again, from its report and the test samples that it keeps."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from neurograph.evaluation.comparison import gpu_models, price
from neurograph.evaluation.evidence import Evidence
from neurograph.evaluation.populations import firing, sampled
from neurograph.evaluation.report import Report
from neurograph.evaluation.stages import HostWork, Job, Raw
from neurograph.evaluation.verdict import OURS, Scored
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Devices, from_citations, load_profiles
from neurograph.hardware.roofline import WORD
from neurograph.network import Network
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts

_SAMPLES = 1000  # that are run to learn how each population fires, where a report does not say


def stored_load(network: Network, test: Evidence, report: Any) -> Load:
    stored = {key: each for key, each in report.get("load", {}).items() if key != "raw"}
    if stored and not network.uses_edges:
        return Load(**stored)
    trains, edges = (test if network.uses_edges else test.first(network, _SAMPLES)).given
    found, data = Load.of(emulate(network, trains, edges), trains, edges), report["data"]
    nodes = stored.get("nodes") or (data["nodes"] if "sgc" in report["baselines"] else None)
    # Of a large graph, a run keeps only the test nodes.
    traffic = found.traffic if nodes == len(trains) else None
    return replace(found, **{"nodes": nodes or data["split"]["test"], **stored}, traffic=traffic)


def _raw(network: Network, report: Any, scanned: float) -> Raw:
    """An older report tells the size of a graph's features only by what SGC costs."""
    if "load" in report:
        return Raw(**report["load"]["raw"])
    if "sgc" not in report["baselines"]:
        return Raw(scanned, WORD * scanned, network.inputs)
    data = report["data"]
    degree, columns = 2 * data["edges"] / data["nodes"], data["features"]
    values = report["baselines"]["sgc"]["pipeline_macs"] / network.classes - 2 * (degree + 1)
    return Raw(values, WORD * min(columns, 2 * values + 1), columns, degree)


def devices_of(
    report: Report, profiles: Iterable[str | Path] = (), chip: str | Path | None = None
) -> Devices:
    """The devices that a run was priced on, and those others. An older run gets today's shipped
    profiles, since its own lack the constants of today's model.
    """
    renewed = {} if "load" in report else load_profiles()
    known = {
        name: from_citations(each)
        for name, each in report["energy"].items()
        if name not in renewed and each["basis"] != "measured"
    }
    return Devices.load(profiles, chip or report["verdict"]["pipeline"]["chip"], known)


def repriced(network: Network, test: Evidence, report: Report, devices: Devices) -> Report:
    stored = cast(Any, report)
    events, host = EventCounts(**report["events"]), HostWork(**report["host_operations"])
    raw = _raw(network, stored, host.encoding - events.input_spikes)
    job, baselines = (
        Job(network, events, stored_load(network, test, stored), host, raw),
        stored["baselines"],
    )
    scores = {n: Scored(each.get("validation"), each["accuracy"]) for n, each in baselines.items()}
    if "score" in stored:
        scores[OURS] = Scored(stored["score"].get("validation"), stored["score"]["test"])
    macs = (baselines[f"own_{kind}"]["classifier_macs"] for kind in ("dense", "sparse"))
    models = gpu_models(job, next(macs), next(macs), scores)
    prices = price(job, models, devices, stored.get("measured_gpu"))
    return cast(
        Report, {**report, **prices, "populations": firing(sampled(network, test), devices)}
    )
