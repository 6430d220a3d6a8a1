"""The verdict in plain words, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from neurograph.reports.wording import quantity, span, task_of

if TYPE_CHECKING:
    from neurograph.evaluation.report import Contest, Report
    from neurograph.hardware.energy import ChipEnergy, GpuEnergy


def rate(value: float | None) -> str:
    if value is None:
        return "n/a"
    value = float(f"{value:.2g}")
    return f"{value / 1e6:,g} million" if value >= 1e6 else f"{value:,g}"


def title(device: ChipEnergy | GpuEnergy) -> str:
    """With whatever must be said wherever its energy appears."""
    if device["kind"] == "gpu":
        return device["title"] + " (measured)" * (device["basis"] == "measured")
    marks = {False: " (does not fit)", None: " (fit not checked)", True: ""}
    return device["title"] + marks[device["fits"]]


def devices(report: Report) -> dict[str, ChipEnergy | GpuEnergy]:
    """The chips and then the GPUs, cheapest first, without a model that was also measured."""
    shown = ((name, each) for name, each in report["energy"].items() if "measured_as" not in each)
    return dict(
        sorted(
            shown,
            key=lambda e: (
                e[1]["kind"],
                e[1].get("fits") is False,
                e[1]["pipeline_joules_per_node"],
            ),
        )
    )


def model(report: Report, name: str) -> str:
    """A baseline's title within a sentence."""
    text = report["baselines"][name]["title"].replace(", ", " as a ")
    return text if text.isupper() else text[0].lower() + text[1:]


def outcome(report: Report, contest: Contest) -> str:
    chip = report["energy"][contest["chip"]]
    low, high = sorted([contest["chip_joules_per_node"], contest["gpu_joules_per_node"]])
    if chip.get("fits") is False:
        return f"the GPU wins, because the network does not fit {chip['title']}"
    if contest["winner"] == "too close to call":
        return "it is too close to call"
    winner = chip["title"] if contest["winner"] == "chip" else "the GPU"
    return f"{winner} wins" + (f" by {rate(high / low)}x" if low else "")


def _figures(report: Report, contest: Contest) -> str:
    chip, gpu = (report["energy"][name] for name in (contest["chip"], contest["gpu"]))
    ours, theirs = map(quantity, (contest["chip_joules_per_node"], contest["gpu_joules_per_node"]))
    return (
        f"{ours} {task_of(report['data']).one} with {title(chip)} (range "
        f"{span(contest['chip_range'])}) against {theirs} on the {title(gpu)} (range "
        f"{span(contest['gpu_range'])}), running {model(report, contest['baseline'])}"
    )


def _queries(report: Report) -> str:
    contest, even = report["verdict"]["query"], report["verdict"]["break_even"]
    chip, gpu = (report["energy"][name] for name in (contest["chip"], contest["gpu"]))
    if even is None:
        ours, theirs = contest["chip_joules_per_node"], contest["gpu_joules_per_node"]
        return (
            f"{outcome(report, contest)}: {quantity(ours)} a query with {title(chip)} against "
            f"{quantity(theirs)} on the {title(gpu)}"
        )
    names = {"chip": chip["title"], "gpu": f"the {gpu['title']}"}
    first = names.pop(even["winner_below"])
    (other,) = names.values()
    if even["range"] is None:
        return f"{first} is cheaper than {other} at every rate that both can serve"
    ends = " to ".join(dict.fromkeys(map(rate, even["range"])))
    beyond = f"only {other} keeps up" if even["for_want_of_speed"] else f"{other} is"
    return (
        f"{first} is cheaper below {rate(even['queries_per_second'])} queries a second"
        f"{f' (range {ends})' * (' to ' in ends)}, as it idles at less, and above that {beyond}"
    )


def decision(report: Report) -> tuple[str, str]:
    """Two sentences: all nodes at once, and one query at a time."""
    contest, data = report["verdict"]["pipeline"], report["data"]
    load, pooled = report["load"], report["load"]["nodes_per_sample"] > 1
    whole = (report["network"]["uses_edges"] and not pooled) or "sgc" in report["baselines"]
    batch = f"a batch of {load['nodes'] / load['nodes_per_sample']:,.0f} {task_of(data).noun()}s"
    scope = "the whole graph at once" if whole else batch
    return (
        f"For {scope}, {outcome(report, contest)}: {_figures(report, contest)}.",
        f"For one query at a time, {_queries(report)}.",
    )


def caveats(report: Report) -> Iterator[str]:
    verdict, task = report["verdict"], task_of(report["data"])
    contest, metric = verdict["pipeline"], task.metric_title
    if verdict["judged_on"] is None:
        yield "No model has a score to compare, so the GPU runs the same weights."
    elif verdict["fair_baselines"] == ["own_spiking"]:
        yield (
            f"No model without spikes is within a point of our {verdict['judged_on']} {metric}, so "
            "the GPU has to run the spiking network itself."
        )
    if verdict["judged_on"] == "test":
        yield "This run kept no validation scores of its rivals, so their test scores are compared."
    cheapest = contest["cheapest_at_any_accuracy"]
    if cheapest["baseline"] not in verdict["fair_baselines"]:
        yield (
            f"If a lower {verdict['judged_on']} {metric} will do, the GPU needs only "
            f"{quantity(cheapest['gpu_joules_per_node'])}, running "
            f"{model(report, cheapest['baseline'])} ({task.shown(cheapest['accuracy'])} test)."
        )
    if (measured := verdict["measured"]) and measured["gpu"] != contest["gpu"]:
        yield f"Against the GPU at hand, {outcome(report, measured)}: {_figures(report, measured)}."
    chip = report["energy"][contest["chip"]]
    if report["load"]["nodes_per_sample"] > 1:
        yield "Each graph's edges must be loaded as synapses, and only sending them is priced."
    if not chip["pipeline_components"]["static"]:
        yield f"The profile of {chip['title']} gives no static energy, so its figure is too low."
    modelled = "All other figures are" if measured else "All these figures are"
    yield f"{modelled} modelled; nothing has run on a neuromorphic chip."
