import csv
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import QUICK, cli, cli_json

import neurograph
from neurograph.data import Split
from neurograph.reports.wording import quantity
from neurograph.tasks.readout import decide

HOSTILE = ("<script>alert(1)</script>", "=HYPERLINK(1)", r"$\bad{[/bold]$")


def test_a_page_is_self_contained_and_has_every_section(folder):
    result = cli_json("report", folder)
    page = (folder / "report.html").read_text()
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings[0] == "Verdict" and {
        "The Lava check",
        "Fit",
        "Confusion matrix",
        "Assumptions",
    } < set(headings)
    assert "For one query at a time" in page and "Not run on Lava yet" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.*?)"', page))
    rows = dict(csv.reader((folder / "report.csv").open(encoding="utf-8")))
    assert float(rows["accuracy.test"]) == result["accuracy"]["test"]


def test_users_text_stays_text_side_by_side(graph, folder, tmp_path):
    ids = np.array([f"@{n}" for n in range(graph.nodes)])
    hostile = replace(graph, name="<b>&", class_names=HOSTILE, node_ids=ids)
    run = neurograph.train(hostile, changes=QUICK, out=tmp_path / "=<i>[red]")
    assert cli("report", folder, run.folder, "--to", tmp_path / "both.html").exit_code == 0
    page = (tmp_path / "both.html").read_text()
    assert "<script" not in page and "<i>[red]" not in page and "&lt;script&gt;" in page
    assert "Pareto front" in page
    assert len(json.loads((tmp_path / "both.json").read_text())["runs"]) == 2
    neurograph.predict(run, hostile, to=tmp_path / "classes.csv")
    for name in "both.csv", "classes.csv":
        cells = [
            cell for row in csv.reader((tmp_path / name).open(encoding="utf-8")) for cell in row
        ]
        assert "'=HYPERLINK(1)" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


def test_a_report_does_not_replace_a_users_table(folder, tmp_path):
    (tmp_path / "nodes.csv").write_text("mine")
    assert cli("report", folder, "--to", tmp_path / "nodes.html").exit_code == 2
    assert (tmp_path / "nodes.csv").read_text() == "mine"


def test_scores_of_an_imbalanced_case():
    output = np.zeros((5, 2, 1), np.int8)
    output[:4, 0] = 1  # the last node is silent
    data, rows = SimpleNamespace(labels=np.array([0, 0, 0, 1, 1]), classes=2), np.arange(5)
    task = neurograph.load_recipe("default").prediction
    scores = task.scores(decide(output), decide(output), data, Split(rows, rows, rows))
    assert scores["confusion"] == [[3, 0, 0], [1, 0, 1]]
    found = scores["accuracy"]
    assert (found["test"], found["majority_rate"], found["undecided"]) == (0.6, 0.6, 0.2)
    assert found["macro_f1"] == pytest.approx(3 / 7)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0 J"), (3.44e-7, "344 nJ"), (9.996e-7, "1 µJ"), (-2e-3, "-2 mJ")]
)
def test_quantities(value, text):
    assert quantity(value) == text
