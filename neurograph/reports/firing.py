"""The populations of a run, a difference in its spikes and an explanation, in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurograph.evaluation.attribution import Explanation
    from neurograph.evaluation.report import Report
    from neurograph.targets.verify import Difference

HEADER = "Population", "Neurons", "Firing rate", "Dead", "Saturated", "Share of energy"


def rows(report: Report) -> Iterator[tuple[str, ...]]:
    for name, each in report.get("populations", {}).items():
        rate = "never fires" if each["rate"] is None else f"{each['rate']:.2%}"
        neurons, dead, saturated = each["neurons"], each["dead"], each["saturated"]
        yield (
            name,
            f"{neurons:,}",
            rate,
            f"{dead:,}",
            f"{saturated:,}",
            f"{each['energy_share']:.1%}",
        )


def diagnosis(first: Difference) -> Iterator[str]:
    if "u" not in first:
        return
    for side, whose in ("expected", "the model"), ("found", "the network"):
        u, v, threshold = (first[key][side] for key in ("u", "v", "threshold"))  # type: ignore[literal-required]
        if u is not None:
            yield f"In {whose}, u is {u:,.8g}, v is {v:,.8g} and the threshold is {threshold:,.8g}."
    if first["cause"]:
        yield f"The likely cause is {first['cause']}. {first['reason']}"


def answer(explained: Explanation) -> str:
    return (
        f"The answer for node {explained['node']} is {explained['answer']}, by a margin of "
        f"{explained['margin']:.2f} spikes."
    )
