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
from neurograph.network.circuit import lower
from neurograph.network.events import EventCounts

HEADLINE_CHIP, HOST = "loihi1", "titan_rtx"
FAIR_MARGIN = 0.01  # a baseline that is less accurate by more than this does not do the same job


def plain_product(network: Network, rates: sparse.csr_matrix) -> np.ndarray:
    """Class scores from the network's weights as matrix products, with no time steps."""
    total = np.zeros((rates.shape[0], network.classes))
    for layers in network.branches:
        values = rates
        for layer in layers:
            bias = 0 if layer.bias is None else layer.bias
            scores = (values @ layer.weights.T.astype(np.float32) + bias) / layer.threshold
            values = np.maximum(scores, 0)
        total += scores
    return total


def own_baselines(
    network: Network, rates: sparse.csr_matrix, labels: np.ndarray, host: HostWork
) -> dict[str, Baseline]:
    """A GPU gains from the same sparse inputs and weights as a chip does."""
    accuracy = float(np.mean(plain_product(network, rates).argmax(axis=1) == labels))
    filled = np.bincount(rates.indices, minlength=network.inputs) / rates.shape[0]
    dense = float(sum(layer.weights.size for layer in network.layers.values()))
    skipping = 0.0
    for layers in network.branches:
        for depth, layer in enumerate(layers):
            stored = (layer.weights != 0) if layer.sparse else np.ones(layer.weights.shape, bool)
            skipping += float(stored.sum() if depth else stored.sum(axis=0) @ filled)
    before = host.propagation + host.encoding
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
    host_joules = (host.propagation + host.encoding) * host_price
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
        "host_operations": asdict(host),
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
