"""Setting a network's energy against what a GPU needs for the same job."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.hardware.energy import Baseline, HostWork, chip_energy, gpu_energy
from neurograph.hardware.fit import check_fit
from neurograph.hardware.profiles import Chip, Gpu, Profile, citations
from neurograph.network import Network
from neurograph.network.circuit import Projection, lower
from neurograph.network.events import EventCounts

HEADLINE_CHIP, HOST = "loihi1", "titan_rtx"
FAIR_MARGIN = 0.01  # a baseline that is less accurate by more than this does not do the same job


def own_baselines(
    network: Network, filled: np.ndarray, accuracy: float, host: HostWork
) -> dict[str, Baseline]:
    """A GPU gains from the same sparse inputs and weights as a chip does.

    `filled` is the share of the samples in which each input is not 0.
    """
    dense = skipping = 0.0
    for layers in network.branches:
        for depth, layer in enumerate(layers):
            stored = sparse.csr_matrix(layer.weights) if layer.sparse else layer.weights
            fan_out = Projection("", "", stored, windows=layer.windows).fan_out
            dense += layer.weights.size * layer.view.places
            skipping += float(fan_out.sum() if depth else fan_out @ filled)
    before = host.total
    return {
        "own_dense": Baseline("Our weights, dense product", accuracy, dense, dense + before),
        "own_sparse": Baseline(
            "Our weights, sparse product", accuracy, skipping, skipping + before
        ),
    }


def price(
    network: Network,
    events: EventCounts,
    host: HostWork,
    baselines: dict[str, Baseline],
    profiles: dict[str, Profile],
    peak_input: int,
) -> dict[str, Any]:
    """The report's `energy`, `fit`, `baselines` and `host_operations`."""
    circuit, reference = lower(network), profiles[HOST]
    host_price = reference.joules_per_mac if isinstance(reference, Gpu) else 0.0
    host_joules = host.total * host_price
    energy, fits = {}, {}
    for name, profile in profiles.items():
        if isinstance(profile, Chip):
            cores = None
            if profile.limits:
                fit = check_fit(circuit, network.steps, profile.limits, peak_input)
                cores = sum(fit.cores.values())
                violations = [asdict(each) for each in fit.violations]
                fits[name] = {"fits": not violations, "cores": cores, "violations": violations}
            energy[name] = chip_energy(profile, events, circuit.period, cores, host_joules)
        else:
            energy[name] = gpu_energy(profile, baselines, host)
        energy[name].update(note=profile.note, constants=citations(profile))
    return {
        "energy": energy,
        "fit": fits,
        "baselines": {name: asdict(each) for name, each in baselines.items()},
        "host_operations": host.stages,
    }


def _contest(report: dict[str, Any], key: str, with_host: bool) -> dict[str, Any]:
    gpus = {name: each for name, each in report["energy"].items() if each["kind"] == "gpu"}
    accuracies = {name: each["accuracy"] for name, each in report["baselines"].items()}
    rivals = [
        {
            "gpu": gpu,
            "baseline": name,
            "accuracy": accuracies[name],
            "gpu_joules_per_node": each[key],
        }
        for gpu in gpus
        for name, each in gpus[gpu]["baselines"].items()
        if each[key] is not None and accuracies[name] is not None
    ]
    rivals.sort(key=lambda rival: rival["gpu_joules_per_node"])
    # If no baseline is accurate enough, the most accurate ones stand in.
    bar = min(report["accuracy"]["test"] - FAIR_MARGIN, max(each["accuracy"] for each in rivals))
    best = next(rival for rival in rivals if rival["accuracy"] >= bar)
    # The chip's host is the same GPU that it is compared with.
    host = sum(gpus[best["gpu"]]["host"].values()) if with_host else 0
    ours = report["energy"][HEADLINE_CHIP]["joules_per_node"] + host
    return {
        **best,
        "chip": HEADLINE_CHIP,
        "chip_joules_per_node": ours,
        "winner": "chip" if ours < best["gpu_joules_per_node"] else "gpu",
        "cheapest_at_any_accuracy": rivals[0],
    }


def verdict(report: dict[str, Any]) -> dict[str, Any]:
    """Loihi 1 against the cheapest GPU baseline that is about as accurate, at both boundaries."""
    return {
        "classifier": _contest(report, "joules_per_node", with_host=False),
        "pipeline": _contest(report, "pipeline_joules_per_node", with_host=True),
    }
