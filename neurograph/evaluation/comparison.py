"""Pricing a run on every device, with the models that a GPU could run in its place."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from neurograph.evaluation.rate_model import Counted, plain_rates
from neurograph.evaluation.report import Baseline, Fit, Prices
from neurograph.evaluation.stages import CONVENTIONAL, HostWork, Job, Raw
from neurograph.evaluation.verdict import Scored, fair_models, verdict
from neurograph.hardware import energy
from neurograph.hardware.deployed import recorded, values_read
from neurograph.hardware.energy import Call, ChipEnergy, GpuEnergy, ModelEnergy, OnChip, Pipeline
from neurograph.hardware.fit import check_fit
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Chip, Devices, End, Gpu
from neurograph.hardware.roofline import Spent, Stage, spent
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains

MEASURED = "measured"  # the key of a GPU whose energy was read from its counter


class Model(NamedTuple):
    """A way for a GPU to give the same answers."""

    title: str
    stages: list[Stage]
    score: Scored
    classifier_macs: float | None  # from the network's input; None if it has no such part


def gpu_models(
    job: Job, dense_macs: float, sparse_macs: float, scores: Mapping[str, Scored]
) -> dict[str, Model]:
    """The network's own weights, and each conventional model that is among the `scores`."""
    found: dict[str, tuple[str, list[Stage], float | None]] = {}
    classes = job.network.classes
    for name, model in CONVENTIONAL.items():
        if name in scores:
            alone = job.raw.columns * classes if name == "sgc" else None
            found[name] = model.title, [model.stage(job.raw, classes, job.load.samples)], alone
    for kind, macs in ("dense", dense_macs), ("sparse", sparse_macs):
        stages = job.rate_model(macs, kind == "dense")
        found[f"own_{kind}"] = f"Our weights, {kind} product", stages, macs
    found["own_spiking"] = "The spiking network itself", job.spiking(), None
    return {
        name: Model(title, stages, scores.get(name, Scored()), alone)
        for name, (title, stages, alone) in found.items()
    }


def price(
    job: Job, models: dict[str, Model], devices: Devices, measured: dict[str, Any] | None = None
) -> Prices:
    """`measured` is a report's `measured_gpu`."""
    scores = {name: each.score for name, each in models.items()}
    fair, _ = fair_models(scores)
    priced: dict[str, ChipEnergy | GpuEnergy] = {}
    fits: dict[str, Fit] = {}
    for name, profile in devices.profiles.items():
        if isinstance(profile, Gpu):
            priced[name] = _on_gpu(profile, job, models, fair, devices.host)
        else:
            priced[name], fit = _on_chip(profile, job, devices.host)
            fits |= {name: fit} if profile.limits else {}
    if measured and (card := _on_measured(measured, job, models, fair, devices.host)):
        for each in priced.values():
            if each["kind"] == "gpu" and each["title"].split()[0] in card["title"]:
                each["measured_as"] = MEASURED
        priced[MEASURED] = card
    baselines: dict[str, Baseline] = {
        name: {
            "title": each.title,
            "accuracy": each.score.test,
            "validation": each.score.validation,
            "classifier_macs": each.classifier_macs,
            "pipeline_macs": sum(stage.macs for stage in each.stages),
            "stages": [stage._asdict() for stage in each.stages],
        }
        for name, each in models.items()
    }
    return {
        "verdict": verdict(priced, scores, devices.chip),
        "energy": priced,
        "fit": fits,
        "baselines": baselines,
        "host_operations": job.host.operations,
        "load": {**job.load.summary(), "raw": job.raw._asdict()},
    }


def price_activity(
    activity: Activity, trains: SpikeTrains, edges: Edges | None, devices: Devices
) -> Prices:
    """For a network that has only its input spikes: no data set, no baselines and no score."""
    network, counted, nodes = activity.network, Counted(edges), len(trains)
    plain_rates(network, trains, counted)
    links = edges.weights.nnz if edges is not None and network.uses_edges else 0
    events, raw = activity.events / nodes, Raw.of(trains.matrix, nodes, links)
    host = HostWork(0.0, raw.values + events.input_spikes)
    job = Job(network, events, Load.of(activity, trains, edges), host, raw)
    return price(job, gpu_models(job, counted.dense / nodes, counted.sparse / nodes, {}), devices)


def _on_chip(chip: Chip, job: Job, host: Gpu) -> tuple[ChipEnergy, Fit]:
    found = check_fit(job.network, job.load, chip.limits)
    mapping, read = found.mapping, values_read(job.network, job.load, found.mapping.circuit)
    placed = OnChip(job.network, job.events, job.load, mapping, read, job.for_chip(read), host)
    nodes = job.load.nodes_per_sample
    fit: Fit = {
        "fits": not found.violations,
        "cores": mapping.cores,
        "chips": mapping.chips,
        "cores_by_population": found.cores,
        "shared_weights": mapping.shared,
        "outputs_read_as": "state" if recorded(mapping.circuit) else "spikes",
        "axons_between_cores": mapping.axons_between_cores,
        "messages": nodes * mapping.messages,
        "messages_between_cores": nodes * mapping.between_cores,
        "messages_between_chips": nodes * mapping.between_chips,
        "violations": [asdict(each) for each in found.violations],
    }
    return energy.chip_energy(chip, placed, fit["fits"] if chip.limits else None), fit


def _cheapest(device: energy.Device, models: dict[str, ModelEnergy], fair: list[str]) -> GpuEnergy:
    """The figures of the cheapest fair model, at once and for a query."""
    choices = [name for name in fair if name in models]
    best = min(choices, key=lambda name: models[name]["pipeline_joules_per_node"])
    asked = min((models[name] for name in choices), key=lambda each: each["query"]["joules"])
    return {
        "kind": "gpu",
        **device,
        "baseline": best,
        **models[best],  # type: ignore[typeddict-item]
        "joules_per_node": models.get("sgc", models.get("own_dense", asked))["joules_per_node"],
        "latency_seconds": asked["latency_seconds"],
        "query": asked["query"],
        "baselines": models,
    }


def _on_gpu(gpu: Gpu, job: Job, models: dict[str, Model], fair: list[str], host: Gpu) -> GpuEnergy:
    priced: dict[str, ModelEnergy] = {
        name: {
            "joules_per_node": each.classifier_macs and each.classifier_macs * gpu.joules_per_mac,
            **energy.gpu_pipeline(
                gpu, each.stages, job.raw.link(each.stages), host, job.load.samples
            ),
        }
        for name, each in models.items()
    }
    return _cheapest(energy.described(gpu), priced, fair)


def _on_measured(
    measured: dict[str, Any], job: Job, models: dict[str, Model], fair: list[str], host: Gpu
) -> GpuEnergy | None:
    """The meter sees a model's last stage, with its input on the card; the rest is modelled."""

    def metered(batches: dict[str, dict[str, float]], stages: list[Stage]) -> Pipeline:
        def call(nodes: int | None, end: End) -> Call:
            batch = batches.get("full_batch" if nodes else "batch_1", batches["full_batch"])
            calls = nodes / batch["nodes"] if nodes else 1
            joules = calls * batch["nodes"] * batch["total_joules_per_node"]
            card = Spent(calls * batch["seconds_per_call"], {MEASURED: joules})
            rest = spent(host, [*stages[:-1], job.raw.link(stages)], nodes)
            return energy.fed(card, rest, measured["idle_watts"])

        return energy.pipeline(call, job.load.samples)

    priced: dict[str, ModelEnergy] = {
        name: {"joules_per_node": None, **metered(batches, models[name].stages)}
        for name, batches in measured["baselines"].items()
        if name in models and "seconds_per_call" in batches.get("full_batch", ())
    }
    if not priced.keys() & fair:
        return None
    note = "Read from the card's energy counter. The host's work for it is modelled."
    device = energy.Device(title=measured["title"], basis="measured", note=note, constants=[])
    return _cheapest(device, priced, fair)
