"""Setting a network's energy against what a GPU needs for the same job."""

from __future__ import annotations

from dataclasses import asdict
from typing import Literal

from neurograph.evaluation.outcome import Outcome
from neurograph.evaluation.report import Contest, Fit, Prices, Rival
from neurograph.hardware.energy import (
    Baseline,
    ChipEnergy,
    GpuEnergy,
    HostWork,
    Placement,
    chip_energy,
    gpu_energy,
)
from neurograph.hardware.fit import check_fit
from neurograph.hardware.profiles import Gpu, Profile
from neurograph.network import Network
from neurograph.network.circuit import lower

HEADLINE_CHIP, HOST = "loihi1", "titan_rtx"
FAIR_MARGIN = 0.01  # a baseline that is less accurate by more than this does not do the same job


def baseline(title: str, accuracy: float | None, alone: float | None, whole: float) -> Baseline:
    return {"title": title, "accuracy": accuracy, "classifier_macs": alone, "pipeline_macs": whole}


def own_baselines(ran: Outcome, accuracy: float, host: HostWork) -> dict[str, Baseline]:
    """A GPU gains from the same sparse inputs and weights as a chip does."""
    return {
        f"own_{kind}": baseline(f"Our weights, {kind} product", accuracy, macs, macs + host.total)
        for kind, macs in (("dense", ran.dense_macs), ("sparse", ran.sparse_macs))
    }


def price(
    network: Network,
    ran: Outcome,
    accuracy: float,
    host: HostWork,
    baselines: dict[str, Baseline],
    profiles: dict[str, Profile],
) -> Prices:
    period, reference = lower(network).period, profiles[HOST]
    host_joules = host.total * reference.joules_per_mac if isinstance(reference, Gpu) else 0.0
    energy: dict[str, ChipEnergy | GpuEnergy] = {}
    fits: dict[str, Fit] = {}
    for name, profile in profiles.items():
        if isinstance(profile, Gpu):
            energy[name] = gpu_energy(profile, baselines, host)
            continue
        cores = None
        if profile.limits:
            fit = check_fit(network, ran.load, profile.limits)
            cores, violations = sum(fit.cores.values()), [asdict(each) for each in fit.violations]
            fits[name] = {"fits": not violations, "cores": cores, "violations": violations}
        placed = Placement(period, cores, ran.load.copies)
        energy[name] = chip_energy(profile, ran.events, placed, host_joules)
    return {
        "verdict": {
            "classifier": _contest(energy, baselines, accuracy, "joules_per_node"),
            "pipeline": _contest(energy, baselines, accuracy, "pipeline_joules_per_node"),
        },
        "energy": energy,
        "fit": fits,
        "baselines": baselines,
        "host_operations": host.stages,
    }


def _contest(
    energy: dict[str, ChipEnergy | GpuEnergy],
    baselines: dict[str, Baseline],
    accuracy: float,
    key: Literal["joules_per_node", "pipeline_joules_per_node"],
) -> Contest:
    """Loihi 1 against the cheapest GPU baseline that is about as accurate."""
    gpus = {name: each for name, each in energy.items() if each["kind"] == "gpu"}
    rivals = [
        Rival(gpu=gpu, baseline=name, accuracy=right, gpu_joules_per_node=joules)
        for gpu in gpus
        for name, each in gpus[gpu]["baselines"].items()
        if (joules := each[key]) is not None and (right := baselines[name]["accuracy"]) is not None
    ]
    rivals.sort(key=lambda rival: rival["gpu_joules_per_node"])
    # If no baseline is accurate enough, the most accurate ones stand in.
    bar = min(accuracy - FAIR_MARGIN, max(each["accuracy"] for each in rivals))
    best = next(rival for rival in rivals if rival["accuracy"] >= bar)
    # The chip's host is the same GPU that it is compared with.
    host = sum(gpus[best["gpu"]]["host"].values()) if key == "pipeline_joules_per_node" else 0
    ours = (energy[HEADLINE_CHIP]["joules_per_node"] or 0) + host
    return {
        **best,
        "chip": HEADLINE_CHIP,
        "chip_joules_per_node": ours,
        "winner": "chip" if ours < best["gpu_joules_per_node"] else "gpu",
        "cheapest_at_any_accuracy": rivals[0],
    }
