"""Which is cheaper for the same job: the chosen chip, or a GPU."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, cast

from neurograph.evaluation.report import BreakEven, Contest, Rival, Verdict, Winner
from neurograph.hardware.energy import ChipEnergy, GpuEnergy, Pipeline

FAIR_MARGIN = 0.01  # a model that is further behind than this does not do the same job
OURS = "own_spiking"

Figure = Callable[[Pipeline], tuple[float, list[float]]]  # joules an answer, and their range


class Scored(NamedTuple):
    validation: float | None = None
    test: float | None = None


def fair_models(
    scores: Mapping[str, Scored],
) -> tuple[list[str], Literal["validation", "test"] | None]:
    """The models within the margin of ours, and the score that tells.

    A run from before version 0.3 kept only its rivals' test scores. Without any score, our own
    weights are taken to do the job.
    """
    parts: tuple[Literal["validation", "test"], ...] = "validation", "test"
    for part in parts:
        known = {n: s for n, each in scores.items() if (s := getattr(each, part)) is not None}
        if OURS in known and len(known) > 1:
            return [n for n, s in known.items() if s >= known[OURS] - FAIR_MARGIN - 1e-9], part
    return [name for name in scores if name.startswith("own_")], None


def _at_once(each: Pipeline) -> tuple[float, list[float]]:
    return each["pipeline_joules_per_node"], each["pipeline_joules_per_node_range"]


def _a_query(each: Pipeline) -> tuple[float, list[float]]:
    return each["query"]["joules"], each["query"]["joules_range"]


def _winner(chip: list[float], gpu: list[float], fits: bool | None) -> Winner:
    if fits is False or gpu[1] < chip[0]:
        return "gpu"
    return "chip" if chip[1] < gpu[0] else "too close to call"


def _contest(
    name: str,
    chip: ChipEnergy,
    gpus: Mapping[str, GpuEnergy],
    scores: Mapping[str, Scored],
    figure: Figure,
) -> Contest:
    rivals = [
        Rival(
            gpu=gpu, baseline=model, accuracy=scores[model].test, gpu_joules_per_node=figure(e)[0]
        )
        for gpu in gpus
        for model, e in gpus[gpu]["baselines"].items()
    ]
    rivals.sort(key=lambda rival: rival["gpu_joules_per_node"])
    fair, _ = fair_models(scores)
    best = next(rival for rival in rivals if rival["baseline"] in fair)
    (ours, own_range), its_range = (
        figure(chip),
        figure(gpus[best["gpu"]]["baselines"][best["baseline"]])[1],
    )
    return {
        **best,
        "gpu_range": its_range,
        "chip": name,
        "chip_joules_per_node": ours,
        "chip_range": own_range,
        "winner": _winner(own_range, its_range, chip["fits"]),
        "cheapest_at_any_accuracy": next((r for r in rivals if r["accuracy"] is not None), best),
    }


def _crossing(chip: Pipeline, gpu: Pipeline, end: int | None) -> tuple[float | None, bool]:
    """The rate of queries at which the winner changes, and whether that is for want of speed.

    A device draws its idle power, and for each query what that costs above it. The chip is at an
    `end` of its range and the GPU at the other, or both at their best figures.
    """

    def line(device: Pipeline, end: int | None) -> tuple[float, float, float]:
        query = cast(Any, {**device["query"], "seconds": device["latency_seconds"]})
        idle, joules, seconds = (
            query[key] if end is None else query[f"{key}_range"][end]
            for key in ("idle_watts", "joules", "seconds")
        )
        return idle, joules - idle * seconds, 1 / seconds

    lines = line(chip, end), line(gpu, None if end is None else 1 - end)
    (idle, joules, most), (other_idle, other_joules, other_most) = sorted(lines)
    if joules > other_joules:
        rate = (other_idle - idle) / (joules - other_joules)
        if rate < min(most, other_most):
            return rate, False
    return (most, True) if most < other_most else (None, False)


def _break_even(chip: ChipEnergy, gpu: Pipeline) -> BreakEven | None:
    """None if the chip does not fit, or if either profile lacks the times or the idle power."""
    known = all(
        each["query"]["seconds_range"] and each["query"]["idle_watts"] for each in (chip, gpu)
    )
    if chip["fits"] is False or not (known and chip["latency_seconds"]):
        return None
    rate, too_slow = _crossing(chip, gpu, None)
    ends = [each for end in (None, 0, 1) if (each := _crossing(chip, gpu, end)[0]) is not None]
    return {
        "queries_per_second": rate,
        "range": [min(ends), max(ends)] if rate else None,
        "winner_below": "chip"
        if chip["query"]["idle_watts"] < gpu["query"]["idle_watts"]
        else "gpu",
        "for_want_of_speed": too_slow,
    }


def verdict(
    energy: Mapping[str, ChipEnergy | GpuEnergy], scores: Mapping[str, Scored], name: str
) -> Verdict:
    """The chip of that `name`, against the cheapest fair model on the cheapest GPU."""
    chip = cast(ChipEnergy, energy[name])
    gpus = {n: e for n, e in energy.items() if e["kind"] == "gpu" and "measured_as" not in e}
    measured = {n: each for n, each in gpus.items() if each["basis"] == "measured"}
    query, (fair, part) = _contest(name, chip, gpus, scores, _a_query), fair_models(scores)
    return {
        "pipeline": _contest(name, chip, gpus, scores, _at_once),
        "query": query,
        "break_even": _break_even(chip, gpus[query["gpu"]]["baselines"][query["baseline"]]),
        "measured": _contest(name, chip, measured, scores, _at_once) if measured else None,
        "fair_baselines": fair,
        "judged_on": part,
    }
