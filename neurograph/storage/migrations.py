"""Bringing the files of formats 1 and 2, whose networks are chains of layers, to format 3."""

from typing import Any

import numpy as np

from neurograph.kernels.windows import Windows
from neurograph.tasks.metrics import wilson

Stored = tuple[dict[str, np.ndarray], dict[str, Any]]
_ENCODERS = {"images": "pixels", "graphs": "splines", "ratings": "pairs"}
_ROWS = 1000  # that the counts of `_ranges` are out of


def classifier(arrays: dict[str, np.ndarray], header: dict[str, Any]) -> Stored:
    """A layer `BRANCH.DEPTH` becomes a population of that name, and a projection into it."""
    moved = {f"inputs/{k}": v for k, v in arrays.items() if k.startswith("columns/")}
    moved |= {k: v for k, v in arrays.items() if k.startswith("inputs/")}
    populations, projections, last = {}, [], dict[str, str]()
    for number, (name, layer) in enumerate(header["layers"].items()):
        branch, own = name.split(".")[0], f"layers/{name}/"
        windows = Windows(*layer["windows"]) if "windows" in layer else None
        vectors = {k.removeprefix(own): v for k, v in arrays.items() if k.startswith(own)}
        weights = moved[f"network/projections/{number}/weights"] = vectors.pop("weights")
        for vector, values in vectors.items():  # a filter had one entry for all its windows
            tiled = np.tile(values, windows.places if windows else 1)
            moved[f"network/populations/{name}/{vector}"] = tiled
        decays = {key: layer[key] for key in ("current_decay", "voltage_decay")}
        populations[name] = {"kind": "population", **decays}
        ends = {"source": last.get(branch, "input"), "target": name}
        projections.append(
            {"kind": "projection", **ends, **{k: layer[k] for k in layer.keys() - decays}}
        )
        last[branch] = name
        if not number:
            inputs = windows.inputs if windows else weights.shape[1]
    network = {
        "kind": "network",
        "inputs": inputs,
        "populations": populations,
        "projections": projections,
        "outputs": list(last.values()),
        "steps": header["steps"],
    }
    if "encoder" in header:
        kind = next(kind for task, kind in _ENCODERS.items() if header["recipe"].get(task))
        fitted = {"kind": kind, **header["encoder"]}
    else:
        fitted = {"kind": "propagation", "columns": {"kind": "columns"}}
        fitted |= {"settings": header["features"], "graph": header["graph"]}
    added: dict[str, Any] = {"schema": {"kind": "schema"}, "ranges": None, "raw_weights": True}
    home = "inputs/columns" if "inputs/columns/unit" in moved else "inputs"
    if f"{home}/unit" in moved:
        scaling = (moved.get(f"{home}/{name}") for name in ("centre", "unit", "weight"))
        moved |= {f"ranges/{name}": each for name, each in _ranges(*scaling).items()}
        added["ranges"] = {"kind": "ranges", "rows": _ROWS}
    return moved, {**header, "network": network, "inputs": fitted, **added}


def _ranges(centre: Any, unit: Any, weight: Any) -> dict[str, np.ndarray]:
    """These formats kept only the scaling. That tells the range of a mostly filled column whose
    mean is more than its deviation, taken as log-normal, and how often a sparse one was filled.
    """
    weight = np.ones(len(unit)) if weight is None else weight
    known = (np.abs(centre) > unit) & (weight > 0)
    variance = np.log1p((unit / np.where(known, centre, 1)) ** 2)
    reach = np.where(known, 3 * unit, np.inf)
    return {
        "low": np.where(known & (centre > 0), np.fmax(centre - reach, 0), centre - reach),
        "high": np.where(known & (centre < 0), np.fmin(centre + reach, 0), centre + reach),
        "size": np.where(known, np.log(np.abs(centre) + ~known) - variance / 2, np.log(unit)),
        "spread": np.where(known, np.sqrt(variance), np.inf),
        "filled": np.rint(_ROWS * np.exp(1 - weight**2) * (weight > 0)),
        "missing": _ROWS * (weight == 0),
    }


def evidence(arrays: dict[str, np.ndarray], encoder: str) -> Stored:
    rates = {f"rates/{part}": arrays[part] for part in ("data", "indices", "indptr")}
    rates |= {"rates/shape": arrays["rates"], "places": np.arange(len(arrays["nodes"]))}
    return arrays | rates, {"encoder": encoder, "boundary": []}


def report(stored: dict[str, Any]) -> dict[str, Any]:
    """Adds the keys that are newer than it."""
    stored["data"].setdefault("task", "nodes")
    if "accuracy" in stored and "score" not in stored:
        score = {part: stored["accuracy"][part] for part in ("test", "validation")}
        interval = wilson(score["test"], stored["data"]["split"]["test"])
        stored |= {"score": {**score, "interval": interval}, "simple_baselines": {}}
    stored["network"].setdefault("host_layer", None)
    stored["network"].setdefault("uses_edges", False)
    stored["events"].setdefault("edge_synaptic_ops", 0.0)
    for check in filter(None, map(stored.get, ("lava", "loihi2"))):
        check.setdefault("populations", {})
        check.setdefault("fault", None)
        check.setdefault("passed", not check["mismatched_spikes"])
    return stored
