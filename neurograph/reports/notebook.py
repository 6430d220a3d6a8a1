"""A run as Jupyter displays it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jinja2 import Environment

from neurograph.reports import decision, firing, scores, wording

if TYPE_CHECKING:
    from neurograph.storage.runs import Run

_CARD = """<div style="max-width: 48rem">
<h3>Run on {{ name }}</h3>
<p style="padding-left: .6em; border-left: 4px solid {{ colour }}">{{ check }}</p>
{% for line in lines %}<p>{{ line }}</p>{% endfor %}
{% if rows %}<table>
<thead><tr>{% for each in header %}<th>{{ each }}</th>{% endfor %}</tr></thead>
<tbody>{% for row in rows %}
<tr>{% for each in row %}<td>{{ each }}</td>{% endfor %}</tr>{% endfor %}
</tbody></table>{% endif %}
<p><small>In {{ place }}. <code>neurograph.report(run)</code> writes the whole report.</small></p>
</div>"""


def card(run: Run) -> str:
    report, check = run.report, run.report.get("lava")
    priced = decision.decision(report) if "load" in report else ()  # an older run is not, yet
    said = scores.own(report), report["data"]["notes"], priced
    return (
        Environment(autoescape=True)
        .from_string(_CARD)
        .render(
            name=report["data"]["name"],
            check=wording.lava_check(check, report["data"]),
            colour="#999999" if check is None else "#00714f" if check["passed"] else "#b3261e",
            lines=[line for each in said if (line := " ".join(each))],
            header=firing.HEADER,
            rows=list(firing.rows(report)),
            place=run.folder or "memory",
        )
    )
